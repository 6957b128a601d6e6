//! How an issuer's options turn its claims into a user, scopes and context.

use super::issuers::{ISSUER, add_issuer, claims, trusting_with, with_options};
use super::pyjwt::KeyPair;
use super::*;

const OTHER: &str = "https://partner.example";

fn admitted(db: &Db, pair: &KeyPair, changes: Value) -> Value {
    db.pep().one(&pair.sign(&claims(changes)).call("admit", ""))
}

fn refusal(db: &Db, pair: &KeyPair, changes: Value) -> String {
    let call = pair.sign(&claims(changes)).verify();
    db.pep().fails(&call, BAD_CREDENTIAL).message().to_owned()
}

#[test]
fn two_issuers_and_a_key_have_three_different_adas() {
    let (db, pair) = trusting_with(json!({}));
    db.admin().run(&with_options(OTHER, &pair, json!({})));
    let mut pep = db.pep();
    pep.run(&Token::new(&db, "ada", "write").log("by_key"));
    for issuer in [ISSUER, OTHER] {
        let token = pair.sign(&claims(json!({"iss": issuer})));
        pep.run(&token.log("search"));
        let history: Value = pep.one(&token.history(""));
        assert_eq!(history["total_count"], 1);
        assert_eq!(history["logs"][0]["user_id"], format!("{issuer}#ada"));
    }
}

#[test]
fn a_token_that_is_tied_to_its_sender_is_not_taken_from_just_anyone() {
    let (db, pair) = trusting_with(json!({}));
    let tied = json!({"cnf": {"jkt": "thumbprint"}});
    assert_says(refusal(&db, &pair, tied), "tied to its sender");
}

#[test]
fn a_prefix_cannot_reach_users_who_are_known_already() {
    let (db, pair) = trusting_with(json!({"user_prefix": "corp:"}));
    let mut admin = db.admin();
    ApiKey::new(&db, "bots/report", "read");
    for (prefix, owner) in [
        ("corp:", ISSUER),
        ("corp:eu:", ISSUER),
        ("Corp:", ISSUER),
        ("bots/", "bots/report"),
        ("BOTS/", "bots/report"),
    ] {
        let call = with_options(OTHER, &pair, json!({"user_prefix": prefix}));
        let error = admin.fails(&call, BAD_ARGUMENT);
        assert!(error.message().contains(owner), "{error}");
    }
    // A key that is made afterwards is meant for that person, and does not block a later edit.
    ApiKey::new(&db, "corp:ada", "read");
    admin.run(&with_options(
        ISSUER,
        &pair,
        json!({"user_prefix": "corp:"}),
    ));

    admin.run(&with_options(OTHER, &pair, json!({"user_prefix": ""})));
    assert_eq!(
        admitted(&db, &pair, json!({"iss": OTHER}))["user_id"],
        "ada"
    );
    for user in ["corp:ada", "Corp:ada", " corp:ada"] {
        assert_eq!(
            refusal(&db, &pair, json!({"iss": OTHER, "sub": user})),
            "token names a user of another issuer"
        );
    }
}

#[test]
fn new_keys_alone_leave_the_options_and_new_options_leave_the_keys() {
    let (db, _) = trusting_with(json!({"user_prefix": "corp:"}));
    let (mut admin, pair) = (db.admin(), KeyPair::new("EdDSA", "two"));
    let add = format!("SELECT pg_policy.add_issuer('{ISSUER}', 'agents'");
    admin.run(&format!("{add}, {})", quote(json!({"keys": [pair.jwk]}))));
    assert_eq!(admitted(&db, &pair, json!({}))["user_id"], "corp:ada");
    admin.run(&format!(r#"{add}, options => '{{"user_prefix": "eu:"}}')"#));
    assert_eq!(admitted(&db, &pair, json!({}))["user_id"], "eu:ada");
}

#[test]
fn without_options_an_issuer_shares_ids_and_may_grant_any_scope() {
    let (db, pair) = (Db::new(), KeyPair::new("EdDSA", "one"));
    db.admin().run(&add_issuer(ISSUER, &[&pair.jwk]));
    let caller = admitted(&db, &pair, json!({"scope": "admin", "groups": ["dba"]}));
    assert_eq!(caller["user_id"], "ada");
    assert_eq!(caller["scopes"].as_array().unwrap().len(), 5);
    assert_eq!(caller["context"], json!({}));
    let recorded = &records_of(&db, "add_issuer")[0]["details"]["options"];
    let stored: Value = db.admin().one("SELECT options FROM pg_policy.issuers");
    assert_eq!(*recorded, stored);
}

#[test]
fn shared_ids_and_a_change_of_ids_each_get_a_warning() {
    let (db, pair) = (Db::new(), KeyPair::new("EdDSA", "one"));
    let warnings = |call: String| {
        let output = db.program("psql").args(["-c", &call]).output().unwrap();
        assert!(output.status.success());
        String::from_utf8(output.stderr).unwrap()
    };
    assert!(warnings(add_issuer(ISSUER, &[&pair.jwk])).contains("pass options"));
    assert_eq!(warnings(add_issuer(ISSUER, &[&pair.jwk])), "");
    let prefixed = || with_options(ISSUER, &pair, json!({"user_prefix": "corp:"}));
    assert!(warnings(prefixed()).contains(r#""ada" is now "corp:ada""#));
    assert_eq!(warnings(prefixed()), "");
}

#[test]
fn no_token_has_more_than_the_issuers_highest_scope() {
    let (db, pair) = trusting_with(json!({}));
    for (highest, scope, expected) in [
        (json!(null), "admin approve pep", json!(["read", "write"])),
        (json!("read"), "write", json!(["read"])),
        (
            json!(["read", "approve"]),
            "admin",
            json!(["read", "approve"]),
        ),
        (json!("admin"), "pep Admin", json!(["pep"])),
    ] {
        let options = json!({"max_scope": highest});
        db.admin().run(&with_options(ISSUER, &pair, options));
        assert_eq!(
            admitted(&db, &pair, json!({"scope": scope}))["scopes"],
            expected
        );
    }
}

#[test]
fn only_mapped_values_grant_a_scope_and_a_role_is_not_split() {
    let (db, pair) = trusting_with(json!({
        "scope_claim": ["scope", "role"], "scope_map": {"Data Writer": "write", "Reader": "read"},
    }));
    for (changes, expected) in [
        (json!({"scope": "write"}), json!([])),
        (json!({"role": "Not Reader"}), json!([])),
        (json!({"role": ["Not Reader"]}), json!([])),
        (json!({"scope": "openid Reader"}), json!(["read"])),
        (json!({"role": "Data Writer"}), json!(["read", "write"])),
    ] {
        assert_eq!(admitted(&db, &pair, changes)["scopes"], expected);
    }
}

#[test]
fn groups_and_context_come_from_the_named_claims_and_reach_policies() {
    let (db, pair) = trusting_with(json!({
        "groups_claim": "groups", "group_map": {"g-1": "payments", "g-2": "payments"},
        "context_claims": {"tenant_id": "org.id"},
    }));
    db.admin().load(
        r#"policy "p" permit when { context.groups contains "payments" and context.tenant_id == 7 }"#,
    );
    let member = json!({"org": {"id": 7}, "groups": ["g-1", "g-2", "dba"], "context": {"a": 1}});
    assert_eq!(
        admitted(&db, &pair, member.clone())["context"],
        json!({"groups": ["payments"], "tenant_id": 7})
    );
    let stranger = json!({"org": {"id": 7}});
    assert_eq!(
        admitted(&db, &pair, stranger.clone())["context"]["groups"],
        json!([])
    );
    for (changes, is_allowed) in [(member, true), (stranger, false)] {
        let call = (pair.sign(&claims(changes))).call("validate_permissions", "'read', 'search'");
        assert_eq!(db.pep().one::<Value>(&call)["allowed"], is_allowed);
    }
}

#[test]
fn a_token_that_cannot_be_read_in_full_is_refused() {
    let (db, pair) = trusting_with(json!({
        "user_claim": "email", "groups_claim": "groups", "context_claims": {"tenant_id": "tid"},
    }));
    let good = json!({"email": "ada@example.com", "email_verified": true, "tid": "acme"});
    admitted(&db, &pair, good.clone());
    for (changes, expected) in [
        (json!({"tid": null}), r#"no "tid" claim"#),
        (json!({"email": null}), r#"no "email" claim"#),
        (json!({"email": 7}), r#"invalid "email" claim"#),
        (
            json!({"email": "a".repeat(1020)}),
            r#"invalid "email" claim"#,
        ),
        (json!({"email_verified": "false"}), "not verified"),
        (
            json!({"groups": {"dba": true}}),
            r#"invalid "groups" claim"#,
        ),
        (
            json!({"_claim_names": {"groups": "src1"}}),
            "leaves out the user's groups",
        ),
    ] {
        let message = refusal(&db, &pair, changed(good.clone(), changes));
        assert!(message.contains(expected), "{message}");
    }
}

#[test]
fn the_rate_limit_is_for_each_user() {
    let (db, pair) = trusting_with(json!({"rate_limit_rpm": 2}));
    let mut pep = db.pep();
    for user in ["ada", "bob"] {
        let token = pair.sign(&claims(json!({"sub": user})));
        pep.run(&token.call("admit", "NULL, 2"));
        pep.fails(&token.call("admit", ""), RATE_LIMITED);
    }
}

#[test]
fn a_bad_option_is_an_error_that_names_the_fix() {
    let (db, pair) = (Db::new(), KeyPair::new("EdDSA", "one"));
    let mut admin = db.admin();
    let console = |console| json!({"groups_claim": "groups", "console": console});
    for (options, fix) in [
        (
            json!({"group_claim": "groups"}),
            r#"Did you mean "groups_claim"?"#,
        ),
        (json!({"maxScope": "read"}), r#"Did you mean "max_scope"?"#),
        (json!({"zzz": 1}), "The options are user_prefix, "),
        (json!({"max_scope": "wirte"}), r#"Did you mean "write"?"#),
        (json!({"scope_map": {"a": "root"}}), "The scopes are read, "),
        (
            json!({"scope_map": ["a"]}),
            "an object whose values are strings",
        ),
        (json!({"user_claim": []}), "a string or a list of strings"),
        (json!({"rate_limit_rpm": 0}), "a number from 1"),
        (json!({"user_prefix": "corp"}), r#"Write "corp:"."#),
        (json!({"group_map": {}}), r#"need option "groups_claim""#),
        (
            json!({"context_claims": {"groups": "g"}}),
            r#"in option "groups_claim""#,
        ),
        (json!({"refreshed_by": "nobody at all"}), "--policy-url"),
        (
            console(json!({"clientid": "c"})),
            r#"Did you mean "client_id"?"#,
        ),
        (
            console(json!({"client_secret": "s"})),
            "PG_POLICY_OIDC_CLIENT_SECRET",
        ),
        (console(json!({"client_id": "c"})), "lets nobody in"),
        (
            console(json!({"client_id": "agents", "admins": "a"})),
            "a client of its own",
        ),
        (
            changed(
                console(json!({"client_id": "c", "admins": "g-1"})),
                json!({"group_map": {"g-1": "dba"}}),
            ),
            "right-hand side",
        ),
    ] {
        let error = admin.fails(&with_options(ISSUER, &pair, options), BAD_ARGUMENT);
        assert!(error.to_string().contains(fix), "{error}");
    }
    let keyless = format!("SELECT pg_policy.add_issuer('{ISSUER}', 'agents', options => '{{}}')");
    let error = admin.fails(&keyless, BAD_ARGUMENT);
    assert!(error.to_string().contains("refreshed_by"), "{error}");
    assert_eq!(admin.count("pg_policy.issuers"), 0);
}
