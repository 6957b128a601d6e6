//! A write that is stopped while it is being decided gets an outcome, and its charge back.

use std::thread;

use super::*;

const TEN_ROWS: &str = "DELETE FROM orders WHERE customer_id = 1";

#[track_caller]
fn assert_failed_and_refunded(shop: &Shop) {
    wait_until("the outcome is recorded", || {
        shop.db.audit_rows("outcome") > 0
    });
    assert_eq!(shop.deletions_left(), 20);
    let outcomes = shop.logged("outcome");
    assert_eq!(outcomes[0]["status"], "error");
    let decision = &shop.logged("decision")[0]["log_id"];
    let own = |outcome: &&Value| outcome["details"]["decision_id"] == *decision;
    assert_eq!(outcomes.iter().filter(own).count(), 1);
}

/// Stops the write while it waits for a row, or else while its count waits for the log.
fn stop_with(function: &str, is_counted: bool) {
    let mut shop = Shop::with_risk_pack();
    let (mut agent, mut superuser) = (shop.agent(), shop.db.superuser());
    let pid = agent.pid();
    superuser.run("SELECT pg_policy.purge_audit(clock_timestamp())");
    shop.owner
        .run("BEGIN; SELECT FROM orders WHERE id = 1 FOR UPDATE");
    let mut observer = shop.db.outside();
    thread::scope(|scope| {
        let write = scope.spawn(|| agent.try_run(TEN_ROWS));
        let mut waits_for = |blocker: i32| {
            let blocked = format!("SELECT {blocker} = ANY (pg_blocking_pids({pid}))");
            wait_until("the write waits", || observer.one(&blocked));
        };
        waits_for(shop.owner.pid());
        if is_counted {
            superuser.run("BEGIN; LOCK pg_policy.audit_logs");
            shop.owner.run("ROLLBACK");
            waits_for(shop.db.writer().unwrap());
        }
        superuser.run(&format!("SELECT {function}({pid})"));
        assert!(write.join().unwrap().is_err());
    });
    wait_until("the write has let go", || {
        observer.count(&format!("pg_locks WHERE pid = {pid}")) == 0
    });
    superuser.run("ROLLBACK");
    shop.owner.run("ROLLBACK");
    assert_failed_and_refunded(&shop);
}

#[test]
fn a_write_is_cancelled_while_its_count_is_decided() {
    stop_with("pg_cancel_backend", true);
}

#[test]
fn a_write_is_terminated_while_its_count_is_decided() {
    stop_with("pg_terminate_backend", true);
}

#[test]
fn a_write_is_terminated_while_it_runs() {
    stop_with("pg_terminate_backend", false);
}

#[test]
fn a_write_is_cancelled_too_late_to_withdraw_its_first_decision() {
    let shop = Shop::unbound(Db::on_own_cluster(&[]));
    shop.bind(&json!({}), &json!({}));
    let mut superuser = shop.db.superuser();
    superuser.run("SELECT pg_policy.load_pack('risk')");
    let mut agent = shop.agent();
    let pid = agent.pid();
    superuser.run("SELECT pg_policy.purge_audit(clock_timestamp())");
    // The next writer waits after each commit, for a standby that never comes.
    shop.db
        .set_for_server("synchronous_standby_names", "absent");
    let writer = shop.db.writer().unwrap();
    superuser.run(&format!("SELECT pg_terminate_backend({writer}, 30000)"));
    thread::scope(|scope| {
        scope.spawn(|| agent.fails(TEN_ROWS, SqlState::QUERY_CANCELED));
        wait_until("the decision is committed", || {
            superuser.count("pg_stat_activity WHERE wait_event = 'SyncRep'") > 0
        });
        superuser.run(&format!("SELECT pg_cancel_backend({pid})"));
    });
    shop.db.set_for_server("synchronous_standby_names", "");
    assert_failed_and_refunded(&shop);
}
