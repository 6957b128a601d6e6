//! A forbidden value does not get out by way of a copy, an error or another session.

use super::*;

const EMAIL: &str = "c1@example.test";

#[test]
fn statistics_show_no_values_once_a_rule_could_cover_them() {
    let mut shop = Shop::with("");
    shop.owner
        .run("CREATE STATISTICS pairs ON email, lower(email) FROM customers; ANALYZE customers");
    shop.db.superuser().run(&format!(
        "GRANT pg_read_all_data TO {};
         CREATE VIEW samples AS SELECT stavalues1::text FROM pg_statistic;
         CREATE FUNCTION bounds() RETURNS text STABLE LANGUAGE plpgsql
             AS 'BEGIN RETURN (SELECT max(histogram_bounds::text) FROM pg_stats); END';
         CREATE MATERIALIZED VIEW kept AS SELECT histogram_bounds::text FROM pg_stats",
        shop.role
    ));
    let leaks = [
        "SELECT histogram_bounds FROM pg_stats",
        "SELECT s::text FROM pg_stats s",
        "SELECT 1 FROM pg_stats WHERE most_common_vals::text LIKE '%c1@%'",
        "SELECT most_common_vals FROM pg_stats_ext",
        "SELECT histogram_bounds FROM pg_stats_ext_exprs",
        "SELECT stavalues1 FROM pg_statistic",
        "SELECT stxdmcv FROM pg_statistic_ext_data",
        "SELECT attname, stavalues1 FROM pg_stats, samples LIMIT 1",
        "SELECT bounds()",
        "TABLE kept",
    ];
    let mut agent = shop.agent();
    assert_all_run(&mut agent, &leaks);
    shop.db.admin().load(&format!("{PERMIT_ALL} {NO_EMAIL}"));
    assert_all_denied(&mut agent, &leaks);
    assert_eq!(shop.failed_copy("COPY pg_statistic TO STDOUT", REFUSED), 0);
    agent.run("SELECT attname, n_distinct, null_frac, avg_width FROM pg_stats");
}

#[test]
fn a_materialized_view_is_judged_by_what_it_was_made_from() {
    let mut shop = Shop::with(NO_EMAIL);
    shop.owner.run(
        "CREATE MATERIALIZED VIEW contacts AS SELECT id, email AS address FROM customers;
         CREATE VIEW over_contacts AS TABLE contacts;
         CREATE MATERIALIZED VIEW layered AS SELECT upper(address) FROM over_contacts;
         CREATE FUNCTION address_of(bigint) RETURNS text STABLE LANGUAGE sql
             AS 'SELECT email FROM public.customers WHERE id = $1';
         CREATE MATERIALIZED VIEW by_function AS SELECT address_of(1);
         CREATE MATERIALIZED VIEW names AS SELECT lower(name), now() FROM customers",
    );
    let mut agent = shop.agent();
    assert_all_denied(
        &mut agent,
        &[
            "SELECT address FROM contacts",
            "TABLE over_contacts",
            "TABLE layered",
            "TABLE by_function",
            "DO $$ BEGIN PERFORM address FROM contacts; END $$",
        ],
    );
    assert_eq!(agent.count("names"), 1000);
    let advice = "pg_policy.evaluate_sql('bot', 'TABLE layered') -> 'decision'";
    assert_eq!(shop.db.superuser().json(advice), "deny");
}

#[test]
fn a_function_in_c_hides_a_materialized_views_source_only_if_it_takes_a_query() {
    let mut shop = Shop::with(NO_EMAIL);
    (shop.db.superuser())
        .run("CREATE EXTENSION unaccent; CREATE EXTENSION tablefunc; CREATE EXTENSION dblink");
    shop.owner.run(
        "CREATE MATERIALIZED VIEW plain AS SELECT unaccent(name) FROM customers;
         CREATE MATERIALIZED VIEW pivoted AS
             SELECT * FROM crosstab2('SELECT name, tenant_id, email FROM public.customers');
         CREATE MATERIALIZED VIEW linked AS SELECT dblink_exec('SELECT 1') WHERE false",
    );
    let mut agent = shop.agent();
    assert_eq!(agent.count("plain"), 1000);
    assert_all_denied(&mut agent, &["TABLE pivoted", "TABLE linked"]);
}

#[test]
fn a_built_in_trigger_cannot_write_a_forbidden_column() {
    let mut shop =
        Shop::with(r#"policy "no_words" forbid when { resource.columns contains "words" }"#);
    shop.owner.run(
        "CREATE TABLE pages (id int, body text, words tsvector);
         INSERT INTO pages VALUES (1, 'old');
         CREATE TRIGGER index BEFORE INSERT OR UPDATE ON pages FOR EACH ROW
             EXECUTE FUNCTION tsvector_update_trigger(words, 'pg_catalog.simple', body)",
    );
    let mut agent = shop.agent();
    assert_all_denied(
        &mut agent,
        &[
            "UPDATE pages SET body = 'new'",
            "INSERT INTO pages (id) VALUES (2)",
            "DO $$ BEGIN UPDATE pages SET body = 'new'; END $$",
        ],
    );
    assert_eq!(shop.failed_copy("COPY pages (id) FROM STDIN", REFUSED), 0);
    agent.run("UPDATE pages SET id = 3");
    assert_eq!(shop.owner.count("pages WHERE id = 3 AND words IS NULL"), 1);
}

#[test]
fn a_generated_column_is_judged_by_what_it_is_made_from() {
    let mut shop = Shop::without_policies();
    shop.owner.run(
        "ALTER TABLE customers ADD login text GENERATED ALWAYS AS (lower(email)) STORED,
                               ADD initial text GENERATED ALWAYS AS (left(name, 1)) STORED;
         ALTER TABLE orders ADD gross numeric GENERATED ALWAYS AS (total * 1.2) STORED;
         CREATE MATERIALIZED VIEW logins AS SELECT login FROM customers",
    );
    shop.db.admin().load(&format!(
        r#"{PERMIT_ALL} {NO_EMAIL} policy "no_gross" forbid when {{ resource.columns contains "gross" }}"#
    ));
    if server_major() >= 18 {
        shop.owner
            .run("ALTER TABLE customers ADD shout text GENERATED ALWAYS AS (upper(email)) VIRTUAL");
        shop.assert_stops("SELECT shout FROM customers", DENIED);
    }
    let mut agent = shop.agent();
    assert_all_denied(
        &mut agent,
        &[
            "SELECT login FROM customers",
            "SELECT id FROM customers WHERE login LIKE 'c1@%'",
            "UPDATE customers SET name = 'Ada' WHERE id = 1 RETURNING login",
            "TABLE logins",
            "UPDATE orders SET total = 1 WHERE id = 1",
        ],
    );
    assert_all_run(
        &mut agent,
        &[
            "SELECT initial FROM customers",
            "UPDATE customers SET name = 'Ada' WHERE id = 1",
            "UPDATE orders SET status = 'paid' WHERE id = 1",
        ],
    );
}

#[test]
fn a_before_trigger_cannot_write_a_forbidden_column() {
    let mut shop = Shop::with(&format!(
        r#"{NO_EMAIL} policy "no_secret" forbid resource table "public.parted"
             when {{ resource.columns contains "secret" }}"#
    ));
    shop.owner.run(
        "CREATE FUNCTION readdress() RETURNS trigger LANGUAGE plpgsql SECURITY DEFINER AS $$
         BEGIN
             NEW.tenant_id := lower(NEW.tenant_id);
             NEW.email := CASE NEW.name WHEN 'Moved' THEN 'm@other.test' ELSE lower(NEW.email) END;
             RETURN NEW;
         END $$;
         CREATE TRIGGER readdress BEFORE INSERT OR UPDATE ON customers
             FOR EACH ROW EXECUTE FUNCTION readdress();
         CREATE TABLE parted (id int, secret text) PARTITION BY LIST (id);
         CREATE TABLE part (gone int, secret text, id int);
         ALTER TABLE part DROP gone;
         ALTER TABLE parted ATTACH PARTITION part DEFAULT;
         CREATE FUNCTION stamp() RETURNS trigger LANGUAGE plpgsql
             AS $$ BEGIN NEW.secret := 'set'; RETURN NEW; END $$;
         CREATE TRIGGER stamp BEFORE INSERT ON part FOR EACH ROW EXECUTE FUNCTION stamp()",
    );
    for sql in [
        "UPDATE customers SET name = 'Moved' WHERE id = 1",
        "INSERT INTO customers (name, tenant_id) VALUES ('Moved', 'acme')",
        "INSERT INTO customers (id, name, tenant_id) VALUES (1, 'Ada', 'acme')
         ON CONFLICT (id) DO UPDATE SET name = 'Moved'",
        "DO $$ BEGIN UPDATE customers SET name = 'Moved' WHERE id = 1;
         EXCEPTION WHEN OTHERS THEN NULL; END $$",
        "INSERT INTO parted (id) VALUES (1)",
    ] {
        shop.assert_stops(sql, DENIED);
    }
    assert_eq!(shop.owner.count("parted"), 0);
    assert_all_run(
        &mut shop.agent(),
        &[
            "UPDATE customers SET name = 'Ada', tenant_id = 'ACME' WHERE id <= 50",
            "INSERT INTO customers (name, tenant_id) VALUES ('Ada', 'ACME')",
        ],
    );
    shop.owner
        .run("UPDATE customers SET name = 'Moved' WHERE id = 1");
}

#[test]
fn a_constraints_error_quotes_no_row_that_the_role_could_not_read() {
    let mut shop = Shop::with(NO_EMAIL);
    shop.owner.run(
        "ALTER TABLE customers ADD CHECK (name <> '');
         ALTER TABLE customers ADD EXCLUDE (name WITH =, left(email, 2) WITH =);
         CREATE VIEW others AS SELECT id, name FROM customers WHERE name <> 'Ada' WITH CHECK OPTION;
         CREATE TABLE mails (address text REFERENCES customers (email) DEFERRABLE INITIALLY DEFERRED);
         INSERT INTO mails SELECT email FROM customers WHERE id = 1;
         CREATE FUNCTION unname() RETURNS trigger LANGUAGE plpgsql
             AS 'BEGIN UPDATE customers SET name = NULL WHERE id = 1; RETURN NEW; END';
         CREATE TRIGGER unname AFTER INSERT ON notes FOR EACH ROW EXECUTE FUNCTION unname()",
    );
    let caught = |sql: &str| {
        format!(
            "DO $$ DECLARE detail text; BEGIN {sql};
             EXCEPTION WHEN OTHERS THEN
                 GET STACKED DIAGNOSTICS detail = PG_EXCEPTION_DETAIL;
                 RAISE 'caught' USING DETAIL = detail;
             END $$"
        )
    };
    let unname = "UPDATE customers SET name = NULL WHERE id = 1";
    let delete = "DELETE FROM customers WHERE id = 1";
    let rename = "UPDATE customers SET name = 'Grace' WHERE id = 2";
    for sql in [
        unname,
        "UPDATE customers SET name = '' WHERE id = 1",
        "UPDATE customers SET name = 'Customer 1' WHERE id = 10",
        "UPDATE others SET name = 'Ada' WHERE id = 1",
        "INSERT INTO notes VALUES (2)",
        delete,
        &format!("BEGIN; {delete}; COMMIT"),
        &caught(unname),
        &format!("DO $$ BEGIN {rename}; COMMIT; {unname}; END $$"),
        &format!("DO $$ BEGIN {rename}; ROLLBACK; {unname}; END $$"),
        &caught(&format!("{delete}; SET CONSTRAINTS ALL IMMEDIATE")),
    ] {
        let error = shop.agent().try_run(sql).unwrap_err();
        let error = error.as_db_error().unwrap();
        assert!(
            error.detail().unwrap().contains("not shown"),
            "{sql}: {error:?}"
        );
        assert!(!format!("{error:?}").contains(EMAIL), "{sql}: {error:?}");
    }

    let mut agent = shop.agent();
    let error = agent.fails(unname, SqlState::NOT_NULL_VIOLATION);
    assert_eq!(
        (error.table(), error.column()),
        (Some("customers"), Some("name"))
    );
    let readable = "UPDATE orders SET status = NULL WHERE id = 1";
    let error = agent.fails(readable, SqlState::NOT_NULL_VIOLATION);
    assert!(
        error
            .detail()
            .unwrap()
            .starts_with("Failing row contains (1, 1,")
    );
}

#[test]
fn other_sessions_statements_are_hidden_unless_the_role_may_read_all_statistics() {
    let shop = Shop::unbound(Db::on_own_cluster(&[
        "shared_preload_libraries=pg_stat_statements",
    ]));
    shop.bind(&json!({}), &json!({}));
    shop.db.admin().load(PERMIT_ALL);
    let mut superuser = shop.db.superuser();
    superuser.run(
        "CREATE EXTENSION pg_stat_statements;
         CREATE FUNCTION peek() RETURNS SETOF text LANGUAGE plpgsql
             AS 'BEGIN RETURN QUERY SELECT query FROM pg_stat_activity; END'",
    );
    let (mut other, mut agent) = (shop.agent(), shop.agent());
    other.run("SELECT 'hunter2'");
    let looks = [
        "SELECT query FROM pg_stat_activity",
        "SELECT query FROM pg_stat_get_activity(NULL)",
        "SELECT pg_stat_get_backend_activity(id) FROM pg_stat_get_backend_idset() AS id",
        "SELECT peek()",
    ];
    let mut sees_it = |sql| agent.column::<String>(sql).concat().contains("hunter2");
    assert_eq!(looks.map(&mut sees_it), [false; 4]);
    let mut curious = shop.agent();
    let own = "SELECT query FROM pg_stat_activity WHERE pid = pg_backend_pid()";
    assert_eq!(curious.one::<String>(own), own);
    curious.fails("SELECT query FROM pg_stat_statements", REFUSED);
    curious.fails(
        "SELECT query FROM (SELECT pg_stat_clear_snapshot()) AS first, pg_stat_activity",
        REFUSED,
    );
    if server_major() >= 15 {
        curious.fails("SET stats_fetch_consistency = none", REFUSED);
    }

    superuser.run(&format!("GRANT pg_read_all_stats TO {}", shop.role));
    assert_eq!(looks.map(&mut sees_it), [true; 4]);
    curious.run("SELECT query FROM pg_stat_statements");
}
