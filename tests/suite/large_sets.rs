//! Sets so large that connections share their layout, and parse only the policies that they need.

use crate::harness::*;

/// Only `agent_N` may call `tool_N`, twice an hour. The salt keeps other tests' layouts apart.
fn one_tool_each(salt: &str, agents: usize) -> String {
    let policy = |n| {
        format!(
            r#"policy "own_{n}" permit principal agent "agent_{n}" action tool "tool_{n}" reason "{salt}"
               policy "cap_{n}" forbid principal agent "agent_{n}"
                 when temporal {{ count(action == "tool_{n}") within interval '1 hour' >= 2 }}
            "#
        )
    };
    (0..agents).map(policy).collect()
}

fn decision(pep: &mut Conn, agent: usize, number: usize) -> Value {
    pep.decision(tool(&format!("tool_{number}")).by(&format!("agent_{agent}")))
}

#[test]
fn a_later_connection_answers_and_charges_as_the_first_does() {
    let db = Db::with_policies(&one_tool_each("same", 300));
    let (mut first, mut later) = (db.pep(), db.pep());
    for question in [
        "pg_policy.explain('agent', 'agent_7', 'tool', 'tool_7')",
        "pg_policy.explain('agent', 'agent_7', 'tool', 'tool_8')",
        "pg_policy.callable_tools('agent_299', '{tool_0, tool_299}')",
    ] {
        let query = format!("SELECT {question}::text");
        assert_eq!(first.one::<String>(&query), later.one::<String>(&query));
    }
    // Names and priorities decide the order, not the order of the rows.
    db.admin().run(
        r#"SELECT pg_policy.upsert_policy('z', 'guide principal agent "agent_7" advice "z"', priority => 1)"#,
    );
    for mut pep in [db.pep(), db.pep()] {
        let result = pep.simulate(tool("tool_7").by("agent_7"));
        assert_eq!(result["matched_policies"], json!(["z", "own_7"]));
    }
    let decisions = [(); 3].map(|()| decision(&mut db.pep(), 150, 150));
    assert_eq!(decisions, ["allow", "allow", "deny"]);
}

#[test]
fn only_the_first_connection_compiles_them_all() {
    let db = Db::on_own_cluster(&["log_min_messages=debug1"]);
    db.admin().load(&one_tool_each("once", 300));
    for agent in 0..3 {
        assert_eq!(decision(&mut db.pep(), agent, agent), "allow");
    }
    let log = db.cluster.log();
    assert_eq!(log.matches("pg_policy compiles 600 policies").count(), 1);
}

#[test]
fn a_layout_of_other_policies_under_the_same_version_is_not_used() {
    let db = Db::new();
    let policies = one_tool_each("rolled back", 300);
    let mut maker = db.login("both", &["policy_admin", "policy_pep"]);
    maker.run("BEGIN");
    let rolled_back = maker.load(&policies);
    assert_eq!(decision(&mut maker, 1, 1), "allow");
    maker.run("ROLLBACK");

    // As many policies, of the same names and lengths.
    let swapped = policies.replace(r#"action tool "tool_1""#, r#"action tool "tool_2""#);
    assert_eq!(maker.load(&swapped), rolled_back);
    assert_eq!(decision(&mut db.pep(), 1, 2), "allow");
    assert_eq!(decision(&mut db.pep(), 1, 1), "deny");
}

#[test]
fn a_broken_policy_stops_even_the_calls_that_it_does_not_concern() {
    let db = Db::with_policies(&one_tool_each("broken", 300));
    assert_eq!(decision(&mut db.pep(), 1, 1), "allow");
    db.superuser().run(
        "INSERT INTO pg_policy.policies VALUES ('bad', NULL, 'forbid action \"other\" wen', NULL, 1, true)",
    );
    for _ in 0..2 {
        let call = "SELECT pg_policy.evaluate('agent', 'agent_2', 'tool', 'tool_2')";
        db.pep().fails(call, SqlState::SYNTAX_ERROR);
    }
}
