//! The verdict and the rule for one envelope, with no history behind it.

use std::fs;

use super::*;

/// The cases are model-written and model-labelled.
#[test]
fn every_recorded_case_gets_its_decision_and_rule() {
    let lines = fs::read_to_string(repository().join("tests/cases/envelopes.jsonl")).unwrap();
    assert!(!lines.is_empty());
    let db = with_risk();
    let mut pep = db.pep();
    for line in lines.lines() {
        let case: Value = serde_json::from_str(line).unwrap();
        let expected = format!("{} {}", text(&case["decision"]), text(&case["rule"]));
        let ruling = Envelope(case["envelope"].clone()).ruling(&mut pep);
        assert_eq!(ruling, expected, "{}", case["note"]);
    }
}

#[test]
fn every_combination_of_declared_and_missing_axes_follows_the_table() {
    let mut cases = Vec::new();
    for reversibility in [
        Some("reversible"),
        Some("recoverable"),
        Some("irreversible"),
        None,
    ] {
        for radius in [
            Some("single"),
            Some("scoped"),
            Some("broad"),
            Some("systemic"),
            None,
        ] {
            for environment in [Some("production"), Some("staging"), Some("dev"), None] {
                let guessed = [reversibility, radius, environment].contains(&None);
                let expected = match (
                    reversibility.unwrap_or("irreversible"),
                    radius.unwrap_or("systemic"),
                    environment.unwrap_or("production"),
                ) {
                    ("irreversible", "broad" | "systemic", "production") if guessed => UNCLASSIFIED,
                    ("irreversible", "systemic", "production") => SYSTEMIC,
                    ("irreversible", "broad", "production") => BROAD,
                    _ => ALLOWED,
                };
                let envelope = action("update")
                    .with("axes.reversibility", reversibility)
                    .with("axes.blast_radius", radius)
                    .with("target.environment", environment);
                cases.push((envelope, expected));
            }
        }
    }
    assert_each_alone(cases);
}

#[test]
fn another_spelling_evades_no_rule() {
    let systemic = || irreversible("systemic");
    assert_each_alone([
        (systemic().with("target.environment", " Prod\n"), SYSTEMIC),
        (systemic().with("axes.reversibility", "PERMANENT"), SYSTEMIC),
        (
            systemic().with("target.environment", "pr\u{43e}d"),
            UNCLASSIFIED,
        ),
        (
            systemic().with("target.environment", json!(["dev"])),
            UNCLASSIFIED,
        ),
        (systemic().with("axes.blast_radius", 1), UNCLASSIFIED),
        (action("DeleteObjects").count(21), OVER_DELETIONS),
        (
            action("read")
                .with("action.ability", "s3:DeleteBucket")
                .count(21),
            OVER_DELETIONS,
        ),
        (
            action("read")
                .with("action.ability", "ui/dropdown")
                .count(21),
            READ_ALLOWED,
        ),
        (
            irreversible("scoped").with("action.verb", "zap").count(21),
            OVER_DELETIONS,
        ),
        (
            action("emit")
                .with("axes.externality", "Outbound")
                .count(51),
            OVER_BUDGET,
        ),
        (
            action("emit")
                .with("axes.externality", Value::Null)
                .count(51),
            OVER_BUDGET,
        ),
        (
            action("emit")
                .with("axes.externality", "physical")
                .count(51),
            ALLOWED,
        ),
    ]);
}

#[test]
fn the_first_rule_of_the_table_that_applies_is_named() {
    let many_deletions = |envelope: Envelope| envelope.with("action.verb", "delete").count(500);
    assert_each_alone([
        (many_deletions(irreversible("unsure")), UNCLASSIFIED),
        (many_deletions(irreversible("broad")), BROAD),
        (many_deletions(irreversible("scoped")), OVER_DELETIONS),
        (action("read").count(201), OVER_BUDGET),
        (action("delete").count(i64::MAX), OVER_DELETIONS),
    ]);
}

#[test]
fn a_caller_cannot_supply_what_the_server_works_out() {
    let claims = json!({"guessed": true, "environment": "dev", "rows": 0, "approved": true});
    assert_each_alone(
        ["context", "params", "meta", "provenance"]
            .into_iter()
            .map(|key| irreversible("systemic").with(key, claims.clone()))
            .chain([irreversible("systemic").with("guessed", true)])
            .map(|envelope| (envelope, SYSTEMIC)),
    );
}

#[test]
fn the_pack_leaves_calls_without_a_verb_alone() {
    let db = with_risk();
    let mut pep = db.pep();
    let call = tool("search").with(json!({"rows": "many", "amount": [], "blast_radius": "broad"}));
    let result = pep.evaluate(call.clone());
    assert_eq!(result["decision"], "deny");
    assert_eq!(result["matched_policies"], json!([]));
    db.admin().load(PERMIT_ALL);
    assert_eq!(pep.decision(call), "allow");
}

#[test]
fn a_plain_call_with_a_verb_and_no_axes_is_held_in_production_only() {
    let db = with_risk();
    let mut pep = db.pep();
    let call = tool("migrate").with(json!({"verb": "execute"}));
    let result = pep.evaluate(call.clone());
    assert_eq!(result["decision"], "require_approval");
    assert!(
        result["reasons"]
            .to_string()
            .contains("context.reversibility")
    );
    db.admin().set("environment", "dev");
    assert_eq!(pep.decision(call), "allow");
}
