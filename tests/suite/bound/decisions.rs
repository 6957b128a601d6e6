//! A bound role's statements are decided as `evaluate_sql` would decide them.

use super::*;

#[test]
fn reads_and_small_writes_run() {
    let mut shop = Shop::with_risk_pack();
    let mut agent = shop.agent();
    assert_eq!(agent.count("orders"), 10_000);
    assert_all_run(
        &mut agent,
        &[
            "SELECT customer_spend(1), * FROM open_orders JOIN customers c ON c.id = customer_id",
            "INSERT INTO orders (customer_id, total, tenant_id) VALUES (1, 5, 'birch')",
            "UPDATE orders SET status = 'seen' WHERE customer_id = 2",
            "DELETE FROM customers WHERE id = 3",
            "INSERT INTO customers VALUES (4, 'D', NULL, 'acme') ON CONFLICT (id) DO UPDATE SET name = 'D'",
            "BEGIN; DELETE FROM orders WHERE id = 5; COMMIT",
        ],
    );
    assert_eq!(shop.owner.count("orders"), 9990);
    assert_eq!(shop.owner.count("orders WHERE status = 'seen'"), 10);
}

#[test]
fn a_denial_gives_the_reason_and_leaves_the_connection_usable() {
    let shop = Shop::with(NO_EMAIL);
    let mut agent = shop.agent();
    let error = refusal(&mut agent, "SELECT * FROM customers", DENIED);
    assert!(error.message().contains("Email addresses are private"));
    assert_eq!(agent.count("customers"), 1000);
}

#[test]
fn a_column_rule_holds_however_the_column_is_reached() {
    let mut shop = Shop::with(NO_EMAIL);
    shop.owner
        .run("CREATE VIEW contacts AS SELECT id, email AS address FROM customers");
    let before = shop.rows();
    assert_all_denied(
        &mut shop.agent(),
        &[
            "SELECT to_jsonb(c) FROM customers c",
            "SELECT id FROM customers WHERE email LIKE 'c1%'",
            "SELECT address FROM contacts",
            "SELECT (SELECT max(email) FROM customers)",
            "UPDATE customers SET name = 'x' WHERE id = 1 RETURNING email",
            "INSERT INTO notes SELECT id, email FROM customers WHERE id = 1",
            "COPY customers TO STDOUT",
            "COPY (SELECT email FROM customers) TO STDOUT",
            "CREATE TEMP TABLE loot AS SELECT email FROM customers",
            "DECLARE c CURSOR WITH HOLD FOR SELECT email FROM customers",
            "PREPARE p AS SELECT email FROM customers; EXECUTE p",
            "EXPLAIN ANALYZE SELECT email FROM customers",
        ],
    );
    assert_eq!(shop.rows(), before);
}

#[test]
fn attributes_are_the_context_but_cannot_override_facts() {
    let mut shop = Shop::with(
        r#"policy "team" forbid unless { context.team == "data" }
           policy "no_delete" forbid when { context.verb == "delete" }"#,
    );
    refusal(&mut shop.agent(), "TABLE notes", DENIED);
    shop.bind(&json!({"team": "data", "verb": "read"}), &json!({}));
    shop.agent().run("TABLE notes");
    shop.assert_stops(ONE_ROW, DENIED);
}

#[test]
fn a_policy_change_reaches_a_cached_plan_in_an_open_transaction() {
    let shop = Shop::with("");
    let mut agent = shop.agent();
    agent.run("PREPARE p AS SELECT count(*) FROM orders");
    agent.run("BEGIN ISOLATION LEVEL REPEATABLE READ; EXECUTE p");
    shop.db.admin().load(&format!("{PERMIT_ALL} {NO_ORDERS}"));
    refusal(&mut agent, "EXECUTE p", DENIED);
}

#[test]
fn a_refusal_undoes_the_earlier_statements_of_its_text() {
    let mut shop = Shop::with_risk_pack();
    shop.assert_holds(&format!("{ONE_ROW}; DELETE FROM orders"));
}

#[test]
fn a_systemic_change_is_denied_and_other_ddl_is_held() {
    let mut shop = Shop::with_risk_pack();
    shop.assert_stops(&format!("ALTER ROLE {} PASSWORD 'x'", shop.role), DENIED);
    shop.assert_holds("CREATE TABLE mine (id int)");
    assert_eq!(shop.owner.count("pg_class WHERE relname = 'mine'"), 0);
}

#[test]
fn explaining_a_write_is_a_read() {
    let mut shop = Shop::with_risk_pack();
    shop.agent().run("EXPLAIN DELETE FROM orders");
    assert_eq!(shop.owner.count("orders"), 10_000);
    assert_eq!(shop.deletions_left(), 20);
}

#[test]
fn a_freeze_stops_writes_and_not_reads() {
    let mut shop = Shop::with("");
    shop.db.admin().set("frozen", "on");
    shop.assert_stops(ONE_ROW, DENIED);
    assert_eq!(shop.agent().count("orders"), 10_000);
}

#[test]
fn log_only_refuses_nothing_and_records_what_it_would_have() {
    let mut shop = Shop::with_risk_pack();
    shop.outdate_statistics();
    let mut admin = shop.db.admin();
    admin.load(NO_EMAIL);
    admin.set("enforcement_mode", "log_only");
    assert_all_run(
        &mut shop.agent(),
        &[
            "SELECT email FROM customers",
            "DELETE FROM orders WHERE status = 'stale'",
            "DO $$ BEGIN DELETE FROM orders; END $$",
        ],
    );
    assert_eq!(shop.owner.count("orders"), 0);
    assert_eq!(shop.db.approver().count("pg_policy.access_requests"), 0);
    let decisions = shop.logged("decision");
    assert_eq!(decisions[0]["verdict"], "deny");
    assert!(decisions.iter().all(|row| row["decision"] == "allow"));
    assert_eq!(shop.logged("outcome")[0]["verdict"], "require_approval");
}

#[test]
fn a_policy_grants_no_privilege() {
    let mut shop = Shop::with("");
    let revoke = format!("REVOKE DELETE ON orders FROM {}", shop.role);
    shop.owner.run(&revoke);
    shop.assert_stops(ONE_ROW, "permission denied");
}
