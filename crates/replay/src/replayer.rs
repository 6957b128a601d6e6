//! Takes the log's rows in order, and carries from one to the next what the budgets need.

use std::collections::HashMap;
use std::mem;
use std::rc::Rc;
use std::time::Duration;

use engine::{Charge, PolicySet, Verdict};

use crate::ledger::Ledger;
use crate::question::Case;
use crate::ruling::Ruling;
use crate::{Row, Surroundings};

/// A statement is remembered until at least this many more have been allowed.
const RECENT_STATEMENTS: usize = 32_768;
const EARLIER: &str = " of an earlier call";

pub struct Replayer {
    policies: PolicySet,
    surroundings: Surroundings,
    ledger: Ledger,
    /// By `log_id`, the calls that may yet get a second look or a refund: the newer, then the older.
    first_looks: [HashMap<String, FirstLook>; 2],
}

#[derive(Debug)]
pub struct Finding {
    pub was: Verdict,
    /// `None` when it cannot be told.
    pub now: Option<Verdict>,
    /// Those that decide; if the verdict is not known, those that may.
    pub policies: Vec<String>,
    /// What the log would have had to keep.
    pub needs: Vec<Rc<str>>,
    pub(crate) stopped_by: Vec<String>,
}

struct FirstLook {
    seq: i64,
    verdicts: (Verdict, Option<Verdict>),
    charges: Vec<Charge>,
    is_settled: bool,
}

impl Replayer {
    pub fn new(policies: PolicySet, surroundings: Surroundings) -> Self {
        Self {
            policies,
            surroundings,
            ledger: Ledger::default(),
            first_looks: Default::default(),
        }
    }

    /// For a purged log that starts at this time: budgets are unknown for the longest window.
    pub fn start_late(&mut self, micros: i64, longest_window: Duration) {
        self.ledger.start_late(micros, longest_window);
    }

    /// Decides as `enforce` would. `None` for a row that adds nothing to its statement's first look.
    pub fn replay(&mut self, row: &Row) -> Option<Finding> {
        self.ledger.advance(row.micros);
        let Some(decision_id) = &row.details.decision_id else {
            return Some(self.first_look(row, row.verdict?));
        };
        let remembered = self
            .first_looks
            .iter_mut()
            .find_map(|looks| looks.remove(decision_id));
        let Some(mut first) = remembered else {
            let ruling = self.rule(row, row.verdict?);
            self.doubt(
                &ruling.charges,
                "the first look at a statement that ran for long",
            );
            return Some(finding(row.verdict?, ruling));
        };
        let finding = self.second_look(row, &mut first);
        self.remember(decision_id, first);
        finding
    }

    fn first_look(&mut self, row: &Row, was: Verdict) -> Finding {
        let mut ruling = self.rule(row, was);
        let charges = self.spend(&mut ruling, row.seq);
        let may_change = row.details.operations.is_some() || !charges.is_empty();
        if may_change && row.decision == Some(Verdict::Allow) {
            let verdicts = (was, ruling.verdict());
            self.remember(
                &row.log_id,
                FirstLook {
                    seq: row.seq,
                    verdicts,
                    charges,
                    is_settled: false,
                },
            );
        }
        finding(was, ruling)
    }

    /// The real count replaces the estimate's charge, and a failure takes it back.
    fn second_look(&mut self, row: &Row, first: &mut FirstLook) -> Option<Finding> {
        let is_stopped = first.verdicts.1 > Some(Verdict::Allow);
        if is_stopped || (row.verdict.is_none() && first.is_settled) {
            return None;
        }
        let earlier = mem::take(&mut first.charges);
        earlier
            .iter()
            .for_each(|charge| self.ledger.refund(charge.counter, first.seq));
        let was = row.verdict?;
        let mut ruling = self.rule(row, was);
        if first.verdicts.1.is_none() {
            self.doubt(&ruling.charges, "the verdict of an earlier call");
            return None;
        }
        first.charges = self.spend(&mut ruling, first.seq);
        // A bound role's rows that were settled earlier may outlive a refusal.
        if mem::replace(&mut first.is_settled, row.details.bound)
            && ruling.verdict() > Some(Verdict::Allow)
        {
            earlier
                .iter()
                .for_each(|charge| self.ledger.charge(charge, first.seq));
            first.charges = earlier;
        }
        (first.verdicts != (was, ruling.verdict())).then(|| finding(was, ruling))
    }

    fn rule(&self, row: &Row, was: Verdict) -> Ruling {
        if row.details.fixed_by.is_some() {
            return Ruling {
                possible: [was].into(),
                ..Ruling::default()
            };
        }
        let case = Case {
            row,
            surroundings: &self.surroundings,
            ledger: &self.ledger,
            budget_needs: Default::default(),
        };
        Ruling::of(&case, &self.policies)
    }

    /// Returns what was certainly charged.
    fn spend(&mut self, ruling: &mut Ruling, seq: i64) -> Vec<Charge> {
        if !ruling.possible.contains(&Verdict::Allow) {
            return Vec::new();
        }
        let of_earlier = |needs: &str| format!("{}{EARLIER}", needs.trim_end_matches(EARLIER));
        for (charge, needs) in &ruling.doubtful {
            self.ledger.doubt(charge, of_earlier(needs).into());
        }
        let charges = mem::take(&mut ruling.charges);
        if let Some(needs) = ruling.needs.first() {
            self.doubt(&charges, &of_earlier(needs));
            return Vec::new();
        }
        charges
            .iter()
            .for_each(|charge| self.ledger.charge(charge, seq));
        charges
    }

    fn doubt(&mut self, charges: &[Charge], needs: &str) {
        charges
            .iter()
            .for_each(|charge| self.ledger.doubt(charge, needs.into()));
    }

    fn remember(&mut self, log_id: &str, look: FirstLook) {
        let [newer, older] = &mut self.first_looks;
        if newer.len() == RECENT_STATEMENTS {
            mem::swap(newer, older);
            newer.clear();
        }
        newer.insert(log_id.to_owned(), look);
    }
}

fn finding(was: Verdict, ruling: Ruling) -> Finding {
    Finding {
        was,
        now: ruling.verdict(),
        policies: ruling.policies,
        needs: ruling.needs.into_iter().collect(),
        stopped_by: ruling.stopped_by,
    }
}
