//! An approved tool request is a permit for that principal and tool.

use super::*;

fn granted(db: &Db, tool: &str) -> String {
    let id = db.pep().ask_for_tool(&db.token_for("bot", "write"), tool);
    db.approver().approve(&id);
    id
}

#[test]
fn a_tool_request_permits_the_tool_once_it_is_approved() {
    let db = Db::new();
    let token = db.token_for("bot", "write");
    let (mut pep, mut approver) = (db.pep(), db.approver());
    let id = pep.ask_for_tool(&token, "chart");
    let row = approver.json("(SELECT r FROM pg_policy.pending_requests r)");
    let shown = ["kind", "user_id", "tool_name", "reason"].map(|column| &row[column]);
    assert_eq!(shown, ["tool", "bot", "chart", "For the monthly report"]);
    assert_eq!(pep.decision(tool("chart")), "deny");

    approver.approve(&id);
    let result = pep.evaluate(tool("chart"));
    assert_eq!(result["decision"], "allow");
    assert_eq!(result["grant"], id);
    assert_eq!(result["matched_policies"], json!([]));
    let any_input = tool("chart").on("table", "t").with(json!({"kind": "pie"}));
    assert_eq!(pep.allowed_of(3, any_input), 3);
    assert_eq!(pep.simulate(tool("chart"))["decision"], "allow");
    let validate = format!("pg_policy.validate_permissions('{token}', 'read', 'chart')");
    assert_eq!(pep.json(&validate)["allowed"], true);
}

#[test]
fn a_denied_tool_request_permits_nothing() {
    let db = Db::new();
    let id = db
        .pep()
        .ask_for_tool(&db.token_for("bot", "write"), "chart");
    db.approver().run(&resolution(&id, false));
    assert_eq!(db.pep().decision(tool("chart")), "deny");
}

#[test]
fn a_grant_covers_no_other_principal_or_tool() {
    let db = Db::new();
    granted(&db, "chart");
    granted(&db, "*");
    let mut pep = db.pep();
    for arguments in [
        "'agent', 'other', 'tool', 'chart'",
        "'agent', 'bot', 'tool', 'charts'",
        "'user', 'bot', 'tool', 'chart'",
        "'agent', 'bot', 'prompt', 'chart'",
    ] {
        let result = pep.json(&format!("pg_policy.evaluate({arguments})"));
        assert_eq!(result["decision"], "deny", "{arguments}");
    }
}

#[test]
fn a_grant_lifts_no_forbid_hold_or_freeze() {
    let db = Db::with_policies(&format!(
        r#"{HOLD_REFUNDS} policy "no" forbid action tool "mail""#
    ));
    for name in ["mail", "refund", "chart"] {
        granted(&db, name);
    }
    let mut pep = db.pep();
    assert_eq!(pep.decision(tool("mail")), "deny");
    assert_eq!(pep.decision(tool("refund")), "require_approval");
    db.admin().set("frozen", "on");
    assert_eq!(pep.decision(tool("chart")), "deny");
}

#[test]
fn a_granted_call_is_guided_and_charged_like_any_other() {
    let db = Db::with_policies(
        r#"policy "small" guide action tool "chart" max_rows 10
           policy "two" forbid when temporal { count(action == "chart") within interval '1 day' >= 2 }"#,
    );
    granted(&db, "chart");
    let mut pep = db.pep();
    let obligations = pep.evaluate(tool("chart"))["obligations"].take();
    assert_eq!(obligations, json!([{"type": "max_rows", "value": 10}]));
    assert_eq!(pep.allowed_of(3, tool("chart")), 1);
}

#[test]
fn a_revoked_grant_ends_on_every_connections_next_call() {
    let db = Db::new();
    for mut revoker in [db.approver(), db.admin()] {
        let id = granted(&db, "chart");
        let mut pep = db.pep_in_old_snapshot();
        assert_eq!(pep.decision(tool("chart")), "allow");
        assert!(revoker.revoke_grant(&id));
        assert_eq!(pep.decision(tool("chart")), "deny");
        assert!(!revoker.revoke_grant(&id));
        assert_eq!(recorded_steps(&db, &id), ["pending", "approved", "revoked"]);
    }
    db.assert_audit_intact();
}

#[test]
fn a_grant_ends_when_it_expires() {
    let db = Db::new();
    db.admin().set("grant_lifetime", SHORT_LIFETIME);
    let token = db.token_for("bot", "write");
    let (mut pep, mut approver) = (db.pep(), db.approver());
    let id = pep.ask_for_tool(&token, "chart");
    approver.approve(&id);
    assert_eq!(pep.decision(tool("chart")), "allow");
    approver.wait_until_expired(&id);
    assert_eq!(pep.decision(tool("chart")), "deny");
}

#[test]
fn revoking_one_approval_of_a_tool_ends_the_others_too() {
    let db = Db::new();
    let (mut pep, mut approver, token) = (db.pep(), db.approver(), db.token_for("bot", "write"));
    let [first, second] = [(); 2].map(|()| {
        let id = pep.ask_for_tool(&token, "search");
        approver.approve(&id);
        id
    });
    assert_ne!(first, second);
    assert!(approver.revoke_grant(&first));
    assert_eq!(pep.decision(tool("search")), "deny");
}
