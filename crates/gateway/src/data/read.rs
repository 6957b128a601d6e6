//! A read: run in a read-only transaction that is rolled back.

use pgclient::error::Result;
use pgclient::{Reply, Session, Step};

use super::counting::Snapshot;
use super::enforced::Allowed;
use super::touched::{NO_WORKERS, Observed, SAVEPOINT};
use super::{BEGIN_READ, Data, set_timeout};
use crate::policy::Failure;

impl Data {
    pub(super) async fn read(
        &self,
        session: &mut Session,
        allowed: &Allowed<'_>,
    ) -> Result<Reply, Failure> {
        let statement = Step::new(allowed.sql).stopping_at(allowed.limit);
        let observed = self.observe_read(session, allowed, statement);
        let Observed { result, touched } = allowed.bounded(observed).await?;
        if touched.is_empty() {
            return Ok(result?);
        }
        let mut reply = match result {
            Ok(reply) => reply,
            Err(error) => return Err(self.settle_error(allowed, error, &touched).await),
        };
        let settled = self.policy.settle(allowed.decision, &touched).await?;
        reply.cut_to(settled.terms()?.max_rows);
        Ok(reply)
    }

    /// No server judges what a function reads here, so we look at what it has touched.
    async fn observe_read(
        &self,
        session: &mut Session,
        allowed: &Allowed<'_>,
        statement: Step<'_>,
    ) -> Result<Observed> {
        let set_timeout = set_timeout(allowed.timeout);
        let begin = [BEGIN_READ, Step::new(&set_timeout), NO_WORKERS];
        let (_, before) = Snapshot::take_after(session, &begin).await?;
        let attempt = Snapshot::take_after(session, &[SAVEPOINT, statement]).await;
        let observed = self.observe(session, allowed, &before, attempt).await?;
        session.run_and_reset(&[]).await?;
        Ok(observed)
    }
}
