//! What an approver is shown of a held call, kept only while the request is pending.
//!
//! Row security keeps `pg_read_all_data` out of a table but not out of its TOAST table, so the
//! text is cut into rows that are stored inline.

use uuid::Uuid;

use crate::error::Result;
use crate::json::JsonText;
use crate::pg::{Table, Timestamp, sql};

const HELD_TEXTS: Table = Table(c"held_texts");
const PART_BYTES: usize = 3900;

pub(super) fn put(request_id: Uuid, expires_at: Timestamp, mut text: &str) {
    HELD_TEXTS.insert(|insert| {
        for part in 0_i32.. {
            let end = (0..=PART_BYTES.min(text.len())).rfind(|&end| text.is_char_boundary(end));
            let (first, rest) = text.split_at(end.unwrap_or_default());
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

pub fn erase(request_id: Uuid) {
    sql::execute(
        "DELETE FROM pg_policy.held_texts WHERE request_id = $1",
        &[&request_id],
    );
}

/// Whether any text has yet to be erased, as far as can be told without waiting for a lock.
pub fn exist() -> Result<bool> {
    let query = "SELECT FROM pg_policy.held_texts ORDER BY expires_at LIMIT 1";
    Ok(!HELD_TEXTS.try_lock_for_insert() || sql::query_first(query, &[], |_| Ok(()))?.is_some())
}
