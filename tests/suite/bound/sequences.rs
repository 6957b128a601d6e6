//! A rule on a sequence covers the functions that use it.

use super::*;

const NO_INVOICES: &str = r#"policy "no_invoices" forbid resource table "public.invoice_seq""#;

fn advice(shop: &Shop, sql: &str) -> Value {
    let decision = format!(
        "pg_policy.evaluate_sql('bot', {}) -> 'decision'",
        quote(sql)
    );
    shop.db.superuser().json(&decision)
}

#[test]
fn a_forbidden_sequence_that_is_named_does_not_move() {
    let mut shop = Shop::with(NO_INVOICES);
    shop.owner
        .run("CREATE TABLE invoices (number bigint DEFAULT nextval('invoice_seq'))");
    for sql in [
        "UPDATE orders SET total = nextval('invoice_seq') WHERE id = 1",
        "INSERT INTO notes VALUES (nextval('invoice_seq'))",
        "INSERT INTO invoices DEFAULT VALUES",
        "SELECT nextval('invoice_seq')",
        "SELECT setval('invoice_seq', 1)",
    ] {
        shop.assert_stops(sql, DENIED);
        assert_eq!(advice(&shop, sql), "deny", "{sql}");
    }
    assert_eq!(shop.owner.one::<i64>("SELECT nextval('invoice_seq')"), 5000);
}

#[test]
fn a_forbidden_sequence_that_is_not_named_stops_the_write() {
    let mut shop = Shop::with(NO_INVOICES);
    shop.owner.run(
        "CREATE FUNCTION number() RETURNS trigger LANGUAGE plpgsql
             AS $$ BEGIN NEW.id := nextval('invoice_seq'); RETURN NEW; END $$;
         CREATE TRIGGER number BEFORE INSERT ON notes FOR EACH ROW EXECUTE FUNCTION number()",
    );
    let computed = "UPDATE orders SET total = nextval('invoice' || '_seq') WHERE id = 1";
    for sql in [computed, "INSERT INTO notes VALUES (2)"] {
        shop.assert_stops(sql, DENIED);
    }
    assert_eq!(advice(&shop, computed), "deny");
    shop.agent().run(
        "UPDATE orders SET total = nextval(pg_get_serial_sequence('orders', 'id')) WHERE id = 1",
    );
}

#[test]
fn a_tables_permit_covers_the_sequences_of_its_writes() {
    let mut shop = Shop::without_policies();
    shop.owner
        .run("CREATE TABLE invoices (id serial, number bigint DEFAULT nextval('invoice_seq'))");
    shop.db
        .admin()
        .load(r#"policy "invoices" permit resource table "public.invoices""#);
    shop.agent().run("INSERT INTO invoices DEFAULT VALUES");
    assert_eq!(
        shop.owner.count("invoices WHERE (id, number) = (1, 5000)"),
        1
    );
}

#[test]
fn a_forbidden_sequence_does_not_show_its_last_value() {
    let mut shop = Shop::with("");
    shop.owner.run(
        "CREATE FUNCTION latest() RETURNS bigint STABLE LANGUAGE plpgsql
             AS 'BEGIN RETURN (SELECT max(last_value) FROM pg_sequences); END'",
    );
    let reads = [
        "SELECT last_value FROM pg_sequences",
        "SELECT pg_sequence_last_value('invoice_seq')",
        "SELECT pg_sequence_last_value(oid) FROM pg_class WHERE relname = 'invoice_seq'",
        "SELECT latest()",
    ];
    let mut agent = shop.agent();
    assert_all_run(&mut agent, &reads);
    shop.db.admin().load(&format!("{PERMIT_ALL} {NO_INVOICES}"));
    assert_all_denied(&mut agent, &reads);
    agent.run("SELECT sequence_name FROM information_schema.sequences");
}
