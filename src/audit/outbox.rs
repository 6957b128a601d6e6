//! Records that share the fate of their caller's transaction. They wait in an ordinary table
//! until the writer moves them into the chain.

use super::{Head, Record, chain};
use crate::error::{Error, Result};
use crate::json::JsonText;
use crate::pg::{Table, sql};

pub fn put(record: &Record) {
    sql::execute(
        "INSERT INTO pg_policy.audit_outbox (log_id, record) VALUES ($1, $2)",
        &[&record.log_id, &JsonText::of(record).0],
    );
}

/// Whether a record is waiting, as far as can be told without waiting for a lock.
pub fn has_records() -> Result<bool> {
    let first = || {
        sql::query_first(
            "SELECT FROM pg_policy.audit_outbox ORDER BY log_id LIMIT 1",
            &[],
            |_| Ok(()),
        )
    };
    Ok(Table(c"audit_outbox").try_lock_for_insert() && first()?.is_some())
}

/// Moves every committed record into the log, oldest first.
pub fn drain(mut head: Head) -> Result<Head> {
    loop {
        let records = sql::query(
            "WITH moved AS (
                 DELETE FROM pg_policy.audit_outbox
                 WHERE log_id = ANY (ARRAY(SELECT log_id FROM pg_policy.audit_outbox ORDER BY log_id LIMIT 1000))
                 RETURNING log_id, record)
             SELECT record FROM moved ORDER BY log_id",
            &[],
            |row| serde_json::from_str(row.get(0)?).map_err(|_| Error::corrupt("a record in the audit outbox cannot be read")),
        )?;
        if records.is_empty() {
            return Ok(head);
        }
        head = chain::append(head, &records)?;
    }
}
