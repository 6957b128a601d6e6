//! Checks of what the server has installed, and how it is set.

use anyhow::Result;
use serde::Deserialize;

use super::finding::{Finding, Grade};
use crate::commands::database::Database;

pub const STATISTICS: &str = "pg_read_all_stats";
const OWN_VERSION: &str = env!("CARGO_PKG_VERSION");

#[derive(Deserialize)]
pub struct Versions {
    /// The extension's version in this database.
    installed: Option<String>,
    /// The extension's version in the server's files.
    available: Option<String>,
}

impl Versions {
    pub async fn read(database: &mut Database) -> Result<Self> {
        let query = "SELECT json_build_object(
            'installed', (SELECT extversion FROM pg_extension WHERE extname = 'pg_policy'),
            'available', (SELECT default_version FROM pg_available_extensions WHERE name = 'pg_policy'))";
        database.ask(query, &[]).await
    }

    pub fn is_installed(&self) -> bool {
        self.installed.is_some()
    }

    pub fn finding(&self) -> Finding {
        let (message, fix): (String, String) = match (self.installed.as_deref(), self.available.as_deref()) {
            (_, None) => (
                "the server does not have the extension's files".into(),
                "Run make install on the server.".into(),
            ),
            (None, Some(_)) => (
                "this database does not have the extension, so none of its checks ran".into(),
                "Check the database in --policy-url, or run pg-policy init as a superuser.".into(),
            ),
            (Some(installed), Some(available)) if installed != available => (
                format!(
                    "this database has version {installed}, the server's files are {available}, and this program is {OWN_VERSION}"
                ),
                "If the files are the newer, run as a superuser: ALTER EXTENSION pg_policy UPDATE; \
                 otherwise install the database's version again."
                    .into(),
            ),
            (Some(installed), Some(_)) if installed != OWN_VERSION => (
                format!("the extension is version {installed}, but this program is {OWN_VERSION}"),
                format!("Use pg-policy {installed}, or install {OWN_VERSION} on the server."),
            ),
            _ => return Finding::ok(format!("the extension and this program are {OWN_VERSION}")),
        };
        Grade::Problem.finding(message, fix)
    }
}

pub async fn workers(database: &mut Database) -> Result<[Finding; 1]> {
    // A background worker's type is any name that it likes, so the server's own are left out.
    let query = "SELECT json_build_array(
            current_setting('max_worker_processes')::integer, pg_has_role('pg_read_all_stats', 'USAGE'),
            count(*), count(*) FILTER (WHERE backend_type = 'pg_policy audit writer'
                                         AND datname = current_database()) > 0)
        FROM pg_stat_activity WHERE backend_type NOT IN (
            'client backend', 'autovacuum launcher', 'autovacuum worker', 'background writer', 'checkpointer',
            'archiver', 'startup', 'walreceiver', 'walsender', 'walwriter', 'walsummarizer',
            'slotsync worker', 'io worker')";
    let (slots, sees_all, used, has_writer): (u32, bool, u32, bool) =
        database.ask(query, &[]).await?;
    let fix = "Raise max_worker_processes, and restart: each active database needs one for its audit writer.";
    let message = format!("{used} of {slots} worker slots are in use");
    Ok([match () {
        () if !sees_all && slots > 0 => Finding::needs(STATISTICS),
        () if used < slots => Finding::ok(message),
        () if has_writer => Grade::Warning.finding(message, fix),
        () => Grade::Problem.finding(format!("{message}, so calls wait or fail"), fix),
    }])
}

pub async fn track_counts(database: &mut Database) -> Result<[Finding; 1]> {
    let setting = database.run("SHOW track_counts", &[]).await?;
    Ok([if setting.value() == Some("on") {
        Finding::ok("the rows that a write changes can be counted")
    } else {
        Grade::Problem.finding(
            "track_counts is off, so the gateway cannot count the rows that a write changes",
            "Set track_counts = on for the server, and reset it for the data's database and role.",
        )
    }])
}

#[cfg(test)]
mod tests {
    use super::{Grade, OWN_VERSION, Versions};

    #[test]
    fn versions_are_fine_only_if_all_three_agree() {
        let all = [None, Some("0.0.1"), Some(OWN_VERSION)];
        for (installed, available) in all
            .into_iter()
            .flat_map(|one| all.map(|other| (one, other)))
        {
            let versions = Versions {
                installed: installed.map(String::from),
                available: available.map(String::from),
            };
            let agree = installed == Some(OWN_VERSION) && available == installed;
            let expected = if agree { Grade::Ok } else { Grade::Problem };
            assert!(
                versions.finding().status == expected,
                "{installed:?}, {available:?}"
            );
        }
    }
}
