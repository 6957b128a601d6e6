//! Input at a limit works, and input past it is refused with 54000.

use crate::harness::*;

const TOO_BIG: SqlState = SqlState::PROGRAM_LIMIT_EXCEEDED;

fn evaluate_in(context: &str) -> String {
    format!("SELECT pg_policy.evaluate('agent', 'bot', 'tool', 't', context => {context})")
}

#[test]
fn an_id_may_have_one_kibibyte() {
    let db = Db::with_policies(PERMIT_ALL);
    let mut pep = db.pep();
    let requests = |id: &str| {
        let plain = || tool("search");
        [
            tool(id),
            plain().by(id),
            plain().on("table", id),
            plain().on(id, "t"),
            plain().in_session(id),
        ]
    };
    // Two bytes each: the limit is not in characters.
    let longest = "é".repeat(KIB / 2);
    for request in requests(&format!("{longest}x")) {
        pep.fails(&request.call("evaluate"), TOO_BIG);
    }
    for request in requests(&longest) {
        assert_eq!(pep.decision(request), "allow");
    }
}

#[test]
fn a_context_may_have_four_mebibytes() {
    let db = Db::with_policies(PERMIT_ALL);
    let mut pep = db.pep();
    let of_size = |size| evaluate_in(&format!("jsonb_build_object('a', repeat('x', {size}))"));
    pep.fails(&of_size(4 * MIB + 1), TOO_BIG);
    assert_eq!(pep.one::<Value>(&of_size(4 * MIB - KIB))["allowed"], true);
}

#[test]
fn a_stored_context_counts_at_its_uncompressed_size() {
    let db = Db::with_policies(PERMIT_ALL);
    let mut pep = db.pep();
    pep.run(&format!(
        "CREATE TEMP TABLE calls AS
         SELECT size, jsonb_build_object('a', repeat('x', size)) AS context
         FROM unnest(ARRAY[1, {MIB}, 5 * {MIB}]) AS size"
    ));
    let stored = |filter| format!("{} FROM calls WHERE {filter}", evaluate_in("context"));
    pep.fails(&stored(format!("size > {MIB}")), TOO_BIG);
    pep.run(&stored(format!("size <= {MIB}")));
    assert_eq!(db.audit_rows("decision"), 2);
}

#[test]
fn a_context_may_nest_64_deep() {
    let db = Db::with_policies(PERMIT_ALL);
    let mut pep = db.pep();
    let nested = |depth| {
        let (open, close) = (r#"{"a":"#.repeat(depth), "}".repeat(depth));
        evaluate_in(&format!("'{open}1{close}'"))
    };
    pep.fails(&nested(65), TOO_BIG);
    pep.fails(&nested(2000), TOO_BIG);
    assert_eq!(pep.one::<Value>(&nested(64))["allowed"], true);
}

#[test]
fn a_context_may_not_have_the_key_that_the_json_library_reserves() {
    let db = Db::with_policies(PERMIT_ALL);
    // In byte order the other key is first, and in jsonb's it is not.
    for other in ["z".to_owned(), "!".repeat(40)] {
        let context = json!({"tenant_id": {"$serde_json::private::RawValue": "1", other: 2}});
        let call = evaluate_in(&quote(context));
        db.pep().fails(&call, SqlState::INVALID_PARAMETER_VALUE);
    }
}

#[test]
fn a_policy_document_may_not_pass_sixteen_mebibytes() {
    let db = Db::new();
    let mut admin = db.admin();
    let document = format!("repeat(' ', {})", 16 * MIB + 1);
    for call in [
        "parse_apl(",
        "test_policies(",
        "load_policies('s', ",
        "upsert_policy('p', ",
    ] {
        admin.fails(&format!("SELECT pg_policy.{call}{document})"), TOO_BIG);
    }
}

#[test]
fn a_very_deep_condition_is_refused_before_it_overflows_the_stack() {
    let db = Db::new();
    let mut anyone = db.login("anyone", &[]);
    for (open, close) in [("(", ")"), ("not ", "")] {
        let (open, close) = (open.repeat(100_000), close.repeat(100_000));
        let document = format!(r#"policy "p" permit when {{ {open} context.a == 1 {close} }}"#);
        anyone.fails(
            &format!("SELECT pg_policy.parse_apl('{document}')"),
            TOO_BIG,
        );
    }
}

#[test]
fn parsing_can_be_cancelled_and_is_limited_in_policies() {
    let db = Db::new();
    let mut nobody = db.login("nobody", &[]);
    nobody.fails(
        "SELECT pg_policy.parse_apl(repeat('permit ', 250001))",
        TOO_BIG,
    );
    nobody.run("SET statement_timeout = '300ms'");
    // Were the parser to reach the end, the error would be the missing brace.
    let endless = "SELECT pg_policy.parse_apl('permit when { 1' || repeat('+1', 8000000))";
    nobody.fails(endless, SqlState::QUERY_CANCELED);
}

#[test]
fn a_kept_number_is_measured_by_its_text() {
    let db = Db::with_policies(PERMIT_ALL);
    let result = db
        .pep()
        .one(&evaluate_in(r#"'{"rows": 1e2000, "tenant_id": "acme"}'"#));
    let details = &db.auditor().audit_row(&result)["details"];
    assert_eq!(details["omitted"], json!(["rows"]));
    assert_eq!(details["context"]["tenant_id"], "acme");
}

#[test]
fn running_out_of_memory_ends_only_that_connection() {
    let db = Db::on_own_cluster(&[]);
    let mut bystander = db.pep();
    db.cluster.cap_memory(32 * MIB);
    let long_sum =
        "SELECT pg_policy.parse_apl('permit when { 1' || repeat('+1', 1000000) || '>0}')";
    assert!(db.login("anyone", &[]).try_run(long_sum).is_err());
    let log = db.cluster.log();
    assert!(log.contains("FATAL:  pg_policy ran out of memory"), "{log}");
    bystander.run(EVALUATE);
    assert!(!db.cluster.log().contains("terminated by signal"));
}

#[test]
fn a_document_is_limited_in_json_objects_and_lists() {
    let db = Db::new();
    let mut anyone = db.login("anyone", &[]);
    let parse = |objects| {
        format!(
            "SELECT pg_policy.parse_apl('guide obligation \"o\" [' || repeat('{{}},', {objects}) || ']')"
        )
    };
    anyone.run(&parse(249_999));
    anyone.fails(&parse(250_000), TOO_BIG);
}

/// A policy whose reason is one mebibyte long.
fn long_winded() -> String {
    format!(r#"forbid reason "{}""#, "x".repeat(MIB))
}

#[test]
fn a_batch_whose_answer_would_pass_64_mebibytes_is_refused_and_not_recorded() {
    let db = Db::with_policies(&long_winded());
    let batch = quote(json!(vec![tool("search").batch_item(); 65]));
    let call = format!("SELECT pg_policy.evaluate_batch({batch})");
    db.pep().fails(&call, TOO_BIG);
    assert_eq!(db.audit_rows("decision"), 0);
}

#[test]
fn tests_lose_their_reasons_after_sixteen_mebibytes_of_them() {
    let test = |number| format!(r#" test "{number}" principal "a" action "b" expect deny"#);
    let document = long_winded() + &(0..100).map(test).collect::<String>();
    let db = Db::new();
    let report = db
        .admin()
        .json(&format!("pg_policy.test_policies('{document}')"));
    assert_eq!(report["passed"], 100);
    let tests = report["tests"].as_array().unwrap().iter();
    assert_eq!(
        tests.filter(|test| test["reasons"] != json!([])).count(),
        15
    );
}

#[test]
fn an_mcp_message_is_limited_in_values_but_not_in_what_its_strings_hold() {
    let db = Db::new();
    let server = db.serve(&[]);
    let client = server.client(&db.api_key_for("bot", "read"));
    let ping = |padding: Value| {
        let params = json!({"_meta": {"padding": padding}});
        let message = json!({"jsonrpc": "2.0", "id": 1, "method": "ping", "params": params});
        client.post("/mcp", message).status
    };
    assert_eq!(ping(json!(vec![json!({}); 99_996])), 200);
    assert_eq!(ping(json!(vec![json!({}); 99_997])), 413);
    assert_eq!(ping(json!(vec![0; 1_000_000])), 413);
    assert_eq!(ping(json!(r#""{,"#.repeat(1_100_000))), 200);
}
