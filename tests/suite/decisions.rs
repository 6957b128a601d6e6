//! What `evaluate`, `simulate` and `explain` answer.

use crate::harness::*;

const POLICIES: &str = r#"
    policy "tools" permit action tool ["search", "execute_sql"]

    policy "no_drop" forbid action tool "execute_sql"
      when { context.statement_type == "DROP" }
      reason "Schema changes go through a migration"

    policy "small" guide action tool ["search", "export"] max_rows 200 prefer_tool "summarise"
    policy "smaller" guide action tool "search" max_rows 50
"#;

fn sql(statement_type: &str) -> Request {
    tool("execute_sql").with(json!({ "statement_type": statement_type }))
}

#[test]
fn nothing_is_allowed_until_a_policy_permits_it() {
    let db = Db::new();
    let result = db.pep().evaluate(tool("search"));
    assert_eq!(result["decision"], "deny");
    assert_eq!(result["allowed"], false);
    assert_eq!(result["matched_policies"], json!([]));
    assert!(result["reasons"][0].is_string(), "{result}");
}

#[test]
fn a_permit_allows_and_the_result_says_under_what() {
    let db = Db::new();
    let version = db.admin().load(POLICIES);
    let result = db.pep().evaluate(sql("SELECT"));
    assert_eq!(result["decision"], "allow");
    assert_eq!(result["allowed"], true);
    assert_eq!(result["verdict"], "allow");
    assert_eq!(result["mode"], "enforce");
    assert_eq!(result["obligations"], json!([]));
    assert_eq!(result["matched_policies"], json!(["tools"]));
    assert_eq!(result["policy_version"], version);
}

#[test]
fn a_forbid_beats_a_permit_and_gives_its_reason() {
    let db = Db::with_policies(POLICIES);
    let result = db.pep().evaluate(sql("DROP"));
    assert_eq!(result["decision"], "deny");
    let reasons = result["reasons"].to_string();
    assert!(reasons.contains("go through a migration"), "{result}");
}

#[test]
fn the_statement_type_is_trimmed_and_upper_cased() {
    let db = Db::with_policies(POLICIES);
    assert_eq!(db.pep().decision(sql(" drop\n")), "deny");
}

#[test]
fn a_guide_never_grants() {
    let db = Db::with_policies(POLICIES);
    assert_eq!(db.pep().decision(tool("export")), "deny");
}

#[test]
fn of_several_row_caps_only_the_smallest_is_returned() {
    let db = Db::with_policies(POLICIES);
    let result = db.pep().evaluate(tool("search"));
    let obligations = result["obligations"].as_array().unwrap();
    assert_eq!(obligations.len(), 2, "{result}");
    assert!(obligations.contains(&json!({"type": "max_rows", "value": 50})));
    assert!(obligations.contains(&json!({"type": "prefer_tool", "value": "summarise"})));
}

#[test]
fn matched_policies_come_by_priority_then_name() {
    let db = Db::new();
    db.admin().run(
        r#"SELECT pg_policy.upsert_policy(name, 'permit action tool "*"', priority => priority)
           FROM (VALUES ('b', 100), ('z', 1), ('a', 100)) AS policies (name, priority)"#,
    );
    let result = db.pep().evaluate(tool("search"));
    assert_eq!(result["matched_policies"], json!(["z", "a", "b"]));
}

#[test]
fn a_null_or_empty_principal_or_action_is_an_error() {
    let db = Db::with_policies(PERMIT_ALL);
    let mut pep = db.pep();
    for function in ["evaluate", "simulate", "explain"] {
        for position in 0..4 {
            for bad in ["NULL", "''"] {
                let mut arguments = ["'agent'", "'bot'", "'tool'", "'search'"];
                arguments[position] = bad;
                let call = format!("SELECT pg_policy.{function}({})", arguments.join(", "));
                pep.fails(&call, SqlState::INVALID_PARAMETER_VALUE);
            }
        }
    }
}

#[test]
fn null_optional_arguments_take_their_defaults() {
    let db = Db::with_policies(PERMIT_ALL);
    let mut pep = db.pep();
    let nulls = pep
        .json("pg_policy.evaluate('agent', 'bot', 'tool', 'search', NULL, NULL, NULL, NULL, NULL)");
    let defaults: Value = pep.one(EVALUATE);
    assert_eq!(nulls["decision"], "allow");
    let mut auditor = db.auditor();
    assert_eq!(
        auditor.audit_row(&nulls)["input_hash"],
        auditor.audit_row(&defaults)["input_hash"]
    );
}

#[test]
fn a_context_that_is_not_an_object_is_an_error() {
    let db = Db::with_policies(PERMIT_ALL);
    let mut pep = db.pep();
    for context in [json!([]), json!("DROP"), json!(1)] {
        let call = tool("search").with(context).call("evaluate");
        pep.fails(&call, SqlState::INVALID_PARAMETER_VALUE);
    }
}

#[test]
fn raise_on_deny_raises_only_for_a_refusal() {
    let db = Db::with_policies(POLICIES);
    let mut pep = db.pep();
    let call = |tool| {
        format!(
            "SELECT pg_policy.evaluate(principal_type => 'agent', principal_id => 'bot',
                 action_type => 'tool', action_id => '{tool}', raise_on_deny => true)"
        )
    };
    assert_eq!(pep.one::<Value>(&call("search"))["allowed"], true);
    pep.fails(&call("mail"), SqlState::INSUFFICIENT_PRIVILEGE);
}

#[test]
fn each_row_of_a_query_gets_its_own_decision() {
    let db = Db::with_policies(PERMIT_ALL);
    let mut pep = db.pep();
    pep.run("SET parallel_setup_cost = 0; SET parallel_tuple_cost = 0");
    pep.run(&format!("{EVALUATE} FROM generate_series(1, 5)"));
    assert_eq!(db.audit_rows("decision"), 5);
}

#[test]
fn simulate_agrees_with_evaluate_and_records_nothing() {
    let db = Db::with_policies(POLICIES);
    let mut pep = db.pep();
    let requests = [sql("SELECT"), sql("DROP"), tool("search"), tool("mail")];
    let mut simulated = requests.clone().map(|request| pep.simulate(request));
    assert_eq!(db.audit_rows("decision"), 0);

    for (request, simulated) in requests.into_iter().zip(&mut simulated) {
        let evaluated = pep.evaluate(request);
        assert!(simulated["log_id"].is_null());
        simulated["log_id"] = evaluated["log_id"].clone();
        assert_eq!(*simulated, evaluated);
    }
}

#[test]
fn explain_tells_whether_each_policy_in_scope_held() {
    let db = Db::with_policies(POLICIES);
    let mut pep = db.pep();
    for (request, outcome, applies) in [
        (sql("DROP"), "held", true),
        (sql("SELECT"), "failed", false),
        (tool("execute_sql"), "unknown", true),
    ] {
        let result: Value = pep.one(&request.call("explain"));
        let trace = result["trace"].as_array().unwrap();
        assert_eq!(trace.len(), 2, "{result}");
        let item = trace.iter().find(|item| item["policy"] == "no_drop");
        let item = item.expect("no_drop is in scope");
        assert_eq!(item["effect"], "forbid");
        assert_eq!(item["result"], outcome);
        assert_eq!(item["applies"], applies);
        assert!(item["clauses"].to_string().contains("statement_type"));
    }
    assert_eq!(db.audit_rows("decision"), 0);
}
