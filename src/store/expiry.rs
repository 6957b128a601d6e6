//! Deleting what has expired. Readers go by `expires_at` themselves, so this only frees space,
//! and erases held text.

use crate::error::Result;
use crate::pg::{Table, sql};

const TABLES: [Table; 4] = [
    Table(c"budget_charges"),
    Table(c"held_texts"),
    Table(c"revoked_tokens"),
    Table(c"sessions"),
];

/// Few enough that no decision waits long behind a sweep.
const ROWS_AT_ONCE: u64 = 500;

/// Deletes some expired rows, and waits for no lock. True if there may be more.
pub fn sweep() -> Result<bool> {
    let mut has_more = false;
    for table in TABLES
        .into_iter()
        .filter(|table| table.try_lock_for_insert())
    {
        let name = table.0.to_string_lossy();
        let delete = format!(
            "DELETE FROM pg_policy.{name} WHERE ctid = ANY (ARRAY(
                 SELECT ctid FROM pg_policy.{name} WHERE expires_at < now()
                 ORDER BY expires_at LIMIT {ROWS_AT_ONCE} FOR UPDATE SKIP LOCKED))"
        );
        has_more |= sql::execute(&delete, &[]) == ROWS_AT_ONCE;
    }
    Ok(has_more)
}
