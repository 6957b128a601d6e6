use super::{RULES, rows};
use crate::harness::*;

fn busy() -> Db {
    let db = Db::with_policies(RULES);
    db.pep().evaluate_batch(&[
        tool("search"),
        tool("drop"),
        tool("search").by("ann"),
        tool("refund").by("ann"),
        tool("search"),
    ]);
    db
}

#[test]
fn verdicts_are_counted_in_steps_and_filtered() {
    let db = busy();
    db.admin().set("enforcement_mode", "log_only");
    db.pep().evaluate(tool("drop"));
    let totals = |filter: &str| {
        let sums = "sum(allow), sum(require_approval), sum(deny), sum(not_enforced)";
        rows(&db, sums, &format!("verdicts_over_time({filter})"))[0].take()
    };
    assert_eq!(totals(""), json!([3, 1, 2, 1]));
    assert_eq!(totals("agent => 'ann'"), json!([1, 1, 0, 0]));
    assert_eq!(totals("tool => 'search'"), json!([3, 0, 0, 0]));
    assert_eq!(totals("rule => 'no_drop'"), json!([0, 0, 2, 1]));
    let mut auditor = db.auditor();
    assert_eq!(
        auditor.column::<String>(
            "SELECT starts_at::text FROM pg_policy.verdicts_over_time(step => '1 ms')"
        ),
        auditor.column::<String>(
            "SELECT DISTINCT date_trunc('milliseconds', created_at)::text FROM pg_policy.audit_logs
             WHERE kind = 'decision' ORDER BY 1"
        )
    );
}

#[test]
fn activity_is_filtered_newest_first() {
    let db = busy();
    let tools = |filter: &str| rows(&db, "tool_name", &format!("activity({filter})"));
    assert_eq!(
        tools("agent => 'ann', kind => ' Decision'"),
        json!([["refund"], ["search"]])
    );
    assert_eq!(tools("verdict => 'DENY'"), json!([["drop"]]));
    assert_eq!(tools("rule => 'ask'"), json!([["refund"], ["drop"]]));
    assert_eq!(tools("kind => 'admin'"), json!([["load_policies"]]));
    assert_eq!(tools("agent => 'nobody'"), json!([]));
    for bad in [
        "verdict => 'held'",
        "kind => 'x'",
        "row_limit => 0",
        "max_rows => 0",
    ] {
        let call = format!("SELECT pg_policy.activity({bad})");
        db.auditor().fails(&call, SqlState::INVALID_PARAMETER_VALUE);
    }
}

#[test]
fn pages_neither_repeat_nor_skip_while_rows_arrive() {
    let db = busy();
    let (mut auditor, mut seen) = (db.auditor(), Vec::new());
    let all: Vec<i64> = auditor.column("SELECT seq FROM pg_policy.audit_logs ORDER BY seq DESC");
    while seen.last() != Some(&1) {
        let before = seen.last().map_or("NULL".into(), i64::to_string);
        let page =
            format!("SELECT seq FROM pg_policy.activity(before_seq => {before}, row_limit => 2)");
        let page: Vec<i64> = auditor.column(&page);
        assert!(!page.is_empty());
        seen.extend(page);
        db.pep().evaluate(tool("search"));
    }
    assert_eq!(seen, all);
}

#[test]
fn a_period_holds_what_a_plain_scan_finds_even_a_row_that_committed_late() {
    let db = busy();
    let mut admin = db.admin();
    admin.run("BEGIN");
    admin.set("environment", "dev");
    db.pep().evaluate_batch(&vec![tool("search"); 5]);
    admin.run("COMMIT");
    let differing = "pg_policy.audit_logs a, pg_policy.audit_logs b
        WHERE ARRAY(SELECT seq FROM pg_policy.activity(a.created_at, b.created_at))
           <> ARRAY(SELECT seq FROM pg_policy.audit_logs
                    WHERE created_at >= a.created_at AND created_at < b.created_at ORDER BY seq DESC)";
    let mut auditor = db.auditor();
    assert_eq!(auditor.count(differing), 0);
    assert_eq!(
        auditor.count("pg_policy.activity('-infinity', 'infinity')"),
        auditor.count("pg_policy.audit_logs")
    );
}

#[test]
fn max_rows_keeps_the_newest_and_says_when_it_has_cut() {
    let db = Db::with_policies(RULES);
    db.pep()
        .evaluate_batch(&["ann", "ann", "ann", "bot", "bot"].map(|agent| tool("search").by(agent)));
    let range = |arguments: &str| {
        let columns = "first_seq, last_seq, cut_at IS NOT NULL";
        rows(&db, columns, &format!("audit_range({arguments})"))[0].take()
    };
    assert_eq!(range("max_rows => 2"), json!([5, 6, true]));
    assert_eq!(range("max_rows => 6"), json!([1, 6, false]));
    assert_eq!(range("max_rows => 2, before_seq => 5"), json!([3, 4, true]));
    assert_eq!(range("max_rows => 2, agent => 'ann'"), json!([3, 6, true]));
    assert_eq!(
        rows(&db, "sum(allow)", "verdicts_over_time(max_rows => 2)"),
        json!([[2]])
    );
}

#[test]
fn the_newest_rows_are_verified_and_older_ones_are_not_vouched_for() {
    let db = Db::with_policies(RULES);
    db.pep().evaluate_batch(&vec![tool("search"); 5]);
    let check = |rows: i32| {
        db.auditor()
            .json(&format!("pg_policy.verify_recent_audit({rows})"))
    };
    assert_eq!(
        check(6),
        json!({"ok": true, "rows": 6, "first_bad_seq": null, "whole": true})
    );
    db.superuser().run(
        "ALTER TABLE pg_policy.audit_logs DISABLE TRIGGER guard;
         UPDATE pg_policy.audit_logs SET user_id = 'eve' WHERE seq = 3",
    );
    assert_eq!(
        check(3),
        json!({"ok": true, "rows": 3, "first_bad_seq": null, "whole": false})
    );
    assert_eq!(
        check(4),
        json!({"ok": false, "rows": 4, "first_bad_seq": 3, "whole": false})
    );
}
