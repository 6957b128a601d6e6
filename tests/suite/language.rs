//! The language where it meets Postgres: jsonb values going in, and errors coming out.

use crate::harness::*;

/// Whether `condition` permits a call with `context`, which is text so that numbers stay exact.
fn holds(db: &Db, condition: &str, context: &str) -> bool {
    let mut admin = db.admin();
    admin.load(&format!(r#"policy "p" permit when {{ {condition} }}"#));
    let context = quote(context);
    let call = format!("pg_policy.simulate('agent', 'bot', 'tool', 't', context => {context})");
    admin.json(&call)["allowed"] == true
}

#[test]
fn every_kind_of_jsonb_value_reaches_a_condition() {
    let db = Db::new();
    for (condition, matching, other) in [
        (
            "context.a.b == true",
            r#"{"a": {"b": true}}"#,
            r#"{"a": {"b": false}}"#,
        ),
        (
            r#"context["é k"] like "日*""#,
            r#"{"é k": "日本"}"#,
            r#"{"é k": "本"}"#,
        ),
        (
            "context.a contains 2",
            r#"{"a": [1, 2.0]}"#,
            r#"{"a": [1, 3]}"#,
        ),
        (
            "context.a + 0.2 == 0.3",
            r#"{"a": 0.1}"#,
            r#"{"a": 0.10000000000000001}"#,
        ),
        (
            "context.a > 9007199254740992",
            r#"{"a": 9007199254740993}"#,
            r#"{"a": 9007199254740992}"#,
        ),
        (
            "context.a < -10000",
            r#"{"a": -1.00005e4}"#,
            r#"{"a": -1e4}"#,
        ),
        ("context.a >= 42", r#"{"a": "42"}"#, r#"{"a": "9"}"#),
        ("has context.a", r#"{"a": 0}"#, r#"{"aa": 0}"#),
    ] {
        assert!(holds(&db, condition, matching), "{condition}: {matching}");
        assert!(!holds(&db, condition, other), "{condition}: {other}");
    }
}

#[test]
fn a_forbid_that_cannot_be_judged_applies_and_names_the_path() {
    let db = Db::with_policies(&format!(
        r#"{PERMIT_ALL} policy "cap" forbid when {{ context.amount > 100 }}"#
    ));
    let mut pep = db.pep();
    let mut pay = |context: &str| {
        pep.json(&format!(
            "pg_policy.evaluate('agent', 'bot', 'tool', 'pay', context => '{context}')"
        ))
    };
    assert_eq!(pay(r#"{"amount": 5}"#)["decision"], "allow");
    for amount in ["null", "[5]", "{}", r#""five""#, "1e400"] {
        let result = pay(&format!(r#"{{"amount": {amount}}}"#));
        assert_eq!(result["decision"], "deny", "{amount}");
    }
    assert!(pay("{}")["reasons"].to_string().contains("context.amount"));
}

#[test]
fn a_star_in_a_request_is_plain_text() {
    let db = Db::with_policies(r#"policy "p" permit resource table "public.orders""#);
    let mut pep = db.pep();
    let mut read = |id| pep.decision(tool("read").on("table", id));
    assert_eq!(read("public.orders"), "allow");
    assert_eq!(read("public.*"), "deny");
    assert_eq!(read("*"), "deny");
}

#[test]
fn a_syntax_error_gives_the_place_the_text_and_a_fix() {
    let db = Db::new();
    let document = quote("policy \"p\" permit\n  action tool “search”");
    let call = format!("SELECT pg_policy.parse_apl({document})");
    let error = db.login("anyone", &[]).fails(&call, SqlState::SYNTAX_ERROR);
    assert!(error.message().contains("line 2, column 15"), "{error}");
    assert!(error.detail().unwrap().contains('^'), "{error}");
    assert!(error.hint().is_some(), "{error}");
}

const TESTED: &str = r#"
    policy "reads" permit action tool "read"
    test "a read passes" principal agent "bot" action tool "read" expect allow
    test "a write passes" principal agent "bot" action tool "write" expect allow
"#;

#[test]
fn parse_apl_lists_what_a_document_holds() {
    let db = Db::new();
    let call = format!("pg_policy.parse_apl({})", quote(TESTED));
    let result = db.login("anyone", &[]).json(&call);
    assert_eq!(result["ok"], true);
    assert_eq!(result["policies"][0]["name"], "reads");
    assert_eq!(result["policies"][0]["effect"], "permit");
    assert_eq!(result["tests"], json!(["a read passes", "a write passes"]));
}

#[test]
fn test_policies_reports_each_test_and_stores_nothing() {
    let db = Db::new();
    let before = db.contents();
    let call = format!("pg_policy.test_policies({})", quote(TESTED));
    let report = db.admin().json(&call);
    assert_eq!(report["ok"], false);
    assert_eq!(report["passed"], 1);
    assert_eq!(report["failed"], 1);
    let failure = &report["tests"][1];
    assert_eq!(failure["name"], "a write passes");
    assert_eq!(failure["expected"], "allow");
    assert_eq!(failure["got"], "deny");
    assert_eq!(db.contents(), before);
}

#[test]
fn a_document_saved_on_windows_loads() {
    let db = Db::with_policies("\u{feff}policy \"p\"\r\n\tPERMIT action tool [\"read\",]\r\n");
    assert_eq!(db.pep().decision(tool("read")), "allow");
}

#[test]
fn an_obligation_comes_back_equal_to_the_same_json_parsed_by_the_server() {
    let db = Db::new();
    let (mut admin, mut pep) = (db.admin(), db.pep());
    let many: Vec<_> = (0..70).map(|n| format!(r#""k{n}": {n}"#)).collect();
    for value in [
        "0",
        "7",
        "-10000",
        "100000001",
        "9223372036854775807",
        "-9223372036854775808",
        "0.10000000000000000001",
        r#""naïve""#,
        r#""a \"quote\"""#,
        r#"["a", 1, [true, null]]"#,
        &format!("{{{}}}", many.join(", ")),
    ] {
        admin.load(&format!(r#"permit obligation "x" {value}"#));
        let returned = format!(
            "({}) #> '{{obligations, 0, value}}'",
            tool("t").call("simulate")
        );
        let parsed = format!("{}::jsonb", quote(value));
        let same = format!("SELECT {returned} = {parsed} AND ({returned})::text = {parsed}::text");
        assert!(pep.one::<bool>(&same), "{value}");
    }
}
