//! How an envelope becomes a request, and its decision an answer.

use super::*;

#[test]
fn the_answer_has_the_envelope_protocols_keys_and_an_audit_row() {
    let db = with_risk();
    let result = action("read")
        .with("params.note", "secret")
        .send(&mut db.pep());
    assert_eq!(result["obligations"], json!([]));
    assert!(!text(&result["reason"]).is_empty());
    assert_eq!(result.get("hold_id").or(result.get("expires_ts")), None);

    let row = db
        .auditor()
        .audit_row(&json!({"log_id": result["decision_id"]}));
    assert_eq!(
        ["user_id", "tool_name", "session_id", "decision"].map(|key| text(&row[key])),
        ["bot", "shop/op", "first", "allow"]
    );
    assert!(!row.to_string().contains("secret"), "{row}");
}

#[test]
fn other_policies_narrow_the_pack_by_any_part_of_the_envelope() {
    let db = with_risk();
    db.admin().load(
        r#"policy "shop.vip" forbid principal agent "bot" action tool "shop/op" resource order "7"
             when { context.acting_for == "ann" and context.envelope.params.vip }
             reason "Not this one""#,
    );
    let mut pep = db.pep();
    let vip = action("update")
        .with("agent.on_behalf_of", "ann")
        .with("params.vip", true);
    assert_eq!(vip.ruling(&mut pep), "deny reeflex.policy/shop.vip");
    assert_eq!(vip.send(&mut pep)["reason"], "Not this one");
    assert_eq!(
        vip.clone().with("params.vip", false).ruling(&mut pep),
        ALLOWED
    );
    assert_eq!(vip.with("target.ref", "8").ruling(&mut pep), ALLOWED);
}

#[test]
fn advisory_obligations_are_left_out() {
    let db = with_risk();
    db.admin()
        .load(r#"policy "g" guide advice "Go slowly" prefer_tool "x" max_rows 5"#);
    let obligations = action("read").send(&mut db.pep())["obligations"].take();
    assert_eq!(obligations.as_array().unwrap().len(), 1, "{obligations}");
    assert!(obligations[0].to_string().contains("max_rows"));
}

#[test]
fn without_the_pack_nothing_is_permitted() {
    let db = Db::new();
    assert_eq!(
        action("read").ruling(&mut db.pep()),
        "deny reeflex.core/default_deny"
    );
}

#[test]
fn a_freeze_lets_only_reversible_reads_through() {
    let db = with_risk();
    db.admin().set("frozen", "on");
    let mut pep = db.pep();
    let read = action("read").with("axes.reversibility", "reversible");
    assert_eq!(read.ruling(&mut pep), READ_ALLOWED);
    let disguised = read.with("action.ability", "shop/delete-order");
    for envelope in [
        action("create"),
        action("read"),
        irreversible("broad"),
        disguised,
    ] {
        assert_eq!(envelope.ruling(&mut pep), "deny reeflex.core/frozen");
    }
}

#[test]
fn observing_allows_and_opens_no_hold() {
    let db = with_risk();
    db.admin().set("enforcement_mode", "log_only");
    let result = irreversible("broad").send(&mut db.pep());
    assert_eq!(result["decision"], "allow");
    assert_eq!(result["obligations"], json!([]));
    assert_eq!(db.approver().count("pg_policy.pending_requests"), 0);
}

#[test]
fn a_malformed_envelope_is_an_error_that_names_the_field() {
    let db = with_risk();
    let mut pep = db.pep();
    let bad = SqlState::INVALID_PARAMETER_VALUE;
    for whole in ["NULL", "'null'", "'[]'", "'7'", "'{}'"] {
        pep.fails(&format!("SELECT pg_policy.decide({whole})"), bad.clone());
    }
    for (path, value) in [
        ("agent.id", json!(" ")),
        ("agent.session_id", json!(7)),
        ("action.verb", json!(null)),
        ("action.ability", json!(["delete"])),
        ("axes", json!("reversible")),
        ("params", json!([{"amount": 9000}])),
        ("magnitude.count", json!(0)),
        ("magnitude.count", json!(-30)),
        ("magnitude.count", json!(1.5)),
        ("magnitude.count", json!("30")),
        ("magnitude.count", json!(1e40)),
    ] {
        let error = pep.fails(&action("read").with(path, value).call(), bad.clone());
        assert!(error.message().contains(path), "{error}");
        assert!(error.hint().is_some(), "{error}");
    }
}

#[test]
fn an_oversized_id_is_past_the_limit() {
    let db = with_risk();
    let mut pep = db.pep();
    for path in ["agent.id", "agent.session_id", "action.ability"] {
        let envelope = action("read").with(path, "x".repeat(1025));
        pep.fails(&envelope.call(), SqlState::PROGRAM_LIMIT_EXCEEDED);
    }
}

#[test]
fn only_an_enforcement_point_may_ask() {
    let db = with_risk();
    for mut other in [db.login("nobody", &[]), db.auditor(), db.approver()] {
        other.fails(&action("read").call(), SqlState::INSUFFICIENT_PRIVILEGE);
    }
}
