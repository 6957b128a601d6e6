//! What an approver is shown of a held call, kept while the request is pending, and once it is
//! resolved for as long as a change is.
//!
//! Row security keeps `pg_read_all_data` out of a table but not out of its TOAST table, so the
//! text is cut into rows that are stored inline.

use std::time::Duration;

use uuid::Uuid;

use crate::error::Result;
use crate::json::JsonText;
use crate::pg::{Table, Timestamp, sql};

const HELD_TEXTS: Table = Table(c"held_texts");
const PART_BYTES: usize = 3900;

pub(super) fn put(request_id: Uuid, expires_at: Timestamp, mut text: &str) {
    HELD_TEXTS.insert(|insert| {
        for part in 0_i32.. {
            let (first, rest) = text.split_at(text.floor_char_boundary(PART_BYTES));
            insert(&[&request_id, &part, &expires_at, &first]);
            text = rest;
            if text.is_empty() {
                break;
            }
        }
    });
}

pub fn get(request_id: Uuid) -> Result<Option<JsonText>> {
    let parts: Vec<String> = sql::query(
        "SELECT content FROM pg_policy.held_texts WHERE request_id = $1 AND expires_at > $2 ORDER BY part",
        &[&request_id, &Timestamp::now()],
        |row| row.get(0),
    )?;
    Ok((!parts.is_empty()).then(|| JsonText(parts.concat())))
}

pub fn keep_until(request_id: Uuid, expires_at: Timestamp) {
    sql::execute(
        "UPDATE pg_policy.held_texts SET expires_at = $2 WHERE request_id = $1",
        &[&request_id, &expires_at],
    );
}

/// Applies a new `change_retention` to the requests that have been resolved.
pub fn keep_resolved_for(retention: Duration) {
    sql::execute(
        "UPDATE pg_policy.held_texts AS t SET expires_at = resolved_at + $1 * interval '1 microsecond'
         FROM pg_policy.access_requests AS r
         WHERE r.request_id = t.request_id AND resolved_at IS NOT NULL AND t.expires_at > $2",
        &[&(retention.as_micros() as i64), &Timestamp::now()],
    );
}

pub fn erase(request_id: Uuid) {
    sql::execute(
        "DELETE FROM pg_policy.held_texts WHERE request_id = $1",
        &[&request_id],
    );
}

/// Whether any text has yet to be erased, as far as can be told without waiting for a lock.
pub(super) fn exist() -> Result<bool> {
    let query = "SELECT FROM pg_policy.held_texts ORDER BY expires_at LIMIT 1";
    Ok(!HELD_TEXTS.try_lock_for_insert() || sql::query_first(query, &[], |_| Ok(()))?.is_some())
}
