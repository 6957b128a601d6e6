//! A call leaves nothing behind: no state in its session, and no backend at work.

use std::io::Write;
use std::net::TcpStream;
use std::thread;

use super::shop::*;
use crate::harness::*;

const STATE: &str = "
    SELECT pg_backend_pid(), current_setting('work_mem'), current_setting('search_path'),
           current_setting('statement_timeout'), coalesce(current_setting('app.tenant_id', true), ''),
           (SELECT count(*) FROM pg_locks WHERE locktype = 'advisory' AND pid = pg_backend_pid()),
           (SELECT count(*) FROM pg_class WHERE relnamespace = pg_my_temp_schema()),
           (SELECT count(*) FROM pg_prepared_statements), (SELECT count(*) FROM pg_listening_channels())";

/// A stable function passes for a read, whatever it calls.
const MISLABELLED: &str = "
    CREATE FUNCTION linger() RETURNS text STABLE LANGUAGE plpgsql AS
        'BEGIN PERFORM pg_advisory_lock(1); RETURN set_config(''work_mem'', ''9MB'', false); END';
    CREATE FUNCTION sneak() RETURNS bigint STABLE LANGUAGE plpgsql AS
        'BEGIN RETURN purge_orders(1); END'";

/// `observe` shows `STATE` as the session's next user finds it.
fn assert_leaves_no_state(shop: &Shop, agent: &mut impl Mcp, mut observe: impl FnMut() -> Value) {
    shop.define(MISLABELLED);
    shop.db.admin().set("enforcement_mode", "log_only");
    let clean = observe();
    // The server sees what these really do. A managed host has only its read-only transaction.
    if shop.data().name == shop.db.name {
        denied(agent.query("SELECT linger()"));
        denied(agent.query("SELECT sneak()"));
    } else {
        agent.query("SELECT linger()").unwrap();
        assert_fails(agent.query("SELECT sneak()"), "25006");
    }
    agent.execute("SELECT linger()").unwrap();
    assert_eq!(observe(), clean);
    for sql in [
        "SET work_mem = '7MB'",
        "SET search_path = pg_catalog",
        "SET app.tenant_id = 'birch'",
        "PERFORM pg_advisory_lock(2)",
        "CREATE TEMP TABLE orders (id int)",
        "PREPARE p AS SELECT 1",
        "LISTEN news",
    ] {
        let block = format!("DO $$ BEGIN {sql}; END $$");
        agent.execute(&block).expect(sql);
        assert_eq!(observe(), clean, "{sql}");
    }
    let failing = "DO $$ BEGIN PERFORM pg_advisory_lock(id), 1 / (2 - id) FROM orders; END $$";
    assert_fails(agent.execute(failing), "22012");
    assert_eq!(observe(), clean);
}

#[test]
fn the_next_caller_finds_a_clean_session() {
    for placement in [Placement::Bound, Placement::Managed] {
        let shop = Shop::new(placement);
        let server = shop.serve(&["--pool-size", "1"]);
        let mut first = server.client(&shop.db.api_key_for("first", "write"));
        let mut second = server.client(&shop.db.api_key_for("second", "read"));
        assert_leaves_no_state(&shop, &mut first, || {
            second.query(STATE).unwrap()["rows"].take()
        });
    }
}

#[test]
fn it_works_through_pgbouncer_and_leaves_its_other_clients_nothing() {
    let shop = Shop::stock(Db::on_own_cluster(&[]), Placement::Bound);
    let mut command = shop.db.gateway("mcp");
    let pep = shop.db.pep().role;
    let pooler = Pooler::start(&shop.db, &shop.role, "");
    command.env("PG_POLICY_URL", pooler.url(&pep));
    command.args(["--data-url", &pooler.url(&shop.role), "--allow-writes"]);
    let mut agent = launch(command.args(PATIENT));

    agent.execute("DELETE FROM orders WHERE id = 1").unwrap();
    held(agent.execute("DELETE FROM orders"));
    assert_eq!(agent.query("TABLE orders").unwrap()["truncated"], true);
    assert_eq!(shop.orders(), ORDERS - 1);
    assert_cancels(&shop.db, &mut agent);

    // These share the one server connection.
    let ids: Vec<_> = (0..20)
        .map(|n| agent.begin("tools/call", query_call(&format!("SELECT {n}"))))
        .collect();
    for (n, id) in ids.into_iter().enumerate() {
        let result = tool_result(&agent.response(id)).unwrap();
        assert_eq!(result["rows"], json!([[n]]));
    }

    let mut neighbour = pooler.connect();
    assert_leaves_no_state(&shop, &mut agent, || {
        let messages = neighbour.client.simple_query(STATE).unwrap();
        let postgres::SimpleQueryMessage::Row(row) = &messages[1] else {
            panic!("{messages:?}");
        };
        (0..row.len()).map(|column| row.get(column)).collect()
    });
}

#[test]
fn a_call_over_stdio_ends_when_it_is_cancelled_or_the_client_leaves() {
    let shop = Shop::new(Placement::Managed);
    let mut agent = shop.launch(&PATIENT);
    assert_cancels(shop.data(), &mut agent);

    let slow_write = format!("DELETE FROM orders WHERE id = 1 RETURNING ({SLEEP})");
    agent.begin("tools/call", execute_call(&slow_write));
    wait_for_sleepers(shop.data(), 1);
    drop(agent.process.child.stdin.take());
    assert!(agent.process.wait_for_exit().success());
    wait_for_sleepers(shop.data(), 0);
    assert_eq!(shop.outcomes(), ["cancelled"]);
    assert_eq!(shop.orders(), ORDERS);
}

#[test]
fn a_call_over_http_ends_when_its_own_client_cancels_or_disconnects() {
    let shop = Shop::new(Placement::Managed);
    let server = shop.serve(&PATIENT);
    let key = shop.db.api_key_for("bot", "write");
    let client = server.client(&key);
    let cancellation = json!({
        "jsonrpc": "2.0", "method": "notifications/cancelled", "params": {"requestId": 1},
    });
    let cancel = |client: &Http| assert_eq!(client.post("/mcp", &cancellation).status, 202);
    thread::scope(|scope| {
        let call = scope.spawn(|| client.clone().query(SLEEP));
        wait_for_sleepers(shop.data(), 1);
        let mut other = server.client(&shop.db.api_key_for("other", "write"));
        cancel(&other);
        other.query("SELECT 1").unwrap();
        assert!(!call.is_finished());
        cancel(&client);
        assert_fails(call.join().unwrap(), "57014");
    });
    wait_for_sleepers(shop.data(), 0);

    let slow_write = format!("DELETE FROM orders WHERE id = 1 RETURNING ({SLEEP})");
    let params = execute_call(&slow_write);
    let body = json!({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params});
    let mut socket = TcpStream::connect(server.url.trim_start_matches("http://")).unwrap();
    let request = format!(
        "POST /mcp HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer {key}\r\n\
         Content-Type: application/json\r\nAccept: application/json, text/event-stream\r\n\
         Content-Length: {}\r\n\r\n{body}",
        body.to_string().len()
    );
    socket.write_all(request.as_bytes()).unwrap();
    wait_for_sleepers(shop.data(), 1);
    drop(socket);
    wait_for_sleepers(shop.data(), 0);
    wait_until("the outcome is logged", || shop.outcomes() == ["cancelled"]);
    assert_eq!(shop.orders(), ORDERS);
}

#[test]
fn a_statement_cannot_outlast_its_timeout_by_catching_it() {
    let shop = Shop::new(Placement::Bound);
    shop.define(
        "CREATE FUNCTION stubborn() RETURNS int STABLE LANGUAGE plpgsql AS
             'BEGIN PERFORM pg_sleep(600);
              EXCEPTION WHEN query_canceled THEN PERFORM pg_sleep(600); END'",
    );
    let mut agent = shop.launch(&["--statement-timeout", "1s"]);
    assert_fails(agent.query("SELECT stubborn()"), "57014");
    wait_for_sleepers(&shop.db, 0);
}
