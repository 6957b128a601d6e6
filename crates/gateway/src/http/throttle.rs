//! Slows down an address that keeps sending bad keys. Behind a proxy all clients share one
//! address, so a good key must still get through.

use std::collections::{HashMap, HashSet};
use std::net::IpAddr;
use std::sync::{Mutex, MutexGuard};
use std::time::{Duration, Instant};

use pgclient::error::{Error, RATE_LIMITED, Result, UNAUTHENTICATED};
use tokio::sync::Semaphore;

/// Each failure is remembered this long, one after another.
const FAILURE_TIME: Duration = Duration::from_secs(3);
const FREE_FAILURES: u32 = 20;
/// After the free failures, only this many unknown credentials are checked at once, after a pause.
const SLOW_CHECKS: usize = 4;
const PAUSE: Duration = Duration::from_millis(100);
/// Either table is emptied when it has this many entries.
const REMEMBERED: usize = 100_000;

pub struct Throttle {
    attempts: Mutex<Attempts>,
    slow_checks: Semaphore,
}

#[derive(Default)]
struct Attempts {
    /// The digests of credentials that were good when last checked.
    good: HashSet<[u8; 32]>,
    /// When each address's failures will all be forgotten.
    clean_at: HashMap<IpAddr, Instant>,
}

impl Default for Throttle {
    fn default() -> Self {
        Self {
            attempts: Mutex::default(),
            slow_checks: Semaphore::new(SLOW_CHECKS),
        }
    }
}

impl Throttle {
    pub fn knows(&self, digest: &[u8; 32]) -> bool {
        self.attempts().good.contains(digest)
    }

    pub fn forget(&self, digest: &[u8; 32]) {
        self.attempts().good.remove(digest);
    }

    /// Runs `check`, which tries a credential, unless the address has failed too often.
    pub async fn check<T>(
        &self,
        address: IpAddr,
        digest: [u8; 32],
        check: impl Future<Output = Result<T>>,
    ) -> Result<T> {
        let allowance = Instant::now() + FAILURE_TIME * (FREE_FAILURES - 1);
        let is_throttled = !self.knows(&digest)
            && self
                .attempts()
                .clean_at
                .get(&address)
                .is_some_and(|at| *at > allowance);
        let _turn = if is_throttled {
            let turn = self.slow_checks.try_acquire().map_err(|_| too_many())?;
            tokio::time::sleep(PAUSE).await;
            Some(turn)
        } else {
            None
        };
        match check.await {
            Err(error) if error.is(UNAUTHENTICATED) => {
                self.forget(&digest);
                self.note_failure(address);
                Err(if is_throttled { too_many() } else { error })
            }
            outcome => outcome.inspect(|_| self.note_good(digest)),
        }
    }

    fn note_good(&self, digest: [u8; 32]) {
        let good = &mut self.attempts().good;
        if good.len() >= REMEMBERED {
            good.clear();
        }
        good.insert(digest);
    }

    fn note_failure(&self, address: IpAddr) {
        let (clean_at, now) = (&mut self.attempts().clean_at, Instant::now());
        if clean_at.len() >= REMEMBERED {
            clean_at.clear();
        }
        let at = clean_at.entry(address).or_insert(now);
        *at = (now.max(*at) + FAILURE_TIME).min(now + FAILURE_TIME * FREE_FAILURES);
    }

    fn attempts(&self) -> MutexGuard<'_, Attempts> {
        self.attempts.lock().expect("never poisoned")
    }
}

fn too_many() -> Error {
    Error::new(
        RATE_LIMITED,
        "too many bad keys or tokens have come from this address",
    )
    .hint("Check the key, and wait before you try again.")
    .retry_after(FAILURE_TIME.as_secs())
}
