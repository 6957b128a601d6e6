//! What came of a call, linked to the decision that allowed it.

use engine::Entity;
use uuid::Uuid;

use super::{Kind, Record};
use crate::error::{Error, Result};
use crate::json::{Jsonb, json_text};
use crate::pg::process;
use crate::store::login_limits;

/// The record of an outcome of the decision `log_id`, which must have been to allow.
pub fn outcome(log_id: Uuid, status: String, rows: Option<i64>) -> Result<Record> {
    check_own_decision(log_id)?;
    let details = json_text!({ decision_id: log_id, rows: rows });
    let mut record = Record {
        status: Some(status),
        ..Record::new(Kind::Outcome, details)
    };
    // A standby's decisions are in the server log, where we cannot look.
    if !process::is_standby() {
        let decision = allowing_decision(log_id)?;
        record.user_id = decision.user_id;
        record.tool_name = decision.tool_name;
        record.session_id = decision.session_id;
        record.input_hash = decision.input_hash;
    }
    Ok(record)
}

/// Fails if this login is limited to another principal than the decision's.
pub fn check_own_decision(log_id: Uuid) -> Result<()> {
    if login_limits::principal()?.is_none() || process::is_standby() {
        return Ok(());
    }
    let Some(record) = super::find(log_id)? else {
        // Whose it is cannot be told.
        return login_limits::check_unlimited();
    };
    let kind = record.details.root().field("principal_type");
    login_limits::check(Entity {
        kind: kind.and_then(Jsonb::as_str).unwrap_or_default(),
        id: record.user_id.as_deref().unwrap_or_default(),
    })
}

fn allowing_decision(log_id: Uuid) -> Result<Record> {
    let hint = "Pass the log_id of a result whose decision was allow.";
    match super::find(log_id)?.filter(|record| record.kind == Kind::Decision.as_str()) {
        Some(record) if record.decision.as_deref() == Some("allow") => Ok(record),
        Some(_) => {
            Err(Error::bad_argument(format!("decision {log_id} did not allow its call")).hint(hint))
        }
        None => Err(Error::bad_argument(format!("no decision has log_id {log_id}")).hint(hint)),
    }
}

/// Accepts a status: one short word, so that no input can reach the log by this way.
pub fn status(given: &str) -> Result<String> {
    let word = given.trim().to_ascii_lowercase();
    let is_word = word
        .bytes()
        .all(|byte| byte.is_ascii_lowercase() || byte == b'_');
    if !is_word || !(1..=32).contains(&word.len()) {
        return Err(
            Error::bad_argument("status is not a single word of up to 32 letters")
                .hint("Pass a word such as success, error, cancelled or timeout."),
        );
    }
    Ok(word)
}
