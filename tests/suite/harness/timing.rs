//! Waiting and racing, with no fixed sleeps.

use std::sync::Barrier;
use std::time::{Duration, Instant};
use std::{panic, thread};

use super::connection::Conn;

/// Far beyond what a loaded machine needs: it only turns a hang into a failure.
const DEADLINE: Duration = Duration::from_secs(30);
const POLL_INTERVAL: Duration = Duration::from_millis(10);

#[track_caller]
pub fn wait_until(what: &str, mut condition: impl FnMut() -> bool) {
    let start = Instant::now();
    while !condition() {
        assert!(start.elapsed() < DEADLINE, "gave up waiting until {what}");
        thread::sleep(POLL_INTERVAL);
    }
}

/// Opens `count` connections, starts `work` on all of them together, and gathers the results.
pub fn race<T: Send>(
    count: usize,
    connect: impl Fn() -> Conn,
    work: impl Fn(&mut Conn) -> T + Sync,
) -> Vec<T> {
    let connections: Vec<_> = (0..count).map(|_| connect()).collect();
    let (start, work) = (&Barrier::new(count), &work);
    thread::scope(|scope| {
        let spawn = |mut connection| {
            scope.spawn(move || {
                start.wait();
                work(&mut connection)
            })
        };
        let racers: Vec<_> = connections.into_iter().map(spawn).collect();
        let results = racers.into_iter().map(|racer| racer.join());
        results
            .map(|result| result.unwrap_or_else(|cause| panic::resume_unwind(cause)))
            .collect()
    })
}
