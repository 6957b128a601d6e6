//! Inspecting untrusted text has no effect, and cannot hang or crash the server.

use std::thread;

use postgres::NoTls;

use super::columns::NO_EMAIL;
use super::*;

const MAX_TEXT: usize = 4 << 20;

/// Planning a call of `folded` runs `body`.
fn mislabel(agent: &mut Conn, body: &str) {
    agent.run(&format!(
        "CREATE OR REPLACE FUNCTION folded() RETURNS int LANGUAGE plpgsql IMMUTABLE
         AS $$ BEGIN PERFORM {body}; RETURN 1; END $$"
    ));
}

const FOLDED_WRITE: &str = "DELETE FROM orders WHERE id = folded()";

#[test]
fn inspecting_keeps_no_lock_inside_a_transaction() {
    let (db, mut agent) = shop();
    let held = format!(
        "pg_locks WHERE pid = {} AND locktype <> 'virtualxid'",
        agent.pid()
    );
    let mut observer = db.pep();
    agent.run("BEGIN");
    for sql in [
        "TABLE contact_list",
        "DELETE FROM customers",
        "TRUNCATE events",
        "SELECT nothing FROM orders",
    ] {
        agent.inspect(sql);
        assert_eq!(observer.count(&held), 0, "{sql}");
    }
}

#[test]
fn inspecting_leaves_the_callers_transaction_as_it_was() {
    let (_db, mut agent) = shop();
    agent.run("BEGIN; SET LOCAL lock_timeout = '7s'; INSERT INTO trail VALUES ('before')");
    for sql in [
        "SELEC",
        "SELECT 1 / 0",
        "DELETE FROM orders WHERE id = 1 / 0",
        "ROLLBACK",
    ] {
        agent.inspect(sql);
    }
    assert_eq!(agent.one::<String>("SHOW lock_timeout"), "7s");
    agent.run("INSERT INTO trail VALUES ('after'); COMMIT");
    assert_eq!(agent.count("trail WHERE note <> 'ran'"), 2);
}

#[test]
fn a_mislabelled_function_or_a_domain_check_has_no_effect() {
    let (_db, mut agent) = shop();
    let state =
        "SELECT concat_ws(' ', (SELECT count(*) FROM trail), (SELECT is_called FROM invoice_seq),
        current_setting('work_mem'), (SELECT count(*) FROM pg_listening_channels()),
        (SELECT count(*) FROM pg_locks WHERE locktype = 'advisory' AND pid = pg_backend_pid()))";
    agent.run("CREATE DOMAIN checked AS int");
    mislabel(&mut agent, "1");
    agent.run("ALTER DOMAIN checked ADD CHECK (folded() = VALUE)");
    let before: String = agent.one(state);
    for body in [
        "leave_trail(1)",
        "nextval('invoice_seq')",
        "set_config('work_mem', '77MB', false)",
        "pg_advisory_lock(1)",
    ] {
        mislabel(&mut agent, body);
        for sql in [FOLDED_WRITE, "SELECT '{1}'::checked[]"] {
            agent.inspect(sql);
            assert_eq!(agent.one::<String>(state), before, "{body} in {sql}");
        }
    }
}

#[test]
fn code_that_inspection_sets_off_has_only_the_callers_rights() {
    let (_db, mut agent) = shop_with("");
    let only_as_caller = format!("1 / (current_user = '{}')::int", agent.role);
    mislabel(&mut agent, &only_as_caller);
    assert_eq!(agent.evaluate_sql(FOLDED_WRITE)["inspection"]["rows"], 1);
}

#[test]
fn a_read_is_not_planned() {
    let (_db, mut agent) = shop();
    mislabel(&mut agent, "pg_sleep(600)");
    assert_eq!(
        agent.inspect("SELECT folded() FROM orders")["resolved"],
        true
    );
}

#[test]
fn anothers_lock_gives_a_cautious_answer_instead_of_a_wait() {
    let (db, mut agent) = shop_with(NO_EMAIL);
    let mut holder = db.login("owner", &[]);
    holder.run("BEGIN; LOCK contacts");
    let result = agent.evaluate_sql("TABLE contact_list");
    assert_eq!(result["decision"], "deny", "{result}");
    assert_eq!(result["inspection"]["resolved"], false);
    let mut operations = items(&result["inspection"]["operations"]).iter();
    assert!(operations.any(|each| each["relation"] == "*" && each["unknown"] == "relation"));
    agent.assert_decides("allow", &["TABLE trail"]);
}

#[test]
fn inspection_can_be_cancelled_and_obeys_statement_timeout() {
    let (db, mut agent) = shop();
    mislabel(&mut agent, "pg_sleep(600)");
    let asleep = format!(
        "pg_stat_activity WHERE pid = {} AND wait_event = 'PgSleep'",
        agent.pid()
    );
    let (token, mut observer) = (agent.client.cancel_token(), db.login("owner", &[]));
    thread::scope(|scope| {
        scope.spawn(|| {
            wait_until("planning has begun", || observer.count(&asleep) == 1);
            token.cancel_query(NoTls).unwrap();
        });
        let error = agent.fails(&inspection_of(FOLDED_WRITE), SqlState::QUERY_CANCELED);
        assert!(error.message().contains("user request"), "{error}");
    });
    agent.run("BEGIN; SET LOCAL statement_timeout = '200ms'");
    agent.fails(&inspection_of(FOLDED_WRITE), SqlState::QUERY_CANCELED);
    agent.run("ROLLBACK");
    assert_eq!(agent.inspect("TABLE orders")["resolved"], true);
}

#[test]
fn text_is_read_to_its_end_up_to_the_limit_and_refused_past_it() {
    let (_db, mut agent) = shop_with("");
    let padded = |size: usize| {
        let (start, end) = ("SELECT '", "'; DROP TABLE orders");
        format!("{start}{}{end}", "x".repeat(size - start.len() - end.len()))
    };
    assert_eq!(
        agent.evaluate_sql(&padded(MAX_TEXT))["inspection"]["statement_type"],
        "DROP"
    );
    let too_long = quote(padded(MAX_TEXT + 1));
    for call in [
        format!("inspect_sql({too_long})"),
        format!("evaluate_sql('bot', {too_long})"),
    ] {
        agent.fails(
            &format!("SELECT pg_policy.{call}"),
            SqlState::PROGRAM_LIMIT_EXCEEDED,
        );
    }
}

#[test]
fn a_very_wide_statement_or_long_batch_gets_an_answer() {
    let (_db, mut agent) = shop();
    let list = "1234567890123456,".repeat(MAX_TEXT / 18);
    let wide = agent.inspect(&format!(
        "SELECT 1 FROM orders WHERE id IN ({list} purge_orders(1))"
    ));
    assert_eq!(wide["statement_type"], "CALL");
    let batch = agent.inspect(&format!(
        "{}DELETE FROM trail",
        "TABLE orders;".repeat(5000)
    ));
    assert_eq!(batch["statement_type"], "DELETE");
    assert_eq!(batch["statements"], 5001);
}

#[test]
fn an_effect_at_the_bottom_of_a_very_deep_text_is_never_read_only() {
    // A crash would take every other test's connections with it.
    let (_db, mut agent) = stocked(Db::on_own_cluster(&[]));
    for depth in [300, 3000, 100_000] {
        for (open, close) in [
            ("(", ")"),
            ("abs(", ")"),
            ("(SELECT ", ")"),
            ("", " + 1"),
            ("", "::int"),
            ("", " UNION SELECT 1"),
            ("CASE WHEN true THEN ", " END"),
        ] {
            for tail in ["", " FROM missing"] {
                let (open, close) = (open.repeat(depth), close.repeat(depth));
                let call = inspection_of(&format!("SELECT {open}leave_trail(1){close}{tail}"));
                match agent.client.query_one(&call, &[]) {
                    Ok(row) => assert_eq!(row.get::<_, Value>(0)["read_only"], false, "{call:.80}"),
                    refusal => drop(assert_sqlstate(
                        &call,
                        refusal,
                        SqlState::STATEMENT_TOO_COMPLEX,
                    )),
                }
            }
        }
    }
}
