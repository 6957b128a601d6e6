//! A cached plan never outlives its masks.

use postgres::Statement;

use super::*;

const EMAIL: &str = "SELECT email FROM customers WHERE id = 1";
const REAL: &str = "c1@example.test";

fn run(agent: &mut Conn, statement: &Statement) -> String {
    agent.client.query_one(statement, &[]).unwrap().get(0)
}

#[test]
fn principals_that_alternate_on_one_connection_each_get_their_own_masks() {
    let mut shop = Shop::with(&format!(
        r#"{} unless {{ principal.id == "support" }} {} when {{ principal.id == "intern" }}"#,
        email_as("domain"),
        email_as("redact")
    ));
    shop.owner.run(&format!(
        "CREATE FUNCTION email() RETURNS text LANGUAGE plpgsql AS 'BEGIN RETURN ({EMAIL}); END'"
    ));
    let mut agent = shop.agent();
    let statements = [EMAIL, "SELECT email()"].map(|sql| agent.client.prepare(sql).unwrap());
    let callers = [("support", REAL), ("intern", "[redacted]")]
        .map(|(user, shown)| (shop.token(user, "read", ""), shown));
    for (token, shown) in callers.iter().cycle().take(6) {
        for statement in &statements {
            assert_eq!(run(agent.begin_as(token), statement), *shown);
            agent.run("COMMIT");
            assert_eq!(run(&mut agent, statement), "example.test");
        }
    }
}

#[test]
fn a_principals_own_mode_decides_whether_it_is_masked() {
    let shop = Shop::with(&email_as("domain"));
    let (mut agent, mut admin) = (shop.agent(), shop.db.admin());
    let statement = agent.client.prepare(EMAIL).unwrap();
    let watched = shop.token("watched", "read", "");
    admin.run("SELECT pg_policy.set_principal_setting('watched', 'enforcement_mode', 'log_only')");
    for _ in 0..2 {
        assert_eq!(run(agent.begin_as(&watched), &statement), REAL);
        agent.run("COMMIT");
        assert_eq!(run(&mut agent, &statement), "example.test");
    }
    admin.set("enforcement_mode", "log_only");
    assert_eq!(run(&mut agent, &statement), REAL);
    admin.run("SELECT pg_policy.set_principal_setting('bot', 'enforcement_mode', 'enforce')");
    assert_eq!(run(&mut agent, &statement), "example.test");
}

#[test]
fn a_change_of_masks_or_of_attributes_holds_from_the_next_statement() {
    let shop = Shop::with("");
    let (mut agent, mut admin) = (shop.agent(), shop.db.admin());
    let statement = agent.client.prepare(EMAIL).unwrap();
    assert_eq!(run(&mut agent, &statement), REAL);
    admin.load(&format!(
        r#"{PERMIT_ALL} {} unless {{ principal.roles contains "support" }}"#,
        email_as("domain")
    ));
    assert_eq!(run(&mut agent, &statement), "example.test");
    admin.run(r#"SELECT pg_policy.upsert_entity('agent', 'bot', '{"roles": ["support"]}')"#);
    assert_eq!(run(&mut agent, &statement), REAL);
    admin.run("SELECT pg_policy.drop_entity('agent', 'bot')");
    assert_eq!(run(&mut agent, &statement), "example.test");
    admin.set("enforcement_mode", "log_only");
    assert_eq!(run(&mut agent, &statement), REAL);
}

/// A transaction that has its locks already hears of the mask only after it has taken up the plan.
#[test]
fn the_second_check_refuses_a_plan_that_was_not_masked() {
    let shop = Shop::with("");
    let (mut agent, mut admin) = (shop.agent(), shop.db.admin());
    let statement = agent.client.prepare(EMAIL).unwrap();
    // A busy server tells an idle session of invalidations, and it then plans again in time.
    let error = (0..20).find_map(|_| {
        admin.load(PERMIT_ALL);
        agent.run("BEGIN");
        assert_eq!(run(&mut agent, &statement), REAL);
        admin.load(&format!("{PERMIT_ALL} {}", email_as("domain")));
        let outcome = agent.client.query_one(&statement, &[]);
        agent.run("ROLLBACK");
        let outcome = outcome.map(|row| assert_eq!(row.get::<_, &str>(0), "example.test"));
        outcome.err()
    });
    let error = error.expect("no plan was stale");
    assert_says(error.as_db_error().unwrap().message(), "other masks");
    assert_eq!(run(&mut agent, &statement), "example.test");
}

#[test]
fn a_masked_query_still_runs_in_parallel() {
    let shop = Shop::with(&email_as("pseudonym"));
    let mut agent = shop.agent();
    let query = "SELECT max(email) FROM customers";
    let serial: String = agent.one(query);
    agent.run("SET parallel_setup_cost = 0; SET min_parallel_table_scan_size = 0; SET parallel_leader_participation = off");
    let plan = answer(&mut agent, &format!("EXPLAIN ANALYZE {query}"))
        .unwrap()
        .concat();
    assert!(
        plan.contains("Workers Launched") && !plan.contains("Launched: 0"),
        "{plan}"
    );
    assert_eq!(agent.one::<String>(query), serial);
}
