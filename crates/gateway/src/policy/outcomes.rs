//! The outcomes of reads, recorded in the background. A read changes nothing, so its result need
//! not wait for a second commit; and in a burst they share one, which stays out of the decisions' way.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use serde::de::IgnoredAny;

use super::{Decision, Policy};
use crate::{json, shutdown};

const PAUSE: Duration = Duration::from_millis(20);
const AT_A_TIME: usize = 1000;

/// Each `log_id` with its status; `None` while no task is recording them.
type Waiting = Option<Vec<(String, &'static str)>>;

#[derive(Default)]
pub(super) struct Backlog(Mutex<Waiting>);

impl Backlog {
    fn lock(&self) -> MutexGuard<'_, Waiting> {
        self.0.lock().expect("never poisoned")
    }

    /// Once this has returned `None`, the next outcome starts another task.
    fn take(&self) -> Waiting {
        let mut waiting = self.lock();
        waiting.take_if(|outcomes| outcomes.is_empty());
        waiting.as_mut().map(std::mem::take)
    }
}

impl Policy {
    pub fn log_outcome_soon(self: &Arc<Self>, decision: Decision, status: &'static str) {
        let mut waiting = self.backlog.lock();
        if waiting.is_none() {
            shutdown::WORK.spawn(Arc::clone(self).record_backlog());
        }
        waiting
            .get_or_insert_default()
            .extend(decision.log_id.map(|log_id| (log_id, status)));
    }

    async fn record_backlog(self: Arc<Self>) {
        while let Some(outcomes) = self.backlog.take() {
            for outcomes in outcomes.chunks(AT_A_TIME) {
                let statuses = json::text(&BTreeMap::from_iter(outcomes.iter().cloned()));
                let sql = "SELECT to_json(pg_policy.log_outcomes($1))";
                if let Err(error) = self.ask::<IgnoredAny>(sql, &[Some(&statuses)]).await {
                    tracing::warn!(
                        "the outcomes of {} reads are not recorded: {error}",
                        outcomes.len()
                    );
                }
            }
            tokio::time::sleep(PAUSE).await;
        }
    }
}
