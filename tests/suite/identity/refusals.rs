//! Refusals are on the record, within bounds.

use super::*;

#[test]
fn each_kind_of_refusal_is_recorded_though_its_transaction_fails() {
    let db = Db::new();
    let (mut pep, mut auditor) = (db.pep(), db.auditor());
    let reader = Token::new(&db, "ada", "read");
    let spent = ApiKey::limited(&db, "bob", "read", 1).token(&mut pep);
    pep.run(&spent.validate("read"));

    let refusals = [
        (
            "SELECT pg_policy.issue_token('pgp_wrong')".to_owned(),
            BAD_CREDENTIAL,
        ),
        (Token("a.b.c".into()).verify(), BAD_CREDENTIAL),
        (reader.log("search"), FORBIDDEN),
        (spent.validate("read"), RATE_LIMITED),
    ];
    for (count, (call, code)) in (1..).zip(refusals) {
        pep.run("BEGIN READ ONLY");
        pep.fails(&call, code);
        pep.run("ROLLBACK");
        assert_eq!(auditor.count(REFUSAL_ROWS), count, "{call}");
    }
    let users: Vec<Option<String>> =
        auditor.column(&format!("SELECT user_id FROM {REFUSAL_ROWS} ORDER BY seq"));
    assert_eq!(json!(users), json!([null, null, "ada", "bob"]));
    db.assert_audit_intact();
}

#[test]
fn a_forged_token_is_not_recorded_under_the_user_it_names() {
    let db = Db::new();
    Token::new(&db, "bob", "read");
    db.pep().fails(
        &pyjwt::sign(&own_claims(json!({}))).verify(),
        BAD_CREDENTIAL,
    );
    assert_eq!(
        db.auditor()
            .count(&format!("{REFUSAL_ROWS} AND user_id IS NULL")),
        1
    );
}

#[test]
fn a_flood_leaves_sixty_rows_and_stops_nothing_else() {
    let db = Db::new();
    let key = ApiKey::new(&db, "ada", "write");
    race(
        4,
        || db.pep(),
        |pep| {
            for attempt in 0..100 {
                pep.fails(&Token(format!("a.b.{attempt}")).verify(), BAD_CREDENTIAL);
                pep.fails(
                    &format!("SELECT pg_policy.issue_token('{attempt}')"),
                    BAD_CREDENTIAL,
                );
            }
        },
    );
    let mut auditor = db.auditor();
    assert_eq!(auditor.count(REFUSAL_ROWS), 60);

    let mut other = db.login("other", &["policy_pep"]);
    other.fails(&Token("a.b.c".into()).verify(), BAD_CREDENTIAL);
    assert_eq!(auditor.count(REFUSAL_ROWS), 61);
    let mut pep = db.pep();
    pep.run(&key.token(&mut db.pep()).log("search"));
    assert_eq!(db.audit_rows("tool_call"), 1);
}
