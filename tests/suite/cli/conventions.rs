//! What every command does alike.

use std::io::{BufRead, BufReader};
use std::process::{Command, Stdio};

use super::run::*;
use crate::harness::*;

const SOME_ID: &str = "01890000-0000-7000-8000-000000000000";

#[test]
fn wrong_usage_exits_with_2() {
    for (arguments, message) in [
        ("keys list", "pass --policy-url, or set PG_POLICY_URL"),
        (
            "keys list --policy-url mysql://x",
            "cannot use --policy-url",
        ),
        ("keys create bot --scope root", "possible values"),
        ("keys create bot --scope read --context [1]", "JSON object"),
        ("audit tail --since 01/02/2026", "2026-03-01"),
        ("audit export --from-seq 5 --to-seq 4", "is after"),
        ("audit export --format csv --json", "not both"),
        ("audit verify --checkpoint {}", "audit checkpoint"),
        ("audit verify --checkpoint /nonexistent", "cannot read"),
        ("requests show 7", "not an id"),
        ("--json mcp --principal bot", "do not take --json"),
        ("mcp --principal bot --json", "do not take --json"),
    ] {
        let arguments: Vec<_> = arguments.split(' ').collect();
        let ran = Cli::OFFLINE.run(&arguments).exits(2).says(message);
        assert_eq!(ran.stdout, "");
    }
}

#[test]
fn a_period_that_ends_before_it_starts_is_wrong_usage() {
    let db = Db::new();
    let cli = Cli::of(&db, &db.auditor());
    for command in [
        &["audit", "tail"][..],
        &["audit", "export"],
        &["report", "shadow"],
        &["suggest"],
    ] {
        let period = ["--since", "2026-03-02", "--until", "2026-03-01"];
        cli.run(&[command, &period].concat())
            .exits(2)
            .says("swap them");
    }
}

#[test]
fn a_url_given_as_an_export_is_not_quoted_back() {
    let ran = Cli::OFFLINE.run(&["audit", "verify", "postgresql://sam:hunter2@localhost/shop"]);
    assert!(!ran.exits(2).says("--policy-url").stderr.contains("hunter2"));
}

#[test]
fn a_secret_in_the_wrong_place_is_not_quoted_back() {
    for secret in [
        "postgresql://sam:hunter2@localhost/shop",
        "password=hunter2",
        "pgp_hunter2",
    ] {
        for before in [&[][..], &["doctor"], &["audit", "tail", "--since"]] {
            let ran = Cli::OFFLINE.run(&[before, &[secret]].concat()).exits(2);
            assert!(!ran.stderr.contains("hunter2"), "{ran:#?}");
        }
    }
}

#[test]
fn a_refusal_names_the_role_and_granting_it_helps() {
    let db = Db::new();
    let login = db.login("newcomer", &[]);
    let cli = Cli::of(&db, &login);
    let groups: [(_, &[&[&str]]); 3] = [
        (
            "policy_admin",
            &[
                &["keys", "list"],
                &["keys", "create", "bot", "--scope", "read"],
            ],
        ),
        (
            "policy_approver",
            &[&["requests", "list"], &["requests", "deny", SOME_ID]],
        ),
        (
            "policy_auditor",
            &[
                &["audit", "tail"],
                &["audit", "export"],
                &["audit", "verify"],
            ],
        ),
    ];
    for (role, commands) in groups {
        let grant = format!("GRANT {role} TO \"{}\";", login.role);
        for command in commands {
            assert_eq!(cli.run(command).exits(1).says(&grant).stdout, "");
        }
        db.superuser().run(&grant);
        cli.ok(commands[0]);
    }
}

#[test]
fn a_database_without_the_extension_is_named() {
    let db = Db::empty("");
    let ran = Cli::of(&db, &db.login("newcomer", &[])).run(&["keys", "list"]);
    ran.exits(1).says(&db.name).says("pg-policy init");
}

#[test]
fn options_go_before_or_after_and_a_script_gets_nothing_but_its_json() {
    let db = Db::new();
    let url = db.url(&db.admin().role);
    for arguments in [
        ["--json", "keys", "--policy-url", &url, "list"],
        ["keys", "list", "--json", "--policy-url", &url],
    ] {
        let ran = Cli::OFFLINE.run(&arguments).exits(0);
        assert_eq!((&*ran.stdout, &*ran.stderr), ("[]\n", ""));
    }
}

#[test]
fn a_logins_own_settings_change_nothing() {
    let db = Db::new();
    add_rows(&db, 2);
    let auditor = db.auditor();
    let cli = Cli::of(&db, &auditor);
    let export = cli.ok(&["audit", "export"]);
    db.superuser().run(&format!(
        "CREATE FUNCTION public.to_char(timestamptz, text) RETURNS text RETURN 'forged';
         ALTER ROLE {0} SET search_path = public, pg_catalog;
         ALTER ROLE {0} SET TimeZone = 'Asia/Tokyo'; ALTER ROLE {0} SET DateStyle = German",
        auditor.role
    ));
    assert_eq!(cli.ok(&["audit", "export", "--json"]), export);
}

#[test]
fn a_closed_pipe_ends_quietly_but_hides_no_failed_check() {
    let db = Db::new();
    add_rows(&db, 1000);
    let cli = Cli::of(&db, &db.auditor());
    for arguments in [
        &["audit", "export"][..],
        &["audit", "export", "--format", "csv"],
        &["audit", "tail", "-n", "1000", "--json"],
    ] {
        let mut process = Process::start(cli.command(arguments).stdout(Stdio::piped()));
        let stdout = process.child.stdout.take().unwrap();
        assert!(BufReader::new(stdout).lines().next().unwrap().is_ok());
        assert_eq!(process.wait_for_exit().code(), Some(0), "{arguments:?}");
        assert_eq!(process.log(), "");
    }

    let mut verify = Cli::OFFLINE.command(&["audit", "verify", "-"]);
    let mut process = Process::start(verify.stdin(Stdio::piped()).stdout(Stdio::piped()));
    drop(process.child.stdout.take());
    drop(process.child.stdin.take());
    assert_eq!(process.wait_for_exit().code(), Some(1));
}

#[test]
fn a_full_disk_is_an_error() {
    let db = Db::new();
    add_rows(&db, 1);
    for format in ["jsonl", "csv"] {
        let mut export =
            Cli::of(&db, &db.auditor()).command(&["audit", "export", "--format", format]);
        let mut process =
            Process::start(export.stdout(std::fs::File::create("/dev/full").unwrap()));
        assert_eq!(process.wait_for_exit().code(), Some(1));
        assert!(process.log().contains("No space left"));
    }
}

#[test]
fn progress_shows_only_on_a_terminal() {
    let db = Db::new();
    add_rows(&db, 10);
    let auditor = db.auditor();
    let piped = Cli::of(&db, &auditor).run(&["audit", "export"]).exits(0);
    assert_eq!(piped.stderr, "");

    let mut terminal = Command::new("script");
    let line = r#""$PROGRAM" audit export > /dev/null"#;
    terminal.args(["--quiet", "--return", "--command", line, "/dev/null"]);
    terminal.env("PROGRAM", pg_policy().get_program());
    terminal.env("PG_POLICY_URL", db.url(&auditor.role));
    terminal.env("TERM", "xterm").env_remove("NO_COLOR");
    Ran::of(&mut terminal, b"").exits(0).says("Exporting");
}

#[test]
fn bash_completes_a_subcommand() {
    let script = Cli::OFFLINE.ok(&["completions", "BASH"])
        + r#"
        COMP_WORDS=(pg-policy audit che) COMP_CWORD=2
        read -r completer < <(complete -p pg-policy | sed 's/.*-F \([^ ]*\).*/\1/')
        "$completer" pg-policy che audit
        echo "${COMPREPLY[@]}""#;
    let ran = Ran::of(&mut Command::new("bash"), script.as_bytes());
    assert_eq!(ran.exits(0).stdout, "checkpoint\n");
}
