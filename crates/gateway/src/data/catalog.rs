//! Listing and describing tables, each decided as a read of what it names.

use pgclient::Step;
use pgclient::error::{Error, NOT_FOUND};
use serde_json::{Map, Value, json};

use super::Data;
use crate::policy::{Call, Caller, Failure, Terms};

/// The one query that goes by the role's own search path.
const FIND_TABLE: &str = "
    SELECT pg_catalog.json_build_array(c.oid, pg_catalog.concat(n.nspname, '.', c.relname))
    FROM pg_catalog.pg_class c
    JOIN pg_catalog.pg_namespace n ON n.oid OPERATOR(pg_catalog.=) c.relnamespace
    WHERE c.oid OPERATOR(pg_catalog.=) pg_catalog.to_regclass($1)::pg_catalog.oid";

const FIND_SCHEMA: &str = "
    SELECT json_build_array(oid, nspname) FROM pg_namespace
    WHERE nspname::text IN ($1, lower($1), btrim($1, '\"')) ORDER BY nspname <> $1 LIMIT 1";

/// An object's oid and its name as the catalog spells it, which is what policies must see.
type Found = Option<(String, String)>;

impl Data {
    pub async fn list_tables(
        &self,
        caller: &Caller,
        tool: &str,
        action: &str,
        schema: &str,
    ) -> Result<Value, Failure> {
        let found: Found = self
            .look_up(FIND_SCHEMA, &[Some(schema.trim())])
            .await?
            .json()?;
        let terms = self
            .decide_look(caller, tool, (action, "schema"), &found)
            .await?;
        let (oid, _) = found.ok_or_else(|| {
            Error::new(NOT_FOUND, "there is no such schema")
                .hint("To see the schemas, query pg_catalog.pg_namespace.")
        })?;
        let cap = terms
            .max_rows
            .unwrap_or(usize::MAX)
            .min(self.limits.max_rows)
            .to_string();
        self.answer(
            include_str!("list_tables.sql"),
            &[Some(&oid), Some(&cap)],
            terms,
        )
        .await
    }

    pub async fn describe(
        &self,
        caller: &Caller,
        tool: &str,
        action: &str,
        table: &str,
    ) -> Result<Value, Failure> {
        let found = self
            .look_up_with(&[Step::new(FIND_TABLE).with(&[Some(table.trim())])])
            .await;
        let found: Found = match found {
            // The text is not a name at all, or is in a schema that the role may not use.
            Err(error) if error.sqlstate.starts_with("42") || error.sqlstate.starts_with("0A") => {
                None
            }
            found => found?.json()?,
        };
        let terms = self
            .decide_look(caller, tool, (action, "table"), &found)
            .await?;
        let missing = || {
            Error::new(NOT_FOUND, "there is no such table, or this role has no privilege on it")
            .hint("Use a name from postgresql_list_tables, as SQL would spell it: schema.table, with double quotes around capitals.")
        };
        let (oid, _) = found.ok_or_else(missing)?;
        let description = self
            .answer(include_str!("describe.sql"), &[Some(&oid)], terms)
            .await?;
        Ok(description
            .get("table")
            .is_some()
            .then_some(description)
            .ok_or_else(missing)?)
    }

    async fn decide_look(
        &self,
        caller: &Caller,
        tool: &str,
        (action, kind): (&str, &str),
        found: &Found,
    ) -> Result<Terms, Failure> {
        let facts = json!({
            "tool": tool, "verb": "read", "read_only": true, "rows": 0, "guessed": false,
            "reversibility": "reversible", "blast_radius": "single", "externality": "internal",
            // No column's data is read, so a rule on one does not apply.
            "resource": { "columns": [] },
        });
        let call = Call {
            resource_type: Some(kind.into()),
            resource_id: found.as_ref().map(|(_, name)| name.clone()),
            ..Call::of(caller, action, caller.context_with(facts))
        };
        let decision = self.policy.evaluate(&call).await?;
        let terms = decision.terms();
        if let (true, Err(refusal)) = (decision.allowed, &terms) {
            self.policy
                .settle_failure(&decision, refusal.status())
                .await;
        }
        terms
    }

    async fn answer(
        &self,
        sql: &str,
        parameters: &[Option<&str>],
        terms: Terms,
    ) -> Result<Value, Failure> {
        let timeout = terms.timeout.unwrap_or(self.limits.statement_timeout);
        let answer = self
            .pool
            .within(timeout, self.look_up(sql, parameters))
            .await?;
        let mut answer: Map<_, _> = answer.json::<Option<_>>()?.unwrap_or_default();
        if let Value::Object(terms) = json!(terms) {
            answer.extend(terms);
        }
        Ok(answer.into())
    }
}
