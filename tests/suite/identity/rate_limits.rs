//! `rate_limit_rpm`. Each test is over long before its first call leaves the window.

use super::*;

/// How many of `attempts` get through. The rest must be refused for their rate.
fn successes(pep: &mut Conn, token: &Token, attempts: usize) -> usize {
    let call = token.validate("read");
    let succeeds = |_: &usize| {
        pep.run("BEGIN READ ONLY");
        let result = pep.try_run(&call);
        pep.run("ROLLBACK");
        if result.is_ok() {
            return true;
        }
        assert_sqlstate(&call, result, RATE_LIMITED);
        false
    };
    (0..attempts).filter(succeeds).count()
}

#[test]
fn each_of_the_four_tools_counts_once_and_nothing_else_does() {
    let db = Db::new();
    let mut pep = db.pep();
    let key = ApiKey::limited(&db, "ada", "write", 4);
    let token = key.token(&mut pep);
    for call in token.four_tools() {
        pep.run(&key.token(&mut db.pep()).verify());
        pep.run(&call);
    }
    for call in token.four_tools() {
        pep.fails(&call, RATE_LIMITED);
    }
    pep.run(&key.token(&mut db.pep()).verify());
    assert_eq!(db.audit_rows("tool_call"), 1);
}

#[test]
fn the_refusal_says_when_to_retry() {
    let db = Db::new();
    let mut pep = db.pep();
    let token = ApiKey::limited(&db, "ada", "read", 1).token(&mut pep);
    pep.run(&token.validate("read"));
    let error = pep.fails(&token.validate("read"), RATE_LIMITED);
    let seconds = error.detail().and_then(|detail| {
        let number = detail
            .strip_prefix("Retry after ")?
            .strip_suffix(" seconds.")?;
        number.parse::<u32>().ok()
    });
    assert!(matches!(seconds, Some(1..=61)), "{error:?}");
    let for_programs = seconds.map(|seconds| format!("retry_after={seconds}"));
    assert_eq!(error.constraint(), for_programs.as_deref());
}

#[test]
fn a_limit_is_exact_across_connections_tokens_and_rollbacks() {
    let db = Db::new();
    let key = ApiKey::limited(&db, "ada", "read", 50);
    let counts = race(
        16,
        || db.pep(),
        |pep| {
            let token = key.token(pep);
            successes(pep, &token, 10)
        },
    );
    assert_eq!(counts.iter().sum::<usize>(), 50);
}

#[test]
fn each_key_has_its_own_limit() {
    let db = Db::new();
    let mut pep = db.pep();
    for _ in 0..2 {
        let token = ApiKey::limited(&db, "ada", "read", 3).token(&mut pep);
        assert_eq!(successes(&mut pep, &token, 5), 3);
    }
}

#[test]
fn a_new_limit_applies_to_tokens_already_issued_and_refused_calls_did_not_count() {
    let db = Db::new();
    let (mut admin, mut pep) = (db.admin(), db.pep());
    let key = ApiKey::limited(&db, "ada", "read", 2);
    let token = key.token(&mut pep);
    let set_limit = |rpm| format!("SELECT pg_policy.set_rate_limit('{}', {rpm})", key.id);
    assert_eq!(successes(&mut pep, &token, 10), 2);
    admin.run(&set_limit(5));
    assert_eq!(successes(&mut pep, &token, 10), 3);
    admin.run(&set_limit(1));
    assert_eq!(successes(&mut pep, &token, 1), 0);
    admin.fails(&set_limit(0), BAD_ARGUMENT);
}

#[test]
fn tokens_without_a_key_are_limited_per_user_and_database() {
    let token = |changes| pyjwt::sign(&own_claims(changes));
    let [first, second] = ["1", "2"].map(|jti| token(json!({"jti": jti, "rate_limit_rpm": 3})));
    let without_a_limit = token(json!({"user_id": "bob"}));
    for db in &[Db::new(), Db::new()] {
        add_secret(db, SECRET);
        let mut pep = db.pep();
        assert_eq!(successes(&mut pep, &first, 2), 2);
        assert_eq!(successes(&mut pep, &second, 2), 1);
        assert_eq!(successes(&mut pep, &without_a_limit, 101), 100);
    }
}
