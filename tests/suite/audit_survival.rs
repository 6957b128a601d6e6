//! No record, no decision: the row outlives whatever becomes of its caller.

use crate::harness::*;

#[test]
fn a_row_survives_a_read_only_transaction_that_rolls_back() {
    let db = Db::new();
    let (mut pep, mut auditor) = (db.pep(), db.auditor());
    pep.run("BEGIN READ ONLY");
    let result = pep.evaluate(tool("search"));
    assert_eq!(auditor.audit_row(&result)["decision"], "deny");
    pep.run("ROLLBACK");
    assert_eq!(auditor.audit_row(&result)["decision"], "deny");
}

#[test]
fn a_row_survives_raise_on_deny() {
    let db = Db::new();
    let call = "SELECT pg_policy.evaluate('agent', 'bot', 'tool', 'mail', raise_on_deny => true)";
    db.pep().fails(call, SqlState::INSUFFICIENT_PRIVILEGE);
    assert_eq!(db.audit_rows("decision"), 1);
}

#[test]
fn rows_survive_an_immediate_shutdown_though_the_server_commits_lazily() {
    // With these a commit stays in memory for seconds, unless the writer insists on a flush.
    let db = Db::on_own_cluster(&["synchronous_commit=off", "wal_writer_delay=10s"]);
    db.admin().load(PERMIT_ALL);
    race(
        4,
        || db.pep(),
        |pep| (0..25).for_each(|_| pep.run(EVALUATE)),
    );
    db.cluster.restart(Shutdown::Immediate);
    assert_eq!(db.audit_rows("decision"), 100);

    assert_eq!(db.pep().decision(tool("search")), "allow");
    db.assert_audit_intact();
}

#[test]
fn a_running_writer_goes_on_flushing_when_the_server_turns_lazy() {
    let db = Db::on_own_cluster(&["wal_writer_delay=10s"]);
    let mut pep = db.pep();
    pep.run(EVALUATE);
    db.set_for_server("synchronous_commit", "off");
    (0..25).for_each(|_| pep.run(EVALUATE));
    db.cluster.restart(Shutdown::Immediate);
    assert_eq!(db.audit_rows("decision"), 26);
}

#[test]
fn async_commit_loses_nothing_on_a_clean_shutdown() {
    let db = Db::on_own_cluster(&[]);
    db.admin().set("audit_commit", "async");
    db.pep()
        .run(&format!("{EVALUATE} FROM generate_series(1, 3000)"));
    db.cluster.restart(Shutdown::Clean);
    assert_eq!(db.audit_rows("decision"), 3000);
    db.assert_audit_intact();
}

#[test]
fn async_commit_leaves_a_chain_that_verifies_after_a_crash() {
    let db = Db::on_own_cluster(&[]);
    db.admin().set("audit_commit", "async");
    db.pep()
        .run(&format!("{EVALUATE} FROM generate_series(1, 500)"));
    db.cluster.restart(Shutdown::Immediate);

    let (result, mut auditor) = (db.pep().evaluate(tool("search")), db.auditor());
    wait_until("the row is written", || {
        !auditor.audit_row(&result).is_null()
    });
    db.assert_audit_intact();
}

#[test]
fn a_change_in_a_prepared_transaction_is_recorded_once_that_commits() {
    let db = Db::new();
    let mut admin = db.admin();
    admin.run("BEGIN");
    admin.load(PERMIT_ALL);
    admin.run(&format!("PREPARE TRANSACTION '{}'", db.name));
    assert_eq!(db.pep().decision(tool("search")), "deny");
    assert_eq!(db.audit_rows("admin"), 0);

    admin.run(&format!("COMMIT PREPARED '{}'", db.name));
    assert_eq!(db.pep().decision(tool("search")), "allow");
    wait_until("the change is recorded", || db.audit_rows("admin") == 1);
}

#[test]
fn async_rows_behind_a_lock_and_a_large_message_reach_the_server_log_at_shutdown() {
    let db = Db::on_own_cluster(&["max_prepared_transactions=1"]);
    db.admin().set("audit_commit", "async");
    let mut pep = db.pep();
    pep.run(EVALUATE);
    db.superuser()
        .run("BEGIN; LOCK pg_policy.audit_logs IN SHARE MODE; PREPARE TRANSACTION 'lock'");
    pep.run(EVALUATE);
    let request =
        json!({"principal_type": "a", "principal_id": "b", "action_type": "c", "action_id": "d"});
    let batch = format!(
        "SELECT pg_policy.evaluate_batch({})",
        quote(json!(vec![request; 1000]))
    );
    pep.run("SET lock_timeout = '50ms'");
    pep.fails(&batch, SqlState::LOCK_NOT_AVAILABLE);
    let last = pep.evaluate(tool("search"));
    db.cluster.stop(Shutdown::Clean);
    assert!(db.cluster.log().contains(last["log_id"].as_str().unwrap()));
}
