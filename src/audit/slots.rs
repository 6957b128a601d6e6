//! Sharing `max_worker_processes` among databases: a caller that finds no slot free says so, and
//! some other database's writer makes way.

use std::cell::Cell;
use std::time::Duration;

use crate::error::Result;
use crate::pg::{Shared, Timestamp};

/// A busy writer leaves only if no idle one has in this time.
const IDLE_WRITERS_FIRST: Duration = Duration::from_millis(150);
/// After this the caller has either asked again or gone.
const DEMAND_LAPSES: Duration = Duration::from_secs(1);

/// Since when a slot has been wanted.
#[derive(Clone, Copy)]
pub struct Demand(Shared<Timestamp>);

impl Demand {
    pub fn attach() -> Result<Self> {
        thread_local! {
            static ATTACHED: Cell<Option<Shared<Timestamp>>> = const { Cell::new(None) };
        }
        Shared::per_cluster(&ATTACHED, c"worker slot demand").map(Self)
    }

    pub fn raise(self) {
        let (now, mut since) = (Timestamp::now(), self.0.lock());
        if now.since(*since) >= DEMAND_LAPSES {
            *since = now;
        }
    }

    /// Whether this writer should leave. Each demand is answered by one writer only.
    pub fn answer(self, is_idle: bool) -> bool {
        let patience = if is_idle {
            Duration::ZERO
        } else {
            IDLE_WRITERS_FIRST
        };
        let mut since = self.0.lock();
        let is_ours = (patience..DEMAND_LAPSES).contains(&Timestamp::now().since(*since));
        if is_ours {
            *since = Timestamp::default();
        }
        is_ours
    }
}
