//! Which calls a budget counts, and by how much.

use super::*;

fn with_amount_budget(limit: &str) -> Db {
    Db::with_policies(&exports_forbidden_when(&format!(
        r#"sum(context.amount, action == "export") within interval '1 hour'
             + abs(context.amount) > {limit}"#
    )))
}

fn export_of(amount: Value) -> Request {
    export().with(json!({ "amount": amount }))
}

#[test]
fn a_budget_counts_only_the_calls_that_meet_its_condition() {
    let db = Db::with_policies(&exports_per_principal(3));
    let mut pep = db.pep();
    assert_eq!(pep.allowed_of(5, tool("search")), 5);
    assert_eq!(pep.allowed_of(5, export()), 3);
    let refusal = pep.evaluate(export());
    assert_eq!(refusal["matched_policies"], json!(["all", "budget"]));
    assert_eq!(pep.decision(tool("search")), "allow");
}

#[test]
fn a_new_session_does_not_reset_a_budget_per_principal() {
    let db = Db::with_policies(&exports_per_principal(2));
    let mut pep = db.pep();
    let decisions = ["a", "b", "c"].map(|session| pep.decision(export().in_session(session)));
    assert_eq!(decisions, ["allow", "allow", "deny"]);
    assert_eq!(pep.decision(export()), "deny");
}

#[test]
fn a_budget_is_otherwise_per_session_and_a_call_without_one_sees_them_all() {
    let db = Db::with_policies(&exports_forbidden_when(
        r#"count(action == "export") within interval '1 hour' >= 2"#,
    ));
    let mut pep = db.pep();
    assert_eq!(pep.allowed_of(3, export().in_session("a")), 2);
    assert_eq!(pep.allowed_of(3, export().in_session("b")), 2);
    assert_eq!(pep.decision(export()), "deny");
    assert_eq!(pep.allowed_of(3, export().by("other").in_session("a")), 2);
}

#[test]
fn one_principal_cannot_spend_anothers_budget() {
    let db = Db::with_policies(&exports_per_principal(2));
    let mut pep = db.pep();
    let posing = json!({"principal": {"id": "bot"}, "acting_for": "bot"});
    let other = export().by("other").in_session("bot").with(posing);
    assert_eq!(pep.allowed_of(3, other), 2);
    pep.run("SELECT pg_policy.evaluate('user', 'bot', 'tool', 'export')");
    assert_eq!(pep.allowed_of(3, export()), 2);
}

#[test]
fn refused_held_and_simulated_calls_spend_nothing() {
    let db = Db::with_policies(&format!(
        r#"{}
           policy "no" forbid resource table "secret"
           policy "ask" require_approval resource table "private""#,
        exports_per_principal(2)
    ));
    let mut pep = db.pep();
    assert_eq!(pep.allowed_of(3, export().on("table", "secret")), 0);
    assert_eq!(pep.allowed_of(3, export().on("table", "private")), 0);
    for _ in 0..3 {
        assert_eq!(pep.simulate(export())["decision"], "allow");
        pep.run(&export().call("explain"));
    }
    assert_eq!(pep.allowed_of(3, export()), 2);
    assert_eq!(pep.simulate(export())["decision"], "deny");
}

#[test]
fn a_sum_is_exact_in_decimals() {
    let db = with_amount_budget("0.3");
    let mut pep = db.pep();
    let amounts = [0.1, 0.21, 0.2, 0.000_001];
    let decisions = amounts.map(|amount| pep.decision(export_of(json!(amount))));
    assert_eq!(decisions, ["allow", "deny", "allow", "deny"]);
}

#[test]
fn a_negative_amount_counts_by_its_size() {
    let db = with_amount_budget("100");
    let mut pep = db.pep();
    let decisions = [-60, 41, 40].map(|amount| pep.decision(export_of(json!(amount))));
    assert_eq!(decisions, ["allow", "deny", "allow"]);
}

#[test]
fn a_call_whose_amount_is_unknown_is_refused() {
    let db = Db::with_policies(&exports_forbidden_when(
        r#"sum(context.amount, action == "export") within interval '1 hour' >= 100"#,
    ));
    let mut pep = db.pep();
    for amount in [Value::Null, json!("lots"), json!([1])] {
        let result = pep.evaluate(export_of(amount));
        assert_eq!(result["decision"], "deny", "{result}");
        assert!(result["reasons"].to_string().contains("context.amount"));
    }
    assert_eq!(pep.allowed_of(3, export_of(json!("50"))), 2);
}

#[test]
fn by_counts_only_calls_with_the_same_value_and_does_not_store_it() {
    let db = Db::with_policies(&exports_forbidden_when(
        r#"count(action == "review") within interval '1 day' by context.order < 1"#,
    ));
    let mut pep = db.pep();
    let order = |name, order| tool(name).with(json!({ "order": order }));
    assert_eq!(pep.decision(order("export", "order-one")), "deny");
    assert_eq!(pep.decision(order("review", "order-one")), "allow");
    assert_eq!(pep.decision(order("export", "order-one")), "allow");
    assert_eq!(pep.decision(order("export", "order-two")), "deny");
    assert_eq!(pep.decision(export()), "deny");
    assert!(!format!("{:?}", db.contents()).contains("order-one"));
}

#[test]
fn a_call_stops_counting_when_it_leaves_the_window() {
    let db = Db::with_policies(&exports_forbidden_when(
        r#"count(action == "export") within interval '1 second' >= 1"#,
    ));
    let mut pep = db.pep();
    for _ in 0..2 {
        let results = pep.evaluate_batch(&[export(), export()]);
        assert_eq!(results[0]["decision"], "allow");
        assert_eq!(results[1]["decision"], "deny");
        wait_until("the window has passed", || {
            pep.simulate(export())["decision"] == "allow"
        });
    }
}

#[test]
fn a_call_that_a_lenient_mode_lets_through_is_charged() {
    for mode in ["guide", "log_only"] {
        let db = Db::with_policies(&exports_per_principal(1));
        let (mut admin, mut pep) = (db.admin(), db.pep());
        admin.set("enforcement_mode", mode);
        assert_eq!(pep.allowed_of(3, export()), 3, "{mode}");
        assert_eq!(pep.evaluate(export())["verdict"], "deny", "{mode}");
        admin.set("enforcement_mode", "enforce");
        admin.load(&exports_per_principal(5));
        assert_eq!(pep.allowed_of(3, export()), 1, "{mode}");
    }
}

#[test]
fn a_call_approved_past_a_budget_is_charged_too() {
    let spent = r#"count(action == "export") within interval '1 hour'"#;
    let db = Db::with_policies(&format!(
        r#"{} policy "ask" require_approval when temporal {{ {spent} >= 1 }}"#,
        exports_forbidden_when(&format!("{spent} >= 2"))
    ));
    let mut pep = db.pep();
    assert_eq!(pep.decision(export()), "allow");
    db.approved_hold(export());
    assert_eq!(pep.decision(export()), "allow");
    assert_eq!(pep.decision(export()), "deny");
}

#[test]
fn a_standby_denies_what_needs_a_budget_or_a_charge() {
    let primary = Db::on_own_cluster(&[]);
    primary.admin().load(&exports_forbidden_when(
        r#"count(action == "download") within interval '1 hour' >= 5"#,
    ));
    assert_eq!(primary.pep().decision(export()), "allow");
    let standby = primary.standby();
    let mut pep = standby.pep();
    assert_eq!(pep.decision(export()), "deny");
    assert_eq!(pep.decision(tool("download")), "deny");
    assert_eq!(pep.decision(tool("search")), "allow");

    standby.superuser().run("SELECT pg_promote()");
    assert_eq!(pep.allowed_of(5, tool("download")), 5);
    assert_eq!(pep.decision(export()), "deny");
}

#[test]
fn a_total_with_more_digits_than_a_decimal_is_rounded_and_not_unknown() {
    let db = Db::with_policies(&exports_forbidden_when(
        r#"sum(context.amount / 1.08, action == "export") within interval '1 hour' > 200"#,
    ));
    let mut pep = db.pep();
    let calls = (0..30).map(|_| pep.decision(export().with(json!({"amount": 10}))));
    // 21 earlier calls make 194.4, and 22 make 203.7.
    assert_eq!(calls.take_while(|decision| decision == "allow").count(), 22);
}
