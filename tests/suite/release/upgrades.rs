//! A database in use comes through `ALTER EXTENSION UPDATE`, and through `pg_upgrade`.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use super::prepared;
use crate::backup::{assert_carries_on, assert_keeps_what_was_in_force};
use crate::declarations::misdeclared_by_release;
use crate::harness::*;

/// `pg_upgrade` needs the same choice of checksums on both sides, and their default has changed.
const SETTINGS: &[&str] = &["--data-checksums", "max_prepared_transactions=1"];
const NO_DELETES: &str = r#"forbid principal agent "psql"
    when { context.statement_type == "DELETE" } reason "Orders are kept""#;
/// It names a function that an update renames.
const NO_VOTES: &str = r#"forbid principal agent "psql"
    when { context.functions contains "pg_policy.resolve_request" }"#;

/// What a database held before its upgrade.
struct Before {
    populated: Populated,
    checkpoint: Value,
    contents: BTreeMap<String, Vec<String>>,
}

impl Before {
    /// Puts rows in every table, and leaves the cluster stopped.
    fn fill(db: &Db) -> Self {
        let populated = db.populate();
        db.superuser().run(&format!(
            "CREATE TABLE orders AS SELECT generate_series(1, 3) AS id;
             GRANT SELECT, DELETE ON orders TO {};
             SELECT pg_policy.upsert_policy('no_deletes', {});
             SELECT pg_policy.upsert_policy('no_votes', {})",
            populated.bound_role,
            quote(NO_DELETES),
            quote(NO_VOTES)
        ));
        let checkpoint = db.auditor().json("pg_policy.audit_checkpoint()");

        // A record stays in the outbox only if it is committed while no writer runs.
        db.admin().run(
            "BEGIN; SELECT pg_policy.upsert_entity('agent', 'latecomer', '{}');
             PREPARE TRANSACTION 'late'",
        );
        db.cluster.restart(Shutdown::Clean);
        db.admin().run("COMMIT PREPARED 'late'");

        let contents = db.contents();
        for (table, rows) in &contents {
            assert!(!rows.is_empty(), "Db::populate leaves {table} empty");
        }
        db.cluster.stop(Shutdown::Clean);
        Self {
            populated,
            checkpoint,
            contents,
        }
    }

    fn assert_survives_in(&self, db: &Db) {
        let (upgraded, fresh) = (schema(db), schema(&db.sibling("").with_extension()));
        assert!(
            upgraded == fresh,
            "only after the upgrade: {:#?}\nonly in a new database: {:#?}",
            Vec::from_iter(upgraded.difference(&fresh)),
            Vec::from_iter(fresh.difference(&upgraded)),
        );

        let contents = db.contents();
        for (table, rows) in &self.contents {
            let now = contents.get(table).map_or(&[][..], Vec::as_slice);
            let like = &rows[0];
            assert_eq!(columns_of(like, now), columns_of(like, rows), "{table}");
        }

        let mut bound = db.login_as(&self.populated.bound_role);
        let refusal = bound.fails("DELETE FROM orders", SqlState::INSUFFICIENT_PRIVILEGE);
        assert!(refusal.to_string().contains("Orders are kept"), "{refusal}");
        assert_eq!(bound.count("orders"), 3);

        assert_keeps_what_was_in_force(db, &self.populated);
        assert_carries_on(db, &self.checkpoint);
        let late = "pg_policy.audit_logs WHERE details::text LIKE '%latecomer%'";
        assert_eq!(db.auditor().count(late), 1);
    }
}

fn schema(db: &Db) -> BTreeSet<String> {
    BTreeSet::from_iter(db.superuser().column(include_str!("schema.sql")))
}

/// The rows with only the columns that `model` has, since an update may add some.
fn columns_of(model: &str, rows: &[String]) -> Vec<String> {
    let parse = |row: &str| serde_json::from_str::<BTreeMap<String, Value>>(row).unwrap();
    let model = parse(model);
    let narrow = |row: &String| {
        let mut row = parse(row);
        row.retain(|column, _| model.contains_key(column));
        json!(row).to_string()
    };
    let mut rows: Vec<_> = rows.iter().map(narrow).collect();
    rows.sort();
    rows
}

/// The text of each of the extension's SQL scripts under `root`.
fn scripts(root: &Path) -> BTreeMap<String, String> {
    let found = stdout_of(
        Command::new("find")
            .arg(root)
            .args(["-name", "pg_policy--*.sql"]),
    );
    let named = |path: &str| {
        let (_, name) = path.rsplit_once('/').unwrap();
        (name.to_owned(), fs::read_to_string(path).unwrap())
    };
    found.lines().map(named).collect()
}

/// For each release, a directory with its installed files.
fn releases() -> Vec<PathBuf> {
    let releases: Vec<_> = std::env::split_paths(&prepared("RELEASE_ROOTS")).collect();
    assert!(releases.iter().all(|release| release.is_dir()));
    releases
}

/// A stopped server that has the release installed.
fn filled_by(release: &Path) -> (Installation, Db, Before) {
    let server = Installation::bare();
    stdout_of(
        Command::new("cp")
            .arg("-RTp")
            .arg(release)
            .arg(&server.root),
    );
    let db = Db::empty_on(server.cluster(SETTINGS)).with_extension();
    let before = Before::fill(&db);
    (server, db, before)
}

#[test]
#[ignore = "needs make test-upgrade to set RELEASE_ROOTS"]
fn every_release_updates_to_the_schema_of_a_new_database_and_keeps_its_data() {
    for release in releases() {
        eprintln!("updating from {}", release.display());
        let (server, db, before) = filled_by(&release);
        server.install_extension();
        db.cluster.start();
        // Until the update, the release's declarations lead into today's library.
        assert_eq!(misdeclared_by_release(&db), [""; 0]);
        db.superuser().run("ALTER EXTENSION pg_policy UPDATE");
        before.assert_survives_in(&db);
    }
}

#[test]
#[ignore = "needs make test-upgrade to set RELEASE_ROOTS"]
fn agents_are_governed_between_the_restart_and_the_update() {
    for release in releases() {
        let (server, db, before) = filled_by(&release);
        server.install_extension();
        db.cluster.start();
        let mut bound = db.login_as(&before.populated.bound_role);
        assert_eq!(bound.count("orders"), 3);
        bound.fails("DELETE FROM orders", SqlState::INSUFFICIENT_PRIVILEGE);
        let mut pep = db.pep();
        assert_eq!(pep.decision(tool("search")), "allow");
        assert_eq!(pep.decision(tool("refund_approved")), "allow");
        assert_eq!(pep.decision(tool("refund_approved")), "require_approval");
    }
}

#[test]
#[ignore = "needs make test-upgrade to set RELEASE_ROOTS"]
fn every_release_finds_its_scripts_unedited() {
    let today = Installation::bare();
    today.install_extension();
    let today = scripts(&today.root);
    for release in releases() {
        let released = scripts(&release);
        assert!(!released.is_empty(), "{release:?} has no script");
        for (name, text) in released {
            // An install script gives way to the next version's. An update script stays.
            let is_update = name.matches("--").count() == 2;
            assert!(
                today.get(&name).map_or(!is_update, |now| *now == text),
                "{name} has changed since its release; see CONTRIBUTING.md"
            );
        }
    }
}

#[test]
#[ignore = "needs make test-upgrade to set OLDER_PG_CONFIG"]
fn pg_upgrade_to_a_newer_server_needs_its_option_and_keeps_everything() {
    let [older, newer] = ["OLDER_PG_CONFIG", "NEWER_PG_CONFIG"].map(|variable| {
        let server = Installation::bare_of(prepared(variable));
        server.install_extension();
        server
    });
    let db = Db::empty_on(older.cluster(SETTINGS)).with_extension();
    let old_major = major_of(&db.cluster);
    let before = Before::fill(&db);

    let refusing = newer.cluster(SETTINGS);
    assert!(!db.cluster.upgrade_into(&refusing, "").status.success());
    let logs = refusing.home().join("data/pg_upgrade_output.d");
    stdout_of(
        Command::new("grep")
            .args(["-r", r#"unacceptable schema name "pg_policy""#])
            .arg(logs),
    );

    let upgraded = db.upgraded_into(newer.cluster(SETTINGS));
    assert!(major_of(&upgraded.cluster) > old_major);
    before.assert_survives_in(&upgraded);
}
