//! `pg-policy audit export`.

use std::io::{BufRead, BufReader, Read};
use std::process::Stdio;

use super::run::*;
use crate::harness::*;

#[test]
fn a_line_has_every_column_of_its_row() {
    let db = Db::with_policies(PERMIT_ALL);
    db.pep()
        .evaluate(tool("search").by(HOSTILE).in_session("s1"));
    let mut auditor = db.auditor();
    let export = Cli::of(&db, &auditor).ok(&["audit", "export"]);
    assert_harmless(&export);
    let lines = json_lines(&export);
    assert_eq!(lines.len(), 2);
    assert_eq!(lines[0]["previous_hash"], "0".repeat(64));
    assert_eq!(lines[1]["previous_hash"], lines[0]["row_hash"]);
    for line in lines {
        let line = quote(line);
        let same = format!(
            "pg_policy.audit_logs l WHERE l = jsonb_populate_record(NULL::pg_policy.audit_logs, {line})"
        );
        assert_eq!(auditor.count(&same), 1, "{line}");
    }
}

#[test]
fn a_range_is_chosen_by_seq_or_by_time() {
    let db = Db::new();
    for _ in 0..5 {
        add_rows(&db, 1);
    }
    let cli = Cli::of(&db, &db.auditor());
    let rows = json_lines(&cli.ok(&["audit", "export"]));
    let time = |seq: usize| rows[seq - 1]["created_at"].as_str().unwrap();
    for (range, expected) in [
        (&["--from-seq", "4"][..], &[4, 5][..]),
        (&["--from-seq", "2", "--to-seq", "3"], &[2, 3]),
        (&["--since", time(2), "--until", time(4)], &[2, 3, 4]),
        (&["--since", "1h", "--to-seq", "1"], &[1]),
        (&["--until", &time(5)[..10]], &[1, 2, 3, 4, 5]),
        (&["--from-seq", "6"], &[]),
    ] {
        let export = cli.ok(&[&["audit", "export"], range].concat());
        assert_eq!(seqs(&export), expected, "{range:?}");
    }
}

#[test]
fn it_is_of_one_moment_whatever_is_written_or_purged_meanwhile() {
    let db = Db::new();
    for _ in 0..3 {
        add_rows(&db, 900);
    }
    let mut export = Cli::of(&db, &db.auditor()).command(&["audit", "export"]);
    let mut process = Process::start(export.stdout(Stdio::piped()));
    let mut stdout = BufReader::new(process.child.stdout.take().unwrap());
    let mut text = String::new();
    // The pipe is now full, with most pages still to be fetched.
    stdout.read_line(&mut text).unwrap();
    add_rows(&db, 5);
    db.admin()
        .run("SELECT pg_policy.purge_audit(clock_timestamp())");
    stdout.read_to_string(&mut text).unwrap();
    assert!(process.wait_for_exit().success());
    assert_eq!(seqs(&text), (1..=2700).collect::<Vec<_>>());
    Cli::OFFLINE.pipe(text, &["audit", "verify", "-"]).exits(0);
}

#[test]
fn no_csv_cell_can_be_a_formula() {
    let db = Db::new();
    let cases = [
        ("=1+1", "'=1+1"),
        ("+1", "'+1"),
        ("-1", "'-1"),
        ("@SUM(A1)", "'@SUM(A1)"),
        ("＝1", "'＝1"),
        (" =1", "' =1"),
        ("\t=1", "⟨U+0009⟩=1"),
        ("a\r\n=1", "a⟨U+000D⟩⟨U+000A⟩=1"),
        ("a;=1", "a;'=1"),
        ("a\",=1", "a\",=1"),
        ("Zoë-1", "Zoë-1"),
    ];
    db.pep()
        .evaluate_batch(&cases.map(|(text, _)| tool("search").on("table", text).by(text)));
    let csv = Cli::of(&db, &db.auditor()).ok(&["audit", "export", "--format", "CSV"]);
    let headings = csv
        .strip_prefix('\u{feff}')
        .unwrap()
        .lines()
        .next()
        .unwrap();

    // The server's own CSV reader puts it back into the log's columns.
    let mut reader = db.superuser();
    reader.run("CREATE TEMP TABLE sheet AS TABLE pg_policy.audit_logs LIMIT 0");
    reader.run("ALTER TABLE sheet ALTER matched_policies TYPE text, ALTER reasons TYPE text");
    let copy = format!("COPY sheet ({headings}) FROM STDIN (FORMAT csv, HEADER)");
    let mut writer = reader.client.copy_in(&copy).unwrap();
    std::io::Write::write_all(&mut writer, csv.as_bytes()).unwrap();
    writer.finish().unwrap();
    let users: Vec<String> = reader.column("SELECT user_id FROM sheet ORDER BY seq");
    assert_eq!(users, cases.map(|(_, cell)| cell));
    assert!(!csv.contains(";="));
}
