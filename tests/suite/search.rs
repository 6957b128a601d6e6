//! `callable_tools` and `search`: which of many would be allowed.

use crate::harness::*;

const BAD_ARGUMENT: SqlState = SqlState::INVALID_PARAMETER_VALUE;

fn callable(pep: &mut Conn, agent: &str) -> Value {
    pep.json(&format!(
        "pg_policy.callable_tools('{agent}', '{{read,mail,drop,refund,chart}}')"
    ))
}

fn search(what: &str, request: &Value, more: &str) -> String {
    format!(
        "SELECT pg_policy.search('{what}', {}{more})",
        quote(request)
    )
}

#[test]
fn only_a_tool_that_is_always_denied_is_left_out() {
    let db = Db::new();
    let (mut pep, mut admin) = (db.pep_in_old_snapshot(), db.admin());
    let all = json!(["read", "mail", "drop", "refund", "chart"]);
    assert_eq!(callable(&mut pep, "bot"), all, "there are no policies");

    admin.load(
        r#"permit action tool ["read", "mail", "drop"] when { context.x == 1 }
           require_approval principal agent "bot" action tool "ref*"
           guide action tool "chart" advice "Keep it small"
           forbid action tool "read" when { context.x == 2 }
           forbid action tool "read" resource table "*"
           forbid principal agent "eve" action tool "mail" resource "*"
           forbid action tool "drop""#,
    );
    assert_eq!(callable(&mut pep, "bot"), json!(["read", "mail", "refund"]));
    assert_eq!(callable(&mut pep, "eve"), json!(["read"]));

    let request = db
        .pep()
        .ask_for_tool(&db.token_for("eve", "write"), "chart");
    db.approver().approve(&request);
    assert_eq!(callable(&mut pep, "eve"), json!(["read", "chart"]));
    admin.set("default_decision", "allow");
    assert_eq!(
        callable(&mut pep, "eve"),
        json!(["read", "refund", "chart"])
    );
    admin.set("enforcement_mode", "guide");
    assert_eq!(callable(&mut pep, "eve"), all);
    assert_eq!(db.audit_rows("decision"), 0);
}

#[test]
fn pages_of_resources_are_those_that_simulate_allows() {
    let db =
        Db::with_policies(r#"permit action tool "read" when { resource.owner == principal.id }"#);
    db.admin().run(
        "SELECT pg_policy.upsert_entity('Doc', 'd' || n, jsonb_build_object('owner', 'u' || n % 3))
         FROM generate_series(1, 1200) n;
         SELECT pg_policy.upsert_entity('folder', 'f', '{\"owner\": \"u1\"}')",
    );
    let request = json!({
        "principal_type": "user", "principal_id": "u1",
        "action_type": "tool", "action_id": "read", "resource_type": "doc",
    });
    let (mut pep, mut found, mut cursor) =
        (db.pep_in_old_snapshot(), Vec::new(), "NULL".to_owned());
    for is_last in [false, true] {
        let page: Value = pep.one(&search("resource", &request, &format!(", 200, {cursor}")));
        found.extend(page["ids"].as_array().unwrap().clone());
        assert_eq!(page["next_cursor"].is_null(), is_last);
        cursor = quote(page["next_cursor"].as_str().unwrap_or_default());
    }
    let expected: Vec<String> = db.admin().column(
        "SELECT entity_id FROM pg_policy.entities WHERE entity_type = 'doc'
         AND (pg_policy.simulate('user', 'u1', 'tool', 'read', 'doc', entity_id) -> 'allowed')::bool ORDER BY 1",
    );
    assert_eq!(expected.len(), 400);
    assert_eq!(found, expected);
    assert_eq!(db.audit_rows("decision"), 0);
}

#[test]
fn actions_come_from_policies_and_entities_and_principals_from_entities() {
    let db = Db::with_policies(
        r#"permit principal user "ada" action tool ["view", "Zoom", "edit*"]
           permit when { context.day == "mon" and (action == "share" or action in ["print", "purge"]) }
           forbid action tool "purge"
           require_approval action tool "pay"
           permit action job "nightly""#,
    );
    db.admin().run(
        "SELECT pg_policy.upsert_entity(kind, id, '{}')
         FROM (VALUES ('tool', 'edit_title'), ('tool', 'view'), ('user', 'ada'), ('user', 'bob')) v (kind, id)",
    );
    let mut request = json!({
        "principal_type": "user", "principal_id": "ada", "action_type": "tool", "context": {"day": "mon"},
    });
    let mut pep = db.pep();
    assert_eq!(
        pep.one::<Value>(&search("action", &request, "")),
        json!({"ids": ["Zoom", "edit_title", "print", "share", "view"], "next_cursor": null})
    );
    request["action_id"] = json!("share");
    assert_eq!(
        pep.one::<Value>(&search("principal", &request, ""))["ids"],
        json!(["ada", "bob"])
    );
    request["action_id"] = json!("view");
    assert_eq!(
        pep.one::<Value>(&search("principal", &request, ""))["ids"],
        json!(["ada"])
    );

    pep.fails(&search("subject", &request, ""), BAD_ARGUMENT);
    pep.fails(&search("resource", &request, ""), BAD_ARGUMENT);
    pep.fails(
        &search("action", &json!({"action_type": "tool"}), ""),
        BAD_ARGUMENT,
    );
    pep.fails(&search("action", &request, ", 0"), BAD_ARGUMENT);
    pep.fails(
        &search("action", &request, ", 1001"),
        SqlState::PROGRAM_LIMIT_EXCEEDED,
    );
}
