//! `pg-policy suggest`.

use super::run::*;
use super::shop::*;
use crate::harness::*;

/// The draft, once it has passed the offline commands.
#[track_caller]
fn suggest(db: &Db) -> String {
    let draft = Cli::of(db, &db.auditor()).ok(&["suggest"]);
    for command in [
        &["check", "-", "--strict"][..],
        &["fmt", "-", "--check"],
        &["test", "-"],
    ] {
        let ran = Cli::OFFLINE.pipe(&draft, command);
        assert_eq!(ran.status, Some(0), "{ran:#?}\n{draft}");
    }
    draft
}

fn enforce(db: &Db, draft: &str) {
    Cli::of(db, &db.admin())
        .pipe(draft, &["policies", "apply", "-", "--set", "draft"])
        .exits(0);
    db.admin().set("enforcement_mode", "enforce");
}

#[test]
fn the_draft_allows_the_shadow_period_and_not_its_neighbours() {
    let (db, mut pep) = shop();
    db.admin().set("enforcement_mode", "log_only");
    let statements = [
        "SELECT 1",
        "TABLE open_orders",
        "TABLE events_2026",
        "UPDATE orders SET total = 0 WHERE id = 1",
    ];
    let calls = [
        tool("search"),
        tool("read").on("file", "a.txt"),
        tool("execute_sql").with(json!({"statement_type": " select "})),
        tool("execute_sql").by("vague"),
    ];
    let mut work = || {
        let mut results = pep.evaluate_batch(&calls);
        results.extend(statements.map(|sql| decide_sql(&mut pep, sql)));
        results
    };
    let shadowed = work();
    let draft = suggest(&db);
    assert!(!draft.contains("# REVIEW"), "{draft}");
    let changes = replay(&db, &draft, &[]);
    assert_eq!(changes.len(), shadowed.len());
    assert!(changes.iter().all(|change| change["now"] == "allow"));

    enforce(&db, &draft);
    assert!(work().iter().all(|result| result["decision"] == "allow"));
    for sql in [
        "TABLE customers",
        "DELETE FROM orders",
        "UPDATE events_2026 SET year = 1",
        "TABLE events",
    ] {
        assert_eq!(decide_sql(&mut pep, sql)["decision"], "deny", "{sql}");
    }
    let drop = || tool("execute_sql").with(json!({"statement_type": "DROP"}));
    for neighbour in [
        tool("search").by("other"),
        tool("search").on("file", "a.txt"),
        tool("read").on("file", "b.txt"),
        tool("read").on("folder", "a.txt"),
        tool("mail"),
        drop(),
        drop().by("vague"),
    ] {
        assert_eq!(
            pep.decision(neighbour.clone()),
            "deny",
            "{}",
            neighbour.call("evaluate")
        );
    }
}

#[test]
fn an_agents_text_stays_text() {
    let db = Db::new();
    db.admin().set("enforcement_mode", "log_only");
    let long = "é".repeat(512);
    let texts = [
        "*",
        "a*",
        "\\*",
        "a\\",
        "\" permit #",
        "x\npermit\n",
        "x\u{2028}permit",
        "\u{e0041}😀",
        "\u{3164}",
        HOSTILE,
        &long,
    ];
    let calls = texts.map(|text| {
        [
            tool(text).by(text).on("file", text),
            tool("t")
                .on(text, "r")
                .with(json!({"statement_type": text})),
        ]
    });
    let mut pep = db.pep();
    pep.evaluate_batch(calls.as_flattened());
    let draft = suggest(&db);
    assert_harmless(&draft);
    assert!(!draft.contains('\u{3164}'), "a blank letter is hidden");

    enforce(&db, &draft);
    let results = pep.evaluate_batch(calls.as_flattened());
    assert!(
        results.iter().all(|result| result["decision"] == "allow"),
        "{draft}"
    );
    for text in ["a", "ab", "\\a", "x"] {
        assert_eq!(pep.decision(tool(text).by(text).on("file", text)), "deny");
        assert_eq!(
            pep.decision(tool("t").on(text, "r").with(json!({"statement_type": "*"}))),
            "deny"
        );
    }
}

#[test]
fn what_deserves_a_second_look_is_marked_and_what_never_ran_is_left_out() {
    let (db, mut pep) = shop();
    let mut admin = db.admin();
    Cli::of(&db, &db.auditor())
        .run(&["suggest"])
        .exits(1)
        .says("no calls that ran");
    admin.load(&format!(
        r#"{HOLD_REFUNDS} policy "big" forbid action "pay" when {{ context.amount > 9 }}"#
    ));
    pep.evaluate(tool("refused_for_real"));
    admin.set("enforcement_mode", "log_only");
    for sql in ["DROP TABLE events_2026", "TABLE no_such_table", "SELEC"] {
        decide_sql(&mut pep, sql);
    }
    pep.evaluate_batch(&[tool("refund"), tool("pay").with(json!({"amount": 1}))]);

    let draft = suggest(&db);
    for remark in [
        "# REVIEW: \"DROP\" is no plain read or write",
        "# REVIEW: policy \"ask\" stops 1 of these",
        "# REVIEW: policy \"big\" may stop 1 of these",
        "# Left out: 1 call refused or held at the time",
        "# Left out: 1 call on a table whose name did not resolve",
        "# Left out: 1 call whose SQL could not be read",
    ] {
        assert!(draft.contains(remark), "no {remark} in:\n{draft}");
    }
    assert!(!draft.contains("refused_for_real") && !draft.contains("no_such_table"));
}

#[test]
fn an_agent_cannot_widen_its_own_permit() {
    let db = Db::new();
    db.admin().set("enforcement_mode", "log_only");
    let mut pep = db.pep();
    let read = |name: &str| tool("read").on("file", name);
    let reads = Vec::from_iter((0..=5000).map(|number| read(&number.to_string())));
    for batch in reads.chunks(500) {
        pep.evaluate_batch(batch);
    }
    let sql = |action, kind: Value| tool(action).with(json!({ "statement_type": kind }));
    pep.evaluate_batch(&[
        sql("query", json!(5)),
        sql("execute_sql", json!("X".repeat(2000))),
    ]);

    let draft = suggest(&db);
    assert!(draft.contains("# REVIEW: over 5000 resources"));
    assert!(draft.contains("# Left out: 2 calls whose statement type is not known"));
    enforce(&db, &draft);
    assert_eq!(pep.decision(read("4999")), "allow");
    assert_eq!(pep.decision(read("secret")), "deny");
    for action in ["query", "execute_sql"] {
        assert_eq!(pep.decision(sql(action, json!("DROP"))), "deny");
    }
}
