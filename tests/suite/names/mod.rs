//! A rule either protects what its author named, or cannot be stored; and it goes on doing so.

mod renames;
mod slips;
mod spellings;

use crate::harness::*;

const SCHEMA: &str = r#"
    CREATE SCHEMA hr;
    CREATE TABLE salaries (id serial, amount int);
    CREATE TABLE hr.reviews (id int);
    CREATE TABLE "Payroll" (id int);
    CREATE TABLE customers (id int, name text, email text);
    CREATE TABLE orders_2024 (id int, note text);
    CREATE VIEW top_earners AS SELECT id FROM salaries;
    CREATE TABLE events (id int, secret text) PARTITION BY LIST (id);
    CREATE TABLE events_one PARTITION OF events FOR VALUES IN (1);
    GRANT USAGE ON SCHEMA hr TO policy_pep;
    GRANT SELECT ON ALL TABLES IN SCHEMA public, hr TO policy_pep"#;

struct Office {
    db: Db,
    admin: Conn,
    pep: Conn,
}

impl Office {
    fn new() -> Self {
        let db = Db::with_policies(PERMIT_ALL);
        db.superuser().run(SCHEMA);
        let (admin, pep) = (db.admin(), db.pep());
        Self { db, admin, pep }
    }

    /// Makes this the policy named "rule".
    #[track_caller]
    fn store(&mut self, rule: &str) {
        self.admin.run(&upsert(rule));
    }

    #[track_caller]
    fn decision(&mut self, sql: &str) -> Value {
        let call = format!("pg_policy.evaluate_sql('bot', {})", quote(sql));
        self.pep.json(&call)["decision"].take()
    }
}

fn upsert(rule: &str) -> String {
    format!("SELECT pg_policy.upsert_policy('rule', {})", quote(rule))
}
