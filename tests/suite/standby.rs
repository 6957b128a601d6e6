//! Deciding on a hot standby, where no row can be written.

use crate::harness::*;

fn primary_and_standby() -> (Db, Db) {
    let primary = Db::on_own_cluster(&[]);
    primary.admin().load(PERMIT_ALL);
    primary.pep().run(EVALUATE);
    let standby = primary.standby();
    (primary, standby)
}

#[test]
fn a_standby_records_in_the_server_log_without_the_arguments() {
    let (_primary, standby) = primary_and_standby();
    let request = tool("search").with(json!({"query": "s3cret"}));
    let result = standby.pep().evaluate(request);
    assert_eq!(result["decision"], "allow");
    assert_eq!(result["audit"], "server_log");

    let log = standby.cluster.log();
    let log_id = result["log_id"].as_str().unwrap();
    let line = log.lines().find(|line| line.contains(log_id));
    let line = line.expect("the decision is in the server log");
    let record: Value = serde_json::from_str(&line[line.find('{').unwrap()..]).unwrap();
    assert_eq!(record["user_id"], "bot");
    assert_eq!(record["decision"], "allow");
    assert!(!log.contains("s3cret"), "{log}");
}

#[test]
fn a_policy_change_reaches_an_open_connection_on_the_standby() {
    let (primary, standby) = primary_and_standby();
    let mut pep = standby.pep();
    assert_eq!(pep.decision(tool("search")), "allow");
    primary.admin().load("");
    wait_until("the standby denies", || {
        pep.decision(tool("search")) == "deny"
    });
}

#[test]
fn a_promoted_standby_continues_the_chain() {
    let (_primary, standby) = primary_and_standby();
    let mut pep = standby.pep();
    pep.run(EVALUATE);
    standby.superuser().run("SELECT pg_promote()");
    let result = pep.evaluate(tool("search"));
    assert_eq!(standby.auditor().audit_row(&result)["decision"], "allow");
    standby.assert_audit_intact();
}

#[test]
fn a_standby_that_would_not_log_does_not_decide() {
    let (_primary, standby) = primary_and_standby();
    let mut superuser = standby.superuser();
    superuser.run("SET log_min_messages = fatal");
    superuser.fails(EVALUATE, SqlState::SYSTEM_ERROR);
}

#[test]
fn a_calling_function_does_not_bring_its_text_into_the_server_log() {
    let (_primary, standby) = primary_and_standby();
    standby.pep().run(
        r#"DO $$ BEGIN
               PERFORM pg_policy.evaluate('agent', 'bot', 'tool', 't', context => '{"q": "s3cret"}');
           END $$"#,
    );
    let log = standby.cluster.log();
    assert!(
        log.contains("pg_policy audit: ") && !log.contains("s3cret"),
        "{log}"
    );
}
