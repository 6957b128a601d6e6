//! An allowed statement, kept for its PEP to settle on any of its connections.

use uuid::Uuid;

use super::Statement;
use crate::audit;
use crate::error::{Error, Result};
use crate::json::JsonText;
use crate::store::unsettled;

impl Statement {
    pub fn set_aside(&self) -> Result<()> {
        // In a database without the extension, even a read may turn out to touch more.
        let may_be_settled = !self.inspection.read_only || self.inspection.remote;
        match &self.standing {
            Some(standing) if may_be_settled => {
                unsettled::put(standing.log_id, JsonText::of(self).0.as_bytes())
            }
            _ => Ok(()),
        }
    }

    pub fn take_up(log_id: Uuid) -> Result<Self> {
        // Asked first, since taking a write leaves nothing for its own PEP to settle.
        audit::check_own_decision(log_id)?;
        let bytes = unsettled::take(log_id)?.ok_or_else(|| {
            Error::bad_argument(format!("decision {log_id} is not a write that awaits settling"))
                .hint("Only a recent write that evaluate_sql allowed can be settled, and only once. Roll the write back.")
        })?;
        serde_json::from_slice(&bytes)
            .map_err(|_| Error::corrupt("an unsettled write cannot be read"))
    }
}
