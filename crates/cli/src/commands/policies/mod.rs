//! `pg-policy policies`.

mod change;
mod listing;
mod revision;

use std::path::PathBuf;

use anyhow::{Result, ensure};
use clap::{Args, Subcommand};
use serde_json::json;

use self::revision::Revision;
use super::database::{ADMIN, AUDITOR, DataUrl, Database, Url};
use super::document::{self, Source};
use super::test::Report;
use super::{Output, Status, doctor, output};

#[derive(Args)]
pub struct Options {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    url: Url,
}

#[derive(Subcommand)]
enum Command {
    /// List the stored policies
    List,
    /// Run a document's tests, then replace a set with its policies, all or nothing
    Apply {
        #[command(flatten)]
        candidate: Candidate,
        #[command(flatten)]
        data_url: DataUrl,
    },
    /// Show what apply would change
    Diff {
        #[command(flatten)]
        candidate: Candidate,
        /// Fail if anything would change
        #[arg(long)]
        check: bool,
    },
    /// List the versions, or show how one policy changed
    History {
        /// A policy, as `policies list` shows it
        name: Option<String>,
        /// How many versions, from the newest
        #[arg(long, value_name = "N", default_value_t = 20, value_parser = clap::value_parser!(u32).range(1..))]
        limit: u32,
    },
    /// Restore every policy as it was at a version, in a new version
    Rollback {
        /// As `policies history` shows it [default: the one before the latest]
        #[arg(value_parser = clap::value_parser!(i64).range(0..))]
        version: Option<i64>,
        /// Only show what would change
        #[arg(long)]
        dry_run: bool,
    },
}

#[derive(Args)]
struct Candidate {
    /// The document; - is standard input
    file: PathBuf,
    /// The set to replace [default: the file's name, less its extension]
    #[arg(long, value_name = "NAME")]
    set: Option<String>,
}

pub async fn run(Options { command, url }: Options, output: Output) -> Result<Status> {
    match command {
        Command::List => listing::list(&mut url.connect(&[AUDITOR, ADMIN]).await?, output).await?,
        Command::History { name, limit } => {
            let database = &mut url.connect(&[AUDITOR, ADMIN]).await?;
            match name {
                Some(name) => listing::history_of(database, &name, limit, output).await?,
                None => listing::history(database, limit, output).await?,
            }
        }
        Command::Apply {
            candidate,
            data_url,
        } => return apply(candidate, &url, data_url.text(), output).await,
        Command::Diff { candidate, check } => {
            let (set, source) = candidate.read()?;
            let database = &mut url.connect(&[ADMIN]).await?;
            let revision = load(database, &set, &source, false).await?;
            revision.show(&format!("Applying it to set {set:?}"), output)?;
            return Ok(Status::fine_if(!check || revision.is_empty()));
        }
        Command::Rollback { version, dry_run } => rollback(&url, version, dry_run, output).await?,
    }
    Ok(Status::Fine)
}

impl Candidate {
    fn read(self) -> Result<(String, Source)> {
        let set = self
            .set
            .map_or_else(|| document::set_name(&self.file), Ok)?;
        let source = Source::read(&self.file)?;
        ensure!(
            !source.parse()?.policies.is_empty(),
            "{} has no policies, so it would empty set {set:?}\n\
             hint: If that is meant, call pg_policy.load_policies with an empty document.",
            source.name
        );
        Ok((set, source))
    }
}

async fn apply(
    candidate: Candidate,
    url: &Url,
    data_url: Option<&str>,
    output: Output,
) -> Result<Status> {
    let (set, source) = candidate.read()?;
    let report = Report::of(&source);
    if !report.ok && output.is_json {
        output.json(&json!({ "ok": false, "files": [report] }))?;
        return Ok(Status::Failed);
    }
    if !output.is_json {
        output.text(&report.show())?;
    }
    ensure!(report.ok, "nothing was applied, since a test failed");
    let database = &mut url.connect(&[ADMIN]).await?;
    let revision = load(database, &set, &source, true).await?;
    revision.show(&format!("Applied to set {set:?}"), output)?;
    // The policies are in force by now, so a failure here is no failure of the command.
    if let Err(error) = doctor::warn_of_set(database, data_url, &set).await {
        output::warn(&format!("cannot look up the policies' names: {error:#}"));
    }
    Ok(Status::Fine)
}

async fn load(
    database: &mut Database,
    set: &str,
    source: &Source,
    commits: bool,
) -> Result<Revision> {
    // The same file must be no change, whichever system checked it out.
    let text = source.text.replace("\r\n", "\n");
    let call = "pg_policy.load_policies($1, $2)";
    Revision::make(database, call, &[Some(set), Some(&text)], commits).await
}

async fn rollback(url: &Url, version: Option<i64>, dry_run: bool, output: Output) -> Result<()> {
    let database = &mut url.connect(&[ADMIN]).await?;
    let previous = "SELECT greatest(max(version) - 1, 0) FROM pg_policy.policy_history";
    let version = match version {
        Some(version) => version,
        None => database.ask(previous, &[]).await?,
    };
    let (call, version) = ("pg_policy.rollback_policies($1)", version.to_string());
    let revision = Revision::make(database, call, &[Some(&version)], !dry_run).await?;
    let doing = if dry_run { "Restoring" } else { "Restored" };
    revision.show(&format!("{doing} version {version}"), output)
}
