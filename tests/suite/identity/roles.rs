//! Which database roles may manage identity, and which may use it.

use super::*;

#[test]
fn only_an_admin_manages_keys_and_issuers() {
    let db = Db::new();
    let mut others = db.login(
        "others",
        &["policy_pep", "policy_approver", "policy_auditor"],
    );
    for call in [
        "create_api_key('ada', '{admin}')",
        "set_rate_limit(gen_random_uuid(), 1)",
        "revoke_api_key(gen_random_uuid())",
        "revoke_token('jti')",
        "add_signing_key()",
        "retire_signing_key('kid')",
        "list_signing_keys()",
        "add_issuer('issuer', 'audience', '{}')",
        "drop_issuer('issuer')",
    ] {
        others.fails(&format!("SELECT pg_policy.{call}"), FORBIDDEN);
    }
    others.fails("TABLE pg_policy.api_keys", FORBIDDEN);
}

#[test]
fn a_token_is_of_no_use_to_a_role_that_is_not_a_pep() {
    let db = Db::new();
    let key = ApiKey::new(&db, "ada", "admin");
    let token = key.token(&mut db.pep());
    let mut others = db.login("others", &["policy_approver", "policy_auditor"]);
    for call in token
        .four_tools()
        .into_iter()
        .chain([key.exchange(), token.verify()])
    {
        others.fails(&call, FORBIDDEN);
    }
}

#[test]
fn pg_write_all_data_cannot_plant_a_key_or_undo_a_revocation() {
    let db = Db::new();
    Token::new(&db, "ada", "read");
    db.admin().run("SELECT pg_policy.revoke_token('jti')");
    let mut writer = db.login("writer", &["pg_read_all_data", "pg_write_all_data"]);
    for change in [
        "INSERT INTO pg_policy.signing_keys (kid, created_at, secret) VALUES ('k', now(), repeat('a', 32))",
        "INSERT INTO pg_policy.api_keys (key_id, key_hash, user_id, scopes, rate_limit_rpm, context, created_at)
         VALUES (gen_random_uuid(), pg_policy.hash_key('k'), 'eve', '{admin}', 1, '{}', now())",
        "INSERT INTO pg_policy.issuers (issuer, audience, jwks) VALUES ('i', 'a', '{}')",
        "UPDATE pg_policy.api_keys SET scopes = '{admin}'",
        "DELETE FROM pg_policy.revoked_tokens",
    ] {
        writer.fails(change, FORBIDDEN);
    }
}
