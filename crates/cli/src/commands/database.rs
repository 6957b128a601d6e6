//! A command's one connection, and errors that say which role it lacks.

use std::vec;

use anyhow::{Context, Result, anyhow, ensure};
use clap::Args;
use pgclient::error::{Error, REFUSED, Report};
use pgclient::{Conninfo, Dialer, Limit, Reply, Session, Step, quote_identifier};
use serde::de::DeserializeOwned;

use super::{Usage, output};

pub const ADMIN: &str = "policy_admin";
pub const APPROVER: &str = "policy_approver";
pub const AUDITOR: &str = "policy_auditor";

/// Starts each transaction and lasts only for that, so a pooler passes none of it on.
const SETTINGS: Step<'_> = Step::new(
    "SELECT pg_catalog.set_config('search_path', 'pg_catalog, pg_temp', true),
            pg_catalog.set_config('TimeZone', 'UTC', true)",
);
const FETCH: Step<'_> = Step::new("FETCH 1000 FROM stream");
/// The count of rows is what bounds a page: one that is cut short would lose some.
const PAGE: Limit = Limit {
    rows: usize::MAX,
    bytes: usize::MAX,
};

#[derive(Args)]
pub struct Url {
    /// The database with the extension. The command has the rights of this login
    #[arg(
        long,
        global = true,
        env = "PG_POLICY_URL",
        hide_env_values = true,
        value_name = "URL",
        display_order = 899
    )]
    policy_url: Option<String>,
}

impl Url {
    /// `roles` are those of which any one is enough for the command.
    pub async fn connect(&self, roles: &[&str]) -> Result<Database> {
        let mut database = Database::open("--policy-url", self.text()?).await?;
        let (name, login, is_installed, has_role): (String, String, bool, bool) = database
            .ask(
                "SELECT json_build_array(current_database(), current_user,
                     EXISTS (SELECT FROM pg_extension WHERE extname = 'pg_policy'),
                     EXISTS (SELECT FROM pg_roles
                             WHERE rolname = ANY (string_to_array($1, ',')) AND pg_has_role(oid, 'USAGE')))",
                &[Some(&roles.join(","))],
            )
            .await?;
        ensure!(
            is_installed,
            "database {name:?} does not have the pg_policy extension\n\
             hint: Check the database in --policy-url, or run pg-policy init as a superuser."
        );
        database.missing_role = roles.first().filter(|_| !has_role).map(|first| {
            format!(
                "This command needs {}. Use a login that has it, or have a superuser run: GRANT {first} TO {};",
                roles.join(" or "),
                quote_identifier(&login)
            )
        });
        Ok(database)
    }

    pub fn text(&self) -> Result<&str, Usage> {
        let url = self.policy_url.as_deref();
        url.filter(|url| !url.trim().is_empty()).ok_or_else(|| {
            Usage("there is no policy database; pass --policy-url, or set PG_POLICY_URL".into())
        })
    }
}

#[derive(Args)]
pub struct DataUrl {
    /// Where agents' SQL runs, as the gateway's --data-url, so that it is checked too
    #[arg(
        long,
        env = "PG_POLICY_DATA_URL",
        hide_env_values = true,
        value_name = "URL"
    )]
    data_url: Option<String>,
}

impl DataUrl {
    pub fn text(&self) -> Option<&str> {
        self.data_url.as_deref().filter(|it| !it.trim().is_empty())
    }
}

pub struct Database {
    session: Session,
    /// The hint for a refusal, if the login lacks the command's role.
    missing_role: Option<String>,
}

impl Database {
    /// Any database, with the extension or not. `option` is where the URL came from.
    pub async fn open(option: &str, url: &str) -> Result<Self> {
        let dialer = Conninfo::parse(url)
            .and_then(|info| Dialer::new(&info))
            .map_err(|cause| Usage(format!("cannot use {option}: {cause:#}")))?;
        let session = dialer.connect().await.map_err(|cause| {
            anyhow!(
                "cannot connect: {cause:#}\nhint: Check {option}, and that the server is running."
            )
        })?;
        Ok(Self {
            session,
            missing_role: None,
        })
    }

    /// Commits at once, unless a `BEGIN` came before. A failure can be downcast to [`Error`].
    pub async fn run(&mut self, sql: &str, parameters: &[Option<&str>]) -> Result<Reply> {
        let warn = |report: &Report| output::warn(&report.message);
        let steps = [SETTINGS, Step::new(sql).with(parameters).on_warning(warn)];
        let first = usize::from(self.session.is_in_transaction());
        match self.session.run(&steps[first..]).await {
            Ok(mut replies) => Ok(replies.pop().expect("a reply to each step")),
            Err(error) => Err(self.explain(error).into()),
        }
    }

    /// The first column of the first row, which is JSON. No row is null.
    pub async fn ask<T: DeserializeOwned>(
        &mut self,
        sql: &str,
        parameters: &[Option<&str>],
    ) -> Result<T> {
        Ok(self.run(sql, parameters).await?.json()?)
    }

    /// Begins or ends a transaction.
    pub async fn control(&mut self, sql: &str) -> Result<()> {
        Ok(self.session.one(Step::new(sql)).await.map(drop)?)
    }

    /// From here on, every statement sees the database as it is now, and none writes.
    pub async fn snapshot(&mut self) -> Result<()> {
        // Unlike `set_config`, a bound role may send these without a policy.
        let steps = [
            "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY",
            "SET LOCAL search_path = pg_catalog, pg_temp",
            "SET LOCAL TimeZone = 'UTC'",
        ];
        Ok(self.session.run(&steps.map(Step::new)).await.map(drop)?)
    }

    /// The first column of any number of rows, a page at a time, from one snapshot.
    pub async fn stream(&mut self, sql: &str, parameters: &[Option<&str>]) -> Result<Stream<'_>> {
        let ends_transaction = !self.session.is_in_transaction();
        if ends_transaction {
            self.snapshot().await?;
        }
        let declare = format!("DECLARE stream NO SCROLL CURSOR FOR {sql}");
        if let Err(error) = self.run(&declare, parameters).await {
            // A caller that goes on after a refusal must not be left in an aborted transaction.
            if ends_transaction {
                _ = self.control("ROLLBACK").await;
            }
            return Err(error);
        }
        Ok(Stream {
            database: self,
            page: Vec::new().into_iter(),
            end: Some(if ends_transaction {
                Step::COMMIT
            } else {
                Step::new("CLOSE stream")
            }),
        })
    }

    /// The first column of every row, which is JSON.
    pub async fn all<T: DeserializeOwned>(
        &mut self,
        sql: &str,
        parameters: &[Option<&str>],
    ) -> Result<Vec<T>> {
        let (mut rows, mut all) = (self.stream(sql, parameters).await?, Vec::new());
        while let Some(row) = rows.next().await? {
            all.push(serde_json::from_str(&row)?);
        }
        Ok(all)
    }

    fn explain(&self, error: Error) -> Error {
        match &self.missing_role {
            Some(hint) if error.is(REFUSED) => error.hint(hint),
            _ => error,
        }
    }
}

pub struct Stream<'a> {
    database: &'a mut Database,
    page: vec::IntoIter<Vec<Option<String>>>,
    /// What to run after the last row.
    end: Option<Step<'static>>,
}

impl Stream<'_> {
    pub async fn next(&mut self) -> Result<Option<String>> {
        if let (0, Some(end)) = (self.page.len(), self.end) {
            let page = self.database.session.one(FETCH.keeping(PAGE)).await;
            let rows = page.map_err(|error| self.database.explain(error))?.rows;
            if rows.is_empty() {
                self.end = None;
                self.database.session.one(end).await?;
            }
            self.page = rows.into_iter();
        }
        let value = |mut row: Vec<Option<String>>| row.swap_remove(0).context("a row is null");
        self.page.next().map(value).transpose()
    }
}
