//! Calls per minute, counted in shared memory: across all connections, whatever their
//! transactions do, with no write to disk and on a standby too.

use std::cell::Cell;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};

use bytemuck::Zeroable;

use crate::error::{Error, Result};
use crate::pg::{Shared, Timestamp, process};

/// One more than a minute, since the oldest second may have only just begun a minute ago.
const SECONDS: usize = 61;
const WINDOWS: usize = 8192;
/// How far from its place a subject's window may lie.
const PROBES: usize = 64;

/// Whose calls are counted, within this database.
#[derive(Clone, Copy, PartialEq, Zeroable)]
pub struct Subject(u64);

impl Subject {
    pub fn new(parts: &[&str]) -> Self {
        Self(BuildHasherDefault::<DefaultHasher>::default().hash_one((process::database(), parts)))
    }
}

#[derive(Zeroable)]
struct Window {
    subject: Subject,
    /// The second of the latest call.
    latest: i64,
    /// Calls refused since the last that was let through.
    refused: u64,
    calls: [u32; SECONDS],
}

/// Counts `calls` if there is room for them all, and returns how many were refused since the last
/// that had room. Otherwise, the seconds until there will be.
pub fn count(subject: Subject, calls: u32, per_minute: u32) -> Result<Result<u64, u64>> {
    thread_local! {
        static ATTACHED: Cell<Option<Shared<[Window; WINDOWS]>>> = const { Cell::new(None) };
    }
    let table = Shared::per_cluster(&ATTACHED, c"rate limits")?;

    let mut windows = table.lock();
    let now = Timestamp::now().unix_seconds();
    let places = (0..PROBES).map(|probe| (subject.0 as usize).wrapping_add(probe) % WINDOWS);
    let place = places
        .clone()
        .find(|&place| windows[place].subject == subject);
    let place = place.or_else(|| places.clone().find(|&place| windows[place].has_lapsed(now)));
    let Some(window) = place.map(|place| &mut windows[place]) else {
        return Err(Error::rate_limited("too many keys are in use at once", 60));
    };
    if window.subject != subject {
        *window = Window {
            subject,
            latest: now,
            ..Zeroable::zeroed()
        };
    }
    Ok(window.count(now, calls, per_minute))
}

impl Window {
    fn has_lapsed(&self, now: i64) -> bool {
        now.abs_diff(self.latest) >= SECONDS as u64
    }

    fn count(&mut self, now: i64, calls: u32, limit: u32) -> Result<u64, u64> {
        if self.has_lapsed(now) {
            (self.calls, self.latest) = ([0; SECONDS], now);
        }
        while self.latest < now {
            self.latest += 1;
            *self.at(self.latest) = 0;
        }
        let mut total: u64 = self.calls.iter().copied().map(u64::from).sum();
        total += u64::from(calls);
        if total <= limit.into() {
            *self.at(self.latest) += calls;
            return Ok(std::mem::take(&mut self.refused));
        }
        self.refused += 1;
        let mut wait = 0;
        while total > limit.into() && wait < SECONDS as i64 {
            wait += 1;
            total -= u64::from(*self.at(self.latest + wait));
        }
        Err(wait.unsigned_abs())
    }

    fn at(&mut self, second: i64) -> &mut u32 {
        &mut self.calls[second.rem_euclid(SECONDS as i64) as usize]
    }
}
