//! `pg-policy audit`.

use std::io::Write;

use anyhow::Result;
use clap::{Args, Subcommand};

use super::database::{AUDITOR, Url};
use super::period::Period;
use super::{Output, Status, output, progress};
use crate::visible;

#[derive(Args)]
pub struct Options {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    url: Url,
}

#[derive(Subcommand)]
enum Command {
    /// Write the log to standard output, as JSON Lines
    Export(Period),
    /// Check that no row was edited, removed or inserted
    Verify,
}

pub async fn run(options: Options, output: Output) -> Result<Status> {
    let mut database = options.url.connect(&[AUDITOR]).await?;
    match options.command {
        Command::Export(period) => {
            let rows = format!("FROM pg_policy.audit_logs l WHERE {}", Period::CONDITION);
            let parameters = period.parameters();
            database.snapshot().await?;
            let count = format!("SELECT count(*) {rows}");
            let bar = progress::bar("Exporting", database.ask(&count, &parameters).await?);
            let query = format!("SELECT to_json(l) {rows} ORDER BY seq");
            let mut rows = database.stream(&query, &parameters).await?;
            let mut out = output.stream();
            while let Some(row) = rows.next().await? {
                writeln!(out, "{}", visible::json(&row))?;
                bar.inc(1);
            }
            out.flush()?;
            Ok(Status::Fine)
        }
        Command::Verify => {
            let result: serde_json::Value =
                database.ask("SELECT pg_policy.verify_audit()", &[]).await?;
            if output.is_json {
                output.json(&result)?;
            } else {
                let rows = output::count(result["rows"].as_u64().unwrap_or(0), "row");
                output.fields(&[("Intact", result["ok"].to_string()), ("Checked", rows)])?;
            }
            Ok(Status::fine_if(result["ok"] == true))
        }
    }
}
