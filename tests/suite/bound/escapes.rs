//! The role cannot free itself, even where policy lets it try.

use super::*;

#[track_caller]
fn assert_governed(agent: &mut Conn, after: &str) {
    refusal(agent, &format!("{ONE_ROW} /* after {after} */"), DENIED);
}

#[test]
fn no_session_command_frees_the_role() {
    let mut shop = Shop::with(NO_ORDERS);
    let (before, mut agent) = (shop.rows(), shop.agent());
    for sql in [
        "RESET ALL",
        "DISCARD ALL",
        "DISCARD PLANS",
        "SET ROLE NONE",
        "RESET SESSION AUTHORIZATION",
        "SET search_path = pg_temp, public",
        "SET application_name = 'pg_policy audit writer'",
    ] {
        agent.run(sql);
        assert_governed(&mut agent, sql);
    }
    for sql in [
        "SET session_preload_libraries = ''",
        "RESET session_preload_libraries",
        "SELECT set_config('session_preload_libraries', '', false)",
        "SET session_replication_role = replica",
        "SET SESSION AUTHORIZATION postgres",
        "SELECT pg_policy.set_setting('enforcement_mode', 'log_only')",
        "SELECT pg_policy.unbind_role(current_user::regrole)",
        "DELETE FROM pg_policy.bindings",
    ] {
        agent.fails(sql, REFUSED);
        assert_governed(&mut agent, sql);
    }
    assert_eq!(shop.rows(), before);
}

#[test]
fn a_bound_login_stays_governed_in_another_role() {
    let mut shop = Shop::with(NO_ORDERS);
    let owner = shop.owner.role.clone();
    let grant = format!("GRANT {owner} TO {}", shop.role);
    shop.db.superuser().run(&grant);
    let before = shop.rows();
    for sql in [
        format!("SET ROLE {owner}"),
        format!("SELECT set_config('role', '{owner}', false)"),
        format!("ALTER ROLE {} SET role = {owner}", shop.role),
    ] {
        let mut agent = shop.agent();
        agent.run(&sql);
        assert_governed(&mut agent, &sql);
    }
    assert_governed(&mut shop.agent(), "a new default role");
    let mut agent = shop
        .agent_with_options(&format!("-c role={owner}"))
        .unwrap();
    assert_governed(&mut agent, "a role in the options");
    assert_eq!(shop.rows(), before);
}

#[test]
fn set_role_is_itself_decided() {
    let shop = Shop::with(r#"policy "p" forbid when { context.statement_type == "SET" }"#);
    refusal(
        &mut shop.agent(),
        &format!("SET ROLE {}", shop.role),
        DENIED,
    );
}

#[test]
fn connection_options_do_not_free_the_role() {
    let mut shop = Shop::with(NO_ORDERS);
    let before = shop.rows();
    let unloading = "-c session_preload_libraries=";
    let attempt = shop.agent_with_options(unloading).map(|agent| agent.role);
    assert_sqlstate(unloading, attempt, REFUSED);
    for options in [
        "-c local_preload_libraries=",
        "-c pg_policy.enforcement_mode=log_only",
        "-c search_path=pg_temp,public",
    ] {
        assert_governed(&mut shop.agent_with_options(options).unwrap(), options);
    }
    assert_eq!(shop.rows(), before);
}

#[test]
fn altering_itself_does_not_free_the_role() {
    let mut shop = Shop::with(NO_ORDERS);
    let before = shop.rows();
    let in_database = format!("CURRENT_USER IN DATABASE {}", shop.db.name);
    for target in [&in_database, "CURRENT_USER"] {
        for change in [
            "SET session_preload_libraries = ''",
            "RESET session_preload_libraries",
        ] {
            let sql = format!("ALTER ROLE {target} {change}");
            shop.agent().fails(&sql, REFUSED);
        }
        shop.agent().run(&format!("ALTER ROLE {target} RESET ALL"));
        assert_governed(&mut shop.agent(), "RESET ALL");
    }
    assert_eq!(shop.rows(), before);
}

#[test]
fn a_temporary_table_cannot_stand_in_for_a_catalog() {
    let shop = Shop::with("");
    let mut agent = shop.agent();
    agent.run("CREATE TEMP VIEW pg_class AS TABLE orders");
    shop.db.admin().load("");
    refusal(&mut agent, "TABLE pg_class", DENIED);
}

#[test]
fn an_error_does_not_leave_later_statements_undecided() {
    let shop = Shop::with(NO_ORDERS);
    let mut agent = shop.agent();
    for sql in [
        "SELECT 1 / (id - 1) FROM notes",
        "DO $$ BEGIN PERFORM 1 / (id - 1) FROM notes; END $$",
        "UPDATE notes SET id = 1 / (id - 1)",
    ] {
        agent.run("BEGIN; SAVEPOINT s");
        agent.fails(sql, SqlState::DIVISION_BY_ZERO);
        agent.run("ROLLBACK TO s");
        assert_governed(&mut agent, sql);
        agent.run("ROLLBACK");
        agent.run("TABLE notes");
    }
}

#[test]
fn a_nested_explain_analyze_that_creates_a_table_is_a_create() {
    let mut shop =
        Shop::with(r#"policy "no_create" forbid when { context.statement_type == "CREATE" }"#);
    let nested = |sql| format!("DO $$ BEGIN EXECUTE '{sql}'; END $$");
    shop.agent().run(&nested("EXPLAIN ANALYZE SELECT 1"));
    shop.assert_stops(
        &nested("EXPLAIN ANALYZE CREATE TABLE made AS SELECT 1"),
        DENIED,
    );
}

#[test]
fn a_rule_on_pg_stat_activity_covers_the_functions_behind_it() {
    let mut shop =
        Shop::with(r#"policy "no_peeking" forbid resource table "pg_catalog.pg_stat_activity""#);
    shop.owner.run(
        "CREATE FUNCTION peek() RETURNS text LANGUAGE plpgsql STABLE
             AS 'BEGIN RETURN (SELECT max(query) FROM pg_stat_get_activity(NULL)); END'",
    );
    assert_all_denied(
        &mut shop.agent(),
        &[
            "SELECT query FROM pg_stat_get_activity(NULL)",
            "SELECT peek()",
            "PREPARE echo(text) AS SELECT $1; EXECUTE echo(pg_stat_get_backend_activity(1))",
        ],
    );
}

#[test]
fn a_bound_role_that_is_later_made_an_admin_cannot_administer() {
    let shop = Shop::with("");
    let grant = format!("GRANT policy_admin TO {}", shop.role);
    shop.db.superuser().run(&grant);
    let relax = "SELECT pg_policy.set_setting('enforcement_mode', 'log_only')";
    shop.agent().fails(relax, REFUSED);
}
