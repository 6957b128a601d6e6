//! Each call is a transaction and a session of its own, so what cannot outlast one is refused.

use super::shop::*;
use crate::harness::*;

in_each_placement!(what_would_end_with_the_call_is_refused_before_any_hold);

fn what_would_end_with_the_call_is_refused_before_any_hold(placement: Placement) {
    let shop = Shop::new(placement);
    let mut agent = shop.launch(&[]);
    let cases = [
        ("BEGIN", "one statement"),
        ("/* undo */ abort", "already committed"),
        ("START TRANSACTION READ WRITE", "one statement"),
        ("END", "one statement"),
        ("SAVEPOINT s", "one statement"),
        ("ROLLBACK TO s", "one statement"),
        ("PREPARE TRANSACTION 't'", "one statement"),
        ("SET CONSTRAINTS ALL DEFERRED", "one statement"),
        (
            "SET TRANSACTION ISOLATION LEVEL SERIALIZABLE",
            "one statement",
        ),
        ("SET search_path = sales", "qualify names"),
        ("SET LOCAL TIME ZONE 'UTC'", "qualify names"),
        ("RESET ALL", "qualify names"),
        ("DISCARD ALL", "qualify names"),
        (
            "SELECT set_config('app.x', lower('Y'), false)",
            "qualify names",
        ),
        ("PREPARE p AS SELECT 1", "the statement itself"),
        ("EXECUTE p", "the statement itself"),
        ("DECLARE c CURSOR WITH HOLD FOR TABLE orders", "LIMIT"),
        ("FETCH c", "LIMIT"),
        ("LISTEN news", "query the table again"),
        ("LOCK orders", "WHERE"),
        ("SELECT * FROM orders WHERE id = 1 FOR UPDATE", "WHERE"),
        ("SELECT pg_try_advisory_lock(1)", "WHERE"),
        ("CREATE TEMP TABLE t (id int)", "use WITH"),
        ("CREATE TABLE pg_temp.t AS TABLE orders", "use WITH"),
        ("CREATE TEMP VIEW v AS SELECT 1", "use WITH"),
        ("SELECT 1 INTO TEMP t", "use WITH"),
    ];
    for (sql, advice) in cases {
        assert_says(denied(agent.execute(sql)), advice);
    }
    assert_says(denied(agent.query("ROLLBACK")), "already committed");
    assert_eq!(shop.decisions("decision = 'deny'"), cases.len() as i64 + 1);
    assert_eq!(shop.db.approver().count("pg_policy.pending_requests"), 0);

    shop.db.admin().set("enforcement_mode", "log_only");
    denied(agent.execute("BEGIN"));
    for lasting in [
        "SHOW search_path",
        "NOTIFY news",
        "CREATE TABLE t (id int)",
        "SELECT pg_advisory_xact_lock(1), purge_orders(1)",
        "DELETE FROM orders WHERE id IN (SELECT id FROM orders LIMIT 1 FOR UPDATE SKIP LOCKED)",
    ] {
        agent.execute(lasting).expect(lasting);
    }
}
