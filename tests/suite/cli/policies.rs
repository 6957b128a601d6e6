//! `pg-policy policies`, and the function behind its rollback.

use super::run::*;
use crate::harness::*;

const SEARCH: &str = "policy \"search\"\npermit\n  action tool \"search\"\n";
const SEARCH_AND_MAIL: &str = "policy \"search\"\npermit\n  action tool [\"search\", \"mail\"]\n";
const EVERY_POLICY: &str = "ARRAY(SELECT p FROM pg_policy.policies p ORDER BY name)";

fn apply(cli: &Cli, document: &str) -> Ran {
    cli.pipe(document, &["policies", "apply", "-", "--set", "shop"])
}

#[test]
fn a_diff_shows_what_apply_then_does_and_leaves_no_trace() {
    let db = Db::new();
    let cli = Cli::of(&db, &db.admin());
    apply(&cli, &format!("{SEARCH}policy \"old\" guide max_rows 5"))
        .exits(0)
        .says("version 1: 2 added");

    let diff = ["policies", "diff", "-", "--set", "shop", "--check"];
    cli.pipe(SEARCH_AND_MAIL, &diff)
        .exits(1)
        .says("dropped old")
        .says("-   action tool \"search\"\n+   action tool [\"search\", \"mail\"]")
        .says("would make version 2: 1 changed, 1 dropped");
    assert_eq!(db.audit_rows("admin"), 1);
    assert_eq!(db.pep().decision(tool("mail")), "deny");

    apply(&cli, SEARCH_AND_MAIL)
        .exits(0)
        .says("version 2: 1 changed, 1 dropped");
    assert_eq!(db.pep().decision(tool("mail")), "allow");
    let from_windows = format!("\u{feff}{}", SEARCH_AND_MAIL.replace('\n', "\r\n"));
    cli.pipe(&from_windows, &diff).exits(0).says("No change");
    apply(&cli, &from_windows)
        .exits(0)
        .says("No change: version 2");
}

#[test]
fn a_document_that_is_wrong_in_any_way_applies_nothing() {
    let db = Db::with_policies(r#"policy "taken" forbid action "x""#);
    let cli = Cli::of(&db, &db.admin());
    for (rest, complaint) in [
        (
            r#"test "mail" principal "bot" action "mail" expect allow"#,
            "FAILED <stdin>: mail",
        ),
        ("forbid wen { true }", "<stdin>:4:8"),
        (r#"policy "taken" permit"#, "already exists in set \"test\""),
    ] {
        apply(&cli, &format!("{SEARCH}{rest}"))
            .exits(1)
            .says(complaint);
    }
    apply(&cli, "# nothing\n").exits(1).says("has no policies");
    cli.pipe(SEARCH, &["policies", "apply", "-"])
        .exits(2)
        .says("--set");
    apply(&Cli::of(&db, &db.auditor()), SEARCH)
        .exits(1)
        .says("needs policy_admin");
    assert_eq!(db.auditor().count("pg_policy.policy_history"), 1);
}

#[test]
fn a_file_is_the_set_of_its_name() {
    let db = Db::new();
    let pack = repository().join("packs/devops.apl");
    Cli::of(&db, &db.admin()).ok(&["policies", "apply", pack.to_str().unwrap()]);
    let listed = Cli::of(&db, &db.auditor()).json(&["policies", "list"]);
    assert_eq!(listed[0]["set_name"], "devops");
}

#[test]
fn a_rollback_restores_sets_priorities_and_flags_as_a_new_version() {
    let db = Db::with_policies(SEARCH);
    let (mut admin, mut pep) = (db.admin(), db.pep());
    let cli = Cli::of(&db, &admin);
    admin.run("SELECT pg_policy.upsert_policy('off', 'forbid', 'for a bad day', 7, false)");
    let before = admin.json(EVERY_POLICY);
    admin.run(
        "SELECT pg_policy.drop_policy('search'); SELECT pg_policy.upsert_policy('search', 'guide');
         SELECT pg_policy.upsert_policy('off', 'forbid'); SELECT pg_policy.load_pack('devops')",
    );
    cli.run(&["policies", "rollback", "2", "--dry-run"])
        .exits(0)
        .says("priority: 100 -> 7")
        .says("set: none -> \"test\"");
    assert_eq!(pep.decision(tool("search")), "deny");

    assert_eq!(cli.json(&["policies", "rollback", "2"])["version"], 7);
    assert_eq!(admin.json(EVERY_POLICY), before);
    let result = pep.evaluate(tool("search"));
    assert_eq!(
        (&result["decision"], &result["policy_version"]),
        (&json!("allow"), &json!(7))
    );
    let recorded =
        "pg_policy.audit_logs WHERE tool_name = 'rollback_policies' AND policy_version = 7";
    assert_eq!(db.auditor().count(recorded), 1);

    cli.run(&["policies", "rollback", "2"])
        .exits(0)
        .says("No change");
    cli.run(&["policies", "rollback"])
        .exits(0)
        .says("Restored version 6 as version 8");
    cli.run(&["policies", "rollback", "9"])
        .exits(1)
        .says("no policy version 9");
    cli.ok(&["policies", "rollback", "0"]);
    assert_eq!(admin.count("pg_policy.policies"), 0);
}

#[test]
fn the_history_names_each_change_and_shows_any_text_as_text() {
    let db = Db::with_policies(SEARCH);
    let mut admin = db.admin();
    admin.load(SEARCH_AND_MAIL);
    admin.run(&format!(
        "SELECT pg_policy.upsert_policy('{HOSTILE}', 'guide advice \"{HOSTILE}\"')"
    ));
    let cli = Cli::of(&db, &db.auditor());
    let newest = cli.json(&["policies", "history", "--limit", "2"]);
    assert_eq!(newest.as_array().unwrap().len(), 2);
    assert_eq!(newest[1]["before"]["apl"], SEARCH.trim_end());
    cli.run(&["policies", "history", "search"])
        .says(&format!("Version 2: changed by {}", admin.role));
    cli.run(&["policies", "history", "serach"])
        .exits(1)
        .says("never been");
    for command in [
        &["policies", "list"][..],
        &["policies", "history"],
        &["policies", "history", HOSTILE],
    ] {
        assert_harmless(&cli.run(command).exits(0).says(HOSTILE_SHOWN).stdout);
    }
}

#[test]
fn apply_warns_of_a_name_that_matches_nothing_in_either_database() {
    let db = Db::new();
    let (cli, data) = (Cli::of(&db, &db.admin()), db.sibling(""));
    let document = r#"policy "pay" forbid resource table "public.salaries""#;
    let ran = apply(&cli, document).exits(0).says("1 added");
    assert_says(
        ran.stderr,
        r#"warning: policy "pay": table "public.salaries""#,
    );

    data.superuser().run("CREATE TABLE salaries ()");
    let url = data.url("postgres");
    let arguments = [
        "policies",
        "apply",
        "-",
        "--set",
        "shop",
        "--data-url",
        &url,
    ];
    assert_eq!(cli.pipe(document, &arguments).exits(0).stderr, "");
}
