//! Data in a database without the extension: what must not get out of it, or into its log.

use super::shop::*;
use crate::harness::*;

const SECRET: &str = "987654";

/// Table `salaries` is forbidden, and everything else is permitted.
pub fn shop_with_salaries(more: &str) -> (Shop, Launched) {
    let shop = Shop::new(Placement::Managed);
    shop.define(&format!(
        "CREATE TABLE salaries (id int PRIMARY KEY, amount int);
         INSERT INTO salaries VALUES (1, {SECRET}), (2, {SECRET}); ANALYZE salaries; {more}"
    ));
    let mut admin = shop.db.admin();
    admin.run("SELECT pg_policy.unload_pack('risk')");
    admin.load(PERMIT_ALL);
    forbid(&shop, "salaries");
    let agent = shop.launch(&[]);
    (shop, agent)
}

pub fn forbid(shop: &Shop, table: &str) {
    let text = format!(r#"forbid resource table "public.{table}" reason "Not {table}""#);
    add_policy(shop, &format!("no_{table}"), &text);
}

pub fn add_policy(shop: &Shop, name: &str, text: &str) {
    let upsert = format!("SELECT pg_policy.upsert_policy('{name}', '{text}')");
    shop.db.admin().run(&upsert);
}

#[track_caller]
pub fn assert_kept(result: Result<Value, Value>, table: &str) {
    assert!(!format!("{result:?}").contains(SECRET), "{result:?}");
    assert_says(denied(result), &format!("Not {table}"));
}

fn function(name: &str, body: &str) -> String {
    format!(
        "CREATE FUNCTION {name}() RETURNS int STABLE LANGUAGE plpgsql AS
         $$ DECLARE n int; BEGIN {body}; RETURN n; END $$;"
    )
}

/// The block's locks are gone once it has been rolled back.
fn rolled_back(statement: &str) -> String {
    format!("BEGIN {statement}; RAISE 'undo'; EXCEPTION WHEN OTHERS THEN NULL; END")
}

#[test]
fn a_statement_that_is_denied_stays_out_of_the_data_server_s_log() {
    let shop = Shop::stock(Db::on_own_cluster(&[]), Placement::Managed);
    shop.db.admin().load(r#"policy "none" forbid"#);
    let mut agent = shop.launch(&[]);
    for sql in [
        "ALTER ROLE CURRENT_USER PASSWORD 'hunter2'",
        "CREATE USER MAPPING FOR CURRENT_USER SERVER s OPTIONS (password 'hunter2')",
        "SELECT 1; CREATE ROLE r PASSWORD 'hunter2'",
        "ALTER ROL r PASSWORD 'hunter2'",
        "SELECT 'hunter2'::int",
        "INSERT INTO nowhere VALUES ('hunter2')",
        "SELECT 'hunter2' FROM pg_authid",
    ] {
        agent.execute(sql).unwrap_err();
        let explain = json!({"query": sql});
        agent.call("postgresql_explain", explain).unwrap_err();
    }
    let mut locker = shop.inside();
    locker.run("BEGIN; LOCK orders");
    let mut hasty = shop.launch(&["--statement-timeout", "1s"]);
    assert_fails(hasty.query("SELECT 'hunter2' FROM orders"), "57014");
    let log = shop.db.cluster.log();
    assert!(!log.contains("hunter2"), "{log}");
}

#[test]
fn what_a_function_reads_is_judged_before_its_result_or_its_error_is_shown() {
    let read = "SELECT amount INTO n FROM salaries";
    let by_ctid = format!("{read} WHERE ctid = '(0,1)'");
    let (shop, mut agent) = shop_with_salaries(
        &[
            function("plain", read),
            function("dynamic", "EXECUTE 'SELECT amount FROM sal' || 'aries' INTO n"),
            function("nested", "n := plain()"),
            function("undone", &rolled_back(read)),
            function("by_key", &rolled_back(&format!("{read} WHERE id = 1"))),
            function("by_ctid", &rolled_back(&by_ctid)),
            function("raising", &format!("{read}; RAISE '%', n")),
            function("sampled", "SELECT (most_common_vals::text::int[])[1] INTO n FROM pg_stats WHERE attname = 'amount'"),
            "CREATE FUNCTION adding(int, int) RETURNS int STABLE LANGUAGE plpgsql AS 'BEGIN RETURN plain(); END';
             CREATE OPERATOR ### (LEFTARG = int, RIGHTARG = int, FUNCTION = adding);"
                .into(),
        ]
        .concat(),
    );
    for sql in [
        "SELECT plain()",
        "SELECT dynamic()",
        "SELECT nested()",
        "SELECT undone()",
        "SELECT by_key()",
        "SELECT by_ctid()",
        "SELECT raising()",
        "SELECT sampled()",
        "SELECT ('x' || plain())::int",
        "SELECT id ### 1 FROM generate_series(1, 1) AS id",
        "SELECT plain(), repeat('x', 100000) FROM orders",
    ] {
        assert_kept(agent.query(sql), "salaries");
    }
    for sql in [
        "UPDATE orders SET total = undone() WHERE id = 1",
        "UPDATE orders SET total = raising() WHERE id = 1",
        "DO $$ BEGIN RAISE '%', (SELECT max(amount) FROM salaries); END $$",
    ] {
        assert_kept(agent.execute(sql), "salaries");
    }
    assert_eq!(shop.inside().count("orders WHERE total > 1000"), 0);
    assert_eq!(shop.outcomes(), ["refused"; 14]);
}

#[test]
fn a_read_that_leaves_no_lock_is_found_however_its_function_is_reached() {
    let body = rolled_back("SELECT amount INTO n FROM salaries");
    let hidden = |head: &str| {
        format!(
            "CREATE FUNCTION {head} STABLE LANGUAGE plpgsql AS $$ DECLARE n int; BEGIN {body}; RETURN n; END $$;"
        )
    };
    // In the first group something names the function. The second is tried one at a time, since
    // such a function anywhere in the database has every call look at all the counters.
    let (shop, mut agent) = shop_with_salaries(&format!(
        "{} {} {} {} {} {}
         CREATE AGGREGATE total(int) (SFUNC = step, STYPE = int);
         CREATE TABLE defaulted (id int DEFAULT undone());
         CREATE TABLE checked (id int CHECK (undone() > 0));
         CREATE TABLE secured AS SELECT 1 AS id;
         ALTER TABLE secured ENABLE ROW LEVEL SECURITY, FORCE ROW LEVEL SECURITY;
         CREATE POLICY p ON secured USING (undone() > 0);
         CREATE VIEW viewed AS SELECT undone() AS id; {} {}",
        hidden("undone() RETURNS int"),
        hidden("step(int, int) RETURNS int"),
        hidden(r#""Odd name"() RETURNS int"#),
        function("by_odd_name", r#"n := "Odd name"()"#),
        function("by_text", "EXECUTE 'SELECT und' || 'one()' INTO n"),
        function("by_aggregate", "n := total(1)"),
        function("by_policy", "SELECT id INTO n FROM secured"),
        function("by_view", "SELECT id INTO n FROM viewed"),
    ));
    for name in [
        r#""Odd name""#,
        "by_odd_name",
        "by_text",
        "by_aggregate",
        "by_policy",
        "by_view",
    ] {
        assert_kept(agent.query(&format!("SELECT {name}()")), "salaries");
    }
    for table in ["defaulted", "checked"] {
        let insert = format!("INSERT INTO {table} DEFAULT VALUES RETURNING id");
        assert_kept(agent.execute(&insert), "salaries");
    }
    shop.define("CREATE TYPE mood AS ENUM ('calm')");
    for (function, object, sql) in [
        (
            "f(int) RETURNS int",
            "OPERATOR ### (RIGHTARG = int, FUNCTION = f)",
            "SELECT ### 1",
        ),
        (
            "f(mood) RETURNS int",
            "CAST (mood AS int) WITH FUNCTION f",
            "SELECT 'calm'::mood::int",
        ),
        (
            "f() RETURNS int",
            "DOMAIN d AS int CHECK (f() > 0)",
            "SELECT 1::d",
        ),
    ] {
        let caller = self::function("caller", &format!("n := ({sql})"));
        shop.define(&format!("{} CREATE {object}; {caller}", hidden(function)));
        assert_kept(agent.query("SELECT caller()"), "salaries");
        shop.define("DROP FUNCTION f, caller CASCADE");
    }
}

#[test]
fn a_function_on_permitted_tables_still_works() {
    let count = "SELECT count(*) INTO n FROM orders";
    let (shop, mut agent) = shop_with_salaries(
        &[
            function("counted", count),
            function("undone", &rolled_back(count)),
            function("dynamic", "EXECUTE 'SELECT count(*) FROM orders' INTO n"),
            function("failing", &format!("{count}; n := n / 0")),
        ]
        .concat(),
    );
    for name in ["counted", "undone", "dynamic"] {
        let result = agent.query(&format!("SELECT {name}()")).unwrap();
        assert_eq!(result["rows"], json!([[ORDERS]]));
    }
    assert_fails(agent.query("SELECT failing()"), "22012");
    let wide = agent
        .query("SELECT repeat('x', 100000) FROM orders")
        .unwrap();
    assert_eq!(wide["row_count"], 10);

    add_policy(
        &shop,
        "few",
        r#"guide resource table "public.orders" max_rows 2"#,
    );
    let capped = agent.query("SELECT counted() FROM generate_series(1, 5)");
    assert_eq!(capped.unwrap()["row_count"], 2);

    add_policy(
        &shop,
        "ask",
        r#"require_approval resource table "public.orders""#,
    );
    shop.db
        .approver()
        .approve(&held(agent.query("SELECT counted()")));
    agent.query("SELECT counted()").unwrap();
    held(agent.query("SELECT counted()"));
}

#[test]
fn a_view_or_foreign_table_that_leaves_no_lock_is_judged_too() {
    let (shop, mut agent) = shop_with_salaries(
        &[
            function("by_view", &rolled_back("SELECT id INTO n FROM open_orders")),
            function("by_server", &rolled_back("SELECT id INTO n FROM far")),
            function("unseen", &rolled_back("EXECUTE 'TABLE f' || 'ar' INTO n")),
            function("outer_one", "n := by_server()"),
        ]
        .concat(),
    );
    add_foreign_table(&shop);
    agent.query("SELECT by_view(), by_server()").unwrap();
    forbid(&shop, "open_orders");
    forbid(&shop, "far");
    assert_kept(agent.query("SELECT by_view()"), "open_orders");
    assert_kept(agent.query("SELECT outer_one()"), "far");
    assert_kept(agent.query("SELECT unseen()"), "far");
}

/// Table `far` leads back to `near`, which has 5,000 rows.
pub fn add_foreign_table(shop: &Shop) {
    let (data, role) = (shop.data(), &shop.role);
    shop.inside().run(&format!(
        "CREATE EXTENSION postgres_fdw;
         CREATE SERVER away FOREIGN DATA WRAPPER postgres_fdw OPTIONS (host '{}', dbname '{}');
         CREATE USER MAPPING FOR {role} SERVER away OPTIONS (user '{role}', password_required 'false');
         CREATE TABLE near AS SELECT generate_series(1, 5000) AS id;
         CREATE FOREIGN TABLE far (id int) SERVER away OPTIONS (table_name 'near');
         GRANT ALL ON near, far TO {role}",
        data.cluster.home().display(),
        data.name
    ));
}

#[test]
fn statistics_and_materialized_views_count_as_the_tables_that_they_show() {
    let (shop, mut agent) = shop_with_salaries(&format!(
        "CREATE VIEW pay AS SELECT amount FROM salaries;
         CREATE MATERIALIZED VIEW copied AS TABLE pay;
         CREATE MATERIALIZED VIEW copied_again AS TABLE copied;
         CREATE MATERIALIZED VIEW totals AS SELECT sum(total) FROM orders;
         {} {} CREATE MATERIALIZED VIEW computed AS SELECT plain()",
        function("plain", "SELECT amount INTO n FROM public.salaries"),
        function("from_copy", "SELECT amount INTO n FROM copied_again"),
    ));
    for sql in [
        "SELECT most_common_vals FROM pg_stats WHERE tablename = 'salaries'",
        "TABLE pg_stats_ext",
        "TABLE copied_again",
        "TABLE computed",
        "SELECT from_copy()",
    ] {
        assert_kept(agent.query(sql), "salaries");
    }
    agent.query("TABLE totals").unwrap();
    agent.query("TABLE pg_stat_user_tables").unwrap();
    shop.db
        .admin()
        .run("SELECT pg_policy.drop_policy('no_salaries')");
    agent.query("TABLE pg_stats").unwrap();
}

#[test]
fn naming_a_partition_does_not_skip_its_parents_row_security() {
    let (shop, mut agent) = shop_with_salaries("");
    shop.inside().run(
        "CREATE TABLE notes (tenant text) PARTITION BY LIST (tenant);
         CREATE TABLE middle PARTITION OF notes DEFAULT PARTITION BY LIST (tenant);
         CREATE TABLE leaf PARTITION OF middle DEFAULT; INSERT INTO notes VALUES ('acme'), ('birch');
         CREATE SCHEMA eu; CREATE TABLE eu.notes PARTITION OF notes FOR VALUES IN ('eu');
         GRANT ALL ON notes, middle, leaf TO PUBLIC",
    );
    let guard = |table: &str| {
        shop.inside().run(&format!(
            "ALTER TABLE {table} ENABLE ROW LEVEL SECURITY;
             CREATE POLICY own ON {table} USING (tenant = 'acme')"
        ))
    };
    agent.query("TABLE leaf").unwrap();
    guard("notes");
    for sql in [
        "TABLE leaf",
        "TABLE public.middle",
        "SELECT * FROM notes UNION ALL SELECT * FROM LEAF",
    ] {
        assert_says(denied(agent.query(sql)), "would skip the row security");
    }
    let refused = denied(agent.execute("DELETE FROM leaf WHERE tenant = 'birch'"));
    assert_says(refused, "would skip the row security");

    let mut rows = |sql| agent.query(sql).unwrap()["rows"].to_string();
    let own = rows("TABLE notes");
    assert!(own.contains("acme") && !own.contains("birch"), "{own}");
    assert_eq!(rows("WITH leaf AS (TABLE notes) TABLE leaf"), own);
    guard("leaf");
    assert_eq!(rows("TABLE leaf"), own);
}

#[test]
fn other_agents_statements_are_shown_only_to_a_role_that_may_read_all_statistics() {
    let (shop, mut agent) = shop_with_salaries(&format!(
        "CREATE VIEW watching AS SELECT query FROM pg_stat_get_activity(NULL); {} {}",
        function(
            "by_view",
            "SELECT max(length(query)) INTO n FROM pg_stat_activity"
        ),
        function(
            "by_call",
            "SELECT max(length(query)) INTO n FROM pg_stat_get_activity(NULL)"
        ),
    ));
    let queries = [
        "SELECT query FROM pg_stat_activity",
        "SELECT to_json(a) FROM pg_stat_activity a",
        "SELECT count(*) FROM pg_stat_activity WHERE query LIKE '%x%'",
        "SELECT max(query) FROM pg_stat_activity",
        "SELECT 'a' UNION ALL SELECT query FROM pg_stat_activity",
        "SELECT pg_stat_get_backend_activity(id) FROM pg_stat_get_backend_idset() AS id",
        "TABLE watching",
        "SELECT by_view()",
        "SELECT by_call()",
    ];
    for sql in queries {
        assert_says(denied(agent.query(sql)), "pg_read_all_stats");
    }
    for harmless in [
        "TABLE pg_stat_ssl",
        "SELECT count(*) FROM pg_stat_activity",
        "SELECT usename, state, query_start FROM pg_stat_activity ORDER BY 3",
    ] {
        agent.query(harmless).expect(harmless);
    }
    let grant = format!("GRANT pg_read_all_stats TO {}", shop.role);
    shop.inside().run(&grant);
    for sql in queries {
        agent.query(sql).expect(sql);
    }
}

#[test]
fn a_constraint_s_detail_is_shown_only_for_a_table_that_was_judged_readable() {
    let (_shop, mut agent) = shop_with_salaries(&format!(
        "CREATE TABLE tokens (id int NOT NULL, value int DEFAULT {SECRET});
         CREATE VIEW positive AS SELECT id FROM tokens WHERE id > 0 WITH CHECK OPTION"
    ));
    for (sql, sqlstate) in [
        ("INSERT INTO tokens VALUES (NULL)", "23502"),
        ("INSERT INTO positive VALUES (0)", "44000"),
    ] {
        let failure = agent.execute(sql).unwrap_err();
        assert_eq!(failure["sqlstate"], sqlstate);
        assert_eq!(failure["detail"], Value::Null);
    }
    let failure = agent.execute("UPDATE customers SET name = NULL WHERE id = 1");
    assert_says(&failure.unwrap_err()["detail"], "c1@example.test");
}
