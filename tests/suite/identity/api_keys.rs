//! Making API keys.

use super::*;

#[test]
fn anyone_can_hash_a_key() {
    let db = Db::new();
    assert_eq!(
        db.login("nobody", &[]).json("pg_policy.hash_key('test')"),
        INPUT_HASH
    );
}

#[test]
fn no_key_is_installed() {
    let db = Db::new();
    let mut admin = db.admin();
    assert_eq!(admin.count("pg_policy.api_keys"), 0);
    assert_eq!(admin.count("pg_policy.issuers"), 0);
    assert_eq!(db.superuser().count("pg_policy.signing_keys"), 0);
}

#[test]
fn a_key_is_random_and_stored_as_its_hash() {
    let db = Db::new();
    let [key, other] = [(); 2].map(|()| ApiKey::create(&db, "'ada', '{read}'"));
    assert!(key.secret.starts_with("pgp_"));
    assert_ne!(key.secret, other.secret);

    let row = db.admin().json(&format!(
        "(SELECT k FROM pg_policy.api_keys k WHERE key_hash = pg_policy.hash_key('{}'))",
        key.secret
    ));
    assert_eq!(row["key_id"], key.id);
    assert_eq!(row["user_id"], "ada");
    assert_eq!(row["scopes"], json!(["read"]));
    assert_eq!(row["rate_limit_rpm"], 100);
    assert_eq!(row["context"], json!({}));
    assert_eq!(row["revoked_at"], Value::Null);
}

#[test]
fn bad_arguments_make_no_key() {
    let db = Db::new();
    let mut admin = db.admin();
    for (arguments, code) in [
        ("NULL, '{read}'", BAD_ARGUMENT),
        ("' ', '{read}'", BAD_ARGUMENT),
        ("'ada', NULL", BAD_ARGUMENT),
        ("'ada', '{}'", BAD_ARGUMENT),
        ("'ada', '{read,root}'", BAD_ARGUMENT),
        ("'ada', '{read,NULL}'", BAD_ARGUMENT),
        ("'ada', '{read}', 0", BAD_ARGUMENT),
        ("'ada', '{read}', 1, '[]'", BAD_ARGUMENT),
        ("repeat('a', 1025), '{read}'", TOO_LARGE),
        (
            "'ada', '{read}', 1, jsonb_build_object('a', repeat('a', 4096))",
            TOO_LARGE,
        ),
    ] {
        admin.fails(
            &format!("SELECT pg_policy.create_api_key({arguments})"),
            code,
        );
    }
    assert_eq!(admin.count("pg_policy.api_keys"), 0);
}

#[test]
fn the_largest_key_gives_a_token_that_verifies() {
    let db = Db::new();
    let mut pep = db.pep();
    let arguments = "repeat('\"', 1024), array_fill('read'::text, '{3000}'), 1,
                     jsonb_build_object('a', repeat('a', 4000))";
    let claims = ApiKey::create(&db, arguments)
        .token(&mut pep)
        .claims(&mut pep);
    assert_eq!(claims["user_id"], "\"".repeat(1024));
}

#[test]
fn a_key_that_is_rolled_back_never_works() {
    let db = Db::new();
    let mut admin = db.admin();
    admin.run("BEGIN");
    let created = admin.json("pg_policy.create_api_key('ada', '{read}')");
    admin.run("ROLLBACK");
    let exchange = format!(
        "SELECT pg_policy.issue_token('{}')",
        text(&created["api_key"])
    );
    db.pep().fails(&exchange, BAD_CREDENTIAL);
}

#[test]
fn a_key_works_in_the_transaction_that_makes_it() {
    let db = Db::new();
    let claims = db.login("both", &["policy_admin", "policy_pep"]).json(
        "pg_policy.verify_token(pg_policy.issue_token(
            pg_policy.create_api_key('ada', '{read}') ->> 'api_key') ->> 'access_token')",
    );
    assert_eq!(claims["user_id"], "ada");
}

#[test]
fn a_key_and_token_work_in_the_transaction_that_installs_the_extension() {
    let db = Db::empty("");
    let mut superuser = db.superuser();
    superuser.run("BEGIN; CREATE EXTENSION pg_policy");
    let token = Token(superuser.one(
        "SELECT pg_policy.issue_token(
            pg_policy.create_api_key('ada', '{read}') ->> 'api_key') ->> 'access_token'",
    ));
    assert_eq!(token.claims(&mut superuser)["user_id"], "ada");
    superuser.run("COMMIT");
    assert_eq!(token.claims(&mut db.pep())["user_id"], "ada");
}

#[test]
fn an_unknown_key_id_is_an_error() {
    let db = Db::new();
    for call in [
        "revoke_api_key(gen_random_uuid())",
        "set_rate_limit(gen_random_uuid(), 5)",
    ] {
        db.admin()
            .fails(&format!("SELECT pg_policy.{call}"), BAD_ARGUMENT);
    }
}

#[test]
fn each_administrative_change_is_recorded() {
    let db = Db::new();
    let key = ApiKey::new(&db, "ada", "read");
    let kid = add_secret(&db, SECRET);
    db.admin().run(&format!(
        "SELECT pg_policy.set_rate_limit('{}', 5), pg_policy.revoke_token('some-jti'),
                pg_policy.retire_signing_key('{kid}'); {}",
        key.id,
        key.revoke()
    ));
    wait_until("all six are in the log", || db.audit_rows("admin") == 6);
    db.assert_audit_intact();
}
