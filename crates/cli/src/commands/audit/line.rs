//! One line of an export.

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use super::canonical;

/// Every line says what its export spans, so that a lost first or last line shows.
#[derive(Clone, Copy, Deserialize, PartialEq, Serialize)]
#[serde(deny_unknown_fields)]
pub struct Extent {
    /// None for the whole log, which starts at 1 unless it was purged.
    pub from_seq: Option<i64>,
    pub to_seq: i64,
}

/// A field that is not hashed could say anything, so there may be no other.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Line<'a> {
    pub seq: i64,
    log_id: String,
    created_at: String,
    kind: String,
    user_id: Option<String>,
    tool_name: Option<String>,
    session_id: Option<String>,
    db_role: String,
    scope_used: Option<String>,
    input_hash: Option<String>,
    decision: Option<String>,
    verdict: Option<String>,
    mode: Option<String>,
    status: Option<String>,
    matched_policies: Vec<String>,
    reasons: Vec<String>,
    policy_version: Option<i64>,
    #[serde(borrow)]
    details: &'a RawValue,
    pub row_hash: String,
    pub previous_hash: String,
    pub export: Extent,
}

impl Line<'_> {
    pub fn matches_its_hash(&self) -> bool {
        canonical::of(self.details).is_ok_and(|details| {
            let row = chain::Row {
                created_at: &self.created_at,
                db_role: &self.db_role,
                decision: self.decision.as_deref(),
                details: details.get(),
                input_hash: self.input_hash.as_deref(),
                kind: &self.kind,
                log_id: &self.log_id,
                matched_policies: &self.matched_policies,
                mode: self.mode.as_deref(),
                policy_version: self.policy_version,
                previous_hash: &self.previous_hash,
                reasons: &self.reasons,
                scope_used: self.scope_used.as_deref(),
                seq: self.seq,
                session_id: self.session_id.as_deref(),
                status: self.status.as_deref(),
                tool_name: self.tool_name.as_deref(),
                user_id: self.user_id.as_deref(),
                verdict: self.verdict.as_deref(),
            };
            row.hash() == self.row_hash
        })
    }

    /// If this records a purge: the place and hash of the last row that it removed.
    pub fn purged_through(&self) -> Option<(i64, String)> {
        #[derive(Deserialize)]
        struct Purge {
            through_seq: i64,
            row_hash: String,
        }
        if self.kind != "admin" || self.tool_name.as_deref() != Some("purge_audit") {
            return None;
        }
        let purge: Purge = serde_json::from_str(self.details.get()).ok()?;
        Some((purge.through_seq, purge.row_hash))
    }
}
