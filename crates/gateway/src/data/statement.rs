//! An agent's statement, from its inspection and decision to its result.

use std::time::Duration;

use serde_json::{Value, json};
use tokio_util::sync::CancellationToken;

use super::inspection::Parts;
use super::transient::Transient;
use super::{Data, GRACE, Inspection, read};
use crate::error::{CANCELLED, Error, PAST_LIMIT, Result};
use crate::policy::{self, Caller, Decision, Failure};
use crate::postgres::{Limit, Session, Step};

const SQL_BYTES: usize = 4 << 20;

#[derive(Clone, Copy, PartialEq)]
pub enum Purpose {
    Query,
    Explain,
    Execute,
}

pub struct Request<'a> {
    pub caller: &'a Caller,
    pub tool: &'a str,
    pub action: &'a str,
    pub purpose: Purpose,
    pub sql: &'a str,
    pub max_rows: Option<usize>,
    pub cancel: &'a CancellationToken,
}

/// A statement that may run, and within what bounds.
pub(super) struct Allowed<'a> {
    pub sql: &'a str,
    pub inspection: &'a Parts,
    pub decision: &'a Decision,
    pub limit: Limit,
    pub timeout: Duration,
    pub cancel: &'a CancellationToken,
}

impl Data {
    pub async fn run(&self, request: Request<'_>) -> Result<Value, Failure> {
        let given = request.sql.trim_start_matches('\u{feff}');
        if given.len() > SQL_BYTES {
            return Err(Error::new(PAST_LIMIT, "the SQL is larger than 4 MiB")
                .hint("Send it in parts.")
                .into());
        }
        let sql = &match request.purpose {
            Purpose::Explain => format!("EXPLAIN (COSTS) {given}"),
            _ => given.to_owned(),
        };
        let timeout = self.limits.statement_timeout;
        let mut session = bounded(
            request.cancel,
            timeout,
            self.pool.within(timeout, self.pool.lease()),
        )
        .await?;
        let inspection = bounded(
            request.cancel,
            timeout,
            self.inspect(&mut session, sql, given),
        )
        .await?;
        let decision = self.decide(&request, sql, &inspection).await?;
        let inspection = &inspection.parts;
        let terms = match decision.terms() {
            Ok(terms) => terms,
            Err(refusal) => {
                if decision.allowed {
                    self.withdraw(&mut session, &decision, inspection).await;
                }
                return Err(refusal);
            }
        };
        let allowed = Allowed {
            sql,
            inspection,
            decision: &decision,
            limit: Limit {
                rows: [terms.max_rows, request.max_rows]
                    .into_iter()
                    .flatten()
                    .fold(self.limits.max_rows, usize::min),
                bytes: self.limits.max_result_bytes,
            },
            timeout: terms.timeout.map_or(timeout, |own| own.min(timeout)),
            cancel: request.cancel,
        };
        let outcome = if inspection.read_only {
            self.read(&mut session, &allowed).await
        } else {
            self.write(&mut session, &allowed).await
        };
        drop(session);
        let reply = outcome.map_err(|failure| match &failure {
            Failure::Error(error) if inspection.bound => {
                Decision::from_refusal(error).map_or(failure, Failure::from)
            }
            Failure::Error(error) if inspection.is_revealed_by(error) => {
                error.clone().without_detail().into()
            }
            _ => failure,
        })?;
        Ok(json!(
            self.table(reply, request.purpose == Purpose::Execute, terms, &decision)
                .await
        ))
    }

    /// For a statement that is allowed, but on terms that we cannot meet.
    async fn withdraw(&self, session: &mut Session, decision: &Decision, inspection: &Parts) {
        if !inspection.read_only {
            return self.policy.settle_failure(decision, "refused").await;
        }
        // Its id is about to be shown, so no bound session must be left to run it under that id.
        if let Some(hand_over) = hand_over(decision, inspection) {
            let timeout = self.limits.statement_timeout;
            let steps = [Step::new(&hand_over)];
            _ = self
                .pool
                .within(timeout, read(session, timeout, &steps))
                .await;
        }
        self.policy.log_outcome(decision, "refused").await;
    }

    async fn decide(
        &self,
        request: &Request<'_>,
        sql: &str,
        inspection: &Inspection,
    ) -> Result<Decision> {
        let batch = (inspection.parts.statements > 1)
            .then_some("this tool takes one statement; send each in a call of its own, which is also a transaction of its own");
        let unbound = (!self.is_managed() && !inspection.parts.bound).then_some(
            "the gateway's data role is no longer bound; an administrator must bind it again",
        );
        let refusal = unbound
            .or(batch)
            .or(inspection.parts.transient.map(Transient::refusal))
            .or(inspection.refusal(request.purpose != Purpose::Execute));
        let context = request.caller.context_with(json!({ "tool": request.tool }));
        let statement = policy::Statement {
            action: request.action,
            sql,
            inspection: &inspection.whole,
            context: &context,
            refusal,
        };
        self.policy
            .evaluate_statement(request.caller, statement)
            .await
    }
}

/// Has the server govern a bound role's statement under our decision, and not a second one.
pub(super) fn hand_over(decision: &Decision, inspection: &Parts) -> Option<String> {
    let log_id = decision.log_id.as_deref().filter(|_| inspection.bound)?;
    Some(format!(
        "SET LOCAL pg_policy.decision = {}",
        postgres_protocol::escape::escape_literal(log_id)
    ))
}

impl Allowed<'_> {
    pub async fn bounded<T>(&self, work: impl Future<Output = Result<T>>) -> Result<T> {
        bounded(self.cancel, self.timeout, work).await
    }
}

/// Gives `work` up if the client does, or if the server does not keep to the timeout.
async fn bounded<T>(
    cancel: &CancellationToken,
    timeout: Duration,
    work: impl Future<Output = Result<T>>,
) -> Result<T> {
    tokio::select! {
        biased;
        () = cancel.cancelled() => Err(Error::cancelled()),
        outcome = work => outcome,
        () = tokio::time::sleep(timeout + GRACE) => Err(Error::new(CANCELLED, "the statement ran past its timeout")),
    }
}
