//! Table and column rules hold for what code reads on the role's behalf.

use super::*;

const EMAIL: &str = "SELECT email FROM customers WHERE id = 1";

#[test]
fn a_column_rule_holds_inside_every_kind_of_function() {
    let mut shop = Shop::with(NO_EMAIL);
    shop.owner.run(&format!(
        "CREATE FUNCTION in_sql() RETURNS text LANGUAGE sql STABLE AS '{EMAIL}';
         CREATE FUNCTION inlined() RETURNS SETOF text LANGUAGE sql STABLE AS '{EMAIL}';
         CREATE FUNCTION folded() RETURNS text LANGUAGE sql IMMUTABLE AS '{EMAIL}';
         CREATE FUNCTION as_owner() RETURNS text LANGUAGE sql SECURITY DEFINER AS '{EMAIL}';
         CREATE FUNCTION in_plpgsql() RETURNS text LANGUAGE plpgsql STABLE AS 'BEGIN RETURN ({EMAIL}); END';
         CREATE FUNCTION opened() RETURNS refcursor LANGUAGE plpgsql
             AS 'DECLARE c refcursor; BEGIN OPEN c FOR {EMAIL}; RETURN c; END'"
    ));
    assert_all_denied(
        &mut shop.agent(),
        &[
            "SELECT in_sql()",
            "SELECT * FROM inlined()",
            "SELECT folded()",
            "SELECT as_owner()",
            "SELECT in_plpgsql()",
            "SELECT opened()",
            "SELECT in_plpgsql() FROM pg_class LIMIT 1",
            "PREPARE p (text) AS SELECT $1; EXECUTE p (in_plpgsql())",
            &format!("DO $$ BEGIN RAISE NOTICE '%', ({EMAIL}); END $$"),
            &format!("SELECT query_to_xml('{EMAIL}', true, true, '')"),
            "SELECT table_to_xml('customers', true, true, '')",
            "SELECT * FROM ts_stat('SELECT to_tsvector(email) FROM customers')",
        ],
    );
}

#[test]
fn a_table_rule_holds_inside_a_function_that_has_run_before() {
    let shop = Shop::with("");
    let mut agent = shop.agent();
    agent.run("SELECT customer_spend(1)");
    shop.db.admin().load(&format!("{PERMIT_ALL} {NO_ORDERS}"));
    refusal(&mut agent, "SELECT customer_spend(1)", DENIED);
}

#[test]
fn a_function_that_reads_more_columns_of_the_same_table_is_judged_again() {
    let mut shop = Shop::with(NO_EMAIL);
    shop.owner.run(&format!(
        "CREATE FUNCTION address() RETURNS text LANGUAGE plpgsql STABLE AS 'BEGIN RETURN ({EMAIL}); END'"
    ));
    let sql = "SELECT name, address() FROM customers";
    refusal(&mut shop.agent(), sql, DENIED);
}

#[test]
fn a_trigger_or_a_default_cannot_copy_a_forbidden_column() {
    let mut shop = Shop::with(NO_EMAIL);
    shop.owner.run(&format!(
        "CREATE FUNCTION address() RETURNS text LANGUAGE sql AS '{EMAIL}';
         ALTER TABLE notes ALTER body SET DEFAULT address();
         CREATE FUNCTION fill() RETURNS trigger LANGUAGE plpgsql
             AS 'BEGIN NEW.body := address(); RETURN NEW; END';
         CREATE TRIGGER fill BEFORE UPDATE ON notes FOR EACH ROW EXECUTE FUNCTION fill()"
    ));
    shop.assert_stops("INSERT INTO notes VALUES (2)", DENIED);
    shop.assert_stops("UPDATE notes SET id = 2", DENIED);
}

#[test]
fn a_caught_denial_is_raised_again_and_a_second_try_reads_nothing() {
    let mut shop = Shop::with(NO_EMAIL);
    let attempt = format!("BEGIN seen := ({EMAIL}); EXCEPTION WHEN OTHERS THEN NULL; END;");
    shop.assert_stops(
        &format!(
            "DO $$ DECLARE seen text; BEGIN
                 {ONE_ROW}; {attempt} {attempt}
                 IF seen IS NOT NULL THEN RAISE 'read %', seen; END IF;
             END $$"
        ),
        DENIED,
    );
}

#[test]
fn a_function_does_not_escape_into_a_parallel_worker() {
    let mut shop = Shop::with(NO_EMAIL);
    shop.owner.run(&format!(
        "CREATE FUNCTION address(bigint) RETURNS text LANGUAGE plpgsql STABLE PARALLEL SAFE
             AS 'BEGIN RETURN ({EMAIL}); END'"
    ));
    let mut agent = shop.agent();
    agent.run(
        "SET parallel_setup_cost = 0; SET parallel_tuple_cost = 0;
         SET min_parallel_table_scan_size = 0; SET parallel_leader_participation = off",
    );
    refusal(&mut agent, "SELECT max(address(id)) FROM orders", DENIED);
}

#[test]
fn a_foreign_key_check_may_read_a_forbidden_table() {
    let mut shop = Shop::with(r#"policy "p" forbid resource table "public.customers""#);
    shop.agent()
        .run("INSERT INTO orders (customer_id, total, tenant_id) VALUES (1, 5, 'birch')");
    assert_eq!(shop.owner.count("orders"), 10_001);
}

#[test]
fn a_trigger_under_a_cascade_does_not_share_the_foreign_keys_exemption() {
    let mut shop = Shop::with(NO_EMAIL);
    shop.owner.run(
        "CREATE FUNCTION keep() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
             INSERT INTO notes SELECT id, email FROM public.customers WHERE id = 2;
             RETURN OLD;
         END $$;
         CREATE TRIGGER keep BEFORE DELETE ON orders FOR EACH ROW EXECUTE FUNCTION keep()",
    );
    shop.assert_stops("DELETE FROM customers WHERE id = 1", DENIED);
}

#[test]
fn a_cascade_may_not_write_a_forbidden_table() {
    Shop::with(NO_ORDERS).assert_stops("DELETE FROM customers WHERE id = 1", DENIED);
}
