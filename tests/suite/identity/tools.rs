//! `validate_permissions`, `log_tool_call` and `request_tool_access`, and the scopes of all four.

use super::*;

#[test]
fn scopes_include_the_tiers_below_them() {
    let db = Db::new();
    let mut pep = db.pep();
    for (granted, level, included) in [
        ("read", "read", "read"),
        ("write", "write", "read write"),
        ("read,approve", "read", "read approve"),
        ("pep,write,read", "write", "read write pep"),
        ("admin", "admin", "read write admin approve pep"),
    ] {
        let token = Token::new(&db, "ada", granted);
        for required in ["read", "write", "admin", "approve", "pep"] {
            let result: Value = pep.one(&token.validate(required));
            assert_eq!(
                result["allowed"],
                included.contains(required),
                "{granted}: {required}"
            );
            assert_eq!(result["scope_level"], level);
            assert!(!text(&result["reason"]).is_empty());
            assert!(result["checked_at"].is_string());
        }
    }
}

#[test]
fn each_tool_needs_its_scope() {
    let db = Db::new();
    let mut pep = db.pep();
    let reader = Token::new(&db, "ada", "read");
    pep.run(&reader.history(""));
    pep.fails(&reader.log("search"), FORBIDDEN);
    pep.fails(&reader.request("export"), FORBIDDEN);
    for call in Token::new(&db, "bob", "approve,pep").four_tools() {
        pep.fails(&call, FORBIDDEN);
    }
}

#[test]
fn validating_a_tool_asks_the_policies_with_the_keys_context() {
    let db = Db::with_policies(
        r#"policy "acme" permit principal agent "ada" action tool "*" when { context.tenant_id == "acme" }
           policy "no_mail" forbid action tool "mail" reason "Mail is off"
           policy "ask" require_approval action tool "export""#,
    );
    let mut pep = db.pep();
    let acme = ApiKey::create(&db, r#"'ada', '{read}', 100, '{"tenant_id": "acme"}'"#);
    let (acme, plain) = (acme.token(&mut pep), Token::new(&db, "ada", "read"));
    let mut validate = |token: &Token, arguments| -> Value {
        pep.one(&token.call("validate_permissions", arguments))
    };
    assert_eq!(validate(&acme, "'read', 'search'")["allowed"], true);
    assert_eq!(validate(&acme, "'write', 'search'")["allowed"], false);
    assert_eq!(validate(&acme, "'read', 'export'")["allowed"], false);
    assert_eq!(validate(&plain, "'read', 'search'")["allowed"], false);
    let mail = validate(&acme, "'read', 'mail'");
    assert_eq!(mail["allowed"], false);
    assert!(text(&mail["reason"]).contains("Mail is off"), "{mail}");
}

#[test]
fn validating_writes_nothing() {
    let db = Db::with_policies(r#"require_approval action tool "export""#);
    let token = Token::new(&db, "ada", "read");
    let before = db.contents();
    for arguments in ["'read'", "'admin'", "'read', 'search'", "'read', 'export'"] {
        db.pep().run(&token.call("validate_permissions", arguments));
    }
    assert_eq!(db.contents(), before);
}

#[test]
fn a_tool_call_is_logged_as_the_tokens_user_whatever_becomes_of_the_transaction() {
    let db = Db::new();
    let mut pep = db.pep();
    let token = Token::new(&db, "ada", "read,admin");
    pep.run("BEGIN READ ONLY");
    let arguments = format!("'search', upper('{INPUT_HASH}'), 'error'");
    let result: Value = pep.one(&token.call("log_tool_call", &arguments));
    pep.run("ROLLBACK");
    assert_eq!(result["immutable"], true);

    let mut auditor = db.auditor();
    let row = auditor.audit_row(&result);
    for (column, value) in [
        ("kind", "tool_call"),
        ("user_id", "ada"),
        ("tool_name", "search"),
        ("scope_used", "admin"),
        ("input_hash", INPUT_HASH),
        ("status", "error"),
        ("db_role", &pep.role),
    ] {
        assert_eq!(row[column], value);
    }
    let timestamp = format!("{}::timestamptz", quote(text(&result["timestamp"])));
    assert_eq!(auditor.json(&timestamp), row["created_at"]);
    assert_eq!(
        auditor.audit_row(&pep.one(&token.log("search")))["status"],
        "success"
    );
    db.assert_audit_intact();
}

#[test]
fn bad_arguments_are_refused_and_leave_no_row() {
    let db = Db::new();
    let mut pep = db.pep();
    let token = Token::new(&db, "ada", "write");
    for (function, arguments) in [
        ("validate_permissions", "'root'"),
        ("validate_permissions", "NULL"),
        ("log_tool_call", "'search', 'SELECT 1'"),
        ("log_tool_call", "'search', repeat('a', 63)"),
        ("log_tool_call", "'search', repeat('a', 65)"),
        ("log_tool_call", "'search', repeat('g', 64)"),
        ("log_tool_call", "'search', NULL"),
        ("log_tool_call", "'', repeat('a', 64)"),
        (
            "log_tool_call",
            "'search', repeat('a', 64), 'failed on card 4111'",
        ),
        ("request_tool_access", "'export', ' '"),
        ("request_tool_access", "'export', NULL"),
        ("request_tool_access", "NULL, 'why'"),
    ] {
        pep.fails(&token.call(function, arguments), BAD_ARGUMENT);
    }
    pep.fails(
        &token.call("request_tool_access", "'export', repeat('a', 8193)"),
        TOO_LARGE,
    );
    assert_eq!(db.audit_rows("tool_call") + db.audit_rows("access"), 0);
}

#[test]
fn asking_for_a_tool_again_returns_the_pending_request() {
    let db = Db::new();
    let token = Token::new(&db, "ada", "write");
    let results = race(
        8,
        || db.pep(),
        |pep| {
            pep.run("BEGIN READ ONLY");
            let result: Value = pep.one(&token.request("export"));
            pep.run("ROLLBACK");
            result
        },
    );
    let id = &results[0]["request_id"];
    for result in &results {
        assert_eq!(
            (&result["request_id"], &result["status"]),
            (id, &json!("pending"))
        );
    }
    let mut approver = db.login("approver", &["policy_approver"]);
    let row = approver.json("(SELECT r FROM pg_policy.access_requests r)");
    assert_eq!(&row["request_id"], id);
    assert_eq!(row["user_id"], "ada");
    assert_eq!(row["tool_name"], "export");
    assert_eq!(row["reason"], "to finish the report");

    for other in [
        token.request("mail"),
        Token::new(&db, "bob", "write").request("export"),
    ] {
        assert_ne!(&db.pep().one::<Value>(&other)["request_id"], id);
    }
}

#[test]
fn an_approved_request_makes_the_tool_valid() {
    let db = Db::new();
    let mut pep = db.pep();
    let token = Token::new(&db, "ada", "write");
    let validate = token.call("validate_permissions", "'read', 'export'");
    let id = text(&pep.one::<Value>(&token.request("export"))["request_id"]);
    assert_eq!(pep.one::<Value>(&validate)["allowed"], false);
    db.login("approver", &["policy_approver"])
        .run(&format!("SELECT pg_policy.resolve_request('{id}', true)"));
    assert_eq!(pep.one::<Value>(&validate)["allowed"], true);
}
