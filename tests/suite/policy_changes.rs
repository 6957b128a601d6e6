//! Changing policies, and who sees a change when.

use crate::harness::*;

const FORBID_ALL: &str = r#"policy "all" forbid action tool "*""#;

fn admin_and_pep(db: &Db) -> Conn {
    db.login("both", &["policy_admin", "policy_pep"])
}

#[test]
fn a_change_is_seen_at_once_by_its_maker_and_by_others_after_commit() {
    let db = Db::with_policies(PERMIT_ALL);
    let (mut maker, mut other) = (admin_and_pep(&db), db.pep());
    assert_eq!(maker.decision(tool("search")), "allow");
    maker.run("BEGIN");
    maker.load(FORBID_ALL);
    assert_eq!(maker.decision(tool("search")), "deny");
    assert_eq!(other.decision(tool("search")), "allow");
    maker.run("COMMIT");
    assert_eq!(other.decision(tool("search")), "deny");
}

#[test]
fn a_change_that_is_rolled_back_is_seen_by_nobody() {
    let db = Db::with_policies(FORBID_ALL);
    let mut maker = admin_and_pep(&db);
    for (begin, undo) in [
        ("BEGIN", "ROLLBACK"),
        ("BEGIN; SAVEPOINT s", "ROLLBACK TO s"),
    ] {
        maker.run(begin);
        maker.load(PERMIT_ALL);
        assert_eq!(maker.decision(tool("search")), "allow");
        maker.run(undo);
        assert_eq!(maker.decision(tool("search")), "deny", "after {undo}");
    }
}

#[test]
fn a_version_number_reused_after_rollback_does_not_revive_the_old_text() {
    let db = Db::new();
    let mut maker = admin_and_pep(&db);
    maker.run("BEGIN");
    maker.load(PERMIT_ALL);
    assert_eq!(maker.decision(tool("search")), "allow");
    maker.run("ROLLBACK");
    db.admin().load(FORBID_ALL);
    assert_eq!(maker.decision(tool("search")), "deny");
}

#[test]
fn an_open_snapshot_does_not_hide_a_committed_change() {
    for isolation in ["REPEATABLE READ", "SERIALIZABLE"] {
        let db = Db::with_policies(r#"policy "p" permit when { principal.trusted == true }"#);
        let (mut admin, mut pep) = (db.admin(), db.pep());
        pep.run(&format!("BEGIN ISOLATION LEVEL {isolation} READ ONLY"));
        assert_eq!(pep.decision(tool("search")), "deny");
        admin.run(r#"SELECT pg_policy.upsert_entity('agent', 'bot', '{"trusted": true}')"#);
        assert_eq!(pep.decision(tool("search")), "allow");
        admin.load(FORBID_ALL);
        assert_eq!(pep.decision(tool("search")), "deny");
        admin.set("enforcement_mode", "guide");
        assert_eq!(pep.decision(tool("search")), "allow");
    }
}

#[test]
fn loading_a_set_replaces_that_set_and_no_other() {
    let db = Db::with_policies(r#"policy "a" permit action tool "a""#);
    let (mut admin, mut pep) = (db.admin(), db.pep());
    admin.run(r#"SELECT pg_policy.load_policies('other', 'policy "b" permit action tool "b"')"#);
    admin.load(r#"policy "c" permit action tool "c""#);
    let decisions = ["a", "b", "c"].map(|name| pep.decision(tool(name)));
    assert_eq!(decisions, ["deny", "allow", "allow"]);
}

#[test]
fn a_failed_load_changes_nothing() {
    let db = Db::with_policies(PERMIT_ALL);
    let mut admin = db.admin();
    admin
        .run(r#"SELECT pg_policy.load_policies('other', 'policy "taken" permit action tool "b"')"#);
    let before = db.contents();
    for (rest, code) in [
        (r#"policy "b" permit wen { true }"#, SqlState::SYNTAX_ERROR),
        (FORBID_ALL, SqlState::SYNTAX_ERROR),
        (
            r#"policy "taken" permit action tool "c""#,
            SqlState::INVALID_PARAMETER_VALUE,
        ),
    ] {
        let load = format!("SELECT pg_policy.load_policies('test', '{FORBID_ALL} {rest}')");
        admin.fails(&load, code);
    }
    assert_eq!(db.contents(), before);
    assert_eq!(db.pep().decision(tool("search")), "allow");
}

#[test]
fn a_disabled_or_dropped_policy_no_longer_applies() {
    let db = Db::new();
    let (mut admin, mut pep) = (db.admin(), db.pep());
    for (enabled, decision) in [(false, "deny"), (true, "allow")] {
        admin.run(&format!(
            r#"SELECT pg_policy.upsert_policy('p', 'permit action tool "*"', enabled => {enabled})"#
        ));
        assert_eq!(pep.decision(tool("search")), decision);
    }
    assert!(admin.one::<bool>("SELECT pg_policy.drop_policy('p')"));
    assert!(!admin.one::<bool>("SELECT pg_policy.drop_policy('p')"));
    assert_eq!(pep.decision(tool("search")), "deny");
}

#[test]
fn only_a_real_change_makes_a_version_and_each_versions_text_is_kept() {
    let db = Db::new();
    let mut admin = db.admin();
    let first = admin.load(PERMIT_ALL);
    assert_eq!(admin.load(PERMIT_ALL), first);
    assert_eq!(db.audit_rows("admin"), 1);
    let second = admin.load(FORBID_ALL);
    assert!(second > first);
    admin.load("");
    for (version, effect) in [(first, "permit"), (second, "forbid")] {
        let text: String = admin.one(&format!(
            "SELECT apl FROM pg_policy.policy_history WHERE name = 'all' AND version = {version}"
        ));
        assert!(text.contains(effect), "{text}");
    }
}

#[test]
fn racing_changes_all_land_under_versions_of_their_own() {
    let db = Db::new();
    let upsert =
        r#"SELECT pg_policy.upsert_policy('p' || pg_backend_pid(), 'permit action tool "*"')"#;
    let mut versions = race(8, || db.admin(), |admin| admin.one::<i64>(upsert));
    versions.sort_unstable();
    versions.dedup();
    assert_eq!(versions.len(), 8);

    let result = db.pep().evaluate(tool("search"));
    assert_eq!(result["matched_policies"].as_array().unwrap().len(), 8);
    assert_eq!(result["policy_version"], versions[7]);
    assert_eq!(db.audit_rows("admin"), 8);
    db.assert_audit_intact();
}

#[test]
fn a_policy_and_a_setting_that_change_together_are_never_seen_apart() {
    let db = Db::new();
    let (mut admin, mut pep) = (db.admin(), db.pep());
    let padding: String = (0..200)
        .map(|n| format!("permit action \"pad{n}\" "))
        .collect();
    admin.load(&padding);
    std::thread::scope(|scope| {
        let flipping = scope.spawn(|| {
            for round in 0..100 {
                let (forbid, default) =
                    [(r#"forbid action "danger""#, "allow"), ("", "deny")][round % 2];
                admin.run("BEGIN");
                admin.load(&format!("{padding} {forbid}"));
                admin.set("default_decision", default);
                admin.run("COMMIT");
            }
        });
        while !flipping.is_finished() {
            assert_eq!(pep.simulate(tool("danger"))["decision"], "deny");
        }
    });
}

#[test]
fn freezing_does_not_wait_for_somebody_elses_change() {
    let db = Db::with_policies(PERMIT_ALL);
    let mut slow = db.admin();
    slow.run(
        "BEGIN; SELECT pg_policy.load_pack('devops'), pg_policy.set_setting('environment', 'dev')",
    );
    db.admin().set("frozen", "on");
    assert_eq!(db.pep().decision(tool("search")), "deny");
}
