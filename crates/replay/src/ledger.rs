//! The budgets' counters, as the replayed calls charge them.

use std::collections::{HashMap, VecDeque};
use std::time::Duration;

use engine::{Charge, CounterId};
use rust_decimal::Decimal;

use crate::Need;

/// Bounds the memory. Past it, budgets are unknown for as long as a dropped charge would count.
const MOST_ENTRIES: usize = 250_000;
const LEAST_SWEEP_INTERVAL: usize = 4096;

#[derive(Default)]
pub(crate) struct Ledger {
    now: i64,
    counters: HashMap<CounterId, VecDeque<Entry>>,
    unknown_totals: HashMap<CounterId, UnknownTotal>,
    /// Covers every counter.
    overflow: Option<UnknownTotal>,
    /// At least as many as there are.
    entries: usize,
    until_sweep: usize,
}

struct Entry {
    /// The row that was charged.
    seq: i64,
    at: i64,
    expires: i64,
    amount: Decimal,
    /// Of this and the counter's earlier charges, so that a window's sum is one subtraction.
    total: Decimal,
}

/// Until it expires, a counter may hold charges that the replay has not seen.
struct UnknownTotal {
    expires: i64,
    needs: Need,
}

impl Ledger {
    /// Rows are in the order of their commits, so their times can step back a little.
    pub fn advance(&mut self, micros: i64) {
        self.now = self.now.max(micros);
        if self
            .overflow
            .take_if(|unknown| unknown.expires < self.now)
            .is_some()
        {
            self.sweep();
        }
    }

    pub fn spent(&self, counter: CounterId, window: Duration) -> Decimal {
        let Some(entries) = self.counters.get(&counter) else {
            return Decimal::ZERO;
        };
        let start = entries.partition_point(|entry| entry.at < self.now - micros(window));
        match (entries.get(start), entries.back()) {
            (Some(first), Some(last)) => last.total - first.total + first.amount,
            _ => Decimal::ZERO,
        }
    }

    /// What it would take to know this counter, unless it is known.
    pub fn needs(&self, counter: CounterId) -> Option<&Need> {
        let mut unknown_totals = self
            .unknown_totals
            .get(&counter)
            .into_iter()
            .chain(&self.overflow);
        unknown_totals
            .find(|unknown| unknown.expires >= self.now)
            .map(|unknown| &unknown.needs)
    }

    pub fn charge(&mut self, charge: &Charge, seq: i64) {
        if !self.make_room(charge) {
            return;
        }
        let entries = self.counters.entry(charge.counter).or_default();
        let before = entries.back().map_or(Decimal::ZERO, |last| last.total);
        match before.checked_add(charge.amount) {
            Some(total) => entries.push_back(Entry {
                seq,
                at: self.now,
                expires: self.now + micros(charge.keep),
                amount: charge.amount,
                total,
            }),
            None => self.mark_unknown(charge, "a budget's total, which is too large".into()),
        }
    }

    /// For a charge that may have been made.
    pub fn mark_unknown(&mut self, charge: &Charge, needs: Need) {
        if self.unknown_totals.contains_key(&charge.counter) || self.make_room(charge) {
            let earlier = self
                .unknown_totals
                .get(&charge.counter)
                .map_or(0, |unknown| unknown.expires);
            let expires = earlier.max(self.now + micros(charge.keep));
            self.unknown_totals
                .insert(charge.counter, UnknownTotal { expires, needs });
        }
    }

    /// Charges from before `at` are lost, and each may have been kept this long.
    pub fn start_late(&mut self, at: i64, keep: Duration) {
        self.overflow = Some(UnknownTotal {
            expires: at + micros(keep),
            needs: "the calls from before a purge".into(),
        });
    }

    pub fn refund(&mut self, counter: CounterId, seq: i64) {
        if let Some(entries) = self.counters.get_mut(&counter)
            && let Some(position) = entries.iter().rposition(|entry| entry.seq == seq)
            && let Some(refunded) = entries.remove(position)
        {
            entries
                .range_mut(position..)
                .for_each(|later| later.total -= refunded.amount);
        }
    }

    fn make_room(&mut self, charge: &Charge) -> bool {
        match self.until_sweep.checked_sub(1) {
            Some(left) => self.until_sweep = left,
            None => self.sweep(),
        }
        if self.entries < MOST_ENTRIES {
            self.entries += 1;
            return true;
        }
        let earlier = self.overflow.as_ref().map_or(0, |unknown| unknown.expires);
        self.overflow = Some(UnknownTotal {
            expires: earlier.max(self.now + micros(charge.keep)),
            needs: format!("a budget's window of over {MOST_ENTRIES} charges")
                .as_str()
                .into(),
        });
        false
    }

    fn sweep(&mut self) {
        self.unknown_totals
            .retain(|_, unknown| unknown.expires >= self.now);
        self.counters.retain(|_, entries| {
            entries.drain(
                ..entries
                    .iter()
                    .take_while(|entry| entry.expires < self.now)
                    .count(),
            );
            entries.shrink_to_fit();
            !entries.is_empty()
        });
        self.entries =
            self.unknown_totals.len() + self.counters.values().map(VecDeque::len).sum::<usize>();
        self.until_sweep = (self.entries / 4).max(LEAST_SWEEP_INTERVAL);
    }
}

/// The language keeps a window within ten years.
fn micros(window: Duration) -> i64 {
    window.as_micros() as i64
}
