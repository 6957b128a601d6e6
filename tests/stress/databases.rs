//! More active databases than worker slots, so that their writers must take turns.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, Instant};

use crate::harness::*;
use crate::rounds;

const DATABASES: usize = 20;

#[test]
fn twenty_databases_share_the_default_worker_slots() {
    let first = Db::on_own_cluster(&[]);
    let slots: String = first.superuser().one("SHOW max_worker_processes");
    assert_eq!(slots, "8");
    first.admin().load(PERMIT_ALL);
    let template = format!("TEMPLATE {}", first.name);
    let databases: Vec<_> = (0..DATABASES).map(|_| first.sibling(&template)).collect();

    // Each goes on until all have had their share, so none is ever idle.
    let share = 50 * rounds();
    let (connected, satisfied) = (AtomicUsize::new(0), AtomicUsize::new(0));
    let connect = || databases[connected.fetch_add(1, Ordering::Relaxed)].pep();
    let latencies = race(DATABASES, connect, |pep| {
        let mut latencies = Vec::new();
        while satisfied.load(Ordering::Relaxed) < DATABASES {
            let start = Instant::now();
            if let Err(error) = pep.try_run(EVALUATE) {
                satisfied.store(DATABASES, Ordering::Relaxed);
                panic!("{error:?}");
            }
            latencies.push(start.elapsed());
            satisfied.fetch_add((latencies.len() == share).into(), Ordering::Relaxed);
        }
        latencies
    });

    for (db, latencies) in databases.iter().zip(&latencies) {
        assert_eq!(db.audit_rows("decision"), latencies.len() as i64);
        db.assert_audit_intact();
    }
    report(&latencies);
}

fn report(latencies: &[Vec<Duration>]) {
    let rate = |own: &Vec<Duration>| own.len() as f64 / own.iter().sum::<Duration>().as_secs_f64();
    let mut rates: Vec<_> = latencies.iter().map(rate).collect();
    rates.sort_by(f64::total_cmp);
    let mut all = latencies.concat();
    all.sort();
    println!(
        "{:.0} calls a second, {:.0} to {:.0} in each database; median {:.1?}, 99th percentile {:.1?}, worst {:.1?}",
        rates.iter().sum::<f64>(),
        rates[0],
        rates[DATABASES - 1],
        all[all.len() / 2],
        all[all.len() * 99 / 100],
        all[all.len() - 1],
    );
}
