//! Effects and tables that a statement reaches by a long way round.

use super::*;

const PARTITIONS: &str = "
    CREATE TABLE ev (id int PRIMARY KEY, secret text) PARTITION BY RANGE (id);
    CREATE TABLE ev1 PARTITION OF ev FOR VALUES FROM (0) TO (100);
    CREATE TABLE ev_notes (id int REFERENCES ev1 ON DELETE CASCADE)";

fn has_operation(inspection: &Value, statement_type: &str, relation: &str) -> bool {
    let mut operations = inspection["operations"].as_array().unwrap().iter();
    operations
        .any(|found| found["statement_type"] == statement_type && found["relation"] == relation)
}

#[test]
fn a_view_that_cannot_be_opened_is_not_taken_for_a_read() {
    let (db, mut owner) = shop();
    owner.run("CREATE VIEW purges_one AS SELECT purge_orders(1)");
    let mut locker = db.superuser();
    locker.run("BEGIN; LOCK customers");
    assert_eq!(
        owner.inspect("SELECT * FROM customers, purges_one")["statement_type"],
        "CALL"
    );
    assert_eq!(
        owner.inspect("SELECT * FROM customers, orders")["statement_type"],
        "SELECT"
    );
}

#[test]
fn an_ambiguous_placeholder_hides_no_rule_and_no_cast() {
    let (_db, mut owner) = shop();
    owner.run(
        "CREATE TABLE tray (n int);
         CREATE RULE sweep AS ON INSERT TO tray DO ALSO DELETE FROM orders;
         CREATE DOMAIN purging_id AS bigint CHECK (purge_orders(VALUE) >= 0)",
    );
    for sql in [
        "INSERT INTO tray VALUES ($1 + $2)",
        "SELECT 1::purging_id, $1 + $2",
    ] {
        let inspection = owner.inspect(sql);
        assert_eq!(inspection["statement_type"], "CALL", "{sql}");
        assert!(
            inspection["warning"]
                .as_str()
                .unwrap()
                .contains("operator is not unique")
        );
    }
}

#[test]
fn a_plain_explain_counts_what_the_planner_would_run() {
    let (_db, mut owner) = shop();
    let reads = "EXPLAIN SELECT 1 FROM orders WHERE id = table_to_xml('customers', true, false, '')::text::int";
    assert_eq!(owner.inspect(reads)["statement_type"], "CALL");
    assert_eq!(
        owner.inspect("EXPLAIN SELECT purge_orders(1)")["statement_type"],
        "EXPLAIN"
    );
}

#[test]
fn truncate_follows_foreign_keys_to_any_depth_and_counts_a_table_once() {
    let (_db, mut owner) = shop();
    owner.run("CREATE TABLE order_lines (id bigint REFERENCES orders)");
    let inspection = owner.inspect("TRUNCATE customers CASCADE");
    assert!(
        has_operation(&inspection, "TRUNCATE", "public.order_lines"),
        "{inspection}"
    );
    assert_eq!(owner.inspect("TRUNCATE orders, orders")["rows"], 10_000);
}

#[test]
fn a_write_to_a_parent_reaches_its_partitions_and_their_cascades() {
    let (_db, mut owner) = shop();
    owner.run(PARTITIONS);
    let delete = owner.inspect("DELETE FROM ev WHERE id = 1");
    assert!(
        has_operation(&delete, "DELETE", "public.ev_notes"),
        "{delete}"
    );
    let upsert =
        owner.inspect("INSERT INTO ev VALUES (1) ON CONFLICT (id) DO UPDATE SET secret = 'x'");
    assert!(has_operation(&upsert, "UPDATE", "public.ev1"), "{upsert}");
}

#[test]
fn settling_takes_the_worst_of_a_table_that_was_not_listed() {
    let (db, mut owner) = shop_with_risk_pack();
    owner.run(PARTITIONS);
    db.admin().load(r#"forbid resource table "public.ev""#);
    for (counts, expected) in [
        (
            json!({"public.orders": {"TRUNCATE": 1}}),
            "require_approval",
        ),
        (json!({"public.orders": 150}), "require_approval"),
        (json!({"public.ev1": {"INSERT": 1}}), "deny"),
        (json!({"public.orders": {"INSERT": 150}}), "allow"),
    ] {
        let allowed =
            owner.evaluate_sql("INSERT INTO customers (name, tenant_id) VALUES ('A', 'a')");
        assert_eq!(
            owner.settle(&allowed, &counts)["decision"],
            expected,
            "{counts}"
        );
    }
}

#[test]
fn inspected_text_stays_out_of_pg_stat_statements_and_the_server_log() {
    let settings = [
        "shared_preload_libraries=pg_stat_statements",
        "pg_stat_statements.track=all",
    ];
    let (db, mut owner) = stocked(Db::on_own_cluster(&settings));
    let text = "SELECT now()::timestamp(9), total FROM orders WHERE id = 1; ALTER ROLE x PASSWORD 'hunter3'";
    owner
        .client
        .execute("SELECT pg_policy.inspect_sql($1)", &[&text])
        .unwrap();
    let kept = db
        .cluster
        .home()
        .join("data/pg_stat_tmp/pgss_query_texts.stat");
    assert!(!String::from_utf8_lossy(&fs::read(kept).unwrap()).contains("hunter3"));
    assert!(!db.cluster.log().contains("precision reduced"));
}

#[test]
fn a_short_text_cannot_keep_the_planner_or_the_allocator_busy() {
    let (_db, mut owner) = shop();
    assert_eq!(
        owner.inspect("SELECT $100000000")["statement_type"],
        "UNKNOWN"
    );
    owner.run("CREATE FUNCTION slow() RETURNS int IMMUTABLE LANGUAGE plpgsql AS 'BEGIN LOOP END LOOP; END'");
    let inspection = owner.inspect("DELETE FROM orders WHERE id = slow()");
    assert_eq!(inspection["statement_type"], "DELETE");
    assert_eq!(inspection["rows"], Value::Null);
}
