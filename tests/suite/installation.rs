//! CREATE EXTENSION and DROP EXTENSION.

use crate::harness::*;

#[test]
fn a_migration_can_install_load_and_decide_in_one_transaction() {
    let db = Db::empty("");
    let mut superuser = db.superuser();
    superuser.run("BEGIN; CREATE EXTENSION pg_policy");
    superuser.load(PERMIT_ALL);
    let result = superuser.evaluate(tool("search"));
    assert_eq!(result["decision"], "allow");
    superuser.run("COMMIT");

    assert_eq!(db.auditor().audit_row(&result)["decision"], "allow");
    assert_eq!(db.audit_rows("admin"), 1);
    db.pep().run(EVALUATE);
    db.assert_audit_intact();
}

#[test]
fn a_migration_that_rolls_back_leaves_nothing_for_the_next() {
    let db = Db::empty("");
    let mut superuser = db.superuser();
    superuser.run("BEGIN; CREATE EXTENSION pg_policy");
    superuser.load(PERMIT_ALL);
    superuser.run(EVALUATE);
    superuser.run("ROLLBACK; CREATE EXTENSION pg_policy");

    assert_eq!(superuser.decision(tool("search")), "deny");
    assert_eq!(db.auditor().count("pg_policy.audit_logs"), 1);
}

#[test]
fn dropping_and_creating_again_starts_afresh_under_open_connections() {
    let db = Db::with_policies(PERMIT_ALL);
    let mut pep = db.pep();
    assert_eq!(pep.decision(tool("search")), "allow");
    db.superuser()
        .run("DROP EXTENSION pg_policy; CREATE EXTENSION pg_policy");

    let result = pep.evaluate(tool("search"));
    assert_eq!(result["decision"], "deny");
    assert_eq!(db.auditor().audit_row(&result)["seq"], 1);
    db.assert_audit_intact();
}

#[test]
fn installing_does_not_leave_the_system_catalogs_writable() {
    let db = Db::empty("");
    let mut superuser = db.superuser();
    superuser.run("BEGIN; CREATE EXTENSION pg_policy");
    assert_eq!(
        superuser.one::<String>("SHOW allow_system_table_mods"),
        "off"
    );
}

#[test]
fn a_database_in_sql_ascii_works() {
    let db = Db::empty("TEMPLATE template0 ENCODING 'SQL_ASCII'").with_extension();
    db.admin()
        .load(r#"policy "p" permit principal agent "zoë""#);
    assert_eq!(db.pep().decision(tool("search").by("zoë")), "allow");
    db.assert_audit_intact();
}

#[test]
fn a_database_in_another_encoding_is_refused() {
    let db = Db::empty("TEMPLATE template0 ENCODING 'LATIN1'");
    let error = db.superuser().fails(
        "CREATE EXTENSION pg_policy",
        SqlState::FEATURE_NOT_SUPPORTED,
    );
    assert!(error.to_string().contains("UTF8"), "{error}");
}

#[test]
fn a_publication_of_all_tables_and_the_extension_refuse_each_other() {
    const REFUSED: SqlState = SqlState::OBJECT_NOT_IN_PREREQUISITE_STATE;
    let db = Db::empty_on_own_cluster(&["wal_level=logical"]);
    let subscriber = db.sibling("");
    let (mut superuser, mut copy) = (db.superuser(), subscriber.superuser());
    superuser
        .run("CREATE TABLE notes (id int PRIMARY KEY); CREATE PUBLICATION feed FOR ALL TABLES");
    // Within one cluster, a subscription cannot make its own slot.
    superuser.run("SELECT pg_create_logical_replication_slot('feed', 'pgoutput')");
    copy.run("CREATE TABLE notes (id int PRIMARY KEY)");
    copy.run(&format!(
        "CREATE SUBSCRIPTION feed CONNECTION '{}' PUBLICATION feed
         WITH (create_slot = false, copy_data = false)",
        db.url("postgres")
    ));
    let error = superuser.fails("CREATE EXTENSION pg_policy", REFUSED);
    assert!(error.message().contains("publication feed"), "{error}");

    superuser.run("DROP PUBLICATION feed; CREATE PUBLICATION feed FOR TABLE notes");
    superuser.run("CREATE EXTENSION pg_policy; SELECT pg_policy.add_signing_key()");
    superuser.run("INSERT INTO notes VALUES (1)");
    wait_until("the subscriber has the row", || copy.count("notes") == 1);

    superuser.fails("CREATE PUBLICATION later FOR ALL TABLES", REFUSED);
    superuser.fails(
        "ALTER PUBLICATION feed ADD TABLE pg_policy.signing_keys",
        REFUSED,
    );
}

#[test]
fn installing_names_the_roles_that_can_no_longer_dump() {
    let db = Db::empty_on_own_cluster(&[]);
    db.superuser().run(
        "CREATE TABLE notes (); CREATE TABLE orders ();
         CREATE ROLE reads_all LOGIN IN ROLE pg_read_all_data;
         CREATE ROLE bypasses LOGIN BYPASSRLS IN ROLE pg_read_all_data;
         CREATE ROLE granted LOGIN; GRANT SELECT ON notes, orders TO granted;
         CREATE ROLE clerk LOGIN; GRANT SELECT ON notes TO clerk",
    );
    let can_dump = || {
        ["bypasses", "clerk", "granted", "reads_all"].map(|role| {
            let dump = db.program("pg_dump").args(["--username", role]).output();
            dump.unwrap().status.success()
        })
    };
    assert_eq!(can_dump(), [true, false, true, true]);
    let mut psql = db.program("psql");
    let install = psql
        .args(["--command", "CREATE EXTENSION pg_policy"])
        .output();
    let warning = String::from_utf8(install.unwrap().stderr).unwrap();
    assert!(
        warning.contains("will now fail as: granted, reads_all\n"),
        "{warning}"
    );
    assert_eq!(can_dump(), [true, false, false, false]);

    db.superuser().run(
        "GRANT pg_read_all_data TO granted; ALTER ROLE granted BYPASSRLS; ALTER ROLE reads_all BYPASSRLS",
    );
    assert_eq!(can_dump(), [true, false, true, true]);
}
