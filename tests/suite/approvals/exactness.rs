//! One approval is one call, whatever the callers and the server do.

use std::collections::BTreeSet;
use std::sync::atomic::{AtomicUsize, Ordering};

use super::*;

const RACERS: usize = 16;

/// How many racers get the refund, and the holds that the others are told of.
fn race_for_refund(db: &Db) -> (usize, BTreeSet<String>) {
    let results = race(
        RACERS,
        || db.pep_in_old_snapshot(),
        |pep| {
            let result = pep.evaluate(refund());
            pep.run("ROLLBACK");
            result
        },
    );
    let (allowed, held): (Vec<_>, Vec<_>) =
        results.iter().partition(|result| result["allowed"] == true);
    (allowed.len(), held.into_iter().map(request_id).collect())
}

#[test]
fn racers_that_roll_back_share_one_hold_and_get_one_call_from_its_approval() {
    for commit in ["durable", "async"] {
        let db = Db::with_policies(HOLD_REFUNDS);
        db.admin().set("audit_commit", commit);
        let mut approver = db.approver();
        for expected in [0, 1, 1, 1] {
            let (allowed, holds) = race_for_refund(&db);
            assert_eq!((allowed, holds.len()), (expected, 1), "{commit}");
            approver.approve(holds.first().unwrap());
        }
        assert_eq!(approver.count("pg_policy.access_requests"), 4);
    }
}

#[test]
fn a_crash_loses_neither_a_hold_nor_the_use_of_its_approval() {
    for commit in ["durable", "async"] {
        // Left to itself, the server would not flush a lazy commit for seconds.
        let db = Db::on_own_cluster(&["wal_writer_delay=10s"]);
        db.admin().load(HOLD_REFUNDS);
        db.admin().set("audit_commit", commit);
        let id = db.pep().hold(refund());
        db.cluster.restart(Shutdown::Immediate);
        db.approver().approve(&id);
        db.cluster.restart(Shutdown::Immediate);
        assert_eq!(db.pep().decision(refund()), "allow", "{commit}");
        db.cluster.restart(Shutdown::Immediate);
        assert_eq!(race_for_refund(&db).0, 0, "{commit}");
        db.assert_audit_intact();
    }
}

#[test]
fn a_batch_opens_one_hold_and_uses_its_approval_once() {
    let db = Db::with_policies(HOLD_REFUNDS);
    let mut pep = db.pep();
    let held = pep.evaluate_batch(&[refund(), refund()]);
    let id = request_id(&held[0]);
    assert_eq!(request_id(&held[1]), id);

    db.approver().approve(&id);
    let retried = pep.evaluate_batch(&[refund(), refund(), refund()]);
    assert_eq!(retried[0]["decision"], "allow");
    assert_ne!(request_id(&retried[1]), id);
    assert_eq!(request_id(&retried[2]), request_id(&retried[1]));
}

#[test]
fn an_approval_counts_from_its_commit_even_in_an_older_snapshot() {
    let db = Db::with_policies(HOLD_REFUNDS);
    let (mut pep, mut approver) = (db.pep_in_old_snapshot(), db.approver());
    let id = pep.hold(refund());
    for end in ["ROLLBACK", "COMMIT"] {
        approver.run("BEGIN");
        approver.approve(&id);
        assert_eq!(pep.hold(refund()), id);
        approver.run(end);
    }
    assert_eq!(pep.allowed_of(2, refund()), 1);
    assert_eq!(recorded_steps(&db, &id), ["pending", "approved"]);
}

#[test]
fn a_caller_that_times_out_neither_opens_a_hold_nor_uses_an_approval() {
    let db = Db::with_policies(HOLD_REFUNDS);
    db.approved_hold(refund());
    let (mut locker, mut pep) = (db.superuser(), db.pep());
    locker.run("BEGIN; LOCK pg_policy.audit_logs");
    pep.run("SET statement_timeout = '200ms'");
    for request in [refund(), refund().by("other")] {
        pep.fails(&request.call("evaluate"), SqlState::QUERY_CANCELED);
    }
    locker.run("COMMIT");
    assert_eq!(db.pep().decision(refund()), "allow");
    assert_eq!(db.approver().count("pg_policy.access_requests"), 1);
}

#[test]
fn of_racing_approvers_exactly_one_resolves_a_request() {
    let db = Db::with_policies(HOLD_REFUNDS);
    let id = db.pep().hold(refund());
    let turn = AtomicUsize::new(0);
    let outcomes = race(
        RACERS,
        || db.approver(),
        |approver| {
            let approve = turn.fetch_add(1, Ordering::Relaxed) % 2 == 1;
            approver.try_run(&resolution(&id, approve))
        },
    );
    let (won, lost): (Vec<_>, Vec<_>) = outcomes.into_iter().partition(Result::is_ok);
    assert_eq!(won.len(), 1);
    for outcome in lost {
        assert_sqlstate("a second resolution", outcome, DENIED);
    }
    assert_eq!(recorded_steps(&db, &id).len(), 2);
}

#[test]
fn an_approval_is_either_used_or_withdrawn_never_both() {
    let db = Db::with_policies(HOLD_REFUNDS);
    for order in 0..10 {
        let request = refund().with(json!({ "order": order }));
        let id = db.approved_hold(request.clone());
        let turn = AtomicUsize::new(0);
        let connect = || db.login("both", &["policy_pep", "policy_approver"]);
        let succeeded = race(2, connect, |racer| {
            match turn.fetch_add(1, Ordering::Relaxed) {
                0 => racer.revoke_grant(&id),
                _ => racer.decision(request.clone()) == "allow",
            }
        });
        assert_ne!(succeeded[0], succeeded[1]);
    }
}

#[test]
fn a_transaction_cannot_act_on_its_own_approval_and_then_take_it_back() {
    let db = Db::with_policies(HOLD_REFUNDS);
    let mut both = db.login("both", &["policy_pep", "policy_approver"]);
    let hold = both.hold(refund());
    let grant = both.ask_for_tool(&db.token_for("bot", "write"), "search");
    both.run("BEGIN");
    both.approve(&hold);
    both.approve(&grant);
    assert_eq!(both.hold(refund()), hold);
    assert_eq!(both.decision(tool("search")), "deny");
    both.run("COMMIT");
    assert_eq!(both.decision(refund()), "allow");
    assert_eq!(both.decision(tool("search")), "allow");
}

#[test]
fn validating_does_not_lend_out_an_approval_that_it_cannot_use_up() {
    let db = Db::with_policies(HOLD_REFUNDS);
    let token = db.token_for("bot", "write");
    db.approved_hold(tool("refund"));
    let mut pep = db.pep();
    let answer = pep.json(&format!(
        "pg_policy.validate_permissions('{token}', 'write', 'refund')"
    ));
    assert_eq!(answer["allowed"], false);
    assert_eq!(pep.decision(tool("refund")), "allow");
}
