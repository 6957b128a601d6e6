//! `pg-policy doctor`. It only looks, and leaves the fixing to a person.

mod bindings;
mod finding;
mod issuers;
mod names;
mod powers;
mod server;
mod set_up;
mod settings;

use anyhow::Result;
use clap::Args;
use gateway::visible;
use pgclient::error::{Error, REFUSED};
use serde::Serialize;

use self::finding::{Finding, Grade};
pub use self::names::warn_of_set;
use super::audit::{Checkpoint, Verification};
use super::database::{ADMIN, AUDITOR, DataUrl, Database, Url};
use super::{Output, Status, output};

const ANY_ROLE: &str = "a policy_* role";
const POLICY_READERS: &str = "policy_admin or policy_auditor";

#[derive(Args)]
pub struct Options {
    #[command(flatten)]
    data_url: DataUrl,
    /// An earlier output of `audit checkpoint`, to detect a log that was cut short or rebuilt
    #[arg(long, value_name = "FILE", value_parser = Checkpoint::parse)]
    checkpoint: Option<Checkpoint>,
    #[command(flatten)]
    url: Url,
}

#[derive(Serialize)]
struct Check {
    check: &'static str,
    #[serde(flatten)]
    finding: Finding,
}

#[derive(Serialize)]
struct Report {
    ok: bool,
    checks: Vec<Check>,
}

pub async fn run(options: Options, output: Output) -> Result<Status> {
    let mut report = Report {
        ok: true,
        checks: Vec::new(),
    };
    let database = &mut Database::open("--policy-url", options.url.text()?).await?;
    let versions = server::Versions::read(database).await?;
    report.add("version", ANY_ROLE, Ok([versions.finding()]));
    let data_url = options.data_url.text();
    if versions.is_installed() {
        check_extension(&mut report, database, options.checkpoint.as_ref()).await;
        let names = names::unmatched(database, data_url, None).await;
        report.add("names", POLICY_READERS, names);
    }
    match data_url {
        Some(url) => check_data(&mut report, url).await,
        None => {
            let fix = "If agents use the gateway, pass its --data-url, or set PG_POLICY_DATA_URL.";
            let skipped = Grade::Skipped.finding("there is no --data-url", fix);
            report.add("data_role", ANY_ROLE, Ok([skipped]));
            let counts = server::track_counts(database).await;
            report.add("track_counts", "the right to read settings", counts);
        }
    }
    report.print(output)?;
    Ok(Status::fine_if(report.ok))
}

async fn check_extension(report: &mut Report, db: &mut Database, checkpoint: Option<&Checkpoint>) {
    report.add("mode", ANY_ROLE, settings::mode(db).await);
    if report.checks.last().map(|mode| mode.finding.status) == Some(Grade::Skipped) {
        // Without this finding, a scheduled run would pass for ever, having looked at nothing.
        let unchecked = Finding {
            status: Grade::Problem,
            ..Finding::needs(ANY_ROLE)
        };
        report.add("login", ANY_ROLE, Ok([unchecked]));
    }
    report.add("frozen", ANY_ROLE, settings::frozen(db).await);
    report.add("policies", POLICY_READERS, settings::policies(db).await);
    report.add("durability", ANY_ROLE, settings::durability(db).await);
    report.add("workers", server::STATISTICS, server::workers(db).await);
    report.add("chain", AUDITOR, chain(db, checkpoint).await);
    let catalogs = "the right to read the catalogs";
    report.add("set_up", catalogs, set_up::faults(db).await);
    report.add("issuers", ADMIN, issuers::faults(db).await);
    report.add("hooks", ADMIN, bindings::hooks(db).await);
    report.add("connections", ADMIN, bindings::connections(db).await);
    report.add("bound_roles", ADMIN, bindings::privileges(db).await);
}

async fn check_data(report: &mut Report, url: &str) {
    const CATALOGS: &str = "the right to read the catalogs of --data-url";
    let database = async {
        let mut database = Database::open("--data-url", url).await?;
        database.snapshot().await?;
        Ok(database)
    };
    match &mut database.await {
        Ok(database) => {
            report.add(
                "track_counts",
                CATALOGS,
                server::track_counts(database).await,
            );
            match set_up::binding(database).await {
                Ok(unbound) => {
                    report.add("data_role", CATALOGS, Ok(unbound));
                    report.add("data_role", CATALOGS, powers::of_login(database).await);
                }
                // The server refuses every statement of a bound role that it cannot govern.
                Err(error) => report.add("data_role", CATALOGS, Ok([failure(&error)])),
            }
        }
        Err(error) => report.add("data_role", CATALOGS, Ok([failure(error)])),
    }
}

async fn chain(database: &mut Database, checkpoint: Option<&Checkpoint>) -> Result<[Finding; 1]> {
    let verification = Verification::of_log(database, checkpoint).await?;
    let summary = verification.summary();
    Ok([match () {
        () if verification.ok => Finding::ok(format!("the audit log verifies: {summary}")),
        () if verification.has_bad_row() => Grade::Problem.finding(
            format!("the audit log is broken: {summary}"),
            "Keep the evidence with pg-policy audit export, and compare it with an older export or a \
             backup. Only a superuser, or someone with the server's files, can change the log.",
        ),
        () => Grade::Problem.finding(summary, "Take a new one with pg-policy audit checkpoint."),
    }])
}

fn failure(error: &anyhow::Error) -> Finding {
    let text = format!("{error:#}");
    let (cause, fix) = text
        .split_once("\nhint: ")
        .unwrap_or((&text, "See the server's log."));
    Grade::Problem.finding(format!("the check failed: {cause}"), fix)
}

impl Report {
    /// A check that was refused for want of `role` is skipped. One that failed otherwise is a problem.
    fn add(&mut self, check: &'static str, role: &str, outcome: Result<impl Into<Vec<Finding>>>) {
        let findings = outcome.map_or_else(
            |error| match error.downcast_ref::<Error>() {
                Some(cause) if cause.is(REFUSED) => vec![Finding::needs(role)],
                _ => vec![failure(&error)],
            },
            Into::into,
        );
        for finding in findings {
            self.ok &= finding.status != Grade::Problem;
            self.checks.push(Check { check, finding });
        }
    }

    fn print(&self, output: Output) -> Result<()> {
        if output.is_json {
            return Ok(output.json(self)?);
        }
        for Check { check, finding } in &self.checks {
            let (label, message) = (finding.status.label(), visible::line(&finding.message));
            output.text(&format!("{label:7}  {check:12}  {message}"))?;
            if let Some(fix) = &finding.fix {
                output.text(&format!("{:23}{}", "", visible::line(fix)))?;
            }
        }
        let count = |grade| {
            let checks = self.checks.iter();
            checks.filter(|check| check.finding.status == grade).count() as u64
        };
        Ok(output.text(&format!(
            "\n{}, {}, {} skipped",
            output::count(count(Grade::Problem), "problem"),
            output::count(count(Grade::Warning), "warning"),
            output::count(count(Grade::Skipped), "check"),
        ))?)
    }
}
