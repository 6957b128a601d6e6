//! Other spellings of a name are read wherever that stops more, and nowhere else.

use engine::{Entity, Request};
use serde_json::json;

use crate::fixture::{CALL, World, compile, deferred};

fn call_of(tool: &str) -> Request<'_> {
    Request {
        action: Entity {
            kind: "tool",
            id: tool,
        },
        ..CALL
    }
}

fn applies(policy: &str, request: &Request<'_>, world: &World) -> bool {
    let [direct, shared] = [compile(policy), deferred(policy)]
        .map(|set| set.evaluate(request, &world).verdict().is_some());
    assert_eq!(direct, shared, "{policy}");
    direct
}

#[test]
fn a_tool_is_covered_in_any_case_and_with_any_separators() {
    let world = World::default();
    for (pattern, tool, expected) in [
        ("create_transfer", "createTransfer", true),
        ("createTransfer", "CREATE-TRANSFER", true),
        ("drop_*", "dropTable", true),
        ("*_http_*", "sendHTTPRequest", true),
        ("*.write_file", "mcp__fs__WriteFile", true),
        ("bank__pay*", "bank.payOut", true),
        ("*überweis*", "ÜberweisungSenden", true),
        ("drop_*", "dropbox_upload", false),
        ("*export*", "index_port", false),
        ("execute_sql", "pg.execute_sql", false),
    ] {
        for clause in [
            format!(r#"action "{pattern}""#),
            format!(r#"when {{ action like "{pattern}" }}"#),
        ] {
            let found = ["forbid", "require_approval", "permit"]
                .map(|effect| applies(&format!("{effect} {clause}"), &call_of(tool), &world));
            assert_eq!(found, [expected, expected, false], "{clause} on {tool}");
        }
    }
}

#[test]
fn an_exception_never_grows() {
    let world = World::with(json!({"resource": {"columns": ["id"]}, "also": ["ORDERS"]}));
    for name in [
        r#"resource.id == "orders""#,
        r#"resource.id like "PUBLIC.*""#,
        "resource.id in context.also",
        r#"resource.columns contains "ID""#,
        r#"action in ["Export"]"#,
    ] {
        for (policy, expected) in [
            (format!("forbid when {{ {name} }}"), true),
            (format!("forbid unless {{ {name} }}"), true),
            (format!("forbid when {{ not {name} }}"), true),
            (format!("forbid unless {{ not {name} }}"), true),
            (format!("forbid when {{ ({name}) == false }}"), true),
            (
                format!("forbid when {{ (if {name} then 0 else 1) > 0 }}"),
                true,
            ),
            (format!("permit when {{ {name} }}"), false),
        ] {
            assert_eq!(applies(&policy, &CALL, &world), expected, "{policy}");
        }
    }
}

#[test]
fn other_types_of_resource_are_matched_exactly() {
    let resource = Entity {
        kind: "file",
        id: "a.txt",
    };
    for policy in [
        r#"forbid resource ["A.txt", "txt"]"#,
        r#"forbid resource schema "a""#,
        r#"forbid when { resource.id == "A.txt" }"#,
    ] {
        let request = Request { resource, ..CALL };
        assert!(!applies(policy, &request, &World::default()), "{policy}");
    }
}

#[test]
fn a_rule_on_a_built_in_tool_covers_that_tool_alone() {
    for policy in [
        r#"forbid action tool "postgresql_execute""#,
        r#"forbid action "*_execute""#,
        r#"forbid when { action == "postgresql_execute" }"#,
    ] {
        let found = [
            json!("postgresql_execute"),
            json!("postgresql_query"),
            json!(null),
        ]
        .map(|tool| World::with(json!({"tool": tool})))
        .map(|world| applies(policy, &call_of("execute_sql"), &world));
        assert_eq!(found, [true, false, false], "{policy}");
    }
}

#[test]
fn a_cap_counts_other_spellings_and_a_precondition_does_not() {
    let world = World::default();
    for (condition, is_counted) in [
        ("BUDGET >= 5", true),
        ("5 - 2 * BUDGET < context.n", true),
        ("BUDGET < 1", false),
        ("not BUDGET > 0", false),
        ("BUDGET * -1 > -1", false),
        ("BUDGET > 5 or BUDGET < 1", false),
    ] {
        let budget = r#"count(action == "send_mail") within interval '1h'"#;
        let condition = condition.replace("BUDGET", budget);
        let set = compile(&format!("forbid when temporal {{ {condition} }}"));
        let charges = set.charges(&call_of("sendMail"), &&world).unwrap();
        assert_eq!(!charges.is_empty(), is_counted, "{condition}");
    }
}
