//! Where keys, tokens and secrets must never turn up.

use sha2::{Digest, Sha256};

use super::*;

/// Too random to compress, so that a table would hold it as written.
fn random_looking(bytes: usize) -> String {
    let block = |index| hex::encode(Sha256::digest(format!("{bytes} {index}")));
    (0..bytes / 64).map(block).collect()
}

/// Looks for the end of `secret`, which for a token is its signature; as text and as `bytea`.
#[track_caller]
fn assert_absent(secret: &str, place: &str, contents: &str) {
    let end = &secret[secret.len() - 24..];
    let found = contents.contains(end) || contents.contains(&hex::encode(end));
    assert!(!found, "{secret:.80} is in {place}");
}

#[test]
fn no_key_or_token_is_in_an_error_a_dump_or_the_server_log() {
    let db = Db::new();
    let mut pep = db.pep();
    let key = ApiKey::limited(&db, "ada", "write", 12);
    let token = key.token(&mut pep);
    let (api_key, jwt) = (&key.secret, &token.0);
    for call in token.four_tools() {
        pep.run(&call);
    }

    let mut errors = Vec::new();
    let mut fail = |call: &str, code| errors.push(db.pep().fails(call, code));
    fail(
        &format!("SELECT pg_policy.issue_token('{jwt}')"),
        BAD_CREDENTIAL,
    );
    fail(
        &format!("SELECT pg_policy.issue_token('{api_key}x')"),
        BAD_CREDENTIAL,
    );
    fail(
        &format!("SELECT pg_policy.issue_token('{api_key}', '0')"),
        BAD_ARGUMENT,
    );
    fail(&Token(api_key.clone()).verify(), BAD_CREDENTIAL);
    fail(&Token(format!("x{jwt}")).verify(), BAD_CREDENTIAL);
    // Arguments in the wrong order.
    fail(&token.validate(api_key), BAD_ARGUMENT);
    fail(
        &token.call("log_tool_call", &format!("'search', '{jwt}'")),
        BAD_ARGUMENT,
    );
    fail(
        &token.history(&format!("from_date => '{api_key}'")),
        BAD_ARGUMENT,
    );
    fail(&token.history(&format!("cursor => '{jwt}'")), BAD_ARGUMENT);
    fail(&token.history("user_id => 'bob'"), FORBIDDEN);
    fail(
        &format!("{} FROM generate_series(1, 12)", token.log("search")),
        RATE_LIMITED,
    );
    db.admin().run(&key.revoke());
    fail(&key.exchange(), BAD_CREDENTIAL);
    fail(&token.verify(), BAD_CREDENTIAL);

    let dump = stdout_of(&mut db.program("pg_dump"));
    assert!(dump.contains(&key.id) && dump.contains(INPUT_HASH));
    for secret in [api_key, jwt] {
        assert_absent(secret, "an error", &format!("{errors:?}"));
        assert_absent(secret, "the dump", &dump);
        assert_absent(secret, "the server log", &db.cluster.log());
    }
}

#[test]
fn a_token_passed_in_place_of_its_id_is_not_stored() {
    let db = Db::new();
    let token = Token::new(&db, "ada", "read");
    // Taking it for an id would also leave the caller believing that it is revoked.
    let error = db
        .admin()
        .fails(&token.call("revoke_token", ""), BAD_ARGUMENT);
    assert_absent(&token.0, "the error", &format!("{error:?}"));
}

#[test]
fn the_audit_log_has_no_signing_secret_and_no_reason_for_a_request() {
    let db = Db::new();
    Token::new(&db, "ada", "read");
    let generated: String = db
        .superuser()
        .one("SELECT secret FROM pg_policy.signing_keys");
    add_secret(&db, SECRET);
    let reason = random_looking(64);
    let token = Token::new(&db, "ada", "write");
    db.pep()
        .run(&token.call("request_tool_access", &format!("'export', '{reason}'")));

    let rows: Vec<String> = db
        .auditor()
        .column("SELECT a::text FROM pg_policy.audit_logs a");
    for secret in [&generated, SECRET, &reason] {
        assert_absent(secret, "the audit log", &rows.concat());
    }
}

#[test]
fn no_ordinary_role_reaches_a_signing_secret() {
    let db = Db::new();
    Token::new(&db, "ada", "read");
    for bytes in [64, 128, 1024, 4096, 65_536] {
        // One that is long enough for TOAST may be refused instead.
        let add = format!(
            "SELECT pg_policy.add_signing_key('{}')",
            random_looking(bytes)
        );
        if let refused @ Err(_) = db.admin().try_run(&add) {
            assert_sqlstate(&add, refused, TOO_LARGE);
        }
    }
    let mut superuser = db.superuser();
    superuser.run("ANALYZE pg_policy.signing_keys; ANALYZE");
    let secrets: Vec<String> = superuser.column("SELECT secret FROM pg_policy.signing_keys");
    assert!(secrets.len() >= 3);

    let groups = [
        "pg_read_all_data",
        "policy_admin",
        "policy_pep",
        "policy_approver",
        "policy_auditor",
    ];
    let mut reader = db.login("reader", &groups);
    let places: Vec<String> = reader.column(
        "SELECT oid::regclass::text FROM pg_class
         WHERE relkind IN ('r', 'v', 'm', 't')
           AND (relnamespace::regnamespace::text IN ('pg_policy', 'pg_toast')
                OR relname ~ '^pg_stat(s|istic)')",
    );
    for place in places {
        // A TOAST table has no row type.
        let is_toast = place.starts_with("pg_toast.");
        let row = if is_toast { "chunk_data" } else { "t" };
        let query = format!("SELECT coalesce(string_agg({row}::text, ''), '') FROM {place} t");
        match reader.client.query_one(&query, &[]) {
            Ok(row) => secrets
                .iter()
                .for_each(|secret| assert_absent(secret, &place, row.get(0))),
            refused => drop(assert_sqlstate(&query, refused, FORBIDDEN)),
        }
    }
}
