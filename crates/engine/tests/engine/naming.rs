//! Requests whose resource is only partly named.

use engine::Naming::{self, Nothing, Whole, WithoutSchema};
use engine::Truth::{self, Failed, Held, Unknown};
use engine::{Entity, Request};
use serde_json::json;

use crate::fixture::{CALL, World, compile};

const ORDERS: Request<'static> = Request {
    resource: Entity {
        kind: "table",
        id: "orders",
    },
    ..CALL
};

/// Read off from which of a `forbid` and a `permit` with these clauses apply.
fn truth(clauses: &str, naming: Naming) -> Truth {
    let world = World {
        stored: json!({"orders": {"columns": ["id"]}}),
        ..World::with(json!({"resource": {"tier": "open"}}))
    };
    let set = compile(&format!("forbid {clauses} permit {clauses}"));
    let outcome = set.evaluate_partly_named(&ORDERS, naming, &&world);
    [Failed, Unknown, Held][outcome.matched().count()]
}

#[test]
fn what_depends_on_the_missing_part_of_a_name_is_unknown() {
    for (clauses, expected) in [
        (r#"resource table "*""#, [Held, Held, Held]),
        (r#"resource TABLE "*.orders""#, [Failed, Held, Unknown]),
        (
            r#"resource table "public.orders""#,
            [Failed, Unknown, Unknown],
        ),
        (r#"resource table "payroll.*""#, [Failed, Unknown, Unknown]),
        (
            r#"resource table "public.cust*""#,
            [Failed, Failed, Unknown],
        ),
        (r#"resource ["public.orders", "*"]"#, [Held, Held, Held]),
        (r#"resource file "*""#, [Failed, Failed, Failed]),
        (
            r#"resource "public.*" action "other""#,
            [Failed, Failed, Failed],
        ),
        (
            r#"resource "public.*" when { false }"#,
            [Failed, Failed, Failed],
        ),
        (
            r#"when { resource.id == "orders" }"#,
            [Held, Unknown, Unknown],
        ),
        (
            r#"when { resource.type == "table" and has resource.id }"#,
            [Held, Held, Held],
        ),
        (
            r#"when { resource.columns contains "id" }"#,
            [Held, Held, Held],
        ),
        (
            r#"when { resource.tier == "open" }"#,
            [Held, Unknown, Unknown],
        ),
        ("when { has resource.secret }", [Failed, Unknown, Unknown]),
        ("when { has principal.secret }", [Failed, Failed, Failed]),
    ] {
        let found = [Whole, WithoutSchema, Nothing].map(|naming| truth(clauses, naming));
        assert_eq!(found, expected, "{clauses}");
    }
}

#[test]
fn a_refusal_for_want_of_a_schema_says_to_add_it() {
    let set = compile(r#"policy "a" permit policy "b" forbid resource "payroll.*""#);
    let outcome = set.evaluate_partly_named(&ORDERS, WithoutSchema, &&World::default());
    assert_eq!(outcome.deciding().collect::<Vec<_>>(), ["b"]);
    assert!(outcome.reasons()[0].contains("as schema.table"));
}

#[test]
fn a_guide_decides_nothing() {
    let set = compile("guide max_rows 1");
    let outcome = set.evaluate(&CALL, &&World::default());
    assert_eq!(
        (outcome.matched().count(), outcome.deciding().count()),
        (1, 0)
    );
}
