//! Where names do not resolve, syntax is read with caution.

use super::columns::NO_EMAIL;
use super::*;

#[test]
fn without_the_tables_syntax_still_gives_the_type() {
    let db = Db::new();
    let mut pep = db.pep();
    let cases = [
        (
            "SELECT count(*), lower(name), now() FROM t WHERE id IN (1, 2) AND a || b LIKE 'x'",
            "SELECT",
        ),
        (
            "SELECT extract(year FROM d), d::date, random() FROM t",
            "SELECT",
        ),
        ("WITH d AS (DELETE FROM t RETURNING *) TABLE d", "DELETE"),
        ("EXPLAIN ANALYZE UPDATE t SET a = 1", "UPDATE"),
        ("SELECT * INTO u FROM t", "CREATE"),
        ("SELECT * FROM (SELECT * FROM t FOR UPDATE) s", "LOCK"),
        ("SELECT purge(id) FROM t", "CALL"),
        ("SELECT app.lower(id) FROM t", "CALL"),
        ("SELECT nextval('s') FROM t", "CALL"),
        ("SELECT 1 FROM t ORDER BY pg_advisory_lock(1)", "CALL"),
        ("SELECT a +!+ b FROM t", "CALL"),
        ("SELECT (id).purge FROM t", "CALL"),
    ];
    assert_none(cases.iter().filter_map(|(sql, statement_type)| {
        let found = pep.inspect(sql);
        let right = found["statement_type"] == *statement_type
            && found["read_only"] == (*statement_type == "SELECT")
            && found["resolved"] == false;
        (!right).then(|| format!("{sql}\n  not {statement_type}: {found}"))
    }));
}

#[test]
fn without_the_tables_nothing_labelled_as_a_write_passes_for_a_read() {
    let db = Db::new();
    let mut pep = db.pep();
    let cases = cases::agent_statements(server_major()).into_iter();
    let writes = cases.filter(|case| !case.read_only).map(|case| case.sql);
    assert_none(writes.filter(|sql| pep.inspect(sql)["read_only"] != false));
}

#[test]
fn an_unknown_schema_or_column_list_does_not_slip_past_a_forbid() {
    let db = Db::with_policies(&format!("{PERMIT_ALL} {NO_EMAIL}"));
    let mut pep = db.pep();
    let operation = &pep.inspect("TABLE customers")["operations"][0];
    assert_eq!(operation["relation"], "customers");
    assert_eq!(operation["unknown"], "schema");
    assert_eq!(operation["columns"], Value::Null);
    pep.assert_decides(
        "deny",
        &[
            "SELECT email FROM customers",
            "SELECT * FROM public.customers",
            "SELECT to_jsonb(c) FROM customers c",
            "SELECT (SELECT email FROM customers) FROM orders",
            "WITH customers AS (TABLE customers) TABLE customers",
            "SELECT * FROM (WITH customers AS (SELECT 1) SELECT 1) s, customers",
            "COPY customers TO STDOUT",
        ],
    );
    pep.assert_decides(
        "allow",
        &["SELECT count(*) FROM orders", "TABLE archive.customers"],
    );
}

#[test]
fn an_unknown_schema_does_not_satisfy_a_permit() {
    let db = Db::with_policies(r#"policy "p" permit resource table "public.orders""#);
    db.pep().assert_decides("deny", &["TABLE orders"]);
    db.pep().assert_decides("allow", &["TABLE public.orders"]);
}

#[test]
fn names_are_not_trusted_after_a_statement_that_could_change_them() {
    let (_db, mut agent) = shop();
    for (first, resolved) in [
        ("SELECT 1", true),
        ("BEGIN", true),
        ("DELETE FROM trail", true),
        ("SET search_path = other", false),
        ("SET ROLE other", false),
        ("CREATE TEMP TABLE orders ()", false),
        ("DO 'BEGIN END'", false),
        ("SELECT set_config('search_path', 'other', false)", false),
    ] {
        let found = agent.inspect(&format!("{first}; TABLE orders"));
        assert_eq!(found["resolved"], resolved, "{first}");
    }
}

#[test]
fn a_batch_cannot_hide_a_table_or_an_effect_by_spoiling_resolution() {
    let (_db, mut agent) = shop_with(NO_EMAIL);
    agent.assert_decides(
        "deny",
        &[
            "SET search_path = public; TABLE contact_list",
            "CREATE TABLE t (); SELECT address FROM contacts, t",
            "CREATE VIEW v AS TABLE customers; TABLE v",
            "SELECT address FROM contacts, missing",
        ],
    );
    for sql in [
        "SELECT * FROM purging, missing",
        "SELECT c.forget FROM customers c, missing",
    ] {
        assert_eq!(agent.inspect(sql)["read_only"], false, "{sql}");
    }
}
