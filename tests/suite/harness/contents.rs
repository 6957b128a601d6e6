//! Everything that the extension stores, found through the catalog so that no table is missed.

use std::collections::BTreeMap;

use super::database::Db;
use super::policy::{PERMIT_ALL, tool};

impl Db {
    /// The qualified names of the extension's relations of the given `pg_class.relkind`s.
    pub fn relations(&self, kinds: &str) -> Vec<String> {
        self.superuser().column(&format!(
            "SELECT oid::regclass::text FROM pg_class
             WHERE relnamespace = 'pg_policy'::regnamespace AND strpos('{kinds}', relkind::text) > 0
             ORDER BY 1"
        ))
    }

    /// Every row of every table, and the position of every sequence.
    pub fn contents(&self) -> BTreeMap<String, Vec<String>> {
        let mut superuser = self.superuser();
        superuser.run("SET TimeZone = 'UTC'; SET DateStyle = 'ISO'");
        let tables = self.relations("rp").into_iter();
        let sequences = self.relations("S").into_iter();
        tables
            .map(|name| (name, "to_jsonb(t)"))
            .chain(sequences.map(|name| (name, "(last_value, is_called)")))
            .map(|(name, row)| {
                let query = format!("SELECT {row}::text FROM {name} t ORDER BY 1");
                (name, superuser.column(&query))
            })
            .collect()
    }

    /// Uses every feature that stores something. Extend it along with the schema.
    pub fn populate(&self) {
        let (mut admin, mut pep) = (self.admin(), self.pep());
        admin.load(PERMIT_ALL);
        admin.run("SELECT pg_policy.purge_audit(clock_timestamp())");
        admin.set("environment", "staging");
        admin.run(
            r#"SELECT pg_policy.upsert_policy('no_mail', 'forbid action tool "mail"', 'Zoë''s rule');
               SELECT pg_policy.upsert_entity('agent', 'bot', '{"team": "data"}')"#,
        );
        pep.run(r#"SELECT pg_policy.open_session('s1', 'agent', 'bot', '{"tenant_id": "acme"}')"#);
        pep.evaluate(tool("mail").by("tab\t, \"quote\", \\ and 日本語"));
        let allowed = pep.evaluate(tool("search").in_session("s1"));
        let log_id = allowed["log_id"].as_str().unwrap();
        pep.run(&format!(
            "SELECT pg_policy.log_outcome('{log_id}', 'success', 3)"
        ));
    }
}
