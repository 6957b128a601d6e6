//! The first signing key, and rotation.

use super::*;

fn retire(kid: &str) -> String {
    format!("SELECT pg_policy.retire_signing_key('{kid}')")
}

#[test]
fn racing_first_tokens_all_outlive_their_read_only_transactions() {
    let db = Db::new();
    let key = ApiKey::new(&db, "ada", "read");
    let tokens = race(
        8,
        || db.pep(),
        |pep| {
            pep.run("BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY");
            let token = key.token(pep);
            pep.run(&token.verify());
            pep.run("ROLLBACK");
            token
        },
    );
    let mut pep = db.pep();
    for token in tokens {
        assert_eq!(token.claims(&mut pep)["user_id"], "ada");
    }
    assert_eq!(db.audit_rows("auth"), 8);
}

#[test]
fn the_newest_key_signs_and_all_verify_until_retired() {
    let db = Db::new();
    let mut pep = db.pep();
    let key = ApiKey::new(&db, "ada", "write");
    let old_kid = add_secret(&db, SECRET);
    let old_tokens = [key.token(&mut pep), pyjwt::sign(&own_claims(json!({})))];

    let new_kid: String = db.admin().one("SELECT pg_policy.add_signing_key()");
    let new_token = key.token(&mut pep);
    assert_eq!(pyjwt::header(&new_token)["kid"], new_kid);
    for token in &old_tokens {
        pep.run(&token.verify());
    }

    db.admin().run(&retire(&old_kid));
    for token in &old_tokens {
        token.assert_refused(&mut pep);
    }
    pep.run(&new_token.verify());
}

#[test]
fn of_two_keys_added_in_one_transaction_the_later_signs() {
    let db = Db::new();
    let mut admin = db.admin();
    admin.run("BEGIN; SELECT pg_policy.add_signing_key() FROM generate_series(1, 5)");
    admin.run(&format!(
        "SELECT pg_policy.add_signing_key('{SECRET}'); COMMIT"
    ));
    assert_eq!(
        pyjwt::decode(&Token::new(&db, "ada", "read"), SECRET)["sub"],
        "ada"
    );
}

#[test]
fn retiring_the_last_key_makes_way_for_a_new_one() {
    let db = Db::new();
    let mut pep = db.pep();
    let key = ApiKey::new(&db, "ada", "read");
    let old = key.token(&mut pep);
    db.admin().run(&retire(&text(&pyjwt::header(&old)["kid"])));
    assert_eq!(key.token(&mut pep).claims(&mut pep)["user_id"], "ada");
    old.assert_refused(&mut pep);
}

#[test]
fn the_list_shows_kids_and_no_secret() {
    let db = Db::new();
    let kid = add_secret(&db, SECRET);
    let list = "SELECT k::text FROM pg_policy.list_signing_keys() k";
    let listed = db.admin().column::<String>(list).concat();
    assert!(
        listed.contains(&kid) && !listed.contains(SECRET),
        "{listed}"
    );
}

#[test]
fn a_short_secret_and_an_unknown_kid_are_errors() {
    let db = Db::new();
    let mut admin = db.admin();
    admin.fails("SELECT pg_policy.add_signing_key('')", BAD_ARGUMENT);
    admin.fails(
        "SELECT pg_policy.add_signing_key(repeat('a', 31))",
        BAD_ARGUMENT,
    );
    admin.run("SELECT pg_policy.add_signing_key(repeat('a', 32))");
    admin.fails(&retire("no such key"), BAD_ARGUMENT);
}
