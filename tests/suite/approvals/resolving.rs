//! Who may resolve a request, and how little of it can change.

use super::*;

fn with_pending_hold() -> (Db, String) {
    let db = Db::with_policies(HOLD_REFUNDS);
    let id = db.pep().hold(refund());
    (db, id)
}

fn update(assignments: &str) -> String {
    format!("UPDATE pg_policy.access_requests SET {assignments}")
}

fn approval_by_token(id: &str, token: &str) -> String {
    format!("SELECT pg_policy.resolve_request('{id}', true, token => '{token}')")
}

#[test]
fn resolving_stamps_the_login_role_and_the_time() {
    let (db, id) = with_pending_hold();
    let mut approver = db.approver();
    approver.run("SET ROLE policy_approver");
    let result = approver.approve(&id);
    assert_eq!(result["request_id"], id);
    assert_eq!(result["status"], "approved");
    assert_eq!(result["resolved_by"], approver.role);
    assert!(approver.one::<bool>(&format!(
        "SELECT resolved_at = {} AND resolved_at BETWEEN created_at AND clock_timestamp()
         FROM pg_policy.access_requests",
        quote(result["resolved_at"].as_str().unwrap())
    )));
}

#[test]
fn a_direct_update_resolves_like_the_function() {
    for (status, decision) in [("approved", "allow"), ("denied", "deny")] {
        let (db, id) = with_pending_hold();
        let mut approver = db.approver();
        approver.run(&update(&format!("status = '{status}', note = 'Checked'")));
        let row = approver.request_row(&id);
        assert_eq!(row["resolved_by"], approver.role);
        assert!(row["resolved_at"].is_string(), "{row}");
        assert_eq!(row["note"], "Checked");
        assert_eq!(recorded_steps(&db, &id), ["pending", status]);
        assert_eq!(db.pep().decision(refund()), decision);
    }
}

#[test]
fn an_enforcement_point_resolves_only_with_a_token_that_may_approve() {
    let (db, id) = with_pending_hold();
    let mut pep = db.pep();
    pep.fails(&resolution(&id, true), DENIED);
    pep.fails(&update("status = 'approved'"), DENIED);
    for scope in ["read", "write", "pep"] {
        pep.fails(&approval_by_token(&id, &db.token_for("ann", scope)), DENIED);
    }
    pep.fails(
        &approval_by_token(&id, "not.a.token"),
        SqlState::INVALID_AUTHORIZATION_SPECIFICATION,
    );
    for scope in ["approve", "admin"] {
        let approval = approval_by_token(&pep.hold(refund()), &db.token_for("ann", scope));
        assert_eq!(pep.one::<Value>(&approval)["resolved_by"], "ann");
        assert_eq!(pep.decision(refund()), "allow");
    }
}

#[test]
fn a_tokens_user_is_not_stamped_on_a_later_update() {
    let (db, first) = with_pending_hold();
    let second = db.pep().hold(refund().by("other"));
    let token = db.token_for("ann", "approve");
    let mut approver = db.approver();
    approver.run("BEGIN");
    approver.run(&approval_by_token(&first, &token));
    approver.run(&update("status = 'approved' WHERE status = 'pending'"));
    approver.run("COMMIT");
    assert_eq!(approver.request_row(&first)["resolved_by"], "ann");
    assert_eq!(approver.request_row(&second)["resolved_by"], approver.role);
}

#[test]
fn other_roles_cannot_resolve() {
    let (db, id) = with_pending_hold();
    let all_data = db.login("all_data", &["pg_read_all_data", "pg_write_all_data"]);
    for mut role in [db.admin(), db.auditor(), all_data] {
        role.fails(&resolution(&id, true), DENIED);
        role.fails(&update("status = 'approved'"), DENIED);
    }
    assert_eq!(db.pep().hold(refund()), id);
}

#[test]
fn the_requester_cannot_resolve_by_token() {
    let (db, hold) = with_pending_hold();
    let token = db.token_for("bot", "admin");
    let tool_request = db.pep().ask_for_tool(&token, "chart");
    for id in [hold, tool_request] {
        for mut role in [db.pep(), db.approver()] {
            role.fails(&approval_by_token(&id, &token), DENIED);
        }
        assert_eq!(db.approver().request_row(&id)["status"], "pending");
    }
}

#[test]
fn the_requester_cannot_resolve_as_a_role() {
    let db = Db::with_policies(HOLD_REFUNDS);
    let mut requester = db.approver();
    let id = db.pep().hold(refund().by(&requester.role));
    for role in ["NONE", "policy_approver"] {
        requester.run(&format!("SET ROLE {role}"));
        requester.fails(&resolution(&id, true), DENIED);
        requester.fails(&resolution(&id, false), DENIED);
        requester.fails(&update("status = 'approved'"), DENIED);
    }
    let mut colleague = db.login("colleague", &["policy_approver"]);
    assert_eq!(colleague.approve(&id)["status"], "approved");
}

#[test]
fn a_request_is_resolved_once() {
    for approve in [true, false] {
        let (db, id) = with_pending_hold();
        db.approver().run(&resolution(&id, approve));
        for mut role in [db.approver(), db.superuser()] {
            role.fails(&resolution(&id, true), DENIED);
            role.fails(&resolution(&id, false), DENIED);
            for status in ["pending", "approved", "denied"] {
                role.fails(&update(&format!("status = '{status}'")), DENIED);
            }
            role.fails(&update("note = 'On reflection'"), DENIED);
        }
    }
}

#[test]
fn an_expired_request_cannot_be_resolved() {
    let db = Db::with_policies(HOLD_REFUNDS);
    db.admin().set("hold_lifetime", "1 second");
    let (mut pep, mut approver) = (db.pep(), db.approver());
    let id = pep.hold(refund());
    approver.wait_until_expired(&id);
    assert_eq!(approver.count("pg_policy.pending_requests"), 0);
    approver.fails(&resolution(&id, true), DENIED);
    approver.fails(&update("status = 'approved'"), DENIED);
    assert_ne!(pep.hold(refund()), id);
}

#[test]
fn an_unknown_request_or_a_missing_answer_is_a_bad_argument() {
    let (db, id) = with_pending_hold();
    let mut approver = db.approver();
    for arguments in [
        "gen_random_uuid(), true",
        "NULL, true",
        &format!("'{id}', NULL"),
    ] {
        let call = format!("SELECT pg_policy.resolve_request({arguments})");
        approver.fails(&call, SqlState::INVALID_PARAMETER_VALUE);
    }
}

#[test]
fn every_other_change_is_refused_for_superusers_too() {
    let (db, id) = with_pending_hold();
    let used = refund().by("other");
    db.approved_hold(used.clone());
    assert_eq!(db.pep().decision(used), "allow");
    let before = db.contents();

    let update_pending = |set: &str| update(&format!("{set} WHERE request_id = '{id}'"));
    let mut changes = vec![
        update_pending("status = 'pending'"),
        update_pending("status = 'maybe'"),
        update_pending("note = 'Looks fine'"),
        "UPDATE pg_policy.request_closures SET request_id = gen_random_uuid()".to_owned(),
    ];
    for table in ["access_requests", "request_closures"] {
        changes.push(format!("DELETE FROM pg_policy.{table}"));
        changes.push(format!("TRUNCATE pg_policy.{table} CASCADE"));
    }
    for assignment in [
        "request_id = gen_random_uuid()",
        "kind = 'tool'",
        "user_id = 'other'",
        "tool_name = 'other'",
        "resource_id = 'other'",
        "reason = 'other'",
        "call_hash = NULL",
        "row_ceiling = 1000",
        "created_at = now()",
        "expires_at = 'infinity'",
        "resolved_by = 'the boss'",
        "resolved_at = now()",
    ] {
        changes.push(update_pending(assignment));
        changes.push(update_pending(&format!(
            "status = 'approved', {assignment}"
        )));
    }

    let mut as_replica = db.superuser();
    as_replica.run("SET session_replication_role = replica");
    for mut role in [db.approver(), db.superuser(), as_replica] {
        for change in &changes {
            role.fails(change, DENIED);
        }
    }
    assert_eq!(db.contents(), before);
}

#[test]
fn a_token_passed_in_the_place_of_the_note_is_not_stored() {
    let db = Db::with_policies(HOLD_REFUNDS);
    let (id, token) = (db.pep().hold(refund()), db.token_for("omar", "approve"));
    let swapped = format!("SELECT pg_policy.resolve_request('{id}', false, '{token}')");
    db.approver()
        .fails(&swapped, SqlState::INVALID_PARAMETER_VALUE);
}
