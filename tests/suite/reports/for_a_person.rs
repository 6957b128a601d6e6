use super::{RULES, rows};
use crate::harness::*;

const CALLS: [&str; 7] = [
    "console_status(TOKEN)",
    "console_request(TOKEN, gen_random_uuid())",
    "console_report(TOKEN, 'activity')",
    "console_report(TOKEN, 'shadow')",
    "console_report(TOKEN, 'decision')",
    "console_report(TOKEN, 'chain')",
    "set_frozen(TOKEN, true)",
];

fn call(function: &str, token: &str) -> String {
    format!(
        "SELECT pg_policy.{}",
        function.replace("TOKEN", &quote(token))
    )
}

#[test]
fn each_function_needs_the_token_of_an_approver_or_an_administrator() {
    let db = Db::new();
    let mut pep = db.pep();
    let own: String = pep.one("SELECT pg_policy.issue_token_for('dana') ->> 'access_token'");
    let [pep_token, approver, admin] =
        ["pep", "approve", "admin"].map(|scope| db.token_for("dana", scope));
    for function in CALLS {
        pep.fails(
            &call(function, ""),
            SqlState::INVALID_AUTHORIZATION_SPECIFICATION,
        );
        pep.fails(&call(function, &own), SqlState::INSUFFICIENT_PRIVILEGE);
        pep.fails(
            &call(function, &pep_token),
            SqlState::INSUFFICIENT_PRIVILEGE,
        );
        pep.run(&call(function, &approver));
        pep.run(&call(function, &admin));
    }
}

#[test]
fn an_approver_freezes_and_only_an_administrator_thaws_each_under_their_own_name() {
    let db = Db::with_policies(RULES);
    let (sam, dana) = (
        db.token_for("sam", "approve"),
        db.token_for("dana", "admin"),
    );
    let mut pep = db.pep();
    assert!(pep.one::<bool>(&call("set_frozen(TOKEN, true)", &sam)));
    assert!(!pep.one::<bool>(&call("set_frozen(TOKEN, true)", &sam)));
    pep.fails(
        &call("set_frozen(TOKEN, false)", &sam),
        SqlState::INSUFFICIENT_PRIVILEGE,
    );
    assert_eq!(pep.decision(tool("search")), "deny");
    pep.run(&call("set_frozen(TOKEN, false)", &dana));
    assert_eq!(pep.decision(tool("search")), "allow");
    assert_eq!(
        rows(
            &db,
            "user_id, details -> 'value'",
            "activity(tool => 'set_frozen')"
        ),
        json!([["dana", "off"], ["sam", "on"]])
    );
}

#[test]
fn polling_is_neither_counted_nor_recorded_but_a_report_is_counted() {
    let db = Db::with_policies(RULES);
    let token = db.token_for("sam", "approve");
    db.admin()
        .run("SELECT pg_policy.set_rate_limit(key_id, 1) FROM pg_policy.api_keys");
    let mut pep = db.pep();
    let held = pep.evaluate(tool("refund"));
    let (hold, logged) = (
        request_id(&held),
        db.auditor().count("pg_policy.audit_logs"),
    );
    for _ in 0..3 {
        let status: Value = pep.one(&call("console_status(TOKEN)", &token));
        assert_eq!(status["pending"], json!([hold]));
        let shown: Value = pep.one(&call(&format!("console_request(TOKEN, '{hold}')"), &token));
        assert_eq!(
            (&shown["rules"], &shown["log_id"]),
            (&json!(["ask"]), &held["log_id"])
        );
    }
    assert_eq!(db.auditor().count("pg_policy.audit_logs"), logged);
    let report = call("console_report(TOKEN, 'activity')", &token);
    pep.run(&report);
    pep.fails(&report, SqlState::CONFIGURATION_LIMIT_EXCEEDED);
    pep.run(&call("set_frozen(TOKEN, true)", &token));
}

#[test]
fn signing_out_revokes_the_token() {
    let db = Db::new();
    let (token, mut pep) = (db.token_for("sam", "approve"), db.pep());
    pep.run(&call("sign_out(TOKEN)", &token));
    pep.fails(
        &call("verify_token(TOKEN)", &token),
        SqlState::INVALID_AUTHORIZATION_SPECIFICATION,
    );
}
