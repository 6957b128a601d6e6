//! A write: run in a transaction, decided again on the rows that it changed, and only then committed.

use pgclient::error::{Error, Result, UNAVAILABLE, UNSUPPORTED};
use pgclient::{Reply, Session, Step};

use super::counting::Snapshot;
use super::enforced::Allowed;
use super::touched::{NO_WORKERS, Observed, SAVEPOINT};
use super::{Data, set_timeout};
use crate::policy::Failure;

/// A gateway that hangs before it commits must not keep the rows locked.
pub(super) const IDLE_TIMEOUT: Step =
    Step::new("SET LOCAL idle_in_transaction_session_timeout = '30s'");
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
        let outcome = match allowed.bounded(self.stage(session, allowed)).await {
            Ok(Observed {
                result: Ok(mut reply),
                touched,
            }) => match self.policy.settle(allowed.decision, &touched).await {
                Ok(settled) if !settled.allowed => {
                    return roll_back(session, allowed, settled.into()).await;
                }
                Ok(settled) => settled.terms().map(|terms| {
                    reply.cut_to(terms.max_rows);
                    reply
                }),
                Err(error) => return roll_back(session, allowed, error.into()).await,
            },
            Ok(Observed {
                result: Err(error),
                touched,
            }) if !touched.is_empty() => {
                let failure = self.settle_error(allowed, error, &touched).await;
                return roll_back(session, allowed, failure).await;
            }
            Ok(Observed {
                result: Err(error), ..
            })
            | Err(error) => {
                let failure = Failure::from(error);
                let status = failure.status();
                let failed = roll_back(session, allowed, failure).await;
                self.policy.settle_failure(allowed.decision, status).await;
                return failed;
            }
        };
        let (status, failure) = match outcome {
            Ok(reply) => match self.commit(session).await {
                Ok(()) => return Ok(reply),
                Err(error) if error.is(UNAVAILABLE) => ("unknown", unknown_commit(error).into()),
                Err(error) => ("error", error.into()),
            },
            Err(refusal) => (refusal.status(), refusal),
        };
        let failed = roll_back(session, allowed, failure).await;
        self.policy.log_outcome(allowed.decision, status).await;
        failed
    }

    async fn stage(&self, session: &mut Session, allowed: &Allowed<'_>) -> Result<Observed> {
        let set_timeout = set_timeout(allowed.timeout);
        session
            .run(&[Step::new("BEGIN"), Step::new(&set_timeout), IDLE_TIMEOUT])
            .await?;
        let before = Snapshot::take_with_sizes(session).await?;
        if !before.is_counting {
            return Err(Error::new(
                UNSUPPORTED,
                "the write cannot be counted, because track_counts is off",
            )
            .hint("Have an administrator turn it on."));
        }
        let attempt = run_to_the_end(session, allowed).await;
        self.observe(session, allowed, &before, attempt).await
    }

    /// Not to be cancelled: the log already says that the write stands.
    pub(super) async fn commit(&self, session: &mut Session) -> Result<()> {
        self.pool
            .within(
                self.limits.statement_timeout,
                session.run_and_reset(&[Step::COMMIT]),
            )
            .await
            .map(drop)
    }
}

/// Adds a warning to a commit's error, if the connection was lost meanwhile.
pub(super) fn unknown_commit(error: Error) -> Error {
    match error.is(UNAVAILABLE) {
        true => {
            error.hint("The write may or may not have been committed: check before you repeat it.")
        }
        false => error,
    }
}

/// Also runs the work that the write has deferred.
async fn run_to_the_end(session: &mut Session, allowed: &Allowed<'_>) -> Result<(Reply, Snapshot)> {
    let (reply, mut after) = Snapshot::take_after(
        session,
        &[
            NO_WORKERS,
            SAVEPOINT,
            Step::new(allowed.sql).keeping(allowed.limit),
        ],
    )
    .await?;
    for _ in 0..FINISHING_ROUNDS {
        let (_, later) = Snapshot::take_after(session, &FINISH).await?;
        if later == after {
            return Ok((reply, after));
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
