//! The audit log's row hash. The server writes and verifies with it, and `pg-policy audit verify`
//! checks an export with it.

use serde::Serialize;
use sha2::{Digest, Sha256};

/// What the first row has for `previous_hash`.
pub const GENESIS_HASH: &str = "0000000000000000000000000000000000000000000000000000000000000000";

/// All that a row's hash covers. The fields are in byte order, which makes its JSON canonical.
/// Stored logs depend on that text: it must never change.
#[derive(Serialize)]
pub struct Row<'a, Time, Details, Id> {
    /// Serialises as `2026-03-01T12:00:00.000000Z`.
    pub created_at: Time,
    pub db_role: &'a str,
    pub decision: Option<&'a str>,
    /// Serialises as canonical JSON.
    pub details: Details,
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

impl<Time: Serialize, Details: Serialize, Id: Serialize> Row<'_, Time, Details, Id> {
    /// SHA-256, in lower-case hex.
    pub fn hash(&self) -> String {
        let mut text = Vec::with_capacity(1024);
        serde_json::to_writer(&mut text, self).expect("a row has only string keys");
        format!("{:x}", Sha256::digest(text))
    }
}
