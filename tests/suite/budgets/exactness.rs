//! A budget cannot be raced, rolled back or crashed around.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread;

use super::*;

const RACERS: usize = 16;

/// How many exports the racers get between them, each from an old snapshot that it rolls back.
fn race_for_exports(db: &Db, calls_each: usize) -> usize {
    let connect = || db.pep_in_old_snapshot();
    let allowed = race(RACERS, connect, |pep| {
        let allowed = pep.allowed_of(calls_each, export());
        pep.run("ROLLBACK");
        allowed
    });
    allowed.iter().sum()
}

#[test]
fn racers_that_roll_back_get_exactly_the_budget() {
    for commit in ["durable", "async"] {
        let db = Db::with_policies(&exports_per_principal(25));
        db.admin().set("audit_commit", commit);
        assert_eq!(race_for_exports(&db, 4), 25, "{commit}");
        assert_eq!(db.pep().decision(export()), "deny", "{commit}");
    }
}

#[test]
fn a_crash_gives_nothing_back() {
    for commit in ["durable", "async"] {
        // With these a commit stays in memory for seconds, unless the writer insists on a flush.
        let db = Db::on_own_cluster(&["synchronous_commit=off", "wal_writer_delay=10s"]);
        db.admin().load(&exports_per_principal(25));
        db.admin().set("audit_commit", commit);
        assert_eq!(race_for_exports(&db, 1), RACERS, "{commit}");
        db.cluster.restart(Shutdown::Immediate);
        assert_eq!(race_for_exports(&db, 2), 25 - RACERS, "{commit}");
        db.assert_audit_intact();
    }
}

#[test]
fn racers_never_take_a_sum_past_its_limit() {
    let db = Db::with_policies(&exports_forbidden_when(
        r#"sum(context.rows, action == "export") within interval '1 hour' + context.rows > 100"#,
    ));
    let request = export().with(json!({"rows": 7}));
    let allowed = race(
        RACERS,
        || db.pep(),
        |pep| pep.allowed_of(2, request.clone()),
    );
    assert_eq!(allowed.iter().sum::<usize>(), 100 / 7);
}

#[test]
fn two_budgets_on_one_call_do_not_deadlock() {
    // The two tools name the same two counters in opposite orders.
    let (a, b) = (
        r#"count(action like "*a*") within interval '1 hour' per principal"#,
        r#"count(action like "*b*") within interval '1 hour' per principal"#,
    );
    let db = Db::with_policies(&format!(
        r#"{PERMIT_ALL}
           policy "ab" forbid action tool "ab" when temporal {{ {a} >= 100 or {b} >= 100 }}
           policy "ba" forbid action tool "ba" when temporal {{ {b} >= 100 or {a} >= 100 }}"#
    ));
    let turn = AtomicUsize::new(0);
    let allowed = race(
        RACERS,
        || db.pep_in_old_snapshot(),
        |pep| {
            let name = ["ab", "ba"][turn.fetch_add(1, Ordering::Relaxed) % 2];
            pep.allowed_of(10, tool(name))
        },
    );
    assert_eq!(allowed.iter().sum::<usize>(), 100);
}

#[test]
fn a_batch_counts_its_own_earlier_calls() {
    let db = Db::with_policies(&exports_per_principal(3));
    let mut pep = db.pep();
    pep.evaluate(export());
    let results = pep.evaluate_batch(&[export(), export(), export(), export().by("other")]);
    let decisions: Vec<_> = results.iter().map(|result| &result["decision"]).collect();
    assert_eq!(decisions, ["allow", "allow", "deny", "allow"]);
    assert_eq!(pep.decision(export()), "deny");
}

#[test]
fn batches_in_opposite_orders_neither_deadlock_nor_overspend() {
    let db = Db::with_policies(&exports_per_principal(10));
    let turn = AtomicUsize::new(0);
    let results = race(
        RACERS,
        || db.pep(),
        |pep| {
            let mut batch = ["a", "b", "c", "d"].map(|agent| export().by(agent));
            if turn.fetch_add(1, Ordering::Relaxed) % 2 == 1 {
                batch.reverse();
            }
            pep.evaluate_batch(&batch)
        },
    );
    let results = results.iter().flatten();
    assert_eq!(
        results.filter(|result| result["allowed"] == true).count(),
        40
    );
}

#[test]
fn a_full_batch_can_charge_a_counter_for_each_call() {
    let db = Db::with_policies(&exports_per_principal(1));
    let batch: Vec<_> = (0..1000).map(|n| export().by(&format!("a{n}"))).collect();
    let mut pep = db.pep();
    for allowed in [true, false] {
        let results = pep.evaluate_batch(&batch);
        assert!(results.iter().all(|result| result["allowed"] == allowed));
    }
}

#[test]
fn an_open_transaction_keeps_nobody_from_the_counter() {
    let db = Db::with_policies(&exports_per_principal(3));
    let mut idle = db.pep_in_old_snapshot();
    assert_eq!(idle.decision(export()), "allow");
    assert_eq!(db.pep().allowed_of(3, export()), 2);
    assert_eq!(idle.decision(export()), "deny");
}

#[test]
fn a_caller_that_is_cancelled_or_terminated_while_it_waits_spends_nothing() {
    let db = Db::with_policies(&exports_per_principal(3));
    let (mut locker, mut superuser) = (db.superuser(), db.superuser());
    assert_eq!(db.pep().decision(export()), "allow");
    let mut callers = [db.pep(), db.pep()];
    locker.run("BEGIN; LOCK pg_policy.audit_logs");
    for (caller, signal) in callers.iter_mut().zip(["cancel", "terminate"]) {
        let pid = caller.pid();
        thread::scope(|scope| {
            scope.spawn(|| caller.try_run(&export().call("evaluate")).unwrap_err());
            db.wait_until_blocked(pid);
            superuser.run(&format!("SELECT pg_{signal}_backend({pid})"));
        });
    }
    locker.run("COMMIT");
    assert_eq!(db.pep().allowed_of(4, export()), 2);
    db.assert_audit_intact();
}

#[test]
fn a_call_that_cannot_be_recorded_spends_nothing() {
    let db = Db::with_policies(&exports_per_principal(2));
    db.superuser()
        .run("ALTER TABLE pg_policy.audit_logs ADD CHECK (session_id <> 'unwritable')");
    let mut pep = db.pep();
    let unwritable = export().in_session("unwritable").call("evaluate");
    pep.fails(&unwritable, SqlState::SYSTEM_ERROR);
    assert_eq!(pep.allowed_of(3, export()), 2);
}

#[test]
fn a_budget_holds_inside_the_migration_that_installs_it() {
    let db = Db::empty("");
    let mut superuser = db.superuser();
    superuser.run("BEGIN; CREATE EXTENSION pg_policy");
    superuser.load(&exports_per_principal(2));
    assert_eq!(superuser.allowed_of(3, export()), 2);
    superuser.run("COMMIT");
    assert_eq!(db.pep().decision(export()), "deny");
}
