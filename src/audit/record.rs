//! One row of the log, before the chain gives it a place.

pub use model::audit::Kind;
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use crate::error::Result;
use crate::json::{JsonText, JsonbBuf};
use crate::pg::{self, Row, Timestamp, role};

/// The most text that one of a record's lists may hold, so that no record can clog the queue.
const LIST_BYTES: usize = 32 * 1024;

model::audit_row! {
    /// The outbox stores a record in its JSON form.
    #[derive(Serialize, Deserialize)]
    pub struct Record<Id = Uuid, Time = Timestamp, Verdict = String, Details = JsonbBuf> {}
}

impl Record {
    /// The columns that [`Record::read`] takes, in the table's order.
    pub const COLUMNS: &str = "log_id, created_at, kind, user_id, tool_name, session_id, db_role, \
        scope_used, input_hash, decision, verdict, mode, status, matched_policies, reasons, \
        policy_version, details";
    pub const COLUMN_COUNT: usize = 17;

    pub fn new(kind: Kind, details: impl Into<JsonbBuf>) -> Self {
        Self::of_role(kind, role::current(), details.into())
    }

    /// Needs no catalog.
    pub fn of_role(kind: Kind, db_role: String, details: JsonbBuf) -> Self {
        Self {
            log_id: Uuid::now_v7(),
            created_at: Timestamp::now(),
            kind: kind.as_str().to_owned(),
            user_id: None,
            tool_name: None,
            session_id: None,
            db_role,
            scope_used: None,
            input_hash: None,
            decision: None,
            verdict: None,
            mode: None,
            status: None,
            matched_policies: Vec::new(),
            reasons: Vec::new(),
            policy_version: None,
            details,
        }
    }

    /// A record of the current role's own call of one of the extension's functions.
    pub fn by_role(kind: Kind, function: &str, details: JsonText) -> Self {
        Self {
            user_id: Some(role::login()),
            tool_name: Some(function.to_owned()),
            ..Self::new(kind, details)
        }
    }

    /// Reads a row that starts with [`Record::COLUMNS`].
    pub fn read(row: Row<'_>) -> Result<Self> {
        Ok(Self {
            log_id: row.get(0)?,
            created_at: row.get(1)?,
            kind: row.get(2)?,
            user_id: row.get(3)?,
            tool_name: row.get(4)?,
            session_id: row.get(5)?,
            db_role: row.get(6)?,
            scope_used: row.get(7)?,
            input_hash: row.get(8)?,
            decision: row.get(9)?,
            verdict: row.get(10)?,
            mode: row.get(11)?,
            status: row.get(12)?,
            matched_policies: row.get(13)?,
            reasons: row.get(14)?,
            policy_version: row.get(15)?,
            details: row.get(16)?,
        })
    }

    /// As many of `items` as a record may hold, and then how many were left out.
    pub fn capped(items: &[impl AsRef<str>]) -> Vec<String> {
        let mut room = LIST_BYTES;
        let mut kept: Vec<_> = items
            .iter()
            .map_while(|item| {
                room = room.checked_sub(item.as_ref().len() + 1)?;
                Some(item.as_ref().to_owned())
            })
            .collect();
        if kept.len() < items.len() {
            kept.push(format!("({} more)", items.len() - kept.len()));
        }
        kept
    }

    pub(super) fn write_to_server_log(&self) {
        pg::log(&format!("pg_policy audit: {}", JsonText::of(self).0));
    }
}
