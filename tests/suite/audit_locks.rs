//! Locks on the log: the writer is another process, yet a call must wait and fail as an INSERT would.

use std::thread;

use crate::harness::*;

const LOCK: &str = "BEGIN; LOCK pg_policy.audit_logs";

#[test]
fn a_reader_can_still_decide_while_someone_queues_to_lock_the_log() {
    let db = Db::new();
    let mut caller = db.login("both", &["policy_pep", "policy_auditor"]);
    let mut locker = db.superuser();
    let locker_pid = locker.pid();
    caller.run(EVALUATE);
    caller.run("BEGIN; SELECT count(*) FROM pg_policy.audit_logs");

    // The writer queues behind the locker, who waits for the caller, who waits for the writer.
    // Postgres reorders such a queue, provided that it can see all three waits.
    thread::scope(|scope| {
        scope.spawn(|| locker.run(&format!("{LOCK}; COMMIT")));
        db.wait_until_blocked(locker_pid);
        caller.run(EVALUATE);
        caller.run("COMMIT");
    });
    assert_eq!(db.audit_rows("decision"), 2);
}

#[test]
fn a_caller_that_has_locked_the_log_is_refused_rather_than_left_waiting() {
    let db = Db::new();
    let mut superuser = db.superuser();
    for mode in [
        "SHARE",
        "SHARE ROW EXCLUSIVE",
        "EXCLUSIVE",
        "ACCESS EXCLUSIVE",
    ] {
        superuser.run(&format!("{LOCK} IN {mode} MODE"));
        superuser.fails(EVALUATE, SqlState::OBJECT_NOT_IN_PREREQUISITE_STATE);
        superuser.run("ROLLBACK");
    }
    superuser.run(EVALUATE);
    assert_eq!(db.audit_rows("decision"), 1);
}

#[test]
fn a_call_waits_for_somebody_elses_lock() {
    let db = Db::new();
    let (mut locker, mut pep) = (db.superuser(), db.pep());
    let pep_pid = pep.pid();
    locker.run(LOCK);
    thread::scope(|scope| {
        scope.spawn(|| pep.run(EVALUATE));
        db.wait_until_blocked(pep_pid);
        locker.run("COMMIT");
    });
    assert_eq!(db.audit_rows("decision"), 1);
}

#[test]
fn a_call_that_times_out_behind_a_lock_is_never_logged() {
    let db = Db::new();
    let (mut locker, mut pep) = (db.superuser(), db.pep());
    pep.run(EVALUATE);
    locker.run(LOCK);
    for (timeout, code) in [
        ("statement_timeout", SqlState::QUERY_CANCELED),
        ("lock_timeout", SqlState::LOCK_NOT_AVAILABLE),
    ] {
        pep.run(&format!("SET {timeout} = '200ms'"));
        pep.fails(EVALUATE, code);
        pep.run("RESET ALL");
    }
    locker.run("COMMIT");
    pep.run(EVALUATE);
    assert_eq!(db.audit_rows("decision"), 2);
    db.assert_audit_intact();
}

#[test]
fn an_open_administrative_transaction_holds_up_no_decision() {
    let db = Db::with_policies(PERMIT_ALL);
    let (mut admin, mut pep) = (db.admin(), db.pep());
    admin.run("BEGIN; SELECT pg_policy.purge_audit(clock_timestamp())");
    admin.set("frozen", "on");
    assert_eq!(pep.decision(tool("search")), "allow");
    admin.run("COMMIT");
    assert_eq!(pep.decision(tool("search")), "deny");
    db.assert_audit_intact();
}
