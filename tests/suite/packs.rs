//! The shipped packs, as loaded into a server.

use std::fs;

use crate::harness::*;

fn with_packs(names: &[&str]) -> Db {
    let db = Db::new();
    for name in names {
        db.admin()
            .run(&format!("SELECT pg_policy.load_pack('{name}')"));
    }
    db
}

fn sql(statement_type: &str) -> Request {
    let context =
        json!({"statement_type": statement_type, "tenant_id": "acme", "acting_for": "ann"});
    tool("execute_sql").with(context)
}

#[test]
fn every_pack_in_the_repository_is_shipped_and_passes_its_own_tests() {
    let db = Db::new();
    let mut admin = db.admin();
    let mut names = Vec::new();
    for entry in fs::read_dir(repository().join("packs")).unwrap() {
        let path = entry.unwrap().path();
        if path.extension().is_some_and(|extension| extension == "apl") {
            let document = quote(fs::read_to_string(&path).unwrap());
            let report = admin.json(&format!("pg_policy.test_policies({document})"));
            assert_eq!(report["ok"], true, "{path:?}: {report}");
            assert_ne!(report["passed"], 0, "{path:?} has no tests");
            names.push(path.file_stem().unwrap().to_str().unwrap().to_owned());
        }
    }
    names.sort();
    let shipped: Vec<String> = admin.column("SELECT name FROM pg_policy.list_packs() ORDER BY 1");
    assert_eq!(shipped, names);
}

#[test]
fn all_packs_load_side_by_side_and_change_no_setting() {
    let db = Db::new();
    let settings = || db.contents().remove("pg_policy.settings").unwrap();
    let before = settings();
    let mut admin = db.admin();
    admin.run("SELECT pg_policy.load_pack(name) FROM pg_policy.list_packs()");
    assert_eq!(admin.count("pg_policy.list_packs() WHERE NOT loaded"), 0);
    assert_eq!(settings(), before);
}

#[test]
fn loading_and_unloading_are_idempotent() {
    let db = with_packs(&["baseline"]);
    let (mut admin, mut pep) = (db.admin(), db.pep());
    let loaded = db.contents();
    admin.run("SELECT pg_policy.load_pack('baseline')");
    assert_eq!(db.contents(), loaded);
    assert_eq!(pep.decision(sql("SELECT")), "allow");

    let unload = "SELECT pg_policy.unload_pack('baseline')";
    assert!(admin.one::<bool>(unload));
    assert!(!admin.one::<bool>(unload));
    assert_eq!(pep.decision(sql("SELECT")), "deny");
    assert_eq!(admin.count("pg_policy.list_packs() WHERE loaded"), 0);
}

#[test]
fn an_unknown_pack_is_an_error_that_lists_the_real_ones() {
    let db = Db::new();
    let call = "SELECT pg_policy.load_pack('baselin')";
    let error = db.admin().fails(call, SqlState::INVALID_PARAMETER_VALUE);
    assert!(error.to_string().contains("analytics"), "{error}");
}

#[test]
fn a_pack_refuses_ddl_and_unknown_sql_whatever_else_is_permitted() {
    for pack in ["baseline", "analytics", "devops"] {
        let db = with_packs(&[pack]);
        db.admin().load(PERMIT_ALL);
        let mut pep = db.pep();
        for statement_type in ["DROP", "GRANT", "DO", "COPY", "FROBNICATE", ""] {
            assert_eq!(
                pep.decision(sql(statement_type)),
                "deny",
                "{pack}: {statement_type}"
            );
        }
        assert_eq!(pep.decision(tool("execute_sql")), "deny", "{pack}");
        assert_eq!(pep.decision(tool("send_mail")), "allow", "{pack}");
    }
}

#[test]
fn each_pack_caps_the_rows_of_a_read() {
    for (pack, rows) in [("baseline", 500), ("analytics", 200), ("devops", 100)] {
        let db = with_packs(&["baseline", pack]);
        let result = db.pep().evaluate(sql("SELECT"));
        let cap = json!({"type": "max_rows", "value": rows});
        assert!(
            result["obligations"].as_array().unwrap().contains(&cap),
            "{pack}: {result}"
        );
    }
}

#[test]
fn analytics_takes_an_unset_tenant_for_a_missing_one() {
    let db = with_packs(&["baseline", "analytics"]);
    let mut pep = db.pep();
    assert_eq!(pep.decision(sql("SELECT")), "allow");
    for context in [
        json!({"statement_type": "SELECT"}),
        json!({"statement_type": "SELECT", "tenant_id": "unset"}),
    ] {
        assert_eq!(pep.decision(tool("execute_sql").with(context)), "deny");
    }
}
