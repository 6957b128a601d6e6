//! `pg-policy report`.

use super::run::*;
use crate::harness::*;

#[test]
fn the_shadow_report_counts_what_enforce_would_have_stopped() {
    let db = Db::with_policies(&format!(
        r#"{HOLD_REFUNDS} policy "reads" permit action tool "search""#
    ));
    let (cli, mut pep) = (Cli::of(&db, &db.auditor()), db.pep());
    pep.evaluate(tool("drop"));
    cli.run(&["report", "shadow"])
        .exits(0)
        .says("The mode is enforce");

    db.admin().set("enforcement_mode", "log_only");
    pep.evaluate_batch(&[
        tool("search"),
        tool("refund"),
        tool("refund"),
        tool("drop").by(HOSTILE),
    ]);
    let report = cli.json(&["report", "shadow"]);
    let summary = |line: &Value| json!([line["rule"], line["user_id"], line["calls"]]);
    let lines: Vec<_> = report.as_array().unwrap().iter().map(summary).collect();
    assert_eq!(lines, [json!(["ask", "bot", 2]), json!([null, HOSTILE, 1])]);
    let shown = cli
        .run(&["report", "shadow"])
        .says("2      held      bot")
        .says(HOSTILE_SHOWN);
    assert_harmless(&shown.stdout);

    let last = report[0]["last_at"].as_str().unwrap();
    for (options, expected) in [
        (["--principal", "bot"], json!([report[0]])),
        (["--until", last], json!([report[0]])),
        (["--until", "1h"], json!([])),
    ] {
        assert_eq!(
            cli.json(&[&["report", "shadow"][..], &options].concat()),
            expected
        );
    }
}
