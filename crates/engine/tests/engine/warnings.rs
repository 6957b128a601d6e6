//! What `check` warns of, and what it must leave alone.

use engine::check;

fn warnings(text: &str) -> Vec<String> {
    let show = |each: apl::Diagnostic| {
        format!(
            "{}:{} {}; {}",
            each.line, each.column, each.message, each.hint
        )
    };
    let found = check(text).unwrap_or_else(|error| vec![error]);
    found.into_iter().map(show).collect()
}

#[track_caller]
fn assert_warns(text: &str, parts: &[&str]) {
    let found = warnings(text);
    let is_right = found.len() == 1 && parts.iter().all(|part| found[0].contains(part));
    assert!(is_right, "{text}\n{found:#?}");
}

#[test]
fn conditions_that_no_value_meets_are_found() {
    for clauses in [
        r#"when { context.a == "x" and context.b > 1 } when { context.a == "y" }"#,
        "when { context.a > 5 and 3 > context.a }",
        "when { context.a > 5 and context.a <= 5 }",
        "when { context.a } unless { context.a }",
        "when { not has context.a and context.a != 1 }",
        "when { context.a in [1, 2] } unless { context.a < 3 }",
        "when { (context.a.b == 1 or context.a.b == 2) and context.a.c == 1 and context.a.b == 3 }",
        "when { context.a in [] }",
        "when { 1 > 2 and context.a }",
        r#"action "x" when { action == "y" }"#,
    ] {
        assert_warns(
            &format!("\npolicy \"p\" permit {clauses}"),
            &["2:8", "can never apply"],
        );
    }
    assert_warns(
        "forbid when { context.a == 1 and context.a == 2 }",
        &["only to an unknown value"],
    );
}

#[test]
fn a_value_that_a_fact_never_has_is_underlined_with_its_fix() {
    for (condition, parts) in [
        (
            r#"context.statement_type in ["DROP", "alter"]"#,
            ["1:50", "write \"ALTER\""],
        ),
        (
            r#"context.statement_type != "TRUNCAET""#,
            ["is never", "write \"TRUNCATE\""],
        ),
        (
            r#"context.statement_type == "DROP TABLE""#,
            ["is never", "write \"DROP\""],
        ),
        (
            r#"context.statement_type like "drop*""#,
            ["never like", "upper case"],
        ),
        (
            r#""remove" == context.verb"#,
            ["1:15", "one of: read, create"],
        ),
        (
            r#"context.blast_radius == "Broad""#,
            ["is never", "write \"broad\""],
        ),
        (
            r#"context.environment == "prod""#,
            ["is never", "write \"production\""],
        ),
        (r#"context.read_only == "yes""#, ["is never", "true, false"]),
    ] {
        let policy = format!("forbid when {{ {condition} }}");
        assert_warns(&policy, &parts);
        assert_eq!(check(&policy).is_ok(), condition.contains("environment"));
    }
}

#[test]
fn a_near_miss_of_a_fact_is_named() {
    for (slip, meant) in [
        ("context.statment_type", "context.statement_type"),
        ("context.readOnly", "context.read_only"),
        ("context.row", "context.rows"),
        ("context.vreb", "context.verb"),
        ("context.argument.path", "context.arguments"),
        ("context.sever", "context.server"),
        ("resource.column", "resource.columns"),
        ("action.tpye", "action.type"),
    ] {
        assert_warns(
            &format!("permit when {{ has {slip} }}"),
            &[&format!("write `{meant}`")],
        );
    }
}

#[test]
fn a_permit_is_dead_only_if_one_forbid_covers_all_of_it() {
    for (forbid, permit, is_dead) in [
        ("", r#"action "a""#, true),
        (
            r#"action "drop_*""#,
            r#"action tool ["drop_a", "drop_b*"]"#,
            true,
        ),
        (r#"action "*" principal "*""#, "", true),
        (
            r#"action "*a*""#,
            r#"action "b*a" when { context.x }"#,
            true,
        ),
        (r#"action "drop_*""#, r#"action ["drop_a", "keep"]"#, false),
        (r#"action "a*b""#, r#"action "a*""#, false),
        (r#"action "a\*""#, r#"action "a*""#, false),
        (r#"action tool "*""#, r#"action "a""#, false),
        (r#"action "a" resource "r""#, r#"action "a""#, false),
        ("unless { context.x }", "", false),
    ] {
        let found = warnings(&format!("permit {permit} policy \"no\" forbid {forbid}"));
        assert_eq!(found.len(), usize::from(is_dead), "{forbid} / {permit}");
        assert!(
            found
                .iter()
                .all(|warning| warning.contains("policy \"no\""))
        );
    }
}

#[test]
fn what_may_be_meant_is_left_alone() {
    for condition in [
        "context.a > 1 and context.a < 1.001",
        r#"context.a == 1 and context.a != "1""#,
        r#"context.a == "1" and context.a == "1.0""#,
        "context.a == 1 and context.b == 2",
        "context.a > 79228162514264337593543950334",
        "context.a contains 1 and context.a contains 2",
        r#"principal.type == "A" and principal.type == "a""#,
        r#"context.a like "x*" and context.a != "x""#,
        "has context.max and has context.pool and has context.sender and has context.account",
        "has context.arguments.row and has principal.verbs",
        r#"has context["row"] and context["verb"] == "GET""#,
        r#"context.statement_type in ["REINDEX", "UNKNOWN", "RESET", "LOAD"] and context.environment == "qa""#,
    ] {
        assert_eq!(
            warnings(&format!("permit when {{ {condition} }}")),
            [""; 0],
            "{condition}"
        );
    }
}

#[test]
fn a_guide_on_a_table_without_its_schema_guides_no_statement() {
    assert_warns(
        r#"guide max_rows 1 resource TABLE ["public.a", "salaries"]"#,
        &["has no schema", "write \"public.salaries\""],
    );
    for text in [
        r#"guide max_rows 1 resource table ["salaries", "*.salaries"]"#,
        r#"forbid resource table "salaries""#,
        r#"guide max_rows 1 resource file "salaries""#,
        r#"permit resource table "salaries""#,
    ] {
        assert_eq!(warnings(text), [""; 0], "{text}");
    }
}
