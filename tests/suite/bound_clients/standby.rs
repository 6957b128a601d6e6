//! A bound role on a hot standby, where the record goes to the server's log.

use super::shop::*;
use crate::harness::*;

const NO_CUSTOMERS: &str = r#"policy "no_customers" forbid resource table "public.customers""#;

fn audit_records(db: &Db) -> Vec<Value> {
    let log = db.cluster.log();
    let lines = log.lines();
    let records = lines.filter_map(|line| line.split_once("pg_policy audit: "));
    records
        .map(|(_, record)| serde_json::from_str(record).unwrap())
        .collect()
}

#[test]
fn reads_on_a_standby_are_decided_and_recorded_without_their_text() {
    let shop = Shop::under_risk_pack(Db::on_own_cluster(&[]));
    shop.db.admin().load(NO_CUSTOMERS);
    let standby = shop.db.standby();
    let mut agent = standby.login("agent", &[]);
    assert_eq!(agent.count("orders WHERE status <> 's3cret'"), ORDERS);
    agent.fails("TABLE customers", SqlState::INSUFFICIENT_PRIVILEGE);

    let records = audit_records(&standby);
    let summary = |record: &Value| json!([record["user_id"], record["decision"]]);
    assert_eq!(
        Value::from_iter(records.iter().map(summary)),
        json!([["bot", "allow"], ["bot", "deny"]])
    );
    assert!(!standby.cluster.log().contains("s3cret"));
}

#[test]
fn a_policy_change_reaches_a_bound_connection_on_the_standby() {
    let shop = Shop::under_risk_pack(Db::on_own_cluster(&[PRELOADED]));
    let standby = shop.db.standby();
    let mut agent = standby.login("agent", &[]);
    let read = "SELECT count(*) FROM customers";
    agent.run(read);
    shop.db.admin().load(NO_CUSTOMERS);
    wait_until("the standby denies", || agent.try_run(read).is_err());
    agent.fails(read, SqlState::INSUFFICIENT_PRIVILEGE);
}

#[test]
fn a_connection_that_lives_through_a_promotion_is_held_on_a_mass_delete() {
    let primary = Shop::under_risk_pack(Db::on_own_cluster(&[]));
    let (db, role) = (primary.db.standby(), primary.role.clone());
    let shop = Shop { db, role };
    let mut agent = shop.agent();
    assert_eq!(agent.count("orders"), ORDERS);
    shop.db.superuser().run("SELECT pg_promote()");
    shop.assert_holds_mass_delete(&mut agent);
}
