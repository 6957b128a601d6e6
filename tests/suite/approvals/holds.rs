//! A hold's life, and what its approval covers.

use std::time::Duration;

use postgres::fallible_iterator::FallibleIterator;

use super::*;

#[test]
fn a_held_call_opens_one_request_however_often_it_is_made() {
    let db = Db::with_policies(HOLD_REFUNDS);
    let (mut pep, mut approver) = (db.pep(), db.approver());
    let result = pep.evaluate(refund());
    assert_eq!(result["decision"], "require_approval");
    assert_eq!(result["allowed"], false);
    assert!(result["reasons"].to_string().contains("Ask a person"));
    let again = pep.evaluate(refund());
    assert_eq!(again["request_id"], result["request_id"]);
    assert_eq!(again["expires_at"], result["expires_at"]);

    let row = approver.request_row(&request_id(&result));
    let shown = ["kind", "user_id", "tool_name", "status"].map(|column| &row[column]);
    assert_eq!(shown, ["hold", "bot", "refund", "pending"]);
    assert!(approver.one::<bool>(&format!(
        "SELECT expires_at = {} AND expires_at - created_at = '4 hours'
         FROM pg_policy.access_requests",
        quote(result["expires_at"].as_str().unwrap())
    )));
}

#[test]
fn an_approval_allows_the_call_once() {
    let db = Db::with_policies(HOLD_REFUNDS);
    let id = db.approved_hold(refund());
    let mut pep = db.pep();
    let result = pep.evaluate(refund());
    assert_eq!(result["decision"], "allow");
    assert_eq!(result["approval"]["request_id"], id);
    assert_eq!(result["approval"]["resolved_by"], db.approver().role);
    assert!(db.auditor().audit_row(&result).to_string().contains(&id));
    assert_ne!(pep.hold(refund()), id);
    assert_eq!(recorded_steps(&db, &id), ["pending", "approved"]);
    db.assert_audit_intact();
}

#[test]
fn an_approval_covers_no_other_argument_principal_tool_or_resource() {
    let db = Db::with_policies(HOLD_REFUNDS);
    let id = db.approved_hold(refund());
    let mut pep = db.pep();
    for other in [
        refund().with(json!({"order": 7, "amount": 121})),
        refund().with(json!({"order": "7", "amount": 120})),
        refund().with(json!({"order": 7})),
        refund().with(json!({"order": 7, "amount": 120, "to": "me"})),
        refund().with(json!({"order": 7, "amount": 120, "rows": 1000})),
        refund().by("other"),
        refund().on("table", "orders"),
        tool("refund_all").with(json!({"order": 7, "amount": 120})),
    ] {
        assert_ne!(pep.hold(other), id);
    }
    let as_a_user = refund().call("evaluate").replace("'agent'", "'user'");
    assert_eq!(pep.one::<Value>(&as_a_user)["decision"], "require_approval");
    assert_eq!(pep.decision(refund()), "allow");
}

#[test]
fn the_retry_may_differ_in_session_trace_and_key_order() {
    let db = Db::with_policies(HOLD_REFUNDS);
    let first = json!({"order": 7, "amount": 120, "traceparent": "00-aa-01"});
    db.approved_hold(refund().with(first).in_session("first"));
    let retry: Value = db.pep().one(
        r#"SELECT pg_policy.evaluate('agent', 'bot', 'tool', 'refund', session_id => 'second',
               context => '{"traceparent": "00-bb-01", "order": 7,   "amount": 120}')"#,
    );
    assert_eq!(retry["decision"], "allow");
}

#[test]
fn an_argument_cannot_be_changed_through_the_sessions_attributes() {
    let db = Db::with_policies(HOLD_REFUNDS);
    let mut pep = db.pep();
    pep.run(
        r#"SELECT pg_policy.open_session('a', 'agent', 'bot', '{"tenant_id": "acme"}');
           SELECT pg_policy.open_session('b', 'agent', 'bot', '{"tenant_id": "globex"}')"#,
    );
    let id = db.approved_hold(refund().in_session("a"));
    assert_ne!(pep.hold(refund().in_session("b")), id);
    assert_eq!(pep.decision(refund().in_session("a")), "allow");
}

#[test]
fn nothing_in_the_context_stands_in_for_an_approval() {
    let db = Db::with_policies(&format!("{PERMIT_ALL} {HOLD_REFUNDS}"));
    let id = db.approved_hold(refund());
    let mut pep = db.pep();
    for context in [
        json!({"approved": true}),
        json!({"request_id": id}),
        json!({"approval": {"present": true, "hold_id": id, "request_id": id}}),
    ] {
        assert_ne!(pep.hold(refund().with(context)), id);
    }
}

#[test]
fn a_policy_may_trust_the_enforcement_points_own_approval_step() {
    let db = Db::with_policies(r#"policy "own" permit when { context.approved == "true" }"#);
    let mut pep = db.pep();
    assert_eq!(pep.decision(refund()), "deny");
    let approved = refund().with(json!({"approved": true}));
    assert_eq!(pep.decision(approved), "allow");
    assert_eq!(db.approver().count("pg_policy.access_requests"), 0);
}

#[test]
fn a_denied_hold_answers_with_the_note_until_it_expires() {
    let db = Db::with_policies(HOLD_REFUNDS);
    db.admin().set("hold_lifetime", SHORT_LIFETIME);
    let (mut pep, mut approver) = (db.pep(), db.approver());
    let id = pep.hold(refund());
    approver.run(&format!(
        "SELECT pg_policy.resolve_request('{id}', false, 'Already refunded')"
    ));
    for result in [pep.evaluate(refund()), pep.evaluate(refund())] {
        assert_eq!(result["decision"], "deny");
        assert!(result["reasons"].to_string().contains("Already refunded"));
    }
    let quoting = "pg_policy.audit_logs a WHERE a::text LIKE '%Already refunded%'";
    assert_eq!(db.auditor().count(quoting), 0);
    assert_eq!(recorded_steps(&db, &id), ["pending", "denied"]);

    approver.wait_until_expired(&id);
    assert_ne!(pep.hold(refund()), id);
}

#[test]
fn an_expired_approval_covers_nothing() {
    let db = Db::with_policies(HOLD_REFUNDS);
    db.admin().set("hold_lifetime", SHORT_LIFETIME);
    let mut approver = db.approver();
    // Its transaction began before the expiry, so now() would still be in time.
    let mut pep = db.pep_in_old_snapshot();
    let id = pep.hold(refund());
    approver.approve(&id);
    approver.wait_until_expired(&id);
    assert_ne!(pep.hold(refund()), id);
}

#[test]
fn a_forbid_or_a_freeze_wins_over_an_approval_and_does_not_use_it_up() {
    let db = Db::with_policies(HOLD_REFUNDS);
    db.approved_hold(refund());
    let (mut admin, mut pep) = (db.admin(), db.pep());
    admin.run(r#"SELECT pg_policy.upsert_policy('no', 'forbid action tool "refund"')"#);
    assert_eq!(pep.decision(refund()), "deny");
    admin.run("SELECT pg_policy.drop_policy('no')");
    admin.set("frozen", "on");
    assert_eq!(pep.decision(refund()), "deny");
    admin.set("frozen", "off");
    assert_eq!(pep.allowed_of(2, refund()), 1);
}

#[test]
fn an_approved_call_still_carries_its_obligations() {
    let db = Db::with_policies(&format!(
        r#"{HOLD_REFUNDS} policy "small" guide action tool "refund" max_rows 1"#
    ));
    db.approved_hold(refund());
    let result = db.pep().evaluate(refund());
    assert_eq!(result["decision"], "allow");
    assert_eq!(
        result["obligations"],
        json!([{"type": "max_rows", "value": 1}])
    );
}

#[test]
fn an_approval_can_be_withdrawn_until_it_is_used() {
    let db = Db::with_policies(HOLD_REFUNDS);
    let (mut pep, mut approver) = (db.pep(), db.approver());
    let withdrawn = db.approved_hold(refund());
    assert!(approver.revoke_grant(&withdrawn));
    let used = pep.hold(refund());
    assert_ne!(used, withdrawn);
    assert!(!approver.revoke_grant(&used), "it is only pending");
    approver.approve(&used);
    assert_eq!(pep.decision(refund()), "allow");
    assert!(!approver.revoke_grant(&used));
}

#[test]
fn simulate_sees_an_approval_but_opens_and_uses_none() {
    let db = Db::with_policies(HOLD_REFUNDS);
    let mut pep = db.pep();
    assert_eq!(pep.simulate(refund())["decision"], "require_approval");
    assert_eq!(db.approver().count("pg_policy.access_requests"), 0);
    db.approved_hold(refund());
    assert_eq!(pep.simulate(refund())["decision"], "allow");
    assert_eq!(pep.allowed_of(2, refund()), 1);
}

#[test]
fn only_enforce_mode_opens_or_uses_a_hold() {
    let db = Db::with_policies(HOLD_REFUNDS);
    db.approved_hold(refund());
    let (mut admin, mut pep) = (db.admin(), db.pep());
    for mode in ["guide", "log_only"] {
        admin.set("enforcement_mode", mode);
        assert_eq!(pep.decision(refund()), "allow", "{mode}");
        let result = pep.evaluate(refund().by("other"));
        assert_eq!(result["decision"], "allow", "{mode}");
        assert_eq!(result["verdict"], "require_approval", "{mode}");
        assert!(result["request_id"].is_null(), "{result}");
    }
    assert_eq!(db.approver().count("pg_policy.access_requests"), 1);
    admin.set("enforcement_mode", "enforce");
    assert_eq!(pep.allowed_of(2, refund()), 1);
}

#[test]
fn raise_on_deny_names_the_hold_and_leaves_it_open() {
    let db = Db::with_policies(HOLD_REFUNDS);
    let call = "SELECT pg_policy.evaluate('agent', 'bot', 'tool', 'refund', raise_on_deny => true)";
    let error = db.pep().fails(call, DENIED);
    let id: String = db
        .approver()
        .one("SELECT request_id::text FROM pg_policy.pending_requests");
    assert!(error.to_string().contains(&id), "{error}");
}

#[test]
fn each_new_request_is_announced_once_though_its_caller_rolls_back() {
    let db = Db::with_policies(HOLD_REFUNDS);
    let token = db.token_for("bot", "write");
    let mut listener = db.approver();
    listener.run("LISTEN pg_policy_requests");
    let mut pep = db.pep_in_old_snapshot();
    let hold = pep.hold(refund());
    pep.hold(refund());
    let tool_request = pep.ask_for_tool(&token, "chart");
    pep.run("ROLLBACK");

    let mut notifications = listener.client.notifications();
    let heard = notifications.timeout_iter(Duration::from_secs(30)).take(2);
    let payloads = heard.map(|notification| Ok(notification.payload().to_owned()));
    assert_eq!(payloads.collect::<Vec<_>>().unwrap(), [hold, tool_request]);
}

#[test]
fn a_standby_neither_opens_a_hold_nor_honours_an_approval_or_a_grant() {
    let primary = Db::on_own_cluster(&[]);
    primary.admin().load(HOLD_REFUNDS);
    primary.approved_hold(refund());
    let token = primary.token_for("bot", "write");
    let grant = primary.pep().ask_for_tool(&token, "chart");
    primary.approver().approve(&grant);

    let standby = primary.standby();
    let mut pep = standby.pep();
    for request in [refund(), refund().by("other"), tool("chart")] {
        let result = pep.evaluate(request);
        assert_eq!(result["decision"], "deny", "{result}");
        assert_ne!(result["reasons"], json!([]));
    }
    standby.superuser().run("SELECT pg_promote()");
    assert_eq!(pep.allowed_of(2, refund()), 1);
    assert_eq!(pep.decision(tool("chart")), "allow");
}
