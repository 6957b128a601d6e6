//! Issuing and verifying our own tokens, with PyJWT on the other side.

use super::*;

#[test]
fn pyjwt_reads_our_token() {
    let db = Db::new();
    let mut pep = db.pep();
    let kid = add_secret(&db, SECRET);
    let key = ApiKey::create(&db, r#"'Zoë', '{read,write}', 7, '{"tenant_id": "acme"}'"#);
    let issued: Value = pep.one(&key.exchange());
    assert_eq!(issued["token_type"], "Bearer");
    assert_eq!(issued["expires_in"], 3600);

    let token = Token(text(&issued["access_token"]));
    let claims = pyjwt::decode(&token, SECRET);
    let expected = json!({
        "iss": "pg_policy", "aud": "pg_policy", "sub": "Zoë", "user_id": "Zoë",
        "scopes": ["read", "write"], "rate_limit_rpm": 7, "key_id": key.id,
        "context": {"tenant_id": "acme"}, "jti": claims["jti"],
        "iat": claims["iat"], "exp": claims["iat"].as_i64().unwrap() + 3600,
    });
    assert_eq!(claims, expected);
    assert_eq!(token.claims(&mut pep), expected);
    assert_eq!(pyjwt::header(&token)["kid"], kid);
}

#[test]
fn we_read_pyjwts_token() {
    let db = Db::new();
    let mut pep = db.pep();
    add_secret(&db, SECRET);
    let claims = own_claims(json!({"sid": "s1"}));
    let token = pyjwt::sign(&claims);
    assert_eq!(token.claims(&mut pep), claims);
    assert_eq!(
        Token(format!(" Bearer {}\n", token.0)).claims(&mut pep),
        claims
    );
    for call in token.four_tools() {
        pep.run(&call);
    }
}

#[test]
fn an_issue_is_recorded_under_the_tokens_id() {
    let db = Db::new();
    let claims = Token::new(&db, "ada", "read").claims(&mut db.pep());
    let row = db.auditor().audit_row(&json!({"log_id": claims["jti"]}));
    assert_eq!(row["kind"], "auth");
    assert_eq!(row["user_id"], "ada");
}

#[test]
fn bad_tokens_are_refused_after_a_good_use() {
    let db = Db::new();
    let mut pep = db.pep();
    add_secret(&db, SECRET);
    let claims = own_claims(json!({}));
    let good = pyjwt::sign(&claims);
    let with = |changes| pyjwt::sign(&own_claims(changes));
    let (_, signature) = good.0.rsplit_once('.').unwrap();
    let admin = with(json!({"scopes": ["admin"]}));
    let (admins_claims, _) = admin.0.rsplit_once('.').unwrap();

    for bad in [
        with(json!({"exp": now() - 1})),
        with(json!({"exp": null})),
        with(json!({"nbf": now() + 600})),
        with(json!({"aud": "another service"})),
        with(json!({"iss": "another issuer"})),
        with(json!({"user_id": null})),
        with(json!({"note": "a\0b"})),
        pyjwt::encode(&claims, "", "none", json!({})),
        pyjwt::encode(&claims, &SECRET.to_uppercase(), "HS256", json!({})),
        pyjwt::encode(&claims, SECRET, "HS512", json!({})),
        Token(format!("{admins_claims}.{signature}")),
    ] {
        pep.run(&good.validate("read"));
        bad.assert_refused(&mut pep);
    }
}

#[test]
fn what_is_not_a_token_is_refused() {
    let db = Db::new();
    let key = ApiKey::new(&db, "ada", "admin");
    for text in [
        key.secret,
        "a.b.c".into(),
        "é.é.é".into(),
        "a".repeat(20_000),
    ] {
        Token(text).assert_refused(&mut db.pep());
    }
}

#[test]
fn a_token_expires_in_the_middle_of_a_transaction() {
    let db = Db::new();
    let mut pep = db.pep();
    let key = ApiKey::new(&db, "ada", "write");
    let issued = pep.json(&format!(
        "pg_policy.issue_token('{}', '3 seconds')",
        key.secret
    ));
    assert_eq!(issued["expires_in"], 3);
    let token = Token(text(&issued["access_token"]));

    pep.run("BEGIN");
    let expires = token.claims(&mut pep)["exp"].as_u64().unwrap();
    wait_until("the token's time is up", || now() >= expires);
    pep.fails(&token.verify(), BAD_CREDENTIAL);
    pep.run("ROLLBACK");
    token.assert_refused(&mut pep);
}

#[test]
fn a_lifetime_is_positive_and_at_most_a_day() {
    let db = Db::new();
    let mut pep = db.pep();
    let key = ApiKey::new(&db, "ada", "read");
    let issue = |lifetime| {
        format!(
            "SELECT pg_policy.issue_token('{}', '{lifetime}')",
            key.secret
        )
    };
    assert_eq!(pep.one::<Value>(&issue("1 day"))["expires_in"], 86_400);
    for lifetime in [
        "0",
        "-1 hour",
        "24 hours 1 second",
        "1 month",
        "100000 years",
    ] {
        pep.fails(&issue(lifetime), BAD_ARGUMENT);
    }
}

#[test]
fn only_the_key_itself_gets_a_token() {
    let db = Db::new();
    let key = ApiKey::new(&db, "ada", "read");
    let stored_hash: String = db.admin().one("SELECT key_hash FROM pg_policy.api_keys");
    for wrong in [stored_hash, key.id, key.secret[..40].to_owned()] {
        db.pep().fails(
            &format!("SELECT pg_policy.issue_token('{wrong}')"),
            BAD_CREDENTIAL,
        );
    }
}

#[test]
fn a_token_is_good_in_its_own_database_only() {
    let (db, other) = (Db::new(), Db::new());
    Token::new(&other, "ada", "admin");
    Token::new(&db, "ada", "admin").assert_refused(&mut other.pep());
}
