//! `pg-policy audit verify`.

use std::fs::File;
use std::io::{self, BufReader};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use clap::Args;
use gateway::json;
use serde::{Deserialize, Serialize};

use super::{Checkpoint, offline};
use crate::commands::database::{AUDITOR, Database, Url};
use crate::commands::{Output, Status, Usage, output, progress};

const READ_BYTES: usize = 256 << 10;

#[derive(Args)]
pub struct Options {
    /// An export to check with no database, or - for standard input [default: the database's log]
    file: Option<PathBuf>,
    /// What `audit checkpoint` printed earlier, to find a cut or rebuilt log too
    #[arg(long, value_name = "FILE", value_parser = Checkpoint::parse)]
    checkpoint: Option<Checkpoint>,
}

/// What `verify_audit` answers, and for an export the rest too.
#[derive(Deserialize, Serialize)]
pub struct Verification {
    pub ok: bool,
    pub(super) rows: u64,
    pub(super) first_bad_seq: Option<i64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) checkpoint: Option<CheckpointState>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) first_seq: Option<i64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) last_seq: Option<i64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) first_bad_line: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) problem: Option<String>,
}

#[derive(Clone, Copy, Deserialize, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum CheckpointState {
    Matched,
    Differs,
    Missing,
    Purged,
    /// The checkpoint is earlier than the range that was exported.
    Earlier,
}

impl CheckpointState {
    pub fn meaning(self) -> &'static str {
        match self {
            Self::Matched => "the checkpoint matches",
            Self::Differs => "the checkpoint differs, so the log was rebuilt or is another one",
            Self::Missing => "the rows end before the checkpoint's",
            Self::Purged => "the checkpoint is from before a purge, so it vouches for nothing",
            Self::Earlier => "the checkpoint is from before these rows, so it vouches for nothing",
        }
    }
}

pub async fn run(options: Options, url: &Url, output: Output) -> Result<Status> {
    let checkpoint = options.checkpoint.as_ref();
    let verification = match &options.file {
        // A URL may hold a password, which the next error would quote.
        Some(path) if path.to_string_lossy().contains("://") => {
            return Err(Usage("FILE is a URL; pass a database as --policy-url".into()).into());
        }
        Some(path) => Verification::of_export(path, checkpoint)
            .with_context(|| format!("cannot verify {path:?}"))?,
        None => Verification::of_log(&mut url.connect(&[AUDITOR]).await?, checkpoint).await?,
    };
    if output.is_json {
        output.json(&verification)?;
    } else if verification.ok {
        output.text(&format!("Verified: {}.", verification.summary()))?;
        output.note(&match checkpoint {
            Some(kept) => format!("It vouches for the rows up to seq {}.", kept.seq),
            None => "Only --checkpoint can show that the log was not cut or rebuilt.".into(),
        });
    } else {
        output.text(&format!("NOT verified: {}.", verification.summary()))?;
    }
    Ok(Status::fine_if(verification.ok))
}

impl Verification {
    pub async fn of_log(database: &mut Database, checkpoint: Option<&Checkpoint>) -> Result<Self> {
        let _spinner = progress::spinner("Verifying the audit log");
        let checkpoint = checkpoint.map(json::text);
        let query = "SELECT pg_policy.verify_audit($1)";
        database.ask(query, &[checkpoint.as_deref()]).await
    }

    fn of_export(path: &Path, checkpoint: Option<&Checkpoint>) -> Result<Self> {
        const DOING: &str = "Verifying";
        let (input, length): (Box<dyn io::Read>, _) = if path == Path::new("-") {
            (Box::new(io::stdin()), 0)
        } else {
            let file = File::open(path).map_err(|cause| Usage(cause.to_string()))?;
            let length = file.metadata()?.len();
            (Box::new(file), length)
        };
        let progress = match length {
            0 => progress::spinner(DOING),
            _ => progress::bar(DOING, length),
        };
        let input = BufReader::with_capacity(READ_BYTES, progress.wrap_read(input));
        offline::verify(input, checkpoint)
    }

    /// Whether some row is at fault, and not just the choice of checkpoint.
    pub fn has_bad_row(&self) -> bool {
        self.first_bad_seq.is_some()
    }

    /// A clause, in lower case.
    pub fn summary(&self) -> String {
        let checkpoint = self.checkpoint.map(CheckpointState::meaning);
        if self.ok {
            let range = self.first_seq.zip(self.last_seq);
            let parts = [
                Some(output::count(self.rows, "row")),
                range.map(|(first, last)| format!("seq {first} to {last}")),
                checkpoint.map(|meaning| format!("and {meaning}")),
            ];
            return joined(parts);
        }
        let place = [
            self.first_bad_line.map(|line| format!("line {line}")),
            self.first_bad_seq.map(|seq| format!("seq {seq}")),
        ];
        let place = Some(joined(place)).filter(|place| !place.is_empty());
        let problem = self.problem.clone().unwrap_or_else(|| {
            let changed = "a row was edited, removed or inserted";
            match (self.checkpoint, self.has_bad_row()) {
                (Some(CheckpointState::Purged), false) => CheckpointState::Purged.meaning().into(),
                (Some(state @ (CheckpointState::Differs | CheckpointState::Missing)), _) => {
                    format!("{changed}; {}", state.meaning())
                }
                _ => changed.into(),
            }
        });
        joined([place.map(|place| format!("at {place}")), Some(problem)])
    }
}

fn joined<const N: usize>(parts: [Option<String>; N]) -> String {
    let parts: Vec<_> = parts.into_iter().flatten().collect();
    parts.join(", ")
}
