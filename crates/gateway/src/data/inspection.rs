//! Having an agent's SQL inspected with the agent's own rights.

use serde::Deserialize;
use serde_json::value::RawValue;

use super::{BEGIN_READ, Data, read, set_timeout};
use crate::error::{CANCELLED, Error, Result, UNAVAILABLE, UNSUPPORTED};
use crate::json;
use crate::policy::Policy;
use crate::postgres::{Session, Step};

/// `inspect_sql`'s result: whole for the extension, and the parts that say how to run the text.
pub struct Inspection {
    pub whole: Box<RawValue>,
    pub(super) parts: Parts,
}

#[derive(Deserialize)]
pub(super) struct Parts {
    pub statement_type: String,
    pub read_only: bool,
    pub statements: usize,
    pub rows: Option<u64>,
    pub operations: Vec<Operation>,
    pub error: Option<String>,
    /// The role is bound, so the server will govern the statement too.
    #[serde(default)]
    pub bound: bool,
}

#[derive(Deserialize)]
pub(super) struct Operation {
    pub statement_type: String,
    pub relation: Option<String>,
}

impl Inspection {
    fn new(whole: Box<RawValue>) -> Result<Self> {
        let parts = serde_json::from_str(whole.get()).map_err(|_| {
            Error::new(UNSUPPORTED, "the inspection has an unknown shape")
                .hint("Run the same version of the gateway and the extension.")
        })?;
        Ok(Self { whole, parts })
    }

    /// Of SQL that another server will run: on the data database, or else on the policy one.
    pub async fn of_foreign(sql: &str, data: Option<&Data>, policy: &Policy) -> Result<Self> {
        let mut whole: json::Object = match data {
            Some(data) => {
                let inspect =
                    async { data.inspect(&mut *data.pool.lease().await?, sql, sql).await };
                let inspection = data
                    .pool
                    .within(data.limits.statement_timeout, inspect)
                    .await?;
                serde_json::from_str(inspection.whole.get()).unwrap_or_default()
            }
            None => {
                policy
                    .ask("SELECT pg_policy.inspect_sql($1)", &[Some(sql)])
                    .await?
            }
        };
        // It will not run on a session of ours, so its decision must not be left for one to take up.
        whole.remove("bound");
        Self::new(json::raw(&whole))
    }

    /// Why no policy, mode or approval lets it run.
    pub fn refusal(&self, must_only_read: bool) -> Option<&'static str> {
        match self.parts {
            Parts { error: Some(_), .. } => Some("only a statement that can be read is run"),
            Parts {
                read_only: false, ..
            } if must_only_read => Some(
                "this tool is read-only, and the statement could change data, settings or locks",
            ),
            _ => None,
        }
    }

    async fn from_plan(
        policy: &Policy,
        sql: &str,
        plan: Option<&str>,
        facts: Option<&str>,
    ) -> Result<Self> {
        Self::new(
            policy
                .ask(
                    "SELECT pg_policy.inspect_plan($1, $2, $3)",
                    &[Some(sql), plan, facts],
                )
                .await?,
        )
    }
}

impl Data {
    /// `planned` is the part of `sql` that has a plan, should one be needed.
    pub(super) async fn inspect(
        &self,
        session: &mut Session,
        sql: &str,
        planned: &str,
    ) -> Result<Inspection> {
        let timeout = self.limits.statement_timeout;
        let Some(facts_query) = &self.plan_facts_query else {
            let parameters = [Some(sql)];
            let inspect =
                Step::new("SELECT pg_policy.inspect_sql($1::pg_catalog.text)").with(&parameters);
            return Inspection::new(read(session, timeout, &[inspect]).await?.json()?);
        };
        // With its options in brackets, no text that follows can turn it into EXPLAIN ANALYZE.
        let explain = format!("EXPLAIN (VERBOSE, FORMAT JSON) {planned}");
        let (plan, facts) = match session
            .run(&[
                BEGIN_READ,
                Step::new(&set_timeout(timeout)),
                Step::new(&explain),
            ])
            .await
        {
            Ok(mut replies) => {
                let plan = replies.pop().unwrap_or_default();
                let parameters = [Some(sql), plan.value()];
                let facts = session
                    .run_and_reset(&[Step::new(facts_query).with(&parameters)])
                    .await?
                    .remove(0);
                (plan, facts)
            }
            Err(error)
                if error.is(CANCELLED) || error.is(UNAVAILABLE) || !session.is_in_transaction() =>
            {
                return Err(error);
            }
            // A utility statement has no plan, nor has one that would fail anyway.
            Err(_) => session
                .run_and_reset(&[])
                .await
                .map(|_| Default::default())?,
        };
        Inspection::from_plan(&self.policy, sql, plan.value(), facts.value()).await
    }
}
