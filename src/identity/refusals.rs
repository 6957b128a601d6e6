//! Recording refused keys and tokens. Anyone who can reach a PEP can cause these, so only so many
//! are written, and each says how many were left out before it.

use super::rate_limit::{self, Subject};
use crate::audit::{self, Durability, Kind, Record};
use crate::error::{Error, Result};
use crate::json::json_text;
use crate::pg::{self, role};

const RECORDS_PER_MINUTE: u32 = 60;

/// Returns `error`, which stands whether or not it could be recorded.
pub fn record(function: &str, user_id: Option<&str>, error: Error) -> Error {
    if let Err(failure) = write(function, user_id, &error) {
        pg::log(&format!("pg_policy could not record a refusal: {failure}"));
    }
    error
}

fn write(function: &str, user_id: Option<&str>, error: &Error) -> Result<()> {
    let subject = Subject::new(&["refusals", &role::current()]);
    let Ok(suppressed) = rate_limit::count(subject, 1, RECORDS_PER_MINUTE)? else {
        return Ok(());
    };
    let record = Record {
        user_id: user_id.map(str::to_owned),
        tool_name: Some(function.to_owned()),
        decision: Some("deny".into()),
        reasons: vec![error.to_string()],
        ..Record::new(Kind::Auth, json_text!({ suppressed: suppressed }))
    };
    audit::commit(record.into(), Durability::Durable)
}
