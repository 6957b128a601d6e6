//! A write: run in a transaction, decided again on the rows that it changed, and only then committed.

use super::counting::{self, Snapshot};
use super::statement::{Allowed, hand_over};
use super::{Data, set_timeout};
use crate::error::{Error, Result, UNAVAILABLE, UNSUPPORTED};
use crate::json;
use crate::policy::{Decision, Failure};
use crate::postgres::{Reply, Session, Step};

/// A gateway that hangs before it commits must not keep the rows locked.
const IDLE_TIMEOUT: Step = Step::new("SET LOCAL idle_in_transaction_session_timeout = '30s'");
/// Whatever would otherwise run at commit, after the count: held cursors and deferred triggers.
const FINISH: [Step; 2] = [
    Step::new("CLOSE ALL"),
    Step::new("SET CONSTRAINTS ALL IMMEDIATE"),
];
/// A trigger can defer more triggers.
const FINISHING_ROUNDS: usize = 8;

impl Data {
    pub(super) async fn write(
        &self,
        session: &mut Session,
        allowed: &Allowed<'_>,
    ) -> Result<Reply, Failure> {
        let mut server_settles = false;
        let staged = allowed.bounded(async {
            server_settles = begin(session, allowed).await?;
            stage(session, allowed, server_settles).await
        });
        let staged = staged.await.map_err(Failure::from);
        let outcome = match staged {
            Ok((reply, None)) => Ok(reply),
            Ok((reply, Some(counts))) => {
                match self.policy.settle(allowed.decision, &counts).await {
                    Ok(settled) if !settled.allowed => {
                        return roll_back(session, allowed, settled.into()).await;
                    }
                    Ok(settled) => settled.terms().map(|_| reply),
                    Err(error) => return roll_back(session, allowed, error.into()).await,
                }
            }
            Err(failure) => {
                let status = failure.status();
                let failed = roll_back(session, allowed, failure).await;
                if !server_settles {
                    self.policy.settle_failure(allowed.decision, status).await;
                }
                return failed;
            }
        };
        let (status, failure) = match outcome {
            Ok(reply) => match self.commit(session).await {
                Ok(()) => return Ok(reply),
                Err(error) if error.is(UNAVAILABLE) => {
                    ("unknown", error.hint("The write may or may not have been committed: check before you repeat it.").into())
                }
                // The server has refused what deferred triggers did, and has recorded that.
                Err(error) if server_settles && Decision::from_refusal(&error).is_some() => {
                    return Err(error.into());
                }
                Err(error) => ("error", error.into()),
            },
            Err(refusal) => (refusal.status(), refusal),
        };
        let failed = roll_back(session, allowed, failure).await;
        self.policy.log_outcome(allowed.decision, status).await;
        failed
    }

    /// Not to be cancelled: the log already says that the write stands.
    async fn commit(&self, session: &mut Session) -> Result<()> {
        self.pool
            .within(
                self.limits.statement_timeout,
                session.run_and_reset(&[Step::COMMIT]),
            )
            .await
            .map(drop)
    }
}

/// True if the server has taken our decision over, as it does for a bound role.
async fn begin(session: &mut Session, allowed: &Allowed<'_>) -> Result<bool> {
    let (set_timeout, hand_over) = (
        set_timeout(allowed.timeout),
        hand_over(allowed.decision, allowed.inspection),
    );
    let mut steps = vec![Step::new("BEGIN"), Step::new(&set_timeout), IDLE_TIMEOUT];
    steps.extend(hand_over.as_deref().map(Step::new));
    let info = session
        .run(&steps)
        .await?
        .pop()
        .and_then(|reply| reply.info);
    Ok(hand_over.is_some()
        && info.is_some_and(|info| info.starts_with("pg_policy governs the next statement")))
}

/// Does all but commit. Returns the rows by table too, unless the server counts them itself.
async fn stage(
    session: &mut Session,
    allowed: &Allowed<'_>,
    server_settles: bool,
) -> Result<(Reply, Option<json::Object>)> {
    let before = if server_settles {
        None
    } else {
        Some(Snapshot::take_with_sizes(session).await?)
    };
    let reply = session
        .one(Step::new(allowed.sql).keeping(allowed.limit))
        .await?;
    if !session.is_in_transaction() {
        return Err(
            Error::new(UNSUPPORTED, "the statement ended its transaction")
                .hint("Each call is a transaction of its own."),
        );
    }
    let Some(before) = before else {
        return Ok((reply, None));
    };
    let mut after = Snapshot::take(session, &[]).await?;
    for _ in 0..FINISHING_ROUNDS {
        let later = Snapshot::take(session, &FINISH).await?;
        if later == after {
            let counts =
                counting::rows_by_table(&before, &after, allowed.inspection, reply.command().1);
            return Ok((reply, Some(counts)));
        }
        after = later;
    }
    Err(Error::new(
        UNSUPPORTED,
        "the write cannot be counted, because its triggers keep deferring more work",
    ))
}

/// If the session is too busy for this, closing it does the same.
async fn roll_back(
    session: &mut Session,
    allowed: &Allowed<'_>,
    failure: Failure,
) -> Result<Reply, Failure> {
    if session.is_in_transaction() {
        _ = allowed.bounded(session.run_and_reset(&[])).await;
    }
    Err(failure)
}
