//! An allowed statement, kept for another connection to settle or to run.

use uuid::Uuid;

use super::Statement;
use crate::audit;
use crate::error::{Error, Result};
use crate::json::JsonText;
use crate::pg::Timestamp;
use crate::store::unsettled::{self, Taker};

const HANDOVER_SECONDS: u64 = 300;

impl Statement {
    /// Keeps an allowed statement where `settle`, or the bound session that runs it, can find it.
    pub fn set_aside(&self) -> Result<()> {
        // In a database without the extension, even a read may turn out to touch more.
        let may_be_settled = !self.inspection.read_only || self.inspection.remote;
        let takers: Vec<_> = [
            may_be_settled.then_some(Taker::Pep),
            self.inspection.bound.then_some(Taker::BoundSession),
        ]
        .into_iter()
        .flatten()
        .collect();
        match &self.standing {
            Some(standing) if !takers.is_empty() => {
                unsettled::put(standing.log_id, &takers, JsonText::of(self).0.as_bytes())
            }
            _ => Ok(()),
        }
    }

    pub fn take_up(log_id: Uuid) -> Result<Self> {
        // Asked first, since taking a write leaves nothing for its own PEP to settle.
        audit::check_own_decision(log_id)?;
        Self::take(log_id, Taker::Pep)?.ok_or_else(|| {
            Error::bad_argument(format!("decision {log_id} is not a write that awaits settling"))
                .hint("Only a recent write that evaluate_sql allowed can be settled, and only once. Roll the write back.")
        })
    }

    /// For the bound session that is to run it. A read gets no second look, so it must be fresh.
    pub fn take_over(log_id: Uuid) -> Result<Option<Self>> {
        let decided_at = log_id.get_timestamp().map_or(0, |time| time.to_unix().0);
        if Timestamp::now()
            .unix_seconds()
            .unsigned_abs()
            .abs_diff(decided_at)
            > HANDOVER_SECONDS
        {
            return Ok(None);
        }
        Self::take(log_id, Taker::BoundSession)
    }

    fn take(log_id: Uuid, taker: Taker) -> Result<Option<Self>> {
        let read = |bytes: Vec<u8>| serde_json::from_slice(&bytes);
        unsettled::take(log_id, taker)?
            .map(read)
            .transpose()
            .map_err(|_| Error::corrupt("an unsettled write cannot be read"))
    }
}
