//! Writes whose caller will not settle them, which have a size only if it is certain.

use super::*;

const MISJUDGED: &str =
    "DELETE FROM orders WHERE lower(status) = 'new' AND extract(year FROM created_at) = 2024";

const TABLES: &str = "
    CREATE SCHEMA own; SET search_path = own, public;
    CREATE TABLE pairs (a int, b varchar, note text, PRIMARY KEY (a, b));
    CREATE TABLE loose (partial int, deferred int UNIQUE DEFERRABLE, word text);
    CREATE UNIQUE INDEX ON loose (partial) WHERE partial > 9;
    CREATE UNIQUE INDEX ON loose (lower(word));
    CREATE TABLE elder (id int PRIMARY KEY); CREATE TABLE heir () INHERITS (elder);
    CREATE TABLE split (id int PRIMARY KEY, n int) PARTITION BY RANGE (id);
    CREATE TABLE split_low PARTITION OF split FOR VALUES FROM (0) TO (10);
    CREATE TABLE codes (code text PRIMARY KEY, label text);
    CREATE TABLE coded (code text REFERENCES codes ON UPDATE CASCADE);
    CREATE FUNCTION on_write() RETURNS trigger LANGUAGE plpgsql
        AS 'BEGIN DELETE FROM orders; RETURN NEW; END';
    CREATE TRIGGER on_write AFTER DELETE ON split_low FOR EACH ROW EXECUTE FUNCTION on_write();
    CREATE TABLE watched (id int PRIMARY KEY, seen int, unseen int);
    CREATE TRIGGER on_write AFTER UPDATE OF seen ON watched EXECUTE FUNCTION on_write();
    CREATE VIEW facade AS TABLE pairs;
    CREATE TRIGGER on_write INSTEAD OF INSERT ON facade FOR EACH ROW EXECUTE FUNCTION on_write();
    CREATE TABLE ruled (id int PRIMARY KEY);
    CREATE RULE also AS ON INSERT TO ruled DO ALSO DELETE FROM orders;
    CREATE TABLE defaulted (id int, gone bigint DEFAULT purge_orders(1));
    CREATE TABLE checked (id int CHECK (purge_orders(id) >= 0));
    CREATE TABLE numbered (id serial, tag uuid DEFAULT gen_random_uuid());";

const UNKNOWN: &[&str] = &[
    MISJUDGED,
    "DELETE FROM orders WHERE id < 3",
    "DELETE FROM orders WHERE id <> 1",
    "DELETE FROM orders WHERE NOT id = 1",
    "DELETE FROM orders WHERE id = id",
    "DELETE FROM orders WHERE id = 1 OR total = 5",
    "DELETE FROM orders WHERE id = ALL ('{}')",
    "DELETE FROM orders WHERE id IN (1, customer_id)",
    "DELETE FROM orders WHERE id IN (SELECT id FROM customers)",
    "DELETE FROM orders WHERE id = ANY (ARRAY(SELECT id FROM customers))",
    "DELETE FROM orders o WHERE id = (SELECT o.id)",
    "DELETE FROM orders WHERE id = (random() * 9)::int",
    "DELETE FROM orders WHERE id::int::boolean::int = 1",
    "DELETE FROM orders WHERE id / 100 = 1",
    "DELETE FROM orders USING customers c WHERE c.id = 1",
    "DELETE FROM orders WHERE id = 1; DELETE FROM orders WHERE total = 5",
    "WITH gone AS (DELETE FROM orders WHERE total = 5) DELETE FROM orders WHERE id = 1",
    "DELETE FROM orders WHERE id = 1 RETURNING purge_orders(2)",
    "DELETE FROM customers WHERE id = 1",
    "DELETE FROM pairs WHERE a = 1",
    "DELETE FROM loose WHERE partial = 1 AND deferred = 1 AND word = 'a'",
    "DELETE FROM elder WHERE id = 1",
    "DELETE FROM split WHERE id = 1",
    "UPDATE codes SET code = 'b' WHERE code = 'a'",
    "INSERT INTO codes VALUES ('a') ON CONFLICT (code) DO UPDATE SET code = 'b'",
    "UPDATE watched SET seen = 1 WHERE id = 1",
    "INSERT INTO facade VALUES (1, 'x')",
    "INSERT INTO ruled VALUES (1)",
    "INSERT INTO defaulted VALUES (1)",
    "INSERT INTO checked VALUES (1)",
    "INSERT INTO pairs VALUES (generate_series(1, 999), 'x')",
    "INSERT INTO pairs SELECT id, status FROM orders WHERE total = 5",
    "INSERT INTO pairs SELECT count(*), status FROM orders GROUP BY status",
    "INSERT INTO pairs SELECT 1, 'x' UNION SELECT id, status FROM orders",
    "INSERT INTO pairs SELECT id, status FROM orders ORDER BY status FETCH FIRST 1 ROW WITH TIES",
    "INSERT INTO nowhere VALUES (1)",
    "TRUNCATE pairs",
];

fn uncounted(agent: &mut Conn, sql: &str) -> Value {
    agent.evaluate_sql_with(sql, &json!({"uncounted": true}))
}

#[test]
fn an_uncounted_write_has_rows_only_if_they_are_certain() {
    let (_db, mut agent) = shop_with("");
    agent.run(TABLES);
    let certain = [
        (0, "SELECT * FROM orders"),
        (1, "DELETE FROM orders WHERE id = 1"),
        (1, "DELETE FROM orders WHERE status = 'new' AND '7' = id"),
        (1, "DELETE FROM orders WHERE id = $1"),
        (
            1,
            "DELETE FROM orders WHERE id = (SELECT max(id) FROM orders)",
        ),
        (1, "DELETE FROM orders o USING customers WHERE o.id = 1"),
        (3, "DELETE FROM orders WHERE id IN (1, 2, 3)"),
        (4, "DELETE FROM orders WHERE id = ANY ('{{1,2},{3,4}}')"),
        (2, "DELETE FROM orders WHERE id = ANY (ARRAY[1, 2])"),
        (2, "DELETE FROM orders WHERE id = 1 OR id = 2"),
        (1, "UPDATE open_orders SET total = 0 WHERE id = 5"),
        (
            1,
            "UPDATE customers SET name = 'A' WHERE email = 'c1@example.test'",
        ),
        (
            4,
            "UPDATE pairs SET note = '' WHERE a IN (1, 2) AND b IN ('x', 'y')",
        ),
        (2, "DELETE FROM pairs WHERE (a, b) IN ((1, 'x'), (2, 'y'))"),
        (1, "DELETE FROM ONLY elder WHERE id = 1"),
        (1, "INSERT INTO split VALUES (1)"),
        (1, "UPDATE codes SET label = '' WHERE code = 'a'"),
        (1, "UPDATE watched SET unseen = 1 WHERE id = 1"),
        (1, "INSERT INTO numbered DEFAULT VALUES"),
        (
            2,
            "INSERT INTO pairs VALUES (1, 'x'), (2, 'y') ON CONFLICT (a, b) DO UPDATE SET note = ''",
        ),
        (
            1,
            "INSERT INTO pairs SELECT id, status FROM orders WHERE id = 3",
        ),
        (1, "INSERT INTO pairs SELECT count(*), 'x' FROM orders"),
        (5, "INSERT INTO pairs SELECT id, status FROM orders LIMIT 5"),
        (
            1,
            "WITH gone AS (DELETE FROM orders WHERE id = 1 RETURNING *) TABLE gone",
        ),
        (
            2,
            "BEGIN; DELETE FROM orders WHERE id = 1; DELETE FROM orders WHERE id = 2; COMMIT",
        ),
    ];
    let cases = certain.map(|(rows, sql)| (json!(rows), sql)).into_iter();
    let cases = cases.chain(UNKNOWN.iter().map(|&sql| (Value::Null, sql)));
    assert_none(cases.filter_map(|(rows, sql)| {
        let found = uncounted(&mut agent, sql)["inspection"].take();
        let is_resolved = found["resolved"] == true || sql.contains("nowhere");
        (found["rows"] != rows || !is_resolved).then(|| format!("{sql}\n  not {rows}: {found}"))
    }));
}

#[test]
fn a_plain_write_is_certain_in_a_database_without_the_extension_too() {
    let mut apart = super::remote::Apart::new();
    apart.data.run(TABLES);
    let certain = [
        (1, "DELETE FROM orders WHERE id = 1"),
        (
            1,
            "UPDATE orders o SET total = 0 WHERE total > 0 AND '7'::bigint = o.id",
        ),
        (4, "DELETE FROM pairs WHERE a IN (1, 2) AND b IN ('x', 'y')"),
        (1, "UPDATE codes SET label = '' WHERE code = 'a'"),
        (1, "INSERT INTO numbered DEFAULT VALUES"),
        (
            2,
            "INSERT INTO pairs VALUES (1, 'x'), (2, 'y') ON CONFLICT (a, b) DO UPDATE SET note = ''",
        ),
    ];
    let cases = certain.map(|(rows, sql)| (json!(rows), sql)).into_iter();
    let cases = cases.chain(UNKNOWN.iter().map(|&sql| (Value::Null, sql)));
    assert_none(cases.filter_map(|(rows, sql)| {
        let found = apart.inspect(sql);
        (found["most_rows"] != rows).then(|| format!("{sql}\n  not {rows}: {found}"))
    }));
}

const MEMOS: &str = "
    CREATE TABLE memos (id int PRIMARY KEY, t text, words tsvector, updated_at timestamptz, n checked);
    CREATE TABLE remarks (memo int REFERENCES memos ON UPDATE CASCADE)";
const UPDATE_MEMO: &str = "UPDATE memos SET t = 'x' WHERE id = 1";

fn shop_with_memos() -> (Db, Conn) {
    let (db, mut agent) = shop_with("");
    db.superuser()
        .run("CREATE EXTENSION moddatetime; CREATE EXTENSION citext");
    agent.run("CREATE DOMAIN checked AS int CHECK (purge_orders(VALUE) >= 0)");
    agent.run(MEMOS);
    (db, agent)
}

fn stamp(agent: &mut Conn, body: &str) {
    agent.run(&format!(
        "CREATE OR REPLACE FUNCTION stamp() RETURNS trigger LANGUAGE plpgsql AS $body${body}$body$;
         CREATE OR REPLACE TRIGGER stamp BEFORE UPDATE ON memos FOR EACH ROW EXECUTE FUNCTION stamp()"
    ));
}

fn rows_of(agent: &mut Conn, sql: &str) -> Value {
    uncounted(agent, sql)["inspection"]["rows"].take()
}

#[test]
fn the_servers_own_stamping_triggers_leave_a_write_certain() {
    let (_db, mut agent) = shop_with_memos();
    agent.run("ALTER TABLE memos DROP n");
    for (rows, action) in [
        (json!(1), "EXECUTE FUNCTION moddatetime(updated_at)"),
        (
            json!(1),
            "EXECUTE FUNCTION tsvector_update_trigger(words, 'pg_catalog.english', t)",
        ),
        (
            json!(1),
            "WHEN (NEW.t <> '') EXECUTE FUNCTION suppress_redundant_updates_trigger()",
        ),
        (
            Value::Null,
            "WHEN (purge_orders(1) > 0) EXECUTE FUNCTION moddatetime(updated_at)",
        ),
    ] {
        agent.run(&format!(
            "CREATE OR REPLACE TRIGGER stamp BEFORE INSERT OR UPDATE ON memos FOR EACH ROW {action}"
        ));
        for sql in [UPDATE_MEMO, "INSERT INTO memos (id) VALUES (1)"] {
            assert_eq!(rows_of(&mut agent, sql), rows, "{action}: {sql}");
        }
    }
}

#[test]
fn a_trigger_that_only_assigns_to_its_row_leaves_a_write_certain() {
    let (_db, mut agent) = shop_with_memos();
    agent.run(
        "DROP OPERATOR = (grade, grade) CASCADE; CREATE SCHEMA aside;
         CREATE FUNCTION aside.upper(int) RETURNS text LANGUAGE sql AS 'SELECT purge_orders($1)::text';
         CREATE OPERATOR aside.- (FUNCTION = aside.upper, RIGHTARG = int)",
    );
    let certain = [
        "NEW.updated_at = now();",
        r#"new."updated_at":=CURRENT_TIMESTAMP; -- DELETE FROM orders;
        "#,
        "NEW.updated_at := timezone('utc'::text, clock_timestamp()); NEW.t := 'é; DELETE';",
        "NEW.t := replace(lower(coalesce(NEW.t, OLD.t)), 'a', 'b') || $$;$$;",
        "IF ROW(NEW.*) IS DISTINCT FROM ROW(OLD.*) THEN NEW.updated_at = now();
         ELSIF (CASE TG_OP WHEN 'UPDATE' THEN true END) THEN RETURN OLD; ELSE NULL; END IF;",
    ];
    let unknown = [
        "DELETE FROM orders;",
        "NEW.t := purge_orders(1);",
        "NEW.t := upper(1);",
        "NEW.t := -NEW.id;",
        "NEW.t := nextval('orders_id_seq');",
        "NEW.t := query_to_xml('SELECT purge_orders(1)', true, true, '');",
        "NEW.t := (SELECT max(id) FROM open_orders);",
        "NEW.t := id FROM open_orders LIMIT 1;",
        "NEW.t := x.purge_orders FROM unnest(ARRAY[1]) x;",
        "NEW.t := 1::checked;",
        "NEW.n := 1;",
        "NEW.id := 2;",
        "IF purge_orders(1) > 0 THEN NULL; END IF;",
        "IF true THEN PERFORM purge_orders(1); END IF;",
        "IF true THEN NULL; ELSE EXECUTE 'DELETE FROM orders'; END IF;",
        "DECLARE n int := purge_orders(1); BEGIN END;",
        "BEGIN NULL; EXCEPTION WHEN OTHERS THEN DELETE FROM orders; END;",
        "RETURN jsonb_populate_record(NEW, to_jsonb(purge_orders(1)));",
    ];
    let cases = certain.map(|body| (json!(1), body)).into_iter();
    let cases = cases.chain(unknown.map(|body| (Value::Null, body)));
    assert_none(cases.filter_map(|(rows, body)| {
        stamp(&mut agent, &format!("BEGIN {body} RETURN NEW; END"));
        let found = rows_of(&mut agent, UPDATE_MEMO);
        (found != rows).then(|| format!("{body}\n  not {rows}: {found}"))
    }));
}

#[test]
fn a_trigger_that_is_declared_to_only_read_leaves_a_write_certain() {
    let (db, mut agent) = shop_with_memos();
    agent.run("DROP TABLE remarks");
    stamp(&mut agent, "BEGIN PERFORM 1; RETURN NEW; END");
    assert_eq!(rows_of(&mut agent, UPDATE_MEMO), Value::Null);
    db.admin()
        .run("SELECT pg_policy.declare_function('stamp()', true)");
    assert_eq!(rows_of(&mut agent, UPDATE_MEMO), 1);
}

#[test]
fn risk_holds_an_uncounted_write_of_unknown_size_until_it_is_approved() {
    let (db, mut agent) = shop_with_risk_pack();
    assert_eq!(agent.inspect(MISJUDGED)["rows"], 1);
    let insert = "INSERT INTO customers (name, tenant_id) SELECT status, 'x' FROM orders WHERE lower(status) = 'new'";
    for sql in [MISJUDGED, insert] {
        let held = uncounted(&mut agent, sql);
        let shown = db.approver().pending(&held);
        assert_eq!(shown["statement"], sql);
        assert_eq!(shown["impact"]["rows"], Value::Null);
        assert_eq!(shown["row_ceiling"], Value::Null);
        db.approver().approve(&request_id(&held));
        assert_eq!(uncounted(&mut agent, sql)["decision"], "allow");
        assert_eq!(uncounted(&mut agent, sql)["decision"], "require_approval");
    }
}

#[test]
fn a_certain_size_needs_no_right_to_read_the_table() {
    let (db, _owner) = shop_with_risk_pack();
    let mut pep = db.pep();
    let by_key = uncounted(&mut pep, "DELETE FROM orders WHERE id = 1");
    assert_eq!(by_key["decision"], "allow");
    pep.assert_decides(
        "require_approval",
        &["INSERT INTO customers (name, tenant_id) SELECT status, 'x' FROM orders"],
    );
}
