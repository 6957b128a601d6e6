//! Having an agent's SQL inspected with the agent's own rights.

use std::collections::HashSet;

use model::Operation;
use pgclient::error::{Error, Result, UNSUPPORTED};
use pgclient::{Session, Step};
use serde::Deserialize;
use serde_json::value::RawValue;

use super::{Data, Statement, read};
use crate::policy::Policy;

/// `inspect_sql`'s result: whole for the extension, and the parts that say how to run the text.
pub struct Inspection {
    pub whole: Box<RawValue>,
    pub(super) parts: Parts,
    /// The error with which a database without the extension has refused to plan it.
    pub(super) server_error: Option<Error>,
}

#[derive(Deserialize)]
pub(super) struct Parts {
    pub statement_type: String,
    pub read_only: bool,
    pub statements: usize,
    pub rows: Option<u64>,
    pub operations: Vec<Operation>,
    pub functions: Vec<String>,
    pub error: Option<String>,
    pub warning: Option<String>,
    pub transient: Option<String>,
    #[serde(default)]
    pub plannable: bool,
    #[serde(default)]
    pub runs_alone: bool,
}

impl Parts {
    pub fn relations(&self) -> HashSet<&str> {
        let operations = self.operations.iter();
        operations.filter_map(|it| it.relation.as_deref()).collect()
    }

    pub fn relations_of(&self, types: &[&str]) -> HashSet<&str> {
        self.operations
            .iter()
            .filter(|operation| types.contains(&&*operation.statement_type))
            .filter_map(|operation| operation.relation.as_deref())
            .collect()
    }

    pub fn relations_read(&self) -> HashSet<&str> {
        self.relations_of(&["SELECT", "EXPLAIN", "LOCK"])
    }

    /// Whether a table that it truncates, alters or drops is the work of a trigger or a function.
    pub fn may_run_hidden_ddl(&self) -> bool {
        ["INSERT", "UPDATE", "DELETE", "MERGE", "COPY", "CALL", "DO"]
            .contains(&&*self.statement_type)
    }

    /// Whether the error's DETAIL may quote a row of a table that was not judged readable.
    pub fn is_revealed_by(&self, error: &Error) -> bool {
        let read = self.relations_read();
        let is_constraint = ["23", "44"].iter().any(|it| error.sqlstate.starts_with(it));
        is_constraint
            && match (&error.schema, &error.table) {
                (Some(schema), Some(table)) => !read.contains(&*format!("{schema}.{table}")),
                // A view's check option names no table, and a function may have written any.
                _ => read.is_empty() || self.relations() != read,
            }
    }
}

impl Inspection {
    pub(super) fn new(whole: Box<RawValue>) -> Result<Self> {
        let parts = serde_json::from_str(whole.get()).map_err(|_| {
            Error::new(UNSUPPORTED, "the inspection has an unknown shape")
                .hint("Run the same version of the gateway and the extension.")
        })?;
        Ok(Self {
            whole,
            parts,
            server_error: None,
        })
    }

    /// Of SQL that another server will run: on the data database, or else on the policy one.
    pub async fn of_foreign(sql: &str, data: Option<&Data>, policy: &Policy) -> Result<Self> {
        let Some(data) = data else {
            return Self::new(
                policy
                    .ask("SELECT pg_policy.inspect_sql($1)", &[Some(sql)])
                    .await?,
            );
        };
        let statement = Statement::new(sql, Vec::new())?;
        let inspect = async {
            data.inspect(&mut *data.pool.lease().await?, sql, &statement)
                .await
        };
        data.pool
            .within(data.limits.statement_timeout, inspect)
            .await
    }

    /// What to do instead, if its effect would end with the call.
    pub fn transient(&self) -> Option<&str> {
        self.parts.transient.as_deref()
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
}

impl Data {
    /// `planned` is the part of `sql` that has a plan, should one be needed.
    pub(super) async fn inspect(
        &self,
        session: &mut Session,
        sql: &str,
        planned: &Statement,
    ) -> Result<Inspection> {
        if let Some(facts_query) = &self.plan_facts_query {
            return self
                .inspect_by_plan(session, facts_query, sql, planned)
                .await;
        }
        let parameters = [Some(sql)];
        let inspect =
            Step::new("SELECT pg_policy.inspect_sql($1::pg_catalog.text)").with(&parameters);
        let timeout = self.limits.statement_timeout;
        Inspection::new(read(session, timeout, &[inspect]).await?.json()?)
    }
}
