//! The audit log's row hash. The server writes and verifies with it, and `pg-policy audit verify`
//! checks an export with it.

use serde::Serialize;
use sha2::{Digest, Sha256};

/// What the first row has for `previous_hash`.
pub const GENESIS_HASH: &str = "0000000000000000000000000000000000000000000000000000000000000000";

/// All that a row's hash covers.
pub struct Row<'a, Time, Id> {
    /// Serialises as `2026-03-01T12:00:00.000000Z`.
    pub created_at: Time,
    pub db_role: &'a str,
    pub decision: Option<&'a str>,
    /// Canonical JSON.
    pub details: &'a str,
    pub input_hash: Option<&'a str>,
    pub kind: &'a str,
    pub log_id: Id,
    pub matched_policies: &'a [String],
    pub mode: Option<&'a str>,
    pub policy_version: Option<i64>,
    pub previous_hash: &'a str,
    pub reasons: &'a [String],
    pub scope_used: Option<&'a str>,
    pub seq: i64,
    pub session_id: Option<&'a str>,
    pub status: Option<&'a str>,
    pub tool_name: Option<&'a str>,
    pub user_id: Option<&'a str>,
    pub verdict: Option<&'a str>,
}

impl<Time: Serialize, Id: Serialize> Row<'_, Time, Id> {
    /// SHA-256, in lower-case hex, of a JSON object with its keys in byte order.
    /// Stored logs depend on that text: it must never change.
    pub fn hash(&self) -> String {
        let mut text = Vec::with_capacity(1024 + self.details.len());
        macro_rules! members {
            ($($field:ident),+) => {$(
                text.extend_from_slice(concat!('"', stringify!($field), "\":").as_bytes());
                serde_json::to_writer(&mut text, &self.$field).expect("a Vec takes any write");
                text.push(b',');
            )+};
        }
        text.push(b'{');
        members!(created_at, db_role, decision);
        text.extend_from_slice(b"\"details\":");
        text.extend_from_slice(self.details.as_bytes());
        text.push(b',');
        members!(input_hash, kind, log_id, matched_policies, mode);
        members!(policy_version, previous_hash, reasons, scope_used, seq);
        members!(session_id, status, tool_name, user_id, verdict);
        text.pop();
        text.push(b'}');
        format!("{:x}", Sha256::digest(text))
    }
}
