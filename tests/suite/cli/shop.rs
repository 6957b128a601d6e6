//! Traffic for `replay` and `suggest` to read.

use std::fs;

use super::run::*;
use crate::harness::*;

/// A database with the fixture, and the PEP that owns it.
pub fn shop() -> (Db, Conn) {
    let db = Db::new();
    let mut owner = db.login("owner", &["policy_pep"]);
    db.superuser()
        .run(&format!("GRANT CREATE ON SCHEMA public TO {}", owner.role));
    owner.run(&fs::read_to_string(repository().join("tests/cases/fixture.sql")).unwrap());
    owner.run(
        "CREATE TABLE events (year int) PARTITION BY LIST (year);
         CREATE TABLE events_2026 PARTITION OF events FOR VALUES IN (2026)",
    );
    (db, owner)
}

pub fn decide_sql(pep: &mut Conn, sql: &str) -> Value {
    pep.json(&format!("pg_policy.evaluate_sql('bot', {})", quote(sql)))
}

/// The changes that an auditor is shown.
#[track_caller]
pub fn replay(db: &Db, candidate: &str, options: &[&str]) -> Vec<Value> {
    replay_as(db, &db.auditor(), candidate, options)
}

#[track_caller]
pub fn replay_as(db: &Db, login: &Conn, candidate: &str, options: &[&str]) -> Vec<Value> {
    let arguments = [&["replay", "-", "--json"], options].concat();
    json_lines(
        &Cli::of(db, login)
            .pipe(candidate, &arguments)
            .exits(0)
            .stdout,
    )
}
