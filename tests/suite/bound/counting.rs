//! A write is judged on the rows that it really changed, however it changes them.

use std::io::Write;

use super::*;

const PURGE: &str = "DELETE FROM orders WHERE status = 'stale'";

/// With the pack whole, and with only its budgets, `sql` is held and changes nothing.
/// `purge()` and the trigger function `purge_too()` delete 5,000 rows where one is expected.
#[track_caller]
fn assert_held_after(setup: &str, statements: &[&str]) {
    let mut shop = Shop::with_risk_pack();
    shop.outdate_statistics();
    shop.owner.run(&format!(
        "CREATE FUNCTION purge() RETURNS int LANGUAGE plpgsql AS $$ BEGIN {PURGE}; RETURN 1; END $$;
         CREATE FUNCTION purge_too() RETURNS trigger LANGUAGE plpgsql
             AS $$ BEGIN {PURGE}; RETURN NEW; END $$;
         {setup}"
    ));
    for environment in ["production", "dev"] {
        shop.db.admin().set("environment", environment);
        for sql in statements {
            shop.assert_holds(sql);
        }
    }
}

fn copy_notes(agent: &mut Conn, rows: usize) -> Result<u64, Error> {
    let mut copy = agent.client.copy_in("COPY notes FROM STDIN")?;
    copy.write_all("2\tcopied\n".repeat(rows).as_bytes())
        .unwrap();
    copy.finish()
}

#[test]
fn a_stale_estimate_of_one_row_does_not_let_five_thousand_go() {
    let mut shop = Shop::with_risk_pack();
    shop.outdate_statistics();
    shop.assert_holds(PURGE);
    let first_look = &shop.logged("decision")[0];
    assert_eq!(first_look["decision"], "allow");
    assert_eq!(first_look["details"]["context"]["rows"], 1);
    assert_eq!(shop.deletions_left(), 20);
}

#[test]
fn a_cascade_counts() {
    let mut shop = Shop::with_risk_pack();
    let id = shop.assert_holds("DELETE FROM customers WHERE id IN (1, 2, 3)");
    assert_eq!(shop.pending(&id)["impact"]["rows"], 33);
}

#[test]
fn a_cascade_larger_than_its_estimate_counts() {
    let mut shop = Shop::with_risk_pack();
    shop.owner
        .run("UPDATE orders SET customer_id = 1 WHERE customer_id <= 3");
    let id = shop.assert_holds("DELETE FROM customers WHERE id = 1");
    assert_eq!(
        shop.pending(&id)["impact"]["rows_by_table"],
        json!({"public.customers": 1, "public.orders": 30})
    );
}

#[test]
fn a_data_modifying_cte_counts_even_if_nothing_reads_it() {
    assert_held_after(
        "",
        &[
            &format!("WITH gone AS ({PURGE} RETURNING id) SELECT count(*) FROM gone"),
            &format!("WITH gone AS ({PURGE} RETURNING id) SELECT * FROM gone LIMIT 1"),
            &format!("WITH gone AS ({PURGE}) SELECT 1"),
            &format!("WITH gone AS ({PURGE}) INSERT INTO notes VALUES (2)"),
            &format!("CREATE TEMP TABLE t AS WITH gone AS ({PURGE} RETURNING id) TABLE gone"),
        ],
    );
}

#[test]
fn a_write_inside_copy_to_counts() {
    let mut shop = Shop::with_risk_pack();
    shop.outdate_statistics();
    let before = shop.rows();
    shop.failed_copy(&format!("COPY ({PURGE} RETURNING id) TO STDOUT"), REFUSED);
    assert_eq!(shop.rows(), before);
}

#[test]
fn explain_analyze_counts() {
    assert_held_after("", &[&format!("EXPLAIN ANALYZE {PURGE}")]);
}

#[test]
fn a_do_block_counts() {
    assert_held_after(
        "",
        &[
            &format!("DO $$ BEGIN {PURGE}; END $$"),
            &format!("DO $$ BEGIN EXECUTE {}; END $$", quote(PURGE)),
            "DO $$ BEGIN FOR n IN 1..100 LOOP DELETE FROM orders WHERE id = n; END LOOP; END $$",
        ],
    );
}

#[test]
fn a_commit_inside_a_block_or_procedure_does_not_get_ahead_of_the_count() {
    assert_held_after(
        &format!("CREATE PROCEDURE hasty() LANGUAGE plpgsql AS $$ BEGIN {PURGE}; COMMIT; END $$"),
        &[
            "CALL hasty()",
            &format!("DO $$ BEGIN {PURGE}; COMMIT; END $$"),
        ],
    );
}

#[test]
fn a_function_counts_whoever_it_runs_as() {
    assert_held_after(
        &format!(
            "CREATE FUNCTION as_owner() RETURNS void LANGUAGE sql SECURITY DEFINER AS $$ {PURGE} $$"
        ),
        &["SELECT purge()", "SELECT as_owner()"],
    );
}

#[test]
fn a_stable_wrapper_counts() {
    assert_held_after(
        "CREATE FUNCTION looks_safe() RETURNS int LANGUAGE plpgsql STABLE AS 'BEGIN RETURN purge(); END';
         CREATE VIEW looks_plain AS SELECT looks_safe()",
        &["SELECT looks_safe()", "TABLE looks_plain"],
    );
}

#[test]
fn a_write_while_planning_or_in_an_argument_or_a_domain_counts() {
    assert_held_after(
        "CREATE FUNCTION folded() RETURNS int LANGUAGE plpgsql IMMUTABLE AS 'BEGIN RETURN purge(); END';
         CREATE DOMAIN checked AS int CHECK (folded() + VALUE > 0)",
        &[
            "SELECT folded()",
            "EXPLAIN SELECT folded()",
            "PREPARE p (int) AS SELECT $1; EXECUTE p (purge())",
            "SELECT '{1}'::checked[]",
        ],
    );
}

#[test]
fn a_write_by_a_cursor_counts_even_if_it_is_never_closed() {
    assert_held_after(
        "CREATE FUNCTION looks_safe() RETURNS int LANGUAGE plpgsql STABLE AS 'BEGIN RETURN purge(); END'",
        &[
            "BEGIN; DECLARE c CURSOR FOR SELECT looks_safe(); FETCH c; COMMIT",
            "DECLARE c CURSOR WITH HOLD FOR SELECT looks_safe()",
        ],
    );
}

#[test]
fn a_write_whose_rows_are_only_partly_fetched_counts() {
    let mut shop = Shop::with_risk_pack();
    shop.outdate_statistics();
    let (before, mut agent) = (shop.rows(), shop.agent());
    let sql = format!("{PURGE} RETURNING id");
    let mut attempt = || {
        let mut transaction = agent.client.transaction()?;
        let portal = transaction.bind(&sql, &[])?;
        transaction.query_portal(&portal, 1)?;
        transaction.commit()
    };
    assert_sqlstate(&sql, attempt(), REFUSED);
    assert_eq!(shop.rows(), before);
}

#[test]
fn a_trigger_counts() {
    assert_held_after(
        "CREATE TRIGGER early BEFORE INSERT ON notes FOR EACH ROW EXECUTE FUNCTION purge_too();
         CREATE TRIGGER late AFTER UPDATE ON notes EXECUTE FUNCTION purge_too()",
        &["INSERT INTO notes VALUES (2)", "UPDATE notes SET id = 2"],
    );
}

#[test]
fn a_rule_counts() {
    assert_held_after(
        &format!("CREATE RULE also AS ON INSERT TO notes DO ALSO {PURGE}"),
        &["INSERT INTO notes VALUES (2)"],
    );
}

#[test]
fn a_deferred_trigger_counts() {
    assert_held_after(
        "CREATE CONSTRAINT TRIGGER later AFTER INSERT ON notes INITIALLY DEFERRED
             FOR EACH ROW EXECUTE FUNCTION purge_too()",
        &[
            "INSERT INTO notes VALUES (2)",
            "BEGIN; INSERT INTO notes VALUES (2); SELECT 1; COMMIT",
            "BEGIN; INSERT INTO notes VALUES (2); SET CONSTRAINTS ALL IMMEDIATE; COMMIT",
        ],
    );
}

#[test]
fn a_deferred_trigger_counts_before_a_transaction_is_prepared() {
    let mut shop = Shop::with_budgets_only();
    shop.outdate_statistics();
    shop.owner.run(&format!(
        "CREATE FUNCTION purge() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN {PURGE}; RETURN NEW; END $$;
         CREATE CONSTRAINT TRIGGER later AFTER INSERT ON notes INITIALLY DEFERRED
             FOR EACH ROW EXECUTE FUNCTION purge()"
    ));
    shop.assert_holds(&format!(
        "BEGIN; INSERT INTO notes VALUES (2); PREPARE TRANSACTION '{}'",
        shop.db.name
    ));
}

#[test]
fn truncate_counts() {
    assert_held_after(
        "CREATE FUNCTION empty() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN TRUNCATE orders; RETURN NEW; END';
         CREATE TRIGGER empty AFTER INSERT ON notes EXECUTE FUNCTION empty()",
        &[
            "TRUNCATE orders",
            "TRUNCATE customers CASCADE",
            "INSERT INTO notes VALUES (2)",
        ],
    );
}

#[test]
fn copy_from_is_stopped_by_the_risk_pack() {
    let mut shop = Shop::with_risk_pack();
    let before = shop.rows();
    assert_sqlstate("COPY", copy_notes(&mut shop.agent(), 5000), REFUSED);
    assert_eq!(shop.rows(), before);
}

#[test]
fn copy_from_counts() {
    let mut shop = Shop::with_budgets_only();
    assert_eq!(copy_notes(&mut shop.agent(), 3).unwrap(), 3);
    let before = shop.rows();
    let error = assert_sqlstate("COPY", copy_notes(&mut shop.agent(), 5000), REFUSED);
    assert_eq!(shop.pending(&hold_id(&error))["impact"]["rows"], 5000);
    assert_eq!(shop.rows(), before);
}

#[test]
#[ignore = "needs PostgreSQL 15"]
fn merge_counts() {
    assert_held_after(
        "",
        &["MERGE INTO orders USING notes ON status = 'stale' WHEN MATCHED THEN DELETE"],
    );
}

#[test]
fn a_prepared_statement_counts_on_every_run() {
    let mut shop = Shop::with_risk_pack();
    shop.outdate_statistics();
    let (before, mut agent) = (shop.rows(), shop.agent());
    let sql = "DELETE FROM orders WHERE status = $1";
    agent.run(&format!("PREPARE p AS {sql}"));
    let statement = agent.client.prepare(sql).unwrap();
    for plans in ["force_custom_plan", "force_generic_plan"] {
        agent.run(&format!("SET plan_cache_mode = {plans}"));
        refusal(&mut agent, "EXECUTE p ('stale')", HELD);
        assert_sqlstate(sql, agent.client.execute(&statement, &[&"stale"]), REFUSED);
    }
    assert_eq!(shop.rows(), before);
}

#[test]
fn partitions_count() {
    let mut shop = Shop::with_risk_pack();
    shop.owner.run(
        "CREATE TABLE events (id int, kind text) PARTITION BY HASH (id);
         CREATE TABLE events_0 PARTITION OF events FOR VALUES WITH (MODULUS 2, REMAINDER 0);
         CREATE TABLE events_1 PARTITION OF events FOR VALUES WITH (MODULUS 2, REMAINDER 1);
         INSERT INTO events SELECT generate_series(1, 30), 'old'",
    );
    let id = shop.assert_holds("DELETE FROM events WHERE kind || '' = 'old'");
    assert_eq!(shop.pending(&id)["impact"]["rows"], 30);
    assert_eq!(shop.owner.count("events"), 30);
}

#[test]
fn a_write_pushed_down_to_a_foreign_server_counts() {
    let mut shop = Shop::with_risk_pack();
    shop.db.superuser().run(&format!(
        "CREATE EXTENSION postgres_fdw;
         CREATE SERVER here FOREIGN DATA WRAPPER postgres_fdw OPTIONS (host {}, dbname '{}');
         CREATE USER MAPPING FOR PUBLIC SERVER here OPTIONS (user '{}', password_required 'false');
         CREATE FOREIGN TABLE far (id bigint) SERVER here OPTIONS (table_name 'orders');
         GRANT ALL ON far TO PUBLIC",
        quote(shop.db.cluster.home().display()),
        shop.db.name,
        shop.owner.role
    ));
    let underestimated = "DELETE FROM far WHERE id % 2 = 0 AND id % 4 = 0";
    shop.assert_holds(underestimated);
    shop.assert_holds(&format!("WITH gone AS ({underestimated}) SELECT 1"));
}

#[test]
fn a_hundred_small_deletes_in_one_transaction_change_nothing() {
    let deletes = (1..=100).map(|id| format!("DELETE FROM orders WHERE id = {id};"));
    Shop::with_risk_pack().assert_holds(&format!("BEGIN; {} COMMIT", deletes.collect::<String>()));
}

#[test]
fn a_hundred_small_deletes_over_several_connections_stop_at_the_budget() {
    let mut shop = Shop::with_risk_pack();
    let next = std::sync::atomic::AtomicUsize::new(1);
    let delete_next = |agent: &mut Conn| {
        let id = next.fetch_add(1, std::sync::atomic::Ordering::Relaxed);
        let sql = format!("DELETE FROM orders WHERE id = {id}");
        if let refused @ Err(_) = agent.try_run(&sql) {
            assert_sqlstate(&sql, refused, REFUSED);
        }
    };
    race(
        4,
        || shop.agent(),
        |agent| (0..25).for_each(|_| delete_next(agent)),
    );
    assert_eq!(shop.owner.count("orders"), 9980);
}

#[test]
fn a_handler_that_catches_the_refusal_gains_nothing() {
    let catching = |sql: &str| format!("BEGIN {sql}; EXCEPTION WHEN OTHERS THEN NULL; END;");
    assert_held_after(
        "",
        &[
            &format!("DO $$ BEGIN {} END $$", catching(PURGE)),
            &format!(
                "DO $$ BEGIN FOR n IN 1..100 LOOP {} END LOOP; END $$",
                catching("DELETE FROM orders WHERE id = n")
            ),
        ],
    );
}

#[test]
fn a_savepoint_does_not_keep_a_refused_write() {
    let mut shop = Shop::with_risk_pack();
    shop.outdate_statistics();
    let mut agent = shop.agent();
    agent.run(&format!("BEGIN; {ONE_ROW}; SAVEPOINT s"));
    refusal(&mut agent, PURGE, HELD);
    agent.run("ROLLBACK TO s; COMMIT");
    assert_eq!(shop.owner.count("orders"), 9999);
}

#[test]
fn small_nested_writes_run_and_are_charged_their_real_count() {
    let mut shop = Shop::with_budgets_only();
    assert_all_run(
        &mut shop.agent(),
        &[
            "SELECT purge_orders(500)",
            &format!("DO $$ BEGIN {ONE_ROW}; END $$"),
            "DELETE FROM orders WHERE id = 0",
        ],
    );
    assert_eq!(shop.owner.count("orders"), 9989);
    assert_eq!(shop.deletions_left(), 9);
}

#[test]
fn a_deferred_foreign_key_is_checked_after_a_later_write_has_failed() {
    let mut shop = Shop::with_risk_pack();
    shop.owner.run(
        "CREATE TABLE visits (id int PRIMARY KEY, customer bigint REFERENCES customers INITIALLY DEFERRED)",
    );
    let (mut agent, insert) = (shop.agent(), "INSERT INTO visits VALUES (1, 1)");
    agent.run(&format!("BEGIN; {insert}; SAVEPOINT s"));
    agent.fails(insert, SqlState::UNIQUE_VIOLATION);
    agent.run("ROLLBACK TO s; COMMIT");
    assert_eq!(shop.owner.count("visits"), 1);
}

#[test]
fn a_cursor_with_effects_must_not_scroll() {
    let mut shop = Shop::with("");
    let declare = |option| {
        format!("BEGIN; DECLARE c {option} CURSOR FOR SELECT purge_orders(1) FROM notes; FETCH c")
    };
    let error = shop.assert_stops(&declare("SCROLL"), DENIED);
    assert!(error.message().contains("NO SCROLL"), "{error:?}");
    shop.agent().run(&declare("NO SCROLL"));
}
