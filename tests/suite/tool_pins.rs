//! A proxied tool's definition is pinned on first sight, and a change waits for approval.

use std::thread;

use crate::harness::*;

const PIN_ROWS: &str = "pg_policy.audit_logs WHERE tool_name = 'pin_tools'";

fn pinning(tools: &Value) -> String {
    format!("SELECT pg_policy.pin_tools('files', {})", quote(tools))
}

/// The answer for tool `read` with this description.
fn pin(pep: &mut Conn, description: &str) -> Value {
    pep.one::<Value>(&pinning(&json!({"read": {"description": description}})))["read"].take()
}

fn pinned() -> Value {
    json!({"pinned": true})
}

#[test]
fn first_sight_outlives_a_rollback_and_the_same_again_writes_nothing() {
    let db = Db::new();
    let mut pep = db.pep_in_old_snapshot();
    let tools = json!({"read": {"b": 1, "a": [true]}, "write": {}});
    let answer = json!({"read": pinned(), "write": pinned()});
    assert_eq!(pep.one::<Value>(&pinning(&tools)), answer);
    pep.run("ROLLBACK");
    let stored = r#"pg_policy.tool_pins WHERE (server, tool) = ('files', 'read')
                    AND definition_hash = pg_policy.hash_key('{"a":[true],"b":1}')"#;
    assert_eq!(db.auditor().count(stored), 1);
    assert_eq!(db.auditor().count(PIN_ROWS), 2);

    let before = db.contents();
    assert_eq!(pep.one::<Value>(&pinning(&tools)), answer);
    assert_eq!(db.contents(), before);
}

#[test]
fn a_change_is_withheld_until_approved_and_then_the_old_definition_is_one() {
    let db = Db::new();
    let (mut pep, mut approver) = (db.pep(), db.approver());
    pin(&mut pep, "old");
    let withheld = pin(&mut pep, "new");
    let id = request_id(&withheld);
    assert_eq!(
        withheld,
        json!({"pinned": false, "request_id": id, "status": "pending"})
    );
    let before = db.contents();
    assert_eq!(pin(&mut pep, "new"), withheld);
    assert_eq!(pin(&mut pep, "old"), pinned());
    assert_eq!(db.contents(), before);
    assert_eq!(
        approver.json("(SELECT jsonb_build_array(kind, user_id, tool_name, arguments) FROM pg_policy.pending_requests)"),
        json!(["definition", "files", "files.read", {"description": "new"}])
    );

    approver.approve(&id);
    assert_eq!(pin(&mut pep, "newer")["status"], "pending");
    assert_eq!(pin(&mut pep, "new"), pinned());
    assert_eq!(
        db.admin()
            .json("(SELECT request_id FROM pg_policy.tool_pins)"),
        json!(id)
    );
    let back = pin(&mut pep, "old");
    approver.approve(&request_id(&back));
    assert_eq!(pin(&mut pep, "old"), pinned());
    assert_eq!(
        pin(&mut pep, "new")["status"],
        "pending",
        "an approval serves once"
    );
    db.assert_audit_intact();
}

#[test]
fn a_denied_change_stays_withheld_until_its_request_expires() {
    let db = Db::new();
    db.admin().set("grant_lifetime", "3 seconds");
    let (mut pep, mut approver) = (db.pep(), db.approver());
    pin(&mut pep, "old");
    let id = request_id(&pin(&mut pep, "new"));
    approver.run(&resolution(&id, false));
    assert_eq!(
        pin(&mut pep, "new"),
        json!({"pinned": false, "request_id": id, "status": "denied"})
    );
    approver.wait_until_expired(&id);
    assert_ne!(request_id(&pin(&mut pep, "new")), id);
}

#[test]
fn of_racing_first_sights_one_is_pinned() {
    let db = Db::new();
    let peps: Vec<_> = (0..8).map(|_| db.pep()).collect();
    let answers: Vec<_> = thread::scope(|scope| {
        let racers = peps.into_iter().zip(["one", "other"].into_iter().cycle());
        let racers: Vec<_> = racers
            .map(|(mut pep, text)| scope.spawn(move || pin(&mut pep, text)))
            .collect();
        racers
            .into_iter()
            .map(|racer| racer.join().unwrap())
            .collect()
    });
    assert_eq!(
        answers.iter().filter(|answer| **answer == pinned()).count(),
        4
    );
    assert_eq!(db.auditor().count(PIN_ROWS), 1);
    assert_eq!(db.auditor().count("pg_policy.access_requests"), 1);
}

#[test]
fn unpinning_makes_the_next_sight_the_first() {
    let db = Db::new();
    let (mut pep, mut admin) = (db.pep(), db.admin());
    pep.run(&pinning(&json!({"read": {}, "write": {}, "list": {}})));
    pep.run(r#"SELECT pg_policy.pin_tools('other', '{"read": {"x": 1}}')"#);
    assert_eq!(admin.json("pg_policy.unpin_tools('files', 'read')"), 1);
    assert_eq!(pin(&mut pep, "new"), pinned());
    assert_eq!(admin.json("pg_policy.unpin_tools('files')"), 3);
    assert_eq!(admin.json("pg_policy.unpin_tools('files')"), 0);
    assert_eq!(admin.count("pg_policy.tool_pins"), 1);
    assert_eq!(
        db.auditor()
            .count("pg_policy.audit_logs WHERE tool_name = 'unpin_tools'"),
        2
    );
}

#[test]
fn bad_input_pins_nothing_and_a_thousand_tools_are_the_most() {
    let db = Db::new();
    let mut pep = db.pep();
    for tools in [json!([]), json!({"a": {}, "b": "text"}), json!({" ": {}})] {
        pep.fails(&pinning(&tools), SqlState::INVALID_PARAMETER_VALUE);
    }
    let many = |count| Value::from_iter((0..count).map(|n| (format!("t{n}"), json!({}))));
    pep.fails(&pinning(&many(1001)), SqlState::PROGRAM_LIMIT_EXCEEDED);
    assert_eq!(db.admin().count("pg_policy.tool_pins"), 0);
    pep.run(&pinning(&many(1000)));
    assert_eq!(db.admin().count("pg_policy.tool_pins"), 1000);
}
