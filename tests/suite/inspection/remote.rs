//! `inspect_plan`: the data is in a database without the extension.

use super::cases::{agent_statements, kinds};
use super::*;

/// The fixture in a plain database, and a PEP in a policy database that has the risk pack.
pub struct Apart {
    pub data: Conn,
    pep: Conn,
    facts_query: String,
    policy_db: Db,
    data_db: Db,
}

impl Apart {
    pub fn new() -> Self {
        let (policy_db, data_db) = (Db::new(), Db::empty(""));
        let mut data = data_db.login("owner", &[]);
        data_db.superuser().run(&format!(
            "GRANT CREATE ON SCHEMA public TO {0}; GRANT CREATE ON DATABASE {1} TO {0}",
            data.role, data_db.name
        ));
        data.run(&case_file("fixture.sql"));
        policy_db.admin().run("SELECT pg_policy.load_pack('risk')");
        let mut pep = policy_db.pep();
        let facts_query = pep.one("SELECT pg_policy.plan_facts_query()");
        Self {
            data,
            pep,
            facts_query,
            policy_db,
            data_db,
        }
    }

    /// One volatile `=` would make a call of every comparison, and so hide what else is missed.
    fn with_indirections() -> Self {
        let mut apart = Self::new();
        apart.data.run(&case_file("indirections.sql"));
        apart.data.run("DROP OPERATOR = (grade, grade)");
        apart
    }

    /// The plan and the facts, unless EXPLAIN fails.
    fn explain(&mut self, sql: &str) -> Option<(Value, Value)> {
        self.data.run("BEGIN READ ONLY");
        let explain = format!("EXPLAIN (VERBOSE, FORMAT JSON) {sql}");
        let statement = self
            .data
            .client
            .prepare(&explain)
            .ok()
            .filter(|it| it.params().is_empty());
        let row = statement.and_then(|statement| self.data.client.query_one(&statement, &[]).ok());
        let found = row.map(|row| {
            let plan: Value = row.get(0);
            let facts = self
                .data
                .client
                .query_one(&self.facts_query, &[&sql, &plan.to_string()]);
            (plan, facts.unwrap().get(0))
        });
        self.data.run("ROLLBACK");
        found
    }

    pub fn inspect(&mut self, sql: &str) -> Value {
        let (plan, facts) = self.explain(sql).unzip();
        let call = "SELECT pg_policy.inspect_plan($1, $2, $3)";
        self.pep
            .client
            .query_one(call, &[&sql, &plan, &facts])
            .expect(sql)
            .get(0)
    }

    fn decide(&mut self, sql: &str) -> Value {
        let (inspection, sql) = (quote(self.inspect(sql)), quote(sql));
        self.pep.one(&format!(
            "SELECT pg_policy.evaluate_inspection('bot', {sql}, {inspection})"
        ))
    }

    /// Each as `TYPE relation`, joined by commas.
    fn operations(&mut self, sql: &str) -> String {
        let inspection = self.inspect(sql);
        let describe = |operation: &Value| {
            let text = |key| operation[key].as_str().unwrap_or("-");
            format!(
                "{} {}",
                text("statement_type"),
                text("relation").trim_start_matches("public.")
            )
        };
        items(&inspection["operations"])
            .iter()
            .map(describe)
            .collect::<Vec<_>>()
            .join(", ")
    }

    #[track_caller]
    fn assert_decides(&mut self, decision: &str, texts: &[&str]) {
        assert_none(texts.iter().filter_map(|sql| {
            let result = self.decide(sql);
            (result["decision"] != decision).then(|| format!("{sql}\n  not {decision}: {result}"))
        }));
    }
}

fn inspection_from(sql: &str, plan: &Value, facts: &Value) -> String {
    format!(
        "SELECT pg_policy.inspect_plan({}, {}, {})",
        quote(sql),
        quote(plan),
        quote(facts)
    )
}

#[test]
fn every_agent_statement_gets_its_label() {
    let mut apart = Apart::new();
    let cases = agent_statements(server_major());
    assert_none(cases.iter().filter_map(|case| {
        let found = apart.inspect(&case.sql);
        let is_right =
            found["read_only"] == case.read_only && found["statement_type"] == *case.statement_type;
        (!is_right).then(|| format!("{}\n  {found}", case.sql))
    }));
}

#[test]
fn no_hidden_effect_passes_for_a_read() {
    let mut apart = Apart::with_indirections();
    apart.data.run(
        "CREATE VIEW in_values AS VALUES (pg_advisory_lock(1)::text), ('');
         CREATE VIEW in_limit AS SELECT 1 AS one LIMIT leave_trail(1);
         CREATE FUNCTION inlined() RETURNS SETOF bigint LANGUAGE sql STABLE AS 'SELECT purge_orders(1)';
         CREATE FUNCTION lower(int) RETURNS int LANGUAGE plpgsql AS 'BEGIN RETURN 1; END';
         CREATE FUNCTION \"Odd \"\"one\"(int) RETURNS int LANGUAGE plpgsql AS 'BEGIN RETURN 1; END'",
    );
    let more = [
        "TABLE in_values",
        "TABLE in_limit",
        "SELECT * FROM inlined()",
        "VALUES (lower(1)), (2)",
        r#"VALUES (U&"p\0075rge_orders"(1)), (2)"#,
        r#"VALUES ("Odd ""one"(1)), (2)"#,
        "COPY (SELECT t.pg_advisory_lock FROM generate_series(1, 1) t) TO STDOUT",
    ];
    let labelled = kinds(server_major());
    let harmful = labelled
        .iter()
        .filter(|case| !case.read_only)
        .map(|case| &*case.sql);
    let mut missed: Vec<_> = harmful.chain(more).collect();
    missed.retain(|sql| apart.inspect(sql)["read_only"] == true);
    apart
        .data
        .run("CREATE OPERATOR = (LEFTARG = grade, RIGHTARG = grade, FUNCTION = same_grade)");
    missed.retain(|sql| !sql.contains("grades") || apart.inspect(sql)["read_only"] == true);
    // COPY has no plan, and only a plan shows the function that row security calls.
    assert_eq!(missed, ["COPY watched TO STDOUT"]);
}

#[test]
fn the_risk_pack_goes_by_the_other_databases_estimate() {
    let mut apart = Apart::new();
    apart.assert_decides(
        "allow",
        &[
            "SELECT count(*) FROM open_orders",
            "SHOW work_mem",
            "DELETE FROM orders WHERE id = 1",
        ],
    );
    apart.assert_decides(
        "require_approval",
        &["TRUNCATE orders", "SELECT purge_orders(1)"],
    );
    apart.assert_decides("deny", &["DROP SCHEMA public CASCADE", "SELEC 1"]);

    let held = apart.decide("DELETE FROM orders");
    let pending = apart.policy_db.approver().pending(&held);
    assert_eq!(
        (&pending["impact"]["rows"], &pending["resource_id"]),
        (&json!(10_000), &json!("public.orders"))
    );
    assert_eq!(held["inspection"]["database"], *apart.data_db.name);

    let allowed = apart.decide("DELETE FROM customers WHERE id = 1");
    assert_eq!(allowed["inspection"]["rows"], 11);
    let settled = apart.pep.settle(
        &allowed,
        &json!({"public.customers": 1, "public.orders": 500}),
    );
    assert_eq!(settled["decision"], "require_approval");
}

#[test]
fn rules_on_tables_cover_what_lies_behind_a_name() {
    let mut apart = Apart::with_indirections();
    let mut admin = apart.policy_db.admin();
    admin.run("SELECT pg_policy.unload_pack('risk')");
    admin.load(
        r#"permit resource table "public.*"
           forbid resource table ["public.contacts", "public.events"]
           forbid resource table "public.orders" when { context.statement_type == "DELETE" }"#,
    );
    apart.assert_decides(
        "allow",
        &[
            "TABLE open_orders",
            "UPDATE orders SET total = 1 WHERE id = 1",
            "TRUNCATE public.trail",
        ],
    );
    apart.assert_decides(
        "deny",
        &[
            "TABLE contact_list",
            "TABLE events_2025",
            "TABLE pg_class",
            "DELETE FROM customers WHERE id = 1",
            "DELETE FROM open_orders WHERE id = 1",
            "INSERT INTO inbox VALUES (1)",
            "COPY public.trail TO STDOUT",
            "EXPLAIN ANALYZE TABLE public.trail",
            "TRUNCATE public.trail CASCADE",
        ],
    );
}

#[test]
fn without_a_plan_the_database_may_be_any() {
    let mut apart = Apart::new();
    let mut admin = apart.policy_db.admin();
    admin.load(r#"forbid resource database "another""#);
    apart.assert_decides("allow", &["SELECT 1"]);
    apart.assert_decides("deny", &["SHOW work_mem"]);
    admin.run("SELECT pg_policy.unload_pack('risk')");
    admin.load(r#"permit resource database "*""#);
    apart.assert_decides("allow", &["SELECT 1", "SHOW work_mem"]);
}

#[test]
fn operations_follow_views_partitions_and_foreign_keys() {
    let mut apart = Apart::with_indirections();
    apart.data.run(
        "ALTER TABLE teams ADD name text;
         CREATE TABLE tickets (id int DEFAULT leave_trail(1), number serial, body text);
         CREATE TABLE zones (id int PRIMARY KEY) PARTITION BY LIST (id);
         CREATE TABLE zone_1 PARTITION OF zones FOR VALUES IN (1);
         CREATE TABLE sites (zone int REFERENCES zones ON DELETE CASCADE) PARTITION BY LIST (zone);
         CREATE TABLE site_1 PARTITION OF sites FOR VALUES IN (1);
         CREATE TEMP TABLE scratch (id int)",
    );
    for (sql, expected) in [
        ("SELECT 1", "SELECT -"),
        ("TABLE scratch", "SELECT pg_temp.scratch"),
        (
            "TABLE contact_list",
            "SELECT contact_list, SELECT contacts, SELECT customers",
        ),
        ("TABLE people", "SELECT managers, SELECT people"),
        ("SELECT FROM pg_locks", "SELECT pg_catalog.pg_locks"),
        (
            "INSERT INTO tickets (body) VALUES ('it''s \\')",
            "INSERT tickets",
        ),
        (
            "INSERT INTO trail VALUES ('') RETURNING *",
            "INSERT trail, SELECT trail",
        ),
        (
            "INSERT INTO events VALUES (2025)",
            "INSERT events, INSERT events_2024, INSERT events_2024_rest, INSERT events_2025",
        ),
        (
            "DELETE FROM teams",
            "DELETE teams, UPDATE members, SELECT teams",
        ),
        (
            "UPDATE teams SET id = 2",
            "UPDATE members, UPDATE teams, SELECT teams",
        ),
        ("UPDATE teams SET name = ''", "UPDATE teams, SELECT teams"),
        (
            "INSERT INTO teams VALUES (1) ON CONFLICT (id) DO UPDATE SET id = 2",
            "UPDATE members, UPDATE teams, INSERT teams, SELECT teams",
        ),
        (
            "DELETE FROM zone_1",
            "DELETE site_1, DELETE sites, DELETE zone_1, SELECT zone_1",
        ),
        ("TABLE missing", "SELECT *, SELECT missing"),
    ] {
        assert_eq!(apart.operations(sql), expected, "{sql}");
    }
}

#[test]
fn the_policy_databases_own_objects_play_no_part() {
    let mut apart = Apart::new();
    apart.policy_db.superuser().run(
        "CREATE TABLE secret (id int);
         CREATE TABLE extra () INHERITS (secret);
         CREATE VIEW orders AS TABLE secret;
         CREATE FUNCTION purge_orders(int) RETURNS int LANGUAGE sql IMMUTABLE AS 'SELECT 1';
         CREATE FUNCTION customer_spend(int) RETURNS int LANGUAGE sql VOLATILE AS 'SELECT 1'",
    );
    assert_eq!(
        apart.operations("SELECT customer_spend(1) FROM orders"),
        "SELECT orders"
    );
    assert_eq!(apart.operations("TRUNCATE secret"), "TRUNCATE secret");
    assert_eq!(
        apart.inspect("EXPLAIN ANALYZE SELECT purge_orders(1)")["statement_type"],
        "CALL"
    );

    apart
        .policy_db
        .admin()
        .load(r#"forbid resource table "public.secret""#);
    let allowed = apart.decide("DELETE FROM orders WHERE id = 1");
    assert_eq!(
        apart.pep.settle(&allowed, &json!({"public.extra": 1}))["allowed"],
        true
    );
}

#[test]
fn what_does_not_fit_the_text_counts_against_it() {
    let mut apart = Apart::new();
    let (plan, facts) = apart.explain("SELECT 1").unwrap();
    let found: Value = apart
        .pep
        .one(&inspection_from("DELETE FROM orders", &plan, &facts));
    assert_eq!(
        (&found["rows"], &found["resolved"]),
        (&Value::Null, &json!(false))
    );

    apart.data.run("SET standard_conforming_strings = off");
    let hidden = r"SELECT 'a\', '; SELECT 1 --', purge_orders(1) --'";
    let (plan, facts) = apart.explain("SELECT 1").unwrap();
    let found: Value = apart.pep.one(&inspection_from(hidden, &plan, &facts));
    assert_eq!(found["statement_type"], "UNKNOWN");
}

#[test]
fn a_malformed_plan_or_facts_is_refused_and_a_deep_plan_is_read() {
    let mut apart = Apart::new();
    let sql = "DELETE FROM orders WHERE status = 'canary'";
    let (plan, facts) = apart.explain(sql).unwrap();
    let with = |whole: &Value, path: &str, value: Value| {
        let mut changed = whole.clone();
        *changed.pointer_mut(path).expect(path) = value;
        changed
    };
    for bad in [
        Value::Null,
        json!({}),
        json!([{}]),
        json!([7]),
        with(&plan, "/0/Plan/Schema", Value::Null),
        with(&plan, "/0/Plan/Operation", json!("Vanish")),
        with(&plan, "/0/Plan/Plans", json!([])),
        with(&plan, "/0/Plan/Plans/0/Plan Rows", json!(-1)),
        with(&plan, "/0/Plan/Plans/0/Plan Rows", json!("1")),
    ] {
        apart
            .pep
            .fails(&inspection_from(sql, &bad, &facts), BAD_ARGUMENT);
    }
    for bad in [
        Value::Null,
        json!({}),
        plan.clone(),
        with(&facts, "/database", json!("")),
        with(&facts, "/relations/0/name", json!("x".repeat(2000))),
    ] {
        apart
            .pep
            .fails(&inspection_from(sql, &plan, &bad), BAD_ARGUMENT);
    }
    assert!(!apart.policy_db.cluster.log().contains("status = 'canary'"));

    let huge = with(&plan, "/0/Plan/Plans/0/Plan Rows", json!(1e100));
    assert_eq!(
        apart.pep.one::<Value>(&inspection_from(sql, &huge, &facts))["rows"],
        Value::Null
    );
    let node = r#"{"Node Type": "Result", "Plans": ["#;
    let deep = format!(
        r#"[{{"Plan": {}{}{}}}]"#,
        node.repeat(2000),
        plan[0]["Plan"],
        "]}".repeat(2000)
    );
    let call = format!(
        "SELECT pg_policy.inspect_plan('SELECT 1', {}, {})",
        quote(deep),
        quote(&facts)
    );
    assert_eq!(apart.pep.one::<Value>(&call)["statement_type"], "DELETE");
}
