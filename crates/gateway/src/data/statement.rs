//! An agent's statement, from the tool's call to its result.

use std::time::Duration;

use pgclient::error::{CANCELLED, Error, PAST_LIMIT, Result};
use pgclient::{Lease, Limit, Reply};
use serde_json::{Value, json};
use tokio_util::sync::CancellationToken;

use super::{Data, GRACE};
use crate::policy::{Credential, Decision, Failure, Scope, Terms};

const SQL_BYTES: usize = 4 << 20;

#[derive(Clone, Copy, PartialEq)]
pub enum Purpose {
    Query,
    Explain,
    Execute,
}

#[derive(Clone, Copy)]
pub struct Request<'a> {
    pub credential: &'a Credential,
    pub scope: Scope,
    pub tool: &'a str,
    pub action: &'a str,
    pub purpose: Purpose,
    pub sql: &'a str,
    pub max_rows: Option<usize>,
    pub cancel: &'a CancellationToken,
}

impl Data {
    pub async fn run(&self, mut request: Request<'_>) -> Result<Value, Failure> {
        request.sql = request.sql.trim_start_matches('\u{feff}');
        if request.sql.len() > SQL_BYTES {
            return Err(Error::new(PAST_LIMIT, "the SQL is larger than 4 MiB")
                .hint("Send it in parts.")
                .into());
        }
        let text = &match request.purpose {
            Purpose::Explain => format!("EXPLAIN (COSTS) {}", request.sql),
            _ => request.sql.to_owned(),
        };
        let (mut reply, decision): (Reply, Decision) = match self.plan_facts_query {
            Some(_) => self.enforce(&request, text).await?,
            None => self.run_beside_extension(&request, text).await?,
        };
        let terms = decision.terms()?;
        reply.cut_to(terms.max_rows);
        let shows_command = request.purpose == Purpose::Execute;
        Ok(json!(
            self.table(reply, shows_command, terms, &decision).await
        ))
    }

    pub(super) async fn lease(&self, request: &Request<'_>) -> Result<Lease> {
        let timeout = self.limits.statement_timeout;
        bounded(
            request.cancel,
            timeout,
            self.pool.within(timeout, self.pool.lease()),
        )
        .await
    }

    pub(super) fn timeout(&self, terms: &Terms) -> Duration {
        let most = self.limits.statement_timeout;
        terms.timeout.map_or(most, |own| own.min(most))
    }

    pub(super) fn limit(&self, request: &Request<'_>, terms: &Terms) -> Limit {
        let caps = [terms.max_rows, request.max_rows].into_iter().flatten();
        Limit {
            rows: caps.fold(self.limits.max_rows, usize::min),
            bytes: self.limits.max_result_bytes,
        }
    }
}

/// Gives `work` up if the client does, or if the server does not keep to the timeout.
pub(super) async fn bounded<T>(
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
