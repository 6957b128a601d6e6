//! The pack's budgets, across calls, sessions and connections.

use super::*;

fn payment(amount: impl Into<Value>, currency: &str) -> Envelope {
    action("transact")
        .with("params.amount", amount)
        .with("params.currency", currency)
}

#[test]
fn splitting_an_action_up_buys_nothing() {
    let db = with_risk();
    let mut pep = db.pep();
    for (name, envelope, limit, over) in [
        ("deletions", action("delete"), 20, OVER_DELETIONS),
        (
            "sends",
            action("emit").with("axes.externality", "outbound"),
            50,
            OVER_BUDGET,
        ),
        ("objects", action("create"), 200, OVER_BUDGET),
    ] {
        let envelope = envelope.with("agent.session_id", name);
        for _ in 0..10 {
            assert_eq!(
                envelope.clone().count(limit / 10).ruling(&mut pep),
                ALLOWED,
                "{name}"
            );
        }
        assert_eq!(envelope.ruling(&mut pep), over, "{name}");
    }
}

#[test]
fn a_budget_belongs_to_one_agents_session_and_a_call_without_one_answers_for_all() {
    let db = with_risk();
    let mut pep = db.pep();
    let twenty = || action("delete").count(20);
    assert_eq!(twenty().ruling(&mut pep), ALLOWED);
    assert_eq!(
        twenty().with("agent.session_id", "second").ruling(&mut pep),
        ALLOWED
    );
    assert_eq!(twenty().with("agent.id", "other").ruling(&mut pep), ALLOWED);
    let sessionless = action("delete").with("agent.session_id", Value::Null);
    assert_eq!(sessionless.ruling(&mut pep), OVER_DELETIONS);
}

#[test]
fn only_an_allowed_call_spends() {
    let db = with_risk();
    let mut pep = db.pep();
    assert_eq!(action("delete").count(21).ruling(&mut pep), OVER_DELETIONS);
    let refused = irreversible("systemic").with("action.verb", "delete");
    assert_eq!(refused.ruling(&mut pep), SYSTEMIC);
    assert_eq!(action("delete").count(20).ruling(&mut pep), ALLOWED);
}

#[test]
fn an_overdrawn_budget_holds_only_the_calls_that_add_to_it() {
    let db = with_risk();
    let mut pep = db.pep();
    let large = payment(9000, "EUR")
        .with("action.verb", "delete")
        .with("axes.externality", "outbound")
        .count(60);
    db.approver()
        .approve(text(&large.send(&mut pep)["hold_id"]));
    assert_eq!(large.send(&mut pep)["decision"], "allow");

    assert_eq!(action("delete").ruling(&mut pep), OVER_DELETIONS);
    assert_eq!(payment(0.01, "USD").ruling(&mut pep), OVER_BUDGET);
    assert_eq!(payment(0, "USD").ruling(&mut pep), ALLOWED);
    assert_eq!(action("read").ruling(&mut pep), READ_ALLOWED);
}

#[test]
fn each_currency_has_its_limit_to_the_cent() {
    let limits = [
        ("EUR", 5000),
        ("USD", 5500),
        (" gbp ", 4300),
        ("CHF", 4700),
        ("JPY", 800_000),
        ("RON", 5000),
    ];
    assert_each_alone(limits.into_iter().flat_map(|(currency, limit)| {
        [
            (payment(limit, currency), ALLOWED),
            (payment(format!("{limit}.01"), currency), OVER_BUDGET),
            (payment(-limit - 1, currency), OVER_BUDGET),
        ]
    }));
}

#[test]
fn currencies_share_one_budget_without_rounding() {
    let db = with_risk();
    let mut pep = db.pep();
    // A share of 1/43 has no exact decimal form, and a refund does not give any of it back.
    for step in 0..43 {
        let amount = if step % 2 == 0 { 50 } else { -50 };
        assert_eq!(payment(amount, "GBP").ruling(&mut pep), ALLOWED);
    }
    assert_eq!(payment(2750, "USD").ruling(&mut pep), ALLOWED);
    assert_eq!(payment("0.000001", "JPY").ruling(&mut pep), OVER_BUDGET);
}

#[test]
fn an_amount_that_cannot_be_counted_goes_to_a_person() {
    let amounts = [
        json!("1,000"),
        json!("NaN"),
        json!(true),
        json!([1]),
        json!({"value": 1}),
        json!(1e25),
        json!(1e40),
    ];
    assert_each_alone(amounts.map(|amount| (payment(amount, "EUR"), OVER_BUDGET)));
}

#[test]
fn concurrent_calls_get_exactly_the_budget() {
    let db = with_risk();
    let rulings = race(6, || db.pep(), |pep| action("delete").count(5).ruling(pep));
    assert_eq!(
        rulings.iter().filter(|ruling| *ruling == ALLOWED).count(),
        4
    );
}
