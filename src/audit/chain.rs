//! The hash chain: each row's hash covers its own columns and the hash of the row before.

use serde::Serialize;

use super::{LOG, Record};
use crate::error::Result;
use crate::json::canonical;
use crate::pg::{process, sql};

/// The end of a chain.
#[derive(Clone, PartialEq, Serialize)]
pub struct Head {
    pub seq: i64,
    pub row_hash: String,
}

impl Head {
    /// What the first row follows.
    pub fn genesis() -> Self {
        Self {
            seq: 0,
            row_hash: model::audit::GENESIS_HASH.to_owned(),
        }
    }

    /// The newest row, which a purge may have left only a trace of.
    pub(super) fn read() -> Result<Self> {
        let newest = sql::query_first(
            "(SELECT seq, row_hash FROM pg_policy.audit_logs ORDER BY seq DESC LIMIT 1)
             UNION ALL
             (SELECT through_seq, row_hash FROM pg_policy.audit_purges ORDER BY through_seq DESC LIMIT 1)
             ORDER BY 1 DESC LIMIT 1",
            &[],
            |row| Ok(Self { seq: row.get(0)?, row_hash: row.get(1)? }),
        )?;
        Ok(newest.unwrap_or_else(Self::genesis))
    }

    /// The head once `record` follows this one.
    pub(super) fn then(&self, record: &Record) -> Result<Self> {
        let seq = self.seq.saturating_add(1);
        let details = canonical::stored(&record.details)?;
        Ok(Self {
            seq,
            row_hash: record.hash(seq, &self.row_hash, &details.0),
        })
    }
}

/// Inserts `records` after `head`, and returns the new head. Only one process may be doing this:
/// a second would collide on `seq`.
pub(super) fn append<'a>(
    mut head: Head,
    records: impl IntoIterator<Item = &'a Record>,
) -> Result<Head> {
    LOG.insert(|insert| {
        for record in records {
            process::check_for_interrupts();
            head = head.then(record)?;
            insert(&[
                &head.seq,
                &record.log_id,
                &record.created_at,
                &record.kind,
                &record.user_id,
                &record.tool_name,
                &record.session_id,
                &record.db_role,
                &record.scope_used,
                &record.input_hash,
                &record.decision,
                &record.verdict,
                &record.mode,
                &record.status,
                &record.matched_policies,
                &record.reasons,
                &record.policy_version,
                &record.details,
                &head.row_hash,
            ]);
        }
        Ok(head)
    })
}
