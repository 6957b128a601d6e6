//! The check that follows every fault can fail: a superuser breaks each promise, and is found out.

use crate::harness::*;
use crate::load::{Breach, Load, breaches};

#[test]
fn the_check_finds_each_breach_that_is_planted() {
    let db = Db::on_own_cluster(&[]);
    let mut superuser = db.superuser();
    for table in ["audit_logs", "budget_charges", "request_closures"] {
        superuser.run(&format!(
            "ALTER TABLE pg_policy.{table} DISABLE TRIGGER ALL"
        ));
    }
    let load = Load::start(&db);
    let mut has_group = |tool: &str, key: &str, size: usize| {
        superuser.run("DELETE FROM pg_policy.budget_charges");
        superuser.run("DELETE FROM pg_policy.request_closures");
        superuser.count(&format!(
            "(SELECT FROM pg_policy.audit_logs WHERE tool_name = '{tool}' AND decision = 'allow'
              GROUP BY details ->> '{key}' HAVING count(*) >= {size}) AS groups"
        )) > 0
    };
    wait_until("a pot is overspent and an approval used twice", || {
        has_group("spend", "resource_id", 4) && has_group("refund", "request_id", 2)
    });
    let tally = load.stop();
    superuser.run(
        "DELETE FROM pg_policy.audit_logs WHERE log_id = (
             SELECT log_id FROM pg_policy.audit_logs WHERE tool_name = 'search' ORDER BY seq LIMIT 1);
         CREATE TEMP TABLE copy AS SELECT * FROM pg_policy.audit_logs WHERE tool_name = 'mail' LIMIT 1;
         UPDATE copy SET seq = 1e9, log_id = gen_random_uuid();
         INSERT INTO pg_policy.audit_logs TABLE copy;
         INSERT INTO entries VALUES ('unasked')",
    );

    let found = breaches(&db, &tally);
    let count = |is_kind: fn(&Breach) -> bool| found.iter().filter(|each| is_kind(each)).count();
    assert_eq!(count(|each| matches!(each, Breach::Lost(_))), 1);
    assert_eq!(count(|each| matches!(each, Breach::Repeated(_))), 1);
    assert_ne!(count(|each| matches!(each, Breach::Overspent(_))), 0);
    assert_ne!(count(|each| matches!(each, Breach::UsedTwice(_))), 0);
    assert!(found.contains(&Breach::WrittenWithoutRecord("unasked".into())));
    assert!(found.contains(&Breach::BrokenChain));
}
