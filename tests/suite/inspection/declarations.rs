//! `declare_function` corrects a function's volatility.

use super::*;

fn declaration(signature: &str, read_only: &str) -> String {
    format!("SELECT pg_policy.declare_function('{signature}', {read_only})")
}

#[test]
fn a_declaration_overrides_volatility_both_ways_until_it_is_forgotten() {
    let (db, mut agent) = shop();
    let mut admin = db.admin();
    for (signature, sql, by_catalog) in [
        ("leave_trail(int)", "SELECT !! 1", false),
        ("customer_spend(bigint)", "SELECT customer_spend(1)", true),
        ("pg_sleep(float8)", "SELECT pg_sleep(1)", true),
    ] {
        assert_eq!(agent.inspect(sql)["read_only"], by_catalog, "{sql}");
        admin.run(&declaration(signature, &(!by_catalog).to_string()));
        assert_eq!(agent.inspect(sql)["read_only"], !by_catalog, "{sql}");
        admin.run(&declaration(signature, "NULL"));
        assert_eq!(agent.inspect(sql)["read_only"], by_catalog, "{sql}");
    }
}

#[test]
fn a_declaration_counts_for_every_role_once_it_commits_and_is_recorded() {
    let (db, _owner) = shop();
    let (mut admin, mut anyone) = (db.admin(), db.login("anyone", &[]));
    let recorded = db.audit_rows("admin");
    for (end, read_only) in [("ROLLBACK", false), ("COMMIT", true)] {
        admin.run(&format!(
            "BEGIN; {}",
            declaration("leave_trail(int)", "true")
        ));
        assert_eq!(anyone.inspect("SELECT leave_trail(1)")["read_only"], false);
        admin.run(end);
        assert_eq!(
            anyone.inspect("SELECT leave_trail(1)")["read_only"],
            read_only
        );
    }
    wait_until("the declaration is in the log", || {
        db.audit_rows("admin") == recorded + 1
    });
}

#[test]
fn a_declaration_covers_neither_an_overload_nor_a_namesake() {
    let (db, mut agent) = shop();
    agent.run(
        "CREATE FUNCTION leave_trail(text) RETURNS int LANGUAGE sql AS 'SELECT 1';
         CREATE SCHEMA other;
         CREATE FUNCTION other.leave_trail(int) RETURNS int LANGUAGE sql AS 'SELECT 1'",
    );
    db.admin().run(&declaration("leave_trail(int)", "true"));
    agent.run("SET search_path = other, public");
    for sql in ["SELECT leave_trail('x'::text)", "SELECT leave_trail(1)"] {
        assert_eq!(agent.inspect(sql)["statement_type"], "CALL", "{sql}");
    }
}
