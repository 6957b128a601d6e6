//! A write that cannot be undone says why, and is never half undone.

use super::*;

impl Site {
    #[track_caller]
    fn assert_obstacle(&mut self, id: &str, obstacle: &str) {
        let listed = self.listed(id);
        assert_eq!(listed["obstacle"], obstacle, "{listed}");
        assert_eq!(listed["undoable"], false);
        self.assert_conflicts(id, &[obstacle]);
    }

    #[track_caller]
    fn assert_write_has_obstacle(&mut self, sql: &str, obstacle: &str) {
        let known = self.changes().len();
        let id = self.write(sql);
        assert!(self.changes().len() > known, "{sql} has no change");
        self.assert_obstacle(&id, obstacle);
    }
}

#[test]
fn a_write_of_more_than_change_max_rows_keeps_its_text_and_counts() {
    let mut site = Site::with(SHOP);
    site.db.admin().set("change_max_rows", "3");
    site.assert_round_trip("DELETE FROM customers WHERE id = 1");
    let id = site.write("DELETE FROM customers WHERE id IN (1, 3)");
    site.assert_obstacle(&id, "too_large");
    let listed = site.listed(&id);
    assert_eq!(
        listed["statement"],
        "DELETE FROM customers WHERE id IN (1, 3)"
    );
    let counts = json!({"public.customers": 2, "public.orders": 2});
    assert_eq!(listed["rows_by_table"], counts);
}

#[test]
fn rows_that_an_exception_block_takes_back_do_not_spoil_a_change() {
    let mut site = Site::with(SHOP);
    site.assert_round_trip(
        "DO $$BEGIN UPDATE orders SET total = 0;
                    BEGIN DELETE FROM customers; RAISE 'no'; EXCEPTION WHEN others THEN END; END$$",
    );
}

#[test]
fn ddl_and_truncate_cannot_be_undone_wherever_they_run() {
    let mut site = Site::with(SHOP);
    (site.agent).run("ALTER DEFAULT PRIVILEGES GRANT SELECT ON TABLES TO PUBLIC");
    for (sql, obstacle) in [
        ("CREATE TABLE copy AS TABLE orders", "ddl"),
        (
            "DO $$BEGIN UPDATE orders SET total = 0; DROP TABLE copy; END$$",
            "ddl",
        ),
        (
            "DO $$BEGIN UPDATE orders SET total = 1; TRUNCATE orders; END$$",
            "truncate",
        ),
        ("TRUNCATE customers CASCADE", "truncate"),
    ] {
        site.assert_write_has_obstacle(sql, obstacle);
    }
}

#[test]
fn an_unlogged_table_is_noticed_however_the_write_reaches_it() {
    let mut site = Site::with(&format!(
        "{SHOP};
         CREATE UNLOGGED TABLE visits (customer_id int REFERENCES customers ON DELETE CASCADE);
         INSERT INTO visits VALUES (3);
         CREATE FUNCTION visit() RETURNS trigger LANGUAGE plpgsql AS
             'BEGIN INSERT INTO visits VALUES (NULL); RETURN NULL; END';
         CREATE TRIGGER visit AFTER INSERT ON orders EXECUTE FUNCTION visit();
         CREATE TABLE split (id int) PARTITION BY LIST (id);
         CREATE TABLE lasting PARTITION OF split FOR VALUES IN (1);
         CREATE UNLOGGED TABLE fleeting PARTITION OF split DEFAULT"
    ));
    site.assert_round_trip("INSERT INTO split VALUES (1)");
    for sql in [
        "INSERT INTO visits VALUES (1)",
        "DELETE FROM customers WHERE id = 3",
        "INSERT INTO orders VALUES (30), (31)",
        "WITH v AS (INSERT INTO visits VALUES (1)) UPDATE orders SET total = 0",
        "WITH o AS (UPDATE orders SET total = 1) INSERT INTO visits VALUES (1)",
        "INSERT INTO split VALUES (1), (2)",
        "UPDATE split SET id = 3 WHERE id = 1",
        "UPDATE split SET id = 1 WHERE id = 3",
    ] {
        site.assert_write_has_obstacle(sql, "unlogged_table");
    }
    site.copy_in("split", "1\n2\n").unwrap();
    let id = site.changes().pop().unwrap();
    site.assert_obstacle(&id, "unlogged_table");
}

#[test]
fn a_temporary_table_is_no_obstacle() {
    let mut site = Site::with(SHOP);
    site.agent.run("CREATE TEMP TABLE picked (id int)");
    let before = site.contents();
    let id = site.write(
        "WITH gone AS (DELETE FROM orders RETURNING id) INSERT INTO picked SELECT id FROM gone",
    );
    site.undo(&id);
    assert_eq!(site.contents(), before);
}

#[test]
#[ignore = "needs the extension postgres_fdw"]
fn a_write_to_a_foreign_table_cannot_be_undone() {
    let mut site = Site::with(SHOP);
    site.db.superuser().run(&format!(
        "CREATE EXTENSION postgres_fdw;
         CREATE SERVER itself FOREIGN DATA WRAPPER postgres_fdw OPTIONS (host '{}', dbname '{}');
         CREATE USER MAPPING FOR PUBLIC SERVER itself OPTIONS (user '{}', password_required 'false');
         CREATE FOREIGN TABLE remote (id int) SERVER itself OPTIONS (table_name 'customers');
         GRANT ALL ON remote TO PUBLIC",
        site.db.cluster.home().display(),
        site.db.name,
        site.owner.role
    ));
    site.assert_write_has_obstacle("INSERT INTO remote VALUES (4)", "foreign_table");
}

#[test]
fn a_write_with_an_outside_effect_cannot_be_undone() {
    let mut site = Site::with(&format!("{SHOP}; CREATE SEQUENCE numbers"));
    site.assert_round_trip("UPDATE orders SET total = nextval('numbers')");
    let sql = "UPDATE orders SET total = setval('numbers', 100)";
    site.assert_write_has_obstacle(sql, "outside_effect");
}

/// Makes a write wait while two checkpoints pass, and returns its change.
fn write_across_checkpoints(settings: &[&str]) -> (Site, String) {
    let mut site = Site::in_database(Db::on_own_cluster(settings), SHOP);
    let (pid, mut superuser) = (site.agent.pid(), site.db.superuser());
    site.owner
        .run("BEGIN; SELECT FROM orders WHERE id = 20 FOR UPDATE");
    std::thread::scope(|scope| {
        scope.spawn(|| site.agent.run("UPDATE orders SET total = 0"));
        site.db.wait_until_blocked(pid);
        for sql in ["SELECT pg_switch_wal()", "CHECKPOINT"].repeat(2) {
            superuser.run(sql);
        }
        site.owner.run("COMMIT");
    });
    assert_eq!(site.owner.count("orders WHERE total = 0"), 3);
    let id = site.changes().remove(0);
    (site, id)
}

#[test]
fn a_write_whose_wal_has_been_recycled_stands_but_cannot_be_undone() {
    let (mut site, id) = write_across_checkpoints(&[]);
    site.assert_obstacle(&id, "unreadable");
}

#[test]
fn a_write_whose_wal_the_server_keeps_can_be_undone_after_checkpoints() {
    let (mut site, _) = write_across_checkpoints(&["wal_keep_size=1GB"]);
    site.approver.json(UNDO_ALL);
    assert_eq!(site.owner.count("orders WHERE total = 0"), 0);
}

#[test]
fn a_change_that_is_undone_erased_or_expired_says_so() {
    let mut site = Site::with(SHOP);
    let [undone, erased, expired] =
        [10, 11, 20].map(|id| site.write(&format!("DELETE FROM orders WHERE id = {id}")));
    site.undo(&undone);
    site.assert_obstacle(&undone, "undone");
    let mut admin = site.db.admin();
    admin.run(r#"SELECT pg_policy.erase_changes('orders', '{"id": 11}')"#);
    site.assert_obstacle(&erased, "erased");
    admin.set("change_retention", "off");
    site.assert_obstacle(&expired, "expired");
    site.db.assert_audit_intact();
}

#[test]
fn an_erasure_finds_a_row_from_before_its_table_had_that_key() {
    let mut site =
        Site::with("CREATE TABLE t (id int, name text); INSERT INTO t VALUES (1, 'Ann')");
    let id = site.write("UPDATE t SET name = 'Anne'");
    site.owner.run("ALTER TABLE t ADD PRIMARY KEY (id)");
    let erase = r#"pg_policy.erase_changes('t', '{"id": 1}')"#;
    assert_eq!(site.db.admin().json(erase), 1);
    site.assert_obstacle(&id, "erased");
    site.db.assert_audit_intact();
}
