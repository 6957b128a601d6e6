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
