//! A PEP that runs statements as a bound role hands each decision over to the server.

use std::sync::mpsc::{self, Receiver};

use super::*;

const MASS_DELETE: &str = "DELETE FROM orders WHERE id <= 100";

/// A PEP for agent "ada", with a connection of each kind.
struct Pep {
    policy: Conn,
    data: Conn,
    notices: Receiver<String>,
}

impl Pep {
    fn new(shop: &Shop) -> Self {
        let (sender, notices) = mpsc::channel();
        let client = Config::new()
            .host_path(shop.db.cluster.home())
            .dbname(&shop.db.name)
            .user(&shop.role)
            .notice_callback(move |notice| {
                _ = sender.send(format!("{}: {}", notice.severity(), notice.message()));
            })
            .connect(NoTls)
            .unwrap();
        let role = shop.role.clone();
        Self {
            policy: shop.db.pep(),
            data: Conn { client, role },
            notices,
        }
    }

    fn inspect(&mut self, sql: &str) -> Value {
        self.data
            .run("BEGIN READ ONLY; SET LOCAL statement_timeout = 30000");
        let row = self
            .data
            .client
            .query_one("SELECT pg_policy.inspect_sql($1)", &[&sql]);
        self.data.run("ROLLBACK");
        row.unwrap().get(0)
    }

    fn decide(&mut self, sql: &str) -> Value {
        let (inspection, sql) = (quote(self.inspect(sql)), quote(sql));
        self.policy.one(&format!(
            "SELECT pg_policy.evaluate_inspection('ada', {sql}, {inspection}, session_id => 's1')"
        ))
    }

    #[track_caller]
    fn allowed(&mut self, sql: &str) -> String {
        let decision = self.decide(sql);
        assert_eq!(decision["allowed"], true, "{decision}");
        decision["log_id"].as_str().unwrap().to_owned()
    }

    /// Opens a transaction, and tells whether the server took the decision.
    #[track_caller]
    fn offer(&mut self, id: &str) -> bool {
        self.data
            .run(&format!("BEGIN; SET LOCAL pg_policy.decision = '{id}'"));
        let notices: Vec<_> = self.notices.try_iter().collect();
        let confirmation =
            format!("INFO: pg_policy governs the next statement under decision {id}");
        assert!(
            notices.iter().all(|notice| *notice == confirmation),
            "{notices:?}"
        );
        !notices.is_empty()
    }

    /// Has `decided` allowed, and runs `sent` under that decision.
    #[track_caller]
    fn run_as(&mut self, decided: &str, sent: &str) -> Result<u64, Box<DbError>> {
        let id = self.allowed(decided);
        assert!(self.offer(&id));
        let rows = self.data.client.execute(sent, &[]);
        let end = match rows {
            Ok(_) => "CLOSE ALL; SET CONSTRAINTS ALL IMMEDIATE; COMMIT",
            Err(_) => "ROLLBACK",
        };
        self.data.run(end);
        rows.map_err(|error| Box::new(error.as_db_error().unwrap().clone()))
    }

    #[track_caller]
    fn run(&mut self, sql: &str) -> Result<u64, Box<DbError>> {
        self.run_as(sql, sql)
    }
}

fn of_ada(shop: &Shop, column: &str, kind: &str) -> Vec<String> {
    shop.db.auditor().column(&format!(
        "SELECT {column} FROM pg_policy.audit_logs WHERE kind = '{kind}' AND user_id = 'ada' ORDER BY seq"
    ))
}

/// The decisions under the binding that were more than a look-up.
fn decided_again(shop: &Shop) -> i64 {
    shop.db
        .auditor()
        .count("pg_policy.audit_logs WHERE user_id = 'bot' AND matched_policies <> '{}'")
}

#[test]
fn a_write_is_decided_and_charged_once_as_the_peps_principal() {
    let mut shop = Shop::with_risk_pack();
    let mut pep = Pep::new(&shop);
    assert_eq!(pep.run("DELETE FROM orders WHERE id <= 12"), Ok(12));
    assert_eq!(
        pep.run("DELETE FROM orders WHERE id IN (13, 14, 15, 16, 17, 18, 19, 20)"),
        Ok(8)
    );
    assert_eq!(
        pep.decide("DELETE FROM orders WHERE id = 21")["decision"],
        "require_approval"
    );
    assert_eq!(shop.owner.count("orders"), 9980);
    let outcomes = of_ada(
        &shop,
        "concat_ws(' ', status, session_id, details -> 'rows')",
        "outcome",
    );
    assert_eq!(outcomes, ["settled s1 12", "settled s1 8"]);
    assert_eq!(of_ada(&shop, "decision", "decision").len(), 3);
    assert_eq!(decided_again(&shop), 0);
    assert_eq!(shop.deletions_left(), 20);
}

#[test]
fn one_approval_is_enough_and_serves_once() {
    let mut shop = Shop::with_risk_pack();
    let mut pep = Pep::new(&shop);
    for (sql, rows_left) in [(MASS_DELETE, 9900), ("TRUNCATE orders", 0)] {
        shop.db.approver().approve(&request_id(&pep.decide(sql)));
        pep.run(sql).unwrap();
        assert_eq!(shop.owner.count("orders"), rows_left);
    }
    assert_eq!(shop.db.approver().count("pg_policy.access_requests"), 2);
    assert_eq!(
        pep.decide("TRUNCATE orders")["decision"],
        "require_approval"
    );
}

#[test]
fn the_server_settles_on_the_real_count() {
    let mut shop = Shop::with_risk_pack();
    shop.outdate_statistics();
    let (mut pep, sql) = (Pep::new(&shop), "DELETE FROM orders WHERE status = 'stale'");
    let error = pep.run(sql).unwrap_err();
    assert!(
        *error.code() == REFUSED && error.message().starts_with(HELD),
        "{error:?}"
    );
    let hold = shop.pending(&hold_id(&error));
    assert_eq!(
        (&hold["user_id"], &hold["impact"]["rows"]),
        (&json!("ada"), &json!(5000))
    );
    assert_eq!(shop.owner.count("orders"), 10_000);

    shop.db.approver().approve(&hold_id(&error));
    assert_eq!(pep.run(sql), Ok(5000));
}

#[test]
fn nested_code_is_judged_under_the_peps_principal() {
    let shop = Shop::with(
        r#"policy "not_ada" forbid principal agent "ada" resource table "public.orders""#,
    );
    let error = Pep::new(&shop).run("SELECT customer_spend(1)").unwrap_err();
    assert!(error.message().starts_with(DENIED), "{error:?}");
    shop.agent().run("SELECT customer_spend(1)");
}

#[test]
fn max_rows_is_left_to_the_pep() {
    let shop = Shop::with(r#"policy "cap" guide action tool "*" max_rows 5"#);
    let mut pep = Pep::new(&shop);
    assert_eq!(pep.run("SELECT id FROM orders LIMIT 9"), Ok(9));
    assert_eq!(
        pep.run("SELECT customer_spend(id) FROM customers LIMIT 9"),
        Ok(9)
    );
    pep.data.fails(
        "SELECT id FROM orders LIMIT 9",
        SqlState::PROGRAM_LIMIT_EXCEEDED,
    );
}

fn shop_for_ada_alone() -> Shop {
    let shop = Shop::without_policies();
    shop.db.admin().load(
        r#"policy "ada" permit principal agent "ada"
           policy "small" forbid when { context.blast_radius == "broad" }"#,
    );
    shop
}

#[test]
fn only_the_text_that_was_decided_runs_under_the_decision() {
    let shop = shop_for_ada_alone();
    let mut pep = Pep::new(&shop);
    let decided = "/* why */ SELECT 'a  b' FROM orders WHERE id = 1 ; -- done\n";
    for same in [decided, "SELECT 'a  b'\r\n  FROM orders WHERE id=1"] {
        assert_eq!(pep.run_as(decided, same), Ok(1), "{same}");
    }
    for other in [
        "SELECT 'a  b' FROM orders WHERE id = 2",
        "SELECT 'a b' FROM orders WHERE id = 1",
        "SELECT 'a  b' FROM customers WHERE id = 1",
    ] {
        let error = pep.run_as(decided, other).unwrap_err();
        assert!(error.message().starts_with(DENIED), "{other}\n{error:?}");
    }
    for sql in [
        "EXPLAIN (FORMAT JSON) SELECT * FROM orders;",
        "SHOW work_mem",
    ] {
        pep.run(sql).expect(sql);
    }
}

#[test]
fn an_id_serves_once_and_only_if_it_was_decided_for_a_bound_session() {
    let shop = shop_for_ada_alone();
    let (mut pep, read) = (Pep::new(&shop), "SELECT count(*) FROM orders");
    let id = pep.allowed(read);
    assert!(pep.offer(&id));
    pep.data.run(read);
    refusal(&mut pep.data, read, DENIED);
    pep.data.run("ROLLBACK");

    let lapsed = pep.allowed(read);
    assert!(pep.offer(&lapsed));
    pep.data.run("COMMIT");
    refusal(&mut pep.data, read, DENIED);

    let insert = "INSERT INTO notes VALUES (2)";
    let unbound: Value = pep
        .policy
        .one(&format!("SELECT pg_policy.evaluate_sql('ada', '{insert}')"));
    assert_eq!(unbound["allowed"], true, "{unbound}");
    let unbound = unbound["log_id"].as_str().unwrap();
    for id in [
        &id,
        &lapsed,
        unbound,
        "00000000-0000-0000-0000-000000000000",
        "none",
    ] {
        assert!(!pep.offer(id), "{id}");
        refusal(&mut pep.data, read, DENIED);
        pep.data.run("ROLLBACK");
    }
    pep.policy
        .run(&format!("SELECT pg_policy.settle('{unbound}', '{{}}')"));
}

#[test]
fn an_approval_does_not_follow_the_text_to_another_table() {
    let mut shop = Shop::with_risk_pack();
    shop.db.superuser().run(&format!(
        "CREATE SCHEMA other; CREATE TABLE other.orders AS TABLE orders;
         GRANT USAGE ON SCHEMA other TO PUBLIC; GRANT ALL ON other.orders TO {}, {}",
        shop.role, shop.owner.role
    ));
    let mut pep = Pep::new(&shop);
    shop.db
        .approver()
        .approve(&request_id(&pep.decide(MASS_DELETE)));
    let id = pep.allowed(MASS_DELETE);
    assert!(pep.offer(&id));
    pep.data.run("SET LOCAL search_path = other");
    refusal(&mut pep.data, MASS_DELETE, HELD);
    assert_eq!(shop.owner.count("other.orders"), 10_000);
}

#[test]
fn a_write_that_fails_or_never_runs_is_refunded() {
    let mut shop = Shop::with_risk_pack();
    shop.owner
        .run(&format!("REVOKE DELETE ON notes FROM {}", shop.role));
    let mut pep = Pep::new(&shop);
    pep.run("DELETE FROM orders WHERE id <= 15 RETURNING 1 / (id - 9)")
        .unwrap_err();
    pep.run("DELETE FROM notes").unwrap_err();
    wait_until("both failures are recorded", || {
        of_ada(&shop, "status", "outcome").len() == 2
    });
    let id = pep.allowed("DELETE FROM orders WHERE id <= 15");
    assert!(pep.offer(&id));
    pep.data.run("COMMIT");
    assert_eq!(
        of_ada(&shop, "status", "outcome"),
        ["error", "error", "unused"]
    );
    assert_eq!(pep.run("DELETE FROM orders WHERE id <= 20"), Ok(20));
}

#[test]
fn a_decision_of_another_database_is_not_taken() {
    let (shop, elsewhere) = (Shop::with_risk_pack(), Db::with_policies(PERMIT_ALL));
    let mut pep = Pep {
        policy: elsewhere.pep(),
        ..Pep::new(&shop)
    };
    let id = pep.allowed(ONE_ROW);
    assert!(!pep.offer(&id));
    pep.data.run(ONE_ROW);
    assert_eq!(shop.logged("outcome").len(), 1);
    pep.policy.run(&format!(
        "SELECT pg_policy.settle('{id}', '{{\"public.orders\": 1}}')"
    ));
}

#[test]
fn inspection_shows_an_estimate_only_to_a_role_that_may_explain() {
    let mut shop = shop_for_ada_alone();
    let mut pep = Pep::new(&shop);
    let sealed = pep.inspect(ONE_ROW);
    assert_eq!(sealed["bound"], true);
    assert_eq!(
        (&sealed["rows"], &sealed["blast_radius"]),
        (&Value::Null, &json!("broad"))
    );
    assert_eq!(pep.run(ONE_ROW), Ok(1));
    assert_eq!(pep.decide(MASS_DELETE)["decision"], "deny");

    shop.db.admin().load(PERMIT_ALL);
    assert_eq!(pep.inspect(ONE_ROW)["rows"], 1);
    assert_eq!(
        shop.owner
            .json("pg_policy.inspect_sql('SELECT 1')")
            .get("bound"),
        None
    );
}

#[test]
fn inspection_excuses_nothing_else() {
    let mut shop = Shop::without_policies();
    let before = shop.rows();
    assert_all_denied(
        &mut shop.agent(),
        &[
            "SELECT pg_policy.inspect_sql(email) FROM customers",
            "SELECT pg_policy.inspect_sql('SELECT 1'), purge_orders(1)",
            "SELECT pg_policy.inspect_sql(customer_spend(1)::text)",
            "SELECT pg_policy.inspect_sql(set_config('app.tenant_id', 'x', false))",
            "SELECT pg_policy.inspect_sql('DELETE FROM orders WHERE total > customer_spend(1)')",
            "WITH gone AS (DELETE FROM orders) SELECT pg_policy.inspect_sql('SELECT 1')",
        ],
    );
    assert_eq!(shop.rows(), before);
}

#[test]
fn a_peps_catalog_queries_need_no_policy() {
    assert_all_run(
        &mut Shop::without_policies().agent(),
        &[
            "SELECT n.nspname, c.relname, pg_stat_get_xact_tuples_inserted(c.oid),
                    pg_stat_get_xact_tuples_updated(c.oid), pg_stat_get_xact_tuples_deleted(c.oid)
             FROM pg_locks l JOIN pg_class c ON c.oid = l.relation
             JOIN pg_namespace n ON n.oid = c.relnamespace
             WHERE l.pid = pg_backend_pid() AND current_setting('track_counts')::bool",
            "SELECT obj_description(attrelid, 'pg_class'), col_description(attrelid, attnum),
                    pg_get_expr(adbin, adrelid), has_column_privilege(attrelid, attnum, 'SELECT')
             FROM pg_attribute LEFT JOIN pg_attrdef ON (adrelid, adnum) = (attrelid, attnum)
             WHERE attrelid = to_regclass('orders')",
            "SELECT pg_get_indexdef(indexrelid) FROM pg_index UNION SELECT pg_get_constraintdef(oid) FROM pg_constraint",
            "SELECT rolsuper, pg_has_role(oid, 'MEMBER'), (SELECT count(*) FROM pg_extension) FROM pg_roles",
            "SELECT to_regprocedure('pg_policy.inspect_sql(text)') IS NOT NULL",
            "SELECT has_table_privilege('orders', 'SELECT')",
            "SELECT format_type(id, NULL) FROM unnest('{23,25}'::oid[]) AS id",
        ],
    );
}
