//! The stored forms, which must never change.

use model::audit::GENESIS_HASH;
use model::{ErrorCause, Operation, Operations, Verb, Verdict};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

model::audit_row! {
    #[derive(Deserialize, Serialize)]
    pub struct Record<Id = String, Time = String, Verdict = Verdict, Details = Value> {}
}

const RECORD: &str = concat!(
    r#"{"log_id":"id","created_at":"2026-03-01T12:00:00.000000Z","kind":"decision","user_id":"b\"ot","tool_name":"t","session_id":null,"#,
    r#""db_role":"r","scope_used":"pep","input_hash":"h","decision":"allow","verdict":"deny","#,
    r#""mode":"guide","status":"s","matched_policies":["p"],"reasons":["é"],"policy_version":3,"details":{"a":1}}"#,
);

#[test]
fn a_record_keeps_its_text_and_its_hash() {
    let record: Record = serde_json::from_str(RECORD).unwrap();
    assert_eq!(serde_json::to_string(&record).unwrap(), RECORD);
    // Python's json and hashlib gave this, by the recipe in the manual.
    assert_eq!(
        record.hash(7, GENESIS_HASH, r#"{"a":1}"#),
        "a40e343147b2290ee340d271bab1fca4e1d5480e95ac4139c4fd7f99c978216f"
    );
}

#[test]
fn an_operation_is_read_from_an_inspection_and_from_the_log() {
    let read = |json| serde_json::from_value::<Operation>(json).unwrap();
    let inspected = json!({"statement_type": "SELECT", "relation": "public.t", "columns": ["a"]});
    assert!(read(inspected.clone()).has_resolved());
    assert_eq!(json!(read(inspected.clone())), inspected);

    assert!(read(json!({"statement_type": "SELECT", "relation": "public.t"})).is_named());
    let unnamed = read(json!({"statement_type": "SELECT", "relation": null, "resolved": false}));
    assert!(!unnamed.is_named() && !unnamed.has_resolved());
}

#[test]
fn the_most_dangerous_comes_first() {
    let types = ["SELECT", "DROP", "UPDATE", "SELECT"];
    let operations = Operations::from(types.map(Operation::on_database).to_vec());
    let listed: Vec<_> = operations.iter().map(|it| &it.statement_type).collect();
    assert_eq!(listed, ["DROP", "UPDATE", "SELECT"]);
    assert_eq!(Verb::ALL.into_iter().max(), Some(Verb::Delete));
}

#[test]
fn an_errors_cause_is_read_back_and_a_real_constraint_is_none() {
    for cause in [ErrorCause::RetryAfter(61), ErrorCause::UnknownRequest] {
        assert_eq!(ErrorCause::parse(&cause.to_string()), Some(cause));
    }
    assert_eq!(ErrorCause::parse("orders_pkey"), None);
    assert_eq!(ErrorCause::parse("retry_after=soon"), None);
}
