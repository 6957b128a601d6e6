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
    for pack in ["baseline", "analytics", "devops", "support"] {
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
    for (pack, rows) in [
        ("baseline", 500),
        ("analytics", 200),
        ("devops", 100),
        ("support", 50),
        ("healthcare", 25),
    ] {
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

#[test]
fn baseline_allows_five_exports_an_hour_whatever_the_session() {
    let db = with_packs(&["baseline"]);
    let mut pep = db.pep();
    assert_eq!(pep.allowed_of(6, tool("export_csv").in_session("a")), 5);
    assert_eq!(pep.decision(tool("export_csv").in_session("b")), "deny");
    assert_eq!(pep.decision(tool("export_csv").by("other")), "allow");
}

#[test]
fn support_holds_exports_and_refunds_and_stops_at_three_refunds() {
    let db = with_packs(&["support"]);
    let mut pep = db.pep();
    pep.hold(tool("export_csv"));
    let refund = |order: u32| tool("refund").with(json!({ "order": order }));
    for order in 1..=4 {
        db.approved_hold(refund(order));
    }
    let decisions = [1, 2, 3, 4].map(|order| pep.decision(refund(order)));
    assert_eq!(decisions, ["allow", "allow", "allow", "deny"]);
}

fn transfer(amount: Value) -> Request {
    tool("transfer").with(json!({"acting_for": "ann", "amount": amount}))
}

#[test]
fn fintech_holds_transfers_made_for_a_person_within_the_daily_amount() {
    let db = with_packs(&["fintech"]);
    let mut pep = db.pep();
    let for_nobody = tool("transfer").with(json!({"amount": 5}));
    assert_eq!(pep.decision(for_nobody), "deny");
    assert_eq!(pep.decision(transfer(Value::Null)), "deny");

    db.approved_hold(transfer(json!(9999.99)));
    assert_eq!(pep.decision(transfer(json!(9999.99))), "allow");
    assert_eq!(pep.decision(transfer(json!(0.01))), "require_approval");
    assert_eq!(pep.decision(transfer(json!(0.02))), "deny");
}

#[test]
fn fintech_stops_at_ten_transfers() {
    let db = with_packs(&["fintech"]);
    let (mut pep, mut approver) = (db.pep(), db.approver());
    for _ in 0..10 {
        approver.approve(&pep.hold(transfer(json!(1))));
        assert_eq!(pep.decision(transfer(json!(1))), "allow");
    }
    assert_eq!(pep.decision(transfer(json!(1))), "deny");
}

#[test]
fn healthcare_needs_a_person_for_every_tool_and_lets_no_data_out() {
    let db = with_packs(&["healthcare"]);
    db.admin().load(PERMIT_ALL);
    let mut pep = db.pep();
    let for_ann = |name| tool(name).with(json!({"acting_for": "ann"}));
    assert_eq!(pep.decision(tool("search")), "deny");
    assert_eq!(pep.decision(for_ann("search")), "allow");
    assert_eq!(pep.decision(for_ann("export_csv")), "deny");
    assert_eq!(pep.decision(sql("COPY")), "deny");
}

#[test]
fn multi_agent_keeps_each_member_to_its_job() {
    let db = with_packs(&["multi-agent"]);
    let mut pep = db.pep();
    for (member, request, decision) in [
        ("crew:researcher", sql("SELECT"), "allow"),
        ("crew:researcher", tool("send_email"), "deny"),
        ("crew:critic", sql("SELECT"), "allow"),
        ("crew:critic", sql("UPDATE"), "deny"),
        ("crew:writer", sql("SELECT"), "deny"),
        ("crew:writer", tool("spawn_agent"), "deny"),
    ] {
        assert_eq!(pep.decision(request.by(member)), decision, "{member}");
    }
    let mail = tool("send_email").by("crew:writer");
    db.approved_hold(mail.clone());
    assert_eq!(pep.allowed_of(2, mail), 1);
    let spawn = tool("spawn_agent").by("crew:supervisor");
    assert_eq!(pep.allowed_of(7, spawn), 5);
}
