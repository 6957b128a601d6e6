//! What an audit row holds, and what it must not.

use sha2::{Digest, Sha256};

use crate::harness::*;

fn log_outcome(decision: &Value, status: &str) -> String {
    let log_id = decision["log_id"].as_str().unwrap();
    format!("SELECT pg_policy.log_outcome('{log_id}', '{status}', 7)")
}

#[test]
fn a_row_says_who_asked_for_what_and_what_was_answered() {
    let db = Db::with_policies(r#"policy "no" forbid action tool "mail" reason "No mail""#);
    let mut pep = db.pep();
    let result = pep.evaluate(tool("mail").in_session("s1"));
    let row = db.auditor().audit_row(&result);
    assert_eq!(row["kind"], "decision");
    assert_eq!(row["user_id"], "bot");
    assert_eq!(row["tool_name"], "mail");
    assert_eq!(row["session_id"], "s1");
    assert_eq!(row["db_role"], pep.role);
    for key in [
        "decision",
        "verdict",
        "mode",
        "matched_policies",
        "reasons",
        "policy_version",
    ] {
        assert_eq!(row[key], result[key], "{key}");
    }
}

#[test]
fn the_input_hash_can_be_worked_out_from_the_documented_form() {
    let db = Db::new();
    // jsonb orders keys by length first, which would put "b" before "aa".
    let context = json!({"b": [1, true, null], "aa": {"z": "é\n\"", "yy": 1.5}});
    let result = db
        .pep()
        .evaluate(tool("search").on("table", "t").with(context));
    let canonical = concat!(
        r#"{"action":{"id":"search","type":"tool"},"#,
        r#""context":{"aa":{"yy":1.5,"z":"é\n\""},"b":[1,true,null]},"#,
        r#""principal":{"id":"bot","type":"agent"},"resource":{"id":"t","type":"table"}}"#,
    );
    let expected = hex::encode(Sha256::digest(canonical));
    assert_eq!(db.auditor().audit_row(&result)["input_hash"], expected);
}

#[test]
fn arguments_are_stored_nowhere() {
    let db = Db::with_policies(r#"policy "p" forbid when { context.card > 0 }"#);
    let context = json!({"card": "s3cret", "sql": "SELECT 's3cret'", "tenant_id": "acme"});
    db.pep().evaluate(tool("pay").with(context));
    let stored = format!("{:?}", db.contents());
    assert!(stored.contains("acme"));
    assert!(!stored.contains("s3cret"), "{stored}");
}

#[test]
fn only_the_chosen_context_keys_are_kept_in_clear() {
    let db = Db::new();
    db.admin().set("audit_context_keys", "a, b");
    let context = json!({"a": 1, "b": "two", "c": 3, "tenant_id": "acme"});
    let result = db.pep().evaluate(tool("search").with(context));
    let row = db.auditor().audit_row(&result);
    assert_eq!(row["details"]["context"], json!({"a": 1, "b": "two"}));
}

#[test]
fn an_administrative_change_is_recorded_if_and_only_if_it_commits() {
    let db = Db::new();
    let mut admin = db.admin();
    let changes = [
        r#"upsert_policy('p', 'permit action tool "*"')"#,
        "drop_policy('p')",
        "load_pack('baseline')",
        "unload_pack('baseline')",
        "set_setting('environment', 'dev')",
        r#"upsert_entity('agent', 'bot', '{"a": 1}')"#,
        "drop_entity('agent', 'bot')",
    ];
    for (recorded, change) in (0..).zip(changes) {
        admin.run(&format!("BEGIN; SELECT pg_policy.{change}; ROLLBACK"));
        admin.run(&format!(
            "BEGIN; SAVEPOINT s; SELECT pg_policy.{change}; ROLLBACK TO s; COMMIT"
        ));
        assert_eq!(db.audit_rows("admin"), recorded, "{change}");
        admin.run(&format!("SELECT pg_policy.{change}"));
        assert_eq!(db.audit_rows("admin"), recorded + 1, "{change}");
    }
    let roles: Vec<String> = db
        .auditor()
        .column("SELECT DISTINCT db_role::text FROM pg_policy.audit_logs");
    assert_eq!(roles, [admin.role]);
    db.assert_audit_intact();
}

#[test]
fn an_outcome_is_linked_to_its_decision_even_from_an_older_snapshot() {
    let db = Db::with_policies(PERMIT_ALL);
    let mut pep = db.pep();
    pep.run("BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY");
    let decision = pep.evaluate(tool("search"));
    let outcome: Value = pep.one(&log_outcome(&decision, "success"));
    pep.run("ROLLBACK");

    let row = db.auditor().audit_row(&outcome);
    assert_eq!(row["kind"], "outcome");
    assert_eq!(row["user_id"], "bot");
    assert_eq!(row["details"]["decision_id"], decision["log_id"]);
}

#[test]
fn an_outcome_needs_a_one_word_status_and_a_decision_that_allowed() {
    let db = Db::with_policies(r#"policy "p" permit action tool "search""#);
    let mut pep = db.pep();
    let (allowed, denied) = (pep.evaluate(tool("search")), pep.evaluate(tool("mail")));
    let unknown = json!({"log_id": "00000000-0000-0000-0000-000000000000"});
    for (decision, status) in [
        (allowed, "two words"),
        (denied, "success"),
        (unknown, "success"),
    ] {
        pep.fails(
            &log_outcome(&decision, status),
            SqlState::INVALID_PARAMETER_VALUE,
        );
    }
    assert_eq!(db.audit_rows("outcome"), 0);
}

#[test]
fn several_outcomes_are_recorded_together_or_not_at_all() {
    let db = Db::with_policies(r#"policy "p" permit action tool "search""#);
    let mut pep = db.pep();
    let [first, second, denied] = ["search", "search", "mail"].map(|name| {
        pep.evaluate(tool(name))["log_id"]
            .as_str()
            .unwrap()
            .to_owned()
    });
    let log = |statuses: Value| format!("SELECT pg_policy.log_outcomes({})", quote(statuses));
    for bad in [
        json!({ &first: "success", denied: "success" }),
        json!({ "first": "success" }),
    ] {
        pep.fails(&log(bad), SqlState::INVALID_PARAMETER_VALUE);
    }
    let statuses = json!({ first: "success", second: "error" });
    pep.run(&log(json!({})));
    pep.run(&log(statuses.clone()));
    let recorded = "(SELECT jsonb_object_agg(details ->> 'decision_id', status)
                     FROM pg_policy.audit_logs WHERE kind = 'outcome')";
    assert_eq!(db.auditor().json(recorded), statuses);
    assert_eq!(db.audit_rows("outcome"), 2);
}
