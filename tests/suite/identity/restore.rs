//! Identity after a restore, after a crash and on a standby.

use super::*;

#[test]
fn keys_tokens_revocations_and_requests_survive_a_restore() {
    let db = Db::new();
    let mut pep = db.pep();
    let [key, revoked_key] = [(); 2].map(|()| ApiKey::new(&db, "ada", "write"));
    let [token, revoked, orphan] = [&key, &key, &revoked_key].map(|key| key.token(&mut pep));
    let request: Value = pep.one(&token.request("export"));
    let pair = pyjwt::KeyPair::new("EdDSA", "one");
    db.admin().run(&format!(
        "SELECT pg_policy.revoke_token('{}'), pg_policy.add_issuer('idp', 'agents', {}); {}",
        text(&revoked.claims(&mut pep)["jti"]),
        quote(json!({"keys": [pair.jwk]})),
        revoked_key.revoke()
    ));
    add_secret(&db, SECRET);

    let copy = Db::empty("");
    db.restore_into(&copy, &[]);
    let mut pep = copy.pep();
    let again: Value = pep.one(&token.request("export"));
    assert_eq!(again["request_id"], request["request_id"]);
    assert_eq!(
        pyjwt::decode(&key.token(&mut pep), SECRET)["user_id"],
        "ada"
    );
    let foreign = json!({"iss": "idp", "aud": "agents", "sub": "bob", "exp": now() + 3600});
    assert_eq!(pair.sign(&foreign).claims(&mut pep)["user_id"], "bob");
    revoked.assert_refused(&mut pep);
    orphan.assert_refused(&mut pep);
    copy.assert_audit_intact();
}

#[test]
fn the_first_token_survives_a_crash_even_with_asynchronous_audit() {
    let db = Db::on_own_cluster(&["wal_writer_delay=10s"]);
    db.admin().set("audit_commit", "async");
    let token = Token::new(&db, "ada", "read");
    db.cluster.restart(Shutdown::Immediate);
    assert_eq!(token.claims(&mut db.pep())["user_id"], "ada");
}

#[test]
fn a_standby_checks_tokens_and_learns_of_revocations() {
    let primary = Db::on_own_cluster(&[]);
    let key = ApiKey::new(&primary, "ada", "read");
    let token = key.token(&mut primary.pep());
    let standby = primary.standby();
    let mut pep = standby.pep();
    assert_eq!(pep.one::<Value>(&token.validate("read"))["allowed"], true);
    assert_eq!(
        pep.one::<Value>(&token.history(""))["logs"][0]["kind"],
        "auth"
    );

    primary.admin().run(&key.revoke());
    wait_until("the standby refuses", || {
        pep.try_run(&token.verify()).is_err()
    });
    token.assert_refused(&mut pep);
}
