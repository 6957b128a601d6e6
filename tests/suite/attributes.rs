//! What sessions and stored entities add to a request.

use crate::harness::*;

const ONLY_ACME: &str = r#"policy "acme" permit when { context.tenant_id == "acme" }"#;
const OPEN_SESSION: &str =
    r#"SELECT pg_policy.open_session('s1', 'agent', 'bot', '{"tenant_id": "acme"}')"#;

#[test]
fn a_session_fills_only_the_keys_that_a_call_leaves_out() {
    let db = Db::with_policies(ONLY_ACME);
    let mut pep = db.pep();
    let call = tool("search").in_session("s1");
    assert_eq!(pep.decision(call.clone()), "deny");
    db.pep().run(OPEN_SESSION);
    assert_eq!(pep.decision(call.clone()), "allow");
    assert_eq!(pep.decision(call.with(json!({"tenant_id": "b"}))), "deny");
    assert_eq!(pep.decision(tool("search")), "deny");
}

#[test]
fn a_session_lends_nothing_to_another_principal() {
    let db = Db::with_policies(ONLY_ACME);
    let mut pep = db.pep();
    pep.run(OPEN_SESSION);
    let borrowed = tool("search").by("other").in_session("s1");
    assert_eq!(pep.decision(borrowed), "deny");
}

#[test]
fn a_stored_attribute_wins_over_one_that_the_call_sends() {
    let db = Db::with_policies(r#"policy "p" permit when { principal.roles contains "dba" }"#);
    let (mut admin, mut pep) = (db.admin(), db.pep());
    let claim = tool("search").with(json!({"principal": {"roles": ["dba"]}}));
    assert_eq!(pep.decision(claim.clone()), "allow");

    admin.run(r#"SELECT pg_policy.upsert_entity('agent', 'bot', '{"roles": ["intern"]}')"#);
    assert_eq!(pep.decision(claim.clone()), "deny");

    let drop = "SELECT pg_policy.drop_entity('agent', 'bot')";
    assert!(admin.one::<bool>(drop));
    assert!(!admin.one::<bool>(drop));
    assert_eq!(pep.decision(claim), "allow");
}

#[test]
fn a_policy_can_compare_a_principal_with_a_resource() {
    let db = Db::with_policies(r#"policy "own" permit when { resource.team == principal.team }"#);
    let (mut admin, mut pep) = (db.admin(), db.pep());
    admin.run(
        r#"SELECT pg_policy.upsert_entity('agent', 'bot', '{"team": "data"}');
           SELECT pg_policy.upsert_entity('table', 'events', '{"team": "data"}')"#,
    );
    let read = tool("read").on("table", "events");
    assert_eq!(pep.decision(read.clone()), "allow");
    assert_eq!(pep.decision(tool("read").on("view", "events")), "deny");

    admin.run(r#"SELECT pg_policy.upsert_entity('table', 'events', '{"team": "hr"}')"#);
    assert_eq!(pep.decision(read), "deny");
}

#[test]
fn attributes_must_be_an_object() {
    let db = Db::new();
    let bad = SqlState::INVALID_PARAMETER_VALUE;
    let entity = "SELECT pg_policy.upsert_entity('agent', 'bot', '[]')";
    db.admin().fails(entity, bad.clone());
    let session = "SELECT pg_policy.open_session('s', 'agent', 'bot', '1')";
    db.pep().fails(session, bad);
}

#[test]
fn the_first_entity_of_a_type_is_seen_however_many_types_had_none() {
    let db = Db::with_policies(
        r#"policy "all" permit action tool "*"  policy "shut" forbid when { has resource.shut }"#,
    );
    let (mut admin, mut pep) = (db.admin(), db.pep());
    let read = |n: usize| tool("read").on(&format!("Type{n}"), "x");
    let reads: Vec<_> = (0..40).map(read).collect();
    for n in [0, 39] {
        assert_eq!(pep.evaluate_batch(&reads)[n]["decision"], "allow");
        admin.run(&format!(
            r#"SELECT pg_policy.upsert_entity('type{n}', 'x', '{{"shut": true}}')"#
        ));
        assert_eq!(pep.evaluate_batch(&reads)[n]["decision"], "deny");
    }
}
