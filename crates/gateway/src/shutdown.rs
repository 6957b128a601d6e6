//! Ending well: calls under way get time to finish, and what is then left is cancelled.

use std::sync::LazyLock;
use std::time::Duration;

use tokio::signal::unix::{SignalKind, signal};
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

/// Cancelled when no new work should be taken.
pub static STOPPING: LazyLock<CancellationToken> = LazyLock::new(CancellationToken::new);
/// Cancelled when work under way should give up.
pub static ABORTING: LazyLock<CancellationToken> = LazyLock::new(CancellationToken::new);
/// Work that must end before the process does, such as recording an outcome.
pub static WORK: LazyLock<TaskTracker> = LazyLock::new(TaskTracker::new);

const CLEAN_UP_TIME: Duration = Duration::from_secs(5);

/// The first SIGTERM or SIGINT stops, and a second aborts.
pub fn watch_signals() -> std::io::Result<()> {
    let mut terminate = signal(SignalKind::terminate())?;
    let mut interrupt = signal(SignalKind::interrupt())?;
    tokio::spawn(async move {
        for stage in [&STOPPING, &ABORTING] {
            tokio::select! {
                _ = terminate.recv() => stage.cancel(),
                _ = interrupt.recv() => stage.cancel(),
            }
        }
    });
    Ok(())
}

pub async fn finish() {
    STOPPING.cancel();
    ABORTING.cancel();
    WORK.close();
    let ended = async {
        WORK.wait().await;
        pgclient::finish_cancelling().await;
    };
    if tokio::time::timeout(CLEAN_UP_TIME, ended).await.is_err() {
        tracing::warn!("exiting with work unfinished");
    }
}
