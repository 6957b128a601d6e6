//! `admit` and `issue_token_for`, with which a PEP guards routes of its own.

use super::*;

#[test]
fn admission_gives_the_user_every_included_scope_and_the_context() {
    let db = Db::new();
    let mut pep = db.pep_in_old_snapshot();
    let token =
        ApiKey::create(&db, r#"'ada', '{write}', 100, '{"tenant_id": "acme"}'"#).token(&mut pep);
    assert_eq!(
        pep.one::<Value>(&token.call("admit", "'read'")),
        json!({"user_id": "ada", "scopes": ["read", "write"], "context": {"tenant_id": "acme"}, "session_id": null})
    );
    let admin: Value = pep.one(&Token::new(&db, "root", "admin").call("admit", ""));
    assert_eq!(
        admin["scopes"],
        json!(["read", "write", "admin", "approve", "pep"])
    );
    assert_eq!(admin["context"], json!({}));

    let mut pep = db.pep();
    pep.fails(&token.call("admit", "'pep'"), FORBIDDEN);
    pep.fails(&token.call("admit", "'root'"), BAD_ARGUMENT);
    pep.fails(&token.call("admit", "calls => -1"), BAD_ARGUMENT);
    pep.fails(&token.call("admit", "calls => 1001"), TOO_LARGE);
    pep.fails("SELECT pg_policy.admit(NULL, calls => 0)", BAD_CREDENTIAL);
}

#[test]
fn calls_are_counted_all_or_not_at_all() {
    let db = Db::new();
    let mut pep = db.pep();
    let token = ApiKey::limited(&db, "ada", "read", 10).token(&mut pep);
    let admit = |calls| token.call("admit", &format!("calls => {calls}"));
    pep.fails(&admit(11), RATE_LIMITED);
    pep.run(&admit(7));
    let error = pep.fails(&admit(4), RATE_LIMITED);
    assert!(error.detail().unwrap().starts_with("Retry after "));
    pep.run(&admit(3));
    pep.run(&admit(0));
    pep.fails(&token.validate("read"), RATE_LIMITED);
}

#[test]
fn a_token_without_a_key_has_scope_write_no_limit_and_can_be_revoked() {
    let db = Db::new();
    let issued = db
        .pep_in_old_snapshot()
        .json(r#"pg_policy.issue_token_for('ada', '{"acting_for": "bo"}', '5 min')"#);
    assert_eq!(issued["expires_in"], 300);
    let (token, mut pep) = (Token(text(&issued["access_token"])), db.pep());
    for _ in 0..3 {
        let admitted: Value = pep.one(&token.call("admit", "calls => 1000"));
        assert_eq!(admitted["scopes"], json!(["read", "write"]));
        assert_eq!(admitted["context"], json!({"acting_for": "bo"}));
    }
    let jti = text(&pep.one::<Value>(&token.verify())["jti"]);
    let row = db.auditor().audit_row(&json!({"log_id": jti}));
    assert_eq!(
        (&row["kind"], &row["user_id"]),
        (&json!("auth"), &json!("ada"))
    );
    db.admin()
        .run(&format!("SELECT pg_policy.revoke_token('{jti}')"));
    pep.fails(&token.call("admit", ""), BAD_CREDENTIAL);

    for arguments in ["' '", "E'a\\nb'", "'ada', '[]'", "'ada', '{}', '2 days'"] {
        pep.fails(
            &format!("SELECT pg_policy.issue_token_for({arguments})"),
            BAD_ARGUMENT,
        );
    }
    pep.fails(
        "SELECT pg_policy.issue_token_for('ada', jsonb_build_object('a', repeat('x', 5000)))",
        TOO_LARGE,
    );
}

#[test]
fn the_session_is_the_sid_claim() {
    let db = Db::new();
    add_secret(&db, SECRET);
    for (sid, session) in [(json!("s1"), json!("s1")), (json!(7), Value::Null)] {
        let token = pyjwt::sign(&own_claims(json!({"sid": sid})));
        let admitted: Value = db.pep().one(&token.call("admit", ""));
        assert_eq!(admitted["session_id"], session);
    }
}
