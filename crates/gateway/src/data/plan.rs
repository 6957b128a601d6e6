//! Inspecting a text by its plan, for a database without the extension.

use pgclient::error::{CANCELLED, Error, Result};
use pgclient::{Session, Step};

use super::{BEGIN_READ, Data, Inspection, NO_JIT, set_timeout};

const SET_TEXT: Step =
    Step::new("SELECT pg_catalog.set_config('pg_policy_gateway.text', $1, true) IS NULL");
const EXPLAIN: Step = Step::new(include_str!("explain.sql"));
const SHOW_PLAN: Step = Step::new("SHOW pg_policy_gateway.plan");

impl Data {
    /// `planned` is the part of `sql` that has a plan.
    pub(super) async fn inspect_by_plan(
        &self,
        session: &mut Session,
        facts_query: &str,
        sql: &str,
        planned: &str,
    ) -> Result<Inspection> {
        // Any other text, such as one that sets a password, stays here until it is allowed.
        let by_syntax = self.inspect_plan(planned, None, None).await?;
        if by_syntax.parts.plannable
            && let Some(plan) = self.explain(session, planned).await?
        {
            let parameters = [Some(sql), Some(&*plan)];
            let facts = session
                .run_and_reset(&[NO_JIT, Step::new(facts_query).with(&parameters)])
                .await?;
            return self.inspect_plan(sql, Some(&plan), facts[1].value()).await;
        }
        if sql == planned {
            return Ok(by_syntax);
        }
        self.inspect_plan(sql, None, None).await
    }

    /// If there is a plan, the transaction stays open, because its locks are among the facts.
    async fn explain(&self, session: &mut Session, sql: &str) -> Result<Option<String>> {
        let (set_timeout, text) = (set_timeout(self.limits.statement_timeout), [Some(sql)]);
        let mut steps = vec![BEGIN_READ, Step::new(&set_timeout)];
        steps.extend(self.clear_counters);
        steps.extend([SET_TEXT.with(&text), EXPLAIN, SHOW_PLAN]);
        let shown = session.run(&steps).await?.pop().unwrap_or_default();
        let outcome = match shown.value() {
            Some("cancelled") => Err(Error::new(
                CANCELLED,
                "the statement was cancelled, or ran past its timeout, while it was planned",
            )),
            None | Some("failed") => Ok(None),
            Some(plan) => return Ok(Some(plan.to_owned())),
        };
        session.run_and_reset(&[]).await?;
        outcome
    }

    async fn inspect_plan(
        &self,
        sql: &str,
        plan: Option<&str>,
        facts: Option<&str>,
    ) -> Result<Inspection> {
        let query = "SELECT pg_policy.inspect_plan($1, $2, $3)";
        Inspection::new(self.policy.ask(query, &[Some(sql), plan, facts]).await?)
    }
}
