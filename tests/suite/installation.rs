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
