//! The server honours `max_rows` and `timeout_ms`, and refuses what it cannot honour.

use super::*;

const TOO_MANY: SqlState = SqlState::PROGRAM_LIMIT_EXCEEDED;
const CAP: &str = r#"policy "cap" guide action tool "execute_sql" max_rows 25"#;

#[test]
fn a_result_over_the_cap_is_an_error_that_names_it() {
    let shop = Shop::with(CAP);
    let mut agent = shop.agent();
    assert_eq!(
        agent.column::<i64>("SELECT id FROM orders LIMIT 25").len(),
        25
    );
    assert_eq!(agent.count("orders"), 10_000);
    let error = agent.fails("SELECT id FROM orders LIMIT 26", TOO_MANY);
    assert!(error.message().contains("25"), "{error}");
}

#[test]
fn the_cap_covers_every_way_to_get_rows() {
    let mut shop = Shop::with(CAP);
    let before = shop.rows();
    for sql in [
        "PREPARE p AS TABLE orders; EXECUTE p",
        "UPDATE orders SET total = 0 WHERE id <= 26 RETURNING id",
        "DECLARE c CURSOR WITH HOLD FOR TABLE orders; COMMIT; FETCH ALL c",
    ] {
        shop.agent().fails(sql, TOO_MANY);
    }
    assert_eq!(shop.rows(), before);
}

#[test]
fn copy_to_sends_nothing_past_the_cap() {
    let shop = Shop::with(CAP);
    for sql in ["COPY (TABLE orders) TO STDOUT", "COPY orders TO STDOUT"] {
        let sent = shop.failed_copy(sql, TOO_MANY);
        assert!(sent <= 25, "{sql} sent {sent} rows");
    }
}

#[test]
fn the_cap_counts_over_all_fetches_of_a_cursor() {
    let shop = Shop::with(CAP);
    let mut agent = shop.agent();
    agent.run("BEGIN; DECLARE c CURSOR FOR TABLE orders; FETCH 20 c; FETCH 5 c");
    agent.fails("FETCH c", TOO_MANY);
}

#[test]
fn the_cap_spares_catalog_look_ups_and_what_functions_read() {
    let shop = Shop::with(CAP);
    assert_all_run(
        &mut shop.agent(),
        &[
            "SELECT oid FROM pg_type",
            "DO $$ DECLARE o record; BEGIN FOR o IN TABLE orders LOOP END LOOP; END $$",
            "CREATE TEMP TABLE t AS TABLE orders",
        ],
    );
}

#[test]
fn a_timeout_cancels_the_statement_and_only_that_one() {
    let mut shop =
        Shop::with(r#"policy "quick" guide resource table "public.orders" timeout_ms 100"#);
    let (before, mut agent) = (shop.rows(), shop.agent());
    let slow = "DELETE FROM orders WHERE id = 1 RETURNING pg_sleep(20)";
    agent.fails(slow, SqlState::QUERY_CANCELED);
    assert_eq!(shop.rows(), before);
    agent.run("SELECT FROM orders LIMIT 0; SELECT pg_sleep(0.2)");
}

#[test]
fn a_look_up_keeps_to_the_timeout_but_has_time_for_a_driver() {
    let shop = Shop::with(r#"policy "quick" guide timeout_ms 1"#);
    let mut agent = shop.agent();
    let busy = |rows: u64| format!("SELECT count(*) FROM pg_class, generate_series(1, {rows})");
    agent.run(&busy(1000));
    let endless = format!("{} a, pg_attribute b, pg_attribute c", busy(1000));
    agent.fails(&endless, SqlState::QUERY_CANCELED);
    let look_ups = "pg_policy.audit_logs WHERE details ->> 'fixed_by' = 'look_up'";
    assert_eq!(shop.db.auditor().count(look_ups), 2);
}

#[test]
fn code_that_catches_the_timeout_runs_no_more_queries_and_fails() {
    let mut shop = Shop::with(r#"policy "quick" guide timeout_ms 100"#);
    let (before, mut agent) = (shop.rows(), shop.agent());
    let wait = "BEGIN PERFORM pg_sleep(20); EXCEPTION WHEN query_canceled THEN END";
    let delete = "DELETE FROM orders WHERE id = 1";
    for code in [
        format!("{delete}; {wait}"),
        format!("{wait}; {delete}"),
        format!("{delete}; {wait}; COMMIT"),
        format!("CREATE TEMP TABLE made (); {wait}; COMMIT"),
        format!("{wait}; CREATE TEMP TABLE made (); COMMIT"),
        format!("{wait}; PERFORM pg_sleep(600)"),
    ] {
        agent.fails(&format!("DO 'BEGIN {code}; END'"), SqlState::QUERY_CANCELED);
        assert_eq!(shop.rows(), before);
        assert_eq!(shop.owner.count("pg_class WHERE relname = 'made'"), 0);
    }
}

#[test]
fn advice_is_harmless_and_an_unknown_obligation_is_a_denial() {
    let mut shop = Shop::with(
        r#"policy "hint" guide action tool "*" advice "Aggregate" prefer_tool "explain_query"
           policy "mask" guide resource table "public.orders" obligation "mask" ["total"]"#,
    );
    shop.agent().run("TABLE notes");
    shop.assert_stops(ONE_ROW, DENIED);
    assert_eq!(shop.logged("decision")[1]["decision"], "deny");
}

#[test]
fn log_only_caps_nothing() {
    let shop = Shop::with(&format!(r#"{CAP} timeout_ms 1 obligation "mask" true"#));
    shop.db.admin().set("enforcement_mode", "log_only");
    let ids = shop
        .agent()
        .column::<i64>("SELECT id FROM orders, pg_sleep(0.02)");
    assert_eq!(ids.len(), 10_000);
}
