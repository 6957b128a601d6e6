//! Sessions to one database. They are opened on demand, so a pool recovers by itself.

use std::ops::{Deref, DerefMut};
use std::sync::LazyLock;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use deadpool::managed::{self, Metrics, Object, PoolError, QueueMode, RecycleError, RecycleResult};
use tokio::time::timeout;
use tokio_util::task::TaskTracker;

use super::dial::Dialer;
use super::{Conninfo, Session};
use crate::error::{Error, Result};

const ANSWER_TIME: Duration = Duration::from_secs(5);
const CANCEL_ATTEMPTS: usize = 5;
const CANCEL_INTERVAL: Duration = Duration::from_millis(500);

static CANCELLING: LazyLock<TaskTracker> = LazyLock::new(TaskTracker::new);

pub struct Pool(managed::Pool<Manager>);

struct Manager {
    /// The database's name in messages, such as "the policy database".
    name: &'static str,
    dialer: Dialer,
    /// Whether the last attempt succeeded. An outage is logged once, and not for each call.
    is_up: AtomicBool,
    on_failure: fn(&str),
}

impl Pool {
    /// Fails unless a first session can be opened. Each failure to connect calls `on_failure` with the name.
    pub async fn open(
        name: &'static str,
        info: &Conninfo,
        size: usize,
        on_failure: fn(&str),
    ) -> anyhow::Result<Self> {
        let manager = Manager {
            name,
            dialer: Dialer::new(info)?,
            is_up: AtomicBool::new(false),
            on_failure,
        };
        // The latest session is the likeliest to have its policies compiled.
        let pool = Self(
            managed::Pool::builder(manager)
                .max_size(size)
                .queue_mode(QueueMode::Lifo)
                .build()?,
        );
        pool.lease().await?;
        Ok(pool)
    }

    pub async fn lease(&self) -> Result<Lease> {
        match self.0.get().await {
            Ok(session) => Ok(Lease(Some(session))),
            Err(PoolError::Backend(error)) => Err(error),
            Err(other) => Err(Error::unavailable(self.0.manager().name, other)),
        }
    }

    /// Gives `work`, which may include waiting for a session, at most `time`.
    pub async fn within<T>(
        &self,
        time: Duration,
        work: impl Future<Output = Result<T>>,
    ) -> Result<T> {
        timeout(time, work).await.unwrap_or_else(|_| {
            let error =
                Error::unavailable(self.0.manager().name, format_args!("no answer in {time:?}"));
            tracing::warn!("{error}");
            Err(error)
        })
    }

    pub fn is_exhausted(&self) -> bool {
        let status = self.0.status();
        status.size == status.max_size && status.available == 0
    }
}

impl managed::Manager for Manager {
    type Type = Session;
    type Error = Error;

    async fn create(&self) -> Result<Session> {
        // Unboxed, a login's large state would be part of every future that leases a session.
        let session = Box::pin(self.dialer.connect())
            .await
            .map_err(|cause| Error::unavailable(self.name, cause));
        let was_up = self.is_up.swap(session.is_ok(), Ordering::Relaxed);
        match &session {
            Ok(_) if !was_up => tracing::info!("connected to {}", self.name),
            Err(error) if was_up => tracing::error!("{error}"),
            _ => {}
        }
        session.inspect_err(|_| (self.on_failure)(self.name))
    }

    async fn recycle(&self, session: &mut Session, _: &Metrics) -> RecycleResult<Error> {
        match timeout(ANSWER_TIME, session.is_reusable()).await {
            Ok(true) => Ok(()),
            _ => Err(RecycleError::message("closed")),
        }
    }
}

/// A session out of its pool. Dropped in mid-work, it is cancelled and closed, which rolls back.
pub struct Lease(Option<Object<Manager>>);

impl Deref for Lease {
    type Target = Session;

    fn deref(&self) -> &Session {
        self.0.as_ref().expect("taken only on drop")
    }
}

impl DerefMut for Lease {
    fn deref_mut(&mut self) -> &mut Session {
        self.0.as_mut().expect("taken only on drop")
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        let Some(session) = self
            .0
            .take_if(|session| session.is_busy() || session.is_in_transaction())
        else {
            return;
        };
        if session.is_busy() {
            CANCELLING.spawn(cancel(session));
        } else {
            drop(Object::take(session));
        }
    }
}

/// Waits until the statements of all dropped leases have been cancelled. A program calls it last.
pub async fn finish_cancelling() {
    CANCELLING.close();
    CANCELLING.wait().await;
}

/// A request to cancel is lost if it arrives between two statements, so it is repeated. The
/// session keeps its place meanwhile, so that cancelling cannot pile up backends.
async fn cancel(mut session: Object<Manager>) {
    for _ in 0..CANCEL_ATTEMPTS {
        _ = timeout(ANSWER_TIME, session.canceller.cancel()).await;
        if timeout(CANCEL_INTERVAL, session.drain()).await.is_ok() {
            break;
        }
    }
    drop(Object::take(session));
}
