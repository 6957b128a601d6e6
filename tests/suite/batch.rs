//! `evaluate_batch`.

use crate::harness::*;

fn request(tool: &str) -> Value {
    json!({"principal_type": "agent", "principal_id": "bot", "action_type": "tool", "action_id": tool})
}

fn batch(requests: Value) -> String {
    format!("SELECT pg_policy.evaluate_batch({})", quote(requests))
}

#[test]
fn answers_come_in_order_each_with_its_row() {
    let db = Db::with_policies(r#"policy "p" permit resource table "t" when { context.n > 1 }"#);
    let mut full = request("search");
    full["resource_type"] = json!("table");
    full["resource_id"] = json!("t");
    full["context"] = json!({"n": 2});
    full["session_id"] = json!("s1");

    let results: Value = db.pep().one(&batch(json!([request("mail"), full])));
    assert_eq!(results[0]["decision"], "deny");
    assert_eq!(results[1]["decision"], "allow");
    let mut auditor = db.auditor();
    assert_eq!(auditor.audit_row(&results[0])["tool_name"], "mail");
    assert_eq!(auditor.audit_row(&results[1])["session_id"], "s1");
}

#[test]
fn an_empty_batch_has_an_empty_answer() {
    let db = Db::new();
    assert_eq!(db.pep().one::<Value>(&batch(json!([]))), json!([]));
}

#[test]
fn one_malformed_request_fails_the_batch_before_anything_is_decided() {
    let db = Db::with_policies(PERMIT_ALL);
    let mut pep = db.pep();
    let mut misspelt = request("search");
    misspelt["contxt"] = json!({});
    for bad in [json!({"principal_type": "agent"}), json!(7), misspelt] {
        let call = batch(json!([request("search"), bad]));
        pep.fails(&call, SqlState::INVALID_PARAMETER_VALUE);
    }
    pep.fails(&batch(request("search")), SqlState::INVALID_PARAMETER_VALUE);
    assert_eq!(db.audit_rows("decision"), 0);
}

#[test]
fn a_batch_holds_a_thousand_requests_and_no_more() {
    let db = Db::with_policies(PERMIT_ALL);
    let mut pep = db.pep();
    let of_size = |size| batch(vec![request("search"); size].into());
    pep.fails(&of_size(1001), SqlState::PROGRAM_LIMIT_EXCEEDED);
    let results: Value = pep.one(&of_size(1000));
    assert_eq!(results.as_array().unwrap().len(), 1000);
    assert_eq!(db.audit_rows("decision"), 1000);
    db.assert_audit_intact();
}
