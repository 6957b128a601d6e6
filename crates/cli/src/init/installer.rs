//! The superuser's session that `init` works in.

use anyhow::{Result, anyhow};
use pgclient::error::Report;
use pgclient::{Reply, Session, Step};
use serde::de::DeserializeOwned;

use crate::commands::warn;

/// These keep parameters, and statements that run inside another, out of the server's log and its
/// statistics. What `init` grants is still logged as the server's settings ask.
const HIDE_SECRETS: &str = "SELECT set_config(name, value, true) FROM (VALUES
    ('log_parameter_max_length', '0'), ('log_parameter_max_length_on_error', '0'),
    ('log_error_verbosity', 'terse'), ('debug_print_plan', 'off'),
    ('pgaudit.log_parameter', 'off'), ('auto_explain.log_min_duration', '-1'),
    ('pg_stat_statements.track_utility', 'off')) AS wanted (name, value)";

pub(super) struct Installer<'a>(pub &'a mut Session);

impl Installer<'_> {
    pub async fn run(&mut self, sql: &str) -> Result<()> {
        self.run_with(sql, &[]).await.map(drop)
    }

    /// Shows the server's warnings as they come.
    pub async fn run_with(&mut self, sql: &str, parameters: &[&str]) -> Result<Reply> {
        let parameters: Vec<_> = parameters.iter().copied().map(Some).collect();
        let step = Step::new(sql).with(&parameters);
        let reply = self.0.one(step.on_warning(|report| warn(&whole(report))));
        reply.await.map_err(|error| anyhow!(whole(&error)))
    }

    /// The first column of the first row, which is JSON. No row is null.
    pub async fn ask<T: DeserializeOwned>(&mut self, sql: &str, parameters: &[&str]) -> Result<T> {
        Ok(self.run_with(sql, parameters).await?.json()?)
    }

    /// Lasts until the transaction ends.
    pub async fn hide_secrets(&mut self) -> Result<()> {
        self.run(HIDE_SECRETS).await
    }

    /// Runs a command that holds a secret. The text travels as a parameter, since a transaction
    /// that the server has sampled logs every statement whatever is set afterwards.
    pub async fn run_unlogged(&mut self, command: &str) -> Result<()> {
        let keep = "SELECT set_config('init.command', $1, true)";
        self.run_with(keep, &[command]).await?;
        self.run("DO $$ BEGIN EXECUTE current_setting('init.command'); END $$")
            .await
    }
}

fn whole(report: &Report) -> String {
    let mut text = report.message.clone();
    for (label, part) in [
        ("cause", &report.cause),
        ("detail", &report.detail),
        ("hint", &report.hint),
    ] {
        text.extend(part.iter().map(|part| format!("\n{label}: {part}")));
    }
    text
}
