//! Having an agent's SQL inspected with the agent's own rights.

use serde::Deserialize;
use serde_json::value::RawValue;

use super::{BEGIN_READ, Data, read, set_timeout};
use crate::error::{CANCELLED, Error, Result, UNAVAILABLE, UNSUPPORTED};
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
