//! `pg-policy keys`.

use super::run::*;
use crate::harness::*;

#[test]
fn a_key_works_until_it_is_revoked() {
    let db = Db::new();
    let (cli, mut pep) = (Cli::of(&db, &db.admin()), db.pep());
    let key = cli.ok(&[
        "keys",
        "create",
        " bot ",
        "--scope",
        "WRITE,pep",
        "--rate-limit",
        "7",
        "--context",
        r#"{"tenant_id": "acme"}"#,
    ]);
    let issue = format!("pg_policy.issue_token('{}')", key.trim_end());
    let claims = pep.json(&format!(
        "pg_policy.verify_token({issue} ->> 'access_token')"
    ));
    assert_eq!(claims["user_id"], "bot");
    assert_eq!(claims["scopes"], json!(["write", "pep"]));
    assert_eq!(claims["rate_limit_rpm"], 7);
    assert_eq!(claims["context"], json!({"tenant_id": "acme"}));

    let id = claims["key_id"].as_str().unwrap();
    let listed = cli.json(&["keys", "list"]);
    assert_eq!(listed[0]["key_id"], id);
    assert!(listed[0].get("key_hash").is_none());
    cli.run(&["keys", "list"])
        .says(id)
        .says("7/min")
        .says("active");

    cli.run(&["keys", "revoke", &id.to_uppercase()])
        .exits(0)
        .says("Revoked");
    pep.fails(
        &format!("SELECT {issue}"),
        SqlState::INVALID_AUTHORIZATION_SPECIFICATION,
    );
    assert_eq!(cli.json(&["keys", "revoke", id])["changed"], false);
    assert_eq!(cli.json(&["keys", "list"]), json!([]));
    cli.run(&["keys", "list", "--all"]).says(id).says("revoked");
}

#[test]
fn revoking_by_the_wrong_thing_fails_and_repeats_no_secret() {
    let db = Db::new();
    let cli = Cli::of(&db, &db.admin());
    let created = cli.json(&["keys", "create", "bot", "--scope", "read"]);
    let key = created["api_key"].as_str().unwrap();
    assert!(
        !cli.run(&["keys", "revoke", key])
            .exits(2)
            .stderr
            .contains(key)
    );
    let unknown = "01890000-0000-7000-8000-000000000000";
    cli.run(&["keys", "revoke", unknown])
        .exits(1)
        .says("there is no key");
    assert_eq!(cli.json(&["keys", "list"])[0]["key_id"], created["key_id"]);
}
