//! What calls are charged, to which counters, and when those are read.

use std::time::Duration;

use engine::{Charge, CounterId, Entity, Request, Verdict};
use serde_json::{Value, json};

use crate::fixture::{CALL, World, compile};

const IN_SESSION: Request<'static> = Request {
    session: Some("s1"),
    ..CALL
};

fn budget(condition: &str) -> String {
    format!(r#"policy "b" forbid when temporal {{ {condition} }}"#)
}

fn charges(text: &str, request: &Request<'_>, context: Value) -> Vec<Charge> {
    compile(text)
        .charges(request, &&World::with(context))
        .unwrap()
}

fn counter(text: &str, request: &Request<'_>, context: Value) -> CounterId {
    let charges = charges(text, request, context);
    assert_eq!(charges.len(), 1);
    charges[0].counter
}

#[test]
fn a_counters_identity_is_a_disk_format() {
    let text =
        budget(r#"sum(context.n, action == "export") within interval '1h' by context.order > 5"#);
    let id = counter(&text, &CALL, json!({"n": 1, "order": 42}));
    assert_eq!(
        u128::from_be_bytes(id.0),
        0xd3bdbc188735b93305624e71133478c3
    );
}

#[test]
fn a_counter_outlives_a_change_of_threshold_window_or_layout() {
    let id = |text: &str| counter(text, &CALL, json!({"n": 1, "m": 1}));
    let original = budget("sum(context.n, context.m == 1) within interval '1h' > 5");
    assert_eq!(
        id(&original),
        id(&budget(
            r#"9 < SUM(context["n"],(context.m==1.0)) within interval '2d' per principal"#
        ))
    );
    for (old, new) in [
        ("\"b\"", "\"c\""),
        ("context.n", "context.m"),
        ("==", ">="),
        ("'1h'", "'1h' by context.m"),
    ] {
        assert_ne!(id(&original), id(&original.replace(old, new)), "{new}");
    }
}

#[test]
fn each_principal_and_group_has_its_own_counter() {
    let text = budget("count(true) within interval '1h' by context.order > 5");
    let id = |kind, id, order| {
        counter(
            &text,
            &Request {
                principal: Entity { kind, id },
                ..CALL
            },
            json!({"order": order}),
        )
    };
    let own = id("agent", "bot", json!(42));
    assert_eq!(own, id("Agent", "bot", json!("42")));
    assert_eq!(own, id("agent", "bot", json!(42.0)));
    assert_ne!(own, id("agent", "bot", json!(43)));
    assert_ne!(own, id("agent", "other", json!(42)));
    assert_ne!(own, id("agentb", "ot", json!(42)));
}

#[test]
fn a_session_sees_its_own_calls_and_a_sessionless_call_sees_all() {
    let verdicts = |scope| {
        let text = budget(&format!("count(true) within interval '1h' {scope} >= 1"));
        let world = World {
            ledger: charges(&text, &IN_SESSION, json!({})),
            ..World::default()
        };
        let denied = |session| {
            compile(&text)
                .evaluate(&Request { session, ..CALL }, &&world)
                .verdict()
                .is_some()
        };
        (
            world.ledger.len(),
            [Some("s1"), Some("s2"), None].map(denied),
        )
    };
    assert_eq!(verdicts(""), (2, [true, false, true]));
    assert_eq!(verdicts("per principal"), (1, [true, true, true]));
}

#[test]
fn the_condition_and_the_principal_alone_decide_what_is_counted() {
    let counted = |scope, condition| {
        let text = format!(
            "forbid {scope} when temporal {{ count({condition}) within interval '1h' > 1 }}"
        );
        !charges(&text, &CALL, json!({})).is_empty()
    };
    assert!(counted(
        r#"action "refund" resource "x" when { false }"#,
        r#"action in ["export"]"#
    ));
    assert!(!counted(r#"principal "other""#, "true"));
    assert!(!counted("", r#"action == "ex*""#));
    assert!(!counted("", "context.gone"));
}

#[test]
fn a_counter_is_charged_once_by_size_and_kept_for_the_longest_window() {
    let text = budget(
        "sum(context.n, true) within interval '1h' > 5 or sum(context.n, true) within interval '2h' > 9",
    );
    let charged = charges(&text, &CALL, json!({"n": -3}));
    let summary: Vec<_> = charged
        .iter()
        .map(|charge| (charge.amount, charge.keep))
        .collect();
    assert_eq!(summary, [(3.into(), Duration::from_secs(7200))]);
    assert_eq!(charges(&text, &CALL, json!({"n": 0})), []);
}

#[test]
fn a_call_that_cannot_be_measured_cannot_be_charged() {
    let set = compile(&budget(
        "sum(context.n, true) within interval '1h' by context.order > 5",
    ));
    for (context, cause) in [
        (
            json!({"n": "lots", "order": 1}),
            "context.n is not a number",
        ),
        (json!({"n": 1}), "context.order is missing"),
    ] {
        let refusal = set.charges(&CALL, &&World::with(context)).unwrap_err();
        assert_eq!(refusal.policy, "b");
        assert!(refusal.reason.ends_with(cause), "{}", refusal.reason);
    }
}

#[test]
fn a_counter_is_not_read_when_the_rest_of_the_rule_settles_it() {
    let world = World::default();
    for rest in ["} when { false", "and false", "or true"] {
        compile(&budget(&format!(
            "count(true) within interval '1h' < 1 {rest}"
        )))
        .evaluate(&CALL, &&world);
    }
    assert_eq!(world.table_reads.get(), 0);
}

#[test]
fn a_budget_that_cannot_be_read_fails_closed() {
    let set = compile(&budget("count(true) within interval '1h' > 5"));
    let outcome = set.evaluate(
        &CALL,
        &&World {
            standby: true,
            ..World::default()
        },
    );
    assert_eq!(outcome.verdict(), Some(Verdict::Deny));
    assert!(outcome.reasons()[0].contains("the budget cannot be read"));
}
