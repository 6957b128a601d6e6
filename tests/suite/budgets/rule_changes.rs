//! What becomes of a counter when its rule changes.

use super::*;

#[test]
fn a_counter_starts_when_its_rule_is_loaded() {
    let db = Db::with_policies(PERMIT_ALL);
    let mut pep = db.pep();
    assert_eq!(pep.allowed_of(3, export()), 3);
    db.admin().load(&exports_per_principal(2));
    assert_eq!(pep.allowed_of(3, export()), 2);
}

#[test]
fn a_counter_outlives_a_change_of_threshold_or_window() {
    let db = Db::with_policies(&exports_per_principal(2));
    let (mut admin, mut pep) = (db.admin(), db.pep());
    assert_eq!(pep.allowed_of(4, export()), 2);
    admin.load(&exports_per_principal(3));
    assert_eq!(pep.allowed_of(4, export()), 1);
    admin.load(&exports_per_principal(4).replace("1 hour", "1 day"));
    assert_eq!(pep.allowed_of(4, export()), 1);
}

#[test]
fn two_rules_over_the_same_calls_count_each_call_once() {
    let db = Db::with_policies(&format!(
        r#"{}
           policy "daily" forbid action tool "export" when temporal {{
             count(action == "export") within interval '1 day' per principal >= 4
           }}"#,
        exports_per_principal(5)
    ));
    assert_eq!(db.pep().allowed_of(6, export()), 4);
}

#[test]
fn what_was_spent_outlives_every_edit_of_the_condition() {
    let rule = |condition: &str, limit: usize| {
        exports_forbidden_when(&format!(
            "count({condition}) within interval '1 hour' per principal >= {limit}"
        ))
    };
    let db = Db::with_policies(&rule(r#"action == "export""#, 2));
    let (mut admin, mut pep) = (db.admin(), db.pep());
    assert_eq!(pep.allowed_of(3, export()), 2);
    admin.load(&rule(r#"action like "export*""#, 3));
    assert_eq!(pep.allowed_of(3, export()), 1);
    admin.load(PERMIT_ALL);
    admin.load(&rule("true", 4));
    assert_eq!(db.pep().allowed_of(3, export()), 1);
    admin.run("SELECT pg_policy.rollback_policies(1)");
    admin.load(&rule(r#"action == "export""#, 5));
    assert_eq!(pep.allowed_of(3, export()), 1);
}

#[test]
fn each_budget_of_a_policy_takes_over_only_its_own_charges() {
    let rule = |mail: &str| {
        exports_forbidden_when(&format!(
            r#"count(action == "export") within interval '1 hour' >= 2
               or count({mail}) within interval '1 hour' >= 4"#
        ))
    };
    let db = Db::with_policies(&rule(r#"action == "mail""#));
    let mut pep = db.pep();
    assert_eq!(pep.allowed_of(3, tool("mail")), 3);
    db.admin().load(&rule(r#"action like "mail*""#));
    assert_eq!(pep.decision(export()), "allow");
    assert_eq!(pep.decision(tool("mail")), "allow");
    assert_eq!(pep.decision(export()), "deny");
}

#[test]
fn a_stricter_precondition_is_not_met_by_what_the_old_one_counted() {
    let rule = |review: &str| {
        exports_forbidden_when(&format!("count({review}) within interval '1 hour' < 1"))
    };
    let db = Db::with_policies(&rule(r#"action like "*review""#));
    let mut pep = db.pep();
    pep.evaluate(tool("review"));
    assert_eq!(pep.decision(export()), "allow");
    db.admin().load(&rule(r#"action == "senior_review""#));
    assert_eq!(pep.decision(export()), "deny");
}
