//! How policies combine into a verdict, reasons and obligations.

use engine::{Entity, PolicySet, Request, Verdict};
use serde_json::json;

use crate::fixture::{CALL, World, compile};

fn verdict(text: &str, request: &Request<'_>) -> Option<Verdict> {
    compile(text)
        .evaluate(request, &&World::default())
        .verdict()
}

#[test]
fn the_strictest_effect_wins() {
    assert_eq!(
        verdict("permit forbid require_approval", &CALL),
        Some(Verdict::Deny)
    );
    assert_eq!(
        verdict("permit require_approval guide", &CALL),
        Some(Verdict::RequireApproval)
    );
    assert_eq!(verdict("guide permit", &CALL), Some(Verdict::Allow));
    assert_eq!(verdict("guide", &CALL), None);
}

#[test]
fn only_a_restriction_applies_when_unknown() {
    for clause in ["when", "unless"] {
        let unknown = |effect| verdict(&format!("{effect} {clause} {{ context.gone }}"), &CALL);
        assert_eq!(unknown("forbid"), Some(Verdict::Deny));
        assert_eq!(unknown("require_approval"), Some(Verdict::RequireApproval));
        assert_eq!(unknown("permit"), None);
    }
}

#[test]
fn types_ignore_case_ids_do_not_and_a_requests_star_is_text() {
    let by = |kind, id| Request {
        principal: Entity { kind, id },
        ..CALL
    };
    let text = r#"permit principal agent ["bot", "a\*"]"#;
    assert!(
        verdict(text, &by("Agent", "bot")).is_some() && verdict(text, &by("agent", "a*")).is_some()
    );
    for request in [
        by("agent", "Bot"),
        by("agent", "*"),
        by("*", "bot"),
        by("agent", "ab"),
    ] {
        assert_eq!(verdict(text, &request), None);
    }
}

#[test]
fn reasons_come_from_the_deciding_effect_and_name_paths_not_values() {
    let set = compile(
        r#"permit reason "fine" policy "a" forbid forbid when { context["a b"].c > 1 } reason "Too many""#,
    );
    let world = World::with(json!({"a b": {"c": "secret"}}));
    assert_eq!(
        set.evaluate(&CALL, &&world).reasons(),
        [
            r#"forbidden by policy "a""#,
            r#"Too many (applied because context["a b"].c is not a number)"#
        ]
    );
}

#[test]
fn obligations_lose_duplicates_and_all_but_the_smallest_cap() {
    let set = compile(
        r#"guide max_rows 500 advice "a" timeout_ms 9 obligation "x" {"b": 1.0, "a": [null]}
           forbid obligation "max_rows" 20 advice "a" timeout_ms 10 obligation "x" {"a": [null], "b": 1}
           permit max_rows 20
           guide when { context.gone } max_rows 1"#,
    );
    assert_eq!(
        json!(set.evaluate(&CALL, &&World::default()).obligations()),
        json!([
            {"type": "advice", "value": "a"},
            {"type": "timeout_ms", "value": 9},
            {"type": "x", "value": {"a": [null], "b": 1}},
            {"type": "max_rows", "value": 20},
        ])
    );
}

#[test]
fn merged_outcomes_stay_ordered_by_priority_then_name() {
    let policy = |name: &str, priority, text| {
        (
            name.to_owned(),
            priority,
            apl::parse(text).unwrap().policies.remove(0),
        )
    };
    let set = PolicySet::new([
        policy("b", 2, "permit"),
        policy("a", 2, r#"guide resource "public.*""#),
        policy("z", 1, r#"forbid resource "hr.*""#),
    ]);
    let world = &World::default();
    let mut outcome = set.evaluate(&CALL, &world);
    outcome.merge(set.evaluate(
        &Request {
            resource: Entity {
                kind: "table",
                id: "hr.pay",
            },
            ..CALL
        },
        &world,
    ));
    assert_eq!(outcome.matched().collect::<Vec<_>>(), ["z", "a", "b"]);
    assert_eq!(outcome.verdict(), Some(Verdict::Deny));
}

#[test]
fn a_trace_shows_every_clause_of_every_policy_in_scope() {
    let set = compile(r#"forbid unless { true } when { context.n > 1 } permit action "other""#);
    assert_eq!(
        json!(set.explain(&CALL, &&World::default())),
        json!([{"policy": "p0000", "effect": "forbid", "applies": false, "result": "failed", "clauses": [
            {"clause": "unless { true }", "result": "failed"},
            {"clause": "when { context.n > 1 }", "result": "unknown", "unknown": "context.n", "because": "context.n is missing"},
        ]}])
    );
}

#[test]
fn a_stored_attribute_is_read_once_for_all_policies() {
    let world = World::default();
    compile(&"permit when { principal.level > 1 } ".repeat(10)).evaluate(&CALL, &&world);
    assert_eq!(world.table_reads.get(), 1);
}

#[test]
fn policies_out_of_scope_are_never_looked_at() {
    let shapes = [
        r#"principal "bot#""#,
        r#"principal kind# "*""#,
        r#"principal "bot" action "export#*""#,
        r#"action "*port#*""#,
        r#"action "export" resource ["*.orders#", "public.*#"]"#,
        r#"principal "x#" when temporal { count(true) within interval '1h' > 1 }"#,
        r#"action "x#" when temporal { count(action == "x#") within interval '1h' > 1 }"#,
    ];
    let others = (0..300).flat_map(|n| {
        shapes.map(|shape| format!("forbid {} ", shape.replace('#', &n.to_string())))
    });
    let set = compile(&(others.collect::<String>() + "permit"));
    let world = &World::default();
    assert_eq!(set.evaluate(&CALL, &world).verdict(), Some(Verdict::Allow));
    assert_eq!(set.charges(&CALL, &world), Ok(vec![]));
    assert_eq!(world.checkpoints.get(), 1);
}
