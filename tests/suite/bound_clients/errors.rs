//! An ordinary error passes through the hooks whole: clients act on its fields.

use postgres::error::DbError;

use super::shop::*;
use crate::harness::*;

/// Errors of the parser, the planner, the executor, a trigger, a function and a utility command.
const MISTAKES: &[(&str, SqlState)] = &[
    ("SELECT id FORM orders", SqlState::SYNTAX_ERROR),
    ("SELECT totl FROM orders", SqlState::UNDEFINED_COLUMN),
    ("SELECT 1; SELECT * FROM ordres", SqlState::UNDEFINED_TABLE),
    ("SELECT 1 / 0", SqlState::DIVISION_BY_ZERO),
    (
        "SELECT 1 / (id - 5) FROM orders",
        SqlState::DIVISION_BY_ZERO,
    ),
    ("TABLE pg_authid", SqlState::INSUFFICIENT_PRIVILEGE),
    (
        "INSERT INTO customers VALUES (1, 'Ada', NULL, 'acme')",
        SqlState::UNIQUE_VIOLATION,
    ),
    (
        "UPDATE customers SET name = NULL WHERE id = 1",
        SqlState::NOT_NULL_VIOLATION,
    ),
    (
        "UPDATE orders SET customer_id = 0 WHERE id = 1",
        SqlState::FOREIGN_KEY_VIOLATION,
    ),
    (
        "DO $$ BEGIN RAISE 'no' USING ERRCODE = '22012', HINT = 'h', DATATYPE = 'd'; END $$",
        SqlState::DIVISION_BY_ZERO,
    ),
    (
        "DO $$ BEGIN PERFORM totl FROM orders; END $$",
        SqlState::UNDEFINED_COLUMN,
    ),
    (
        "EXPLAIN SELECT totl FROM orders",
        SqlState::UNDEFINED_COLUMN,
    ),
    ("EXPLAIN (FAST) SELECT 1", SqlState::SYNTAX_ERROR),
    ("COPY ordres TO STDOUT", SqlState::UNDEFINED_TABLE),
    ("CREATE TEMP TABLE t (a txet)", SqlState::UNDEFINED_OBJECT),
    ("SET TimeZone = 'Mars'", SqlState::INVALID_PARAMETER_VALUE),
];

fn errors_of(connection: &mut Conn) -> Vec<DbError> {
    let fail = |(sql, state): &(&str, SqlState)| connection.fails(sql, state.clone());
    MISTAKES.iter().map(fail).collect()
}

fn unbound_clerk(db: &Db) -> Conn {
    let clerk = db.login("clerk", &[]);
    db.superuser().run(&format!(
        "{FIXTURE}; GRANT ALL ON ALL TABLES IN SCHEMA public TO {}",
        clerk.role
    ));
    clerk
}

#[track_caller]
fn assert_errors_are_those_of_plain_postgres(connection: &mut Conn) {
    let plain = Db::empty("");
    let expected = errors_of(&mut unbound_clerk(&plain));
    for (error, expected) in errors_of(connection).iter().zip(&expected) {
        assert_eq!(error, expected);
    }
}

#[test]
fn errors_are_unchanged_for_an_unbound_role() {
    let db = Db::on_own_cluster(&[PRELOADED]);
    assert_errors_are_those_of_plain_postgres(&mut unbound_clerk(&db));
}

#[test]
fn errors_are_unchanged_in_a_database_without_the_extension() {
    let db = Db::empty_on_own_cluster(&[PRELOADED]);
    assert_errors_are_those_of_plain_postgres(&mut unbound_clerk(&db));
}

#[test]
fn errors_are_unchanged_for_a_bound_role() {
    let shop = Shop::bound_in(Db::with_policies(PERMIT_ALL));
    assert_errors_are_those_of_plain_postgres(&mut shop.agent());
}

#[test]
fn a_statement_timeout_still_cancels_a_bound_role_s_query() {
    let shop = Shop::new();
    let mut agent = shop.agent();
    let endless =
        "SET LOCAL statement_timeout = 100; SELECT count(*) FROM orders a, orders b, orders c";
    agent.fails(endless, SqlState::QUERY_CANCELED);
    shop.assert_holds_mass_delete(&mut agent);
}
