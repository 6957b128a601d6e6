//! A row's place and hash, which vouch for the log up to that row.

use std::fs::File;
use std::io::Read;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use crate::commands::database::Database;

/// A checkpoint is far smaller. The limit matters if the file is an export.
const FILE_BYTES: u64 = 64 << 10;

#[derive(Clone, Deserialize, Serialize)]
pub struct Checkpoint {
    pub seq: i64,
    pub row_hash: String,
}

impl Checkpoint {
    /// Takes a checkpoint, after waiting for the records that are on their way to the log.
    pub async fn take(database: &mut Database) -> Result<Self> {
        database
            .ask("SELECT pg_policy.audit_checkpoint()", &[])
            .await
    }

    /// Reads a checkpoint from a file's name, or from the JSON itself.
    pub fn parse(argument: &str) -> Result<Self, String> {
        let mut bytes = Vec::new();
        if argument.trim_start().starts_with('{') {
            bytes.extend(argument.bytes());
        } else {
            File::open(argument)
                .and_then(|file| file.take(FILE_BYTES).read_to_end(&mut bytes))
                .map_err(|cause| format!("cannot read it: {cause}"))?;
        }
        let text = String::from_utf8_lossy(&bytes);
        let given = serde_json::from_str::<Self>(text.trim_start_matches('\u{feff}')).ok();
        given
            .filter(|given| given.seq >= 0)
            .map(|given| Self {
                row_hash: given.row_hash.trim().to_ascii_lowercase(),
                ..given
            })
            .ok_or_else(|| "expected what one run of pg-policy audit checkpoint printed".into())
    }
}
