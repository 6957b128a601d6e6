//! When Postgres goes away, the log cannot be written, or the gateway is told to stop.

use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;

use super::shop::*;
use crate::harness::*;

/// Ends the load even if the test fails.
struct Stop<'a>(&'a AtomicBool);

impl Drop for Stop<'_> {
    fn drop(&mut self) {
        self.0.store(true, Ordering::Relaxed);
    }
}

#[test]
fn across_restarts_under_load_nothing_is_allowed_without_its_record() {
    let db = Db::on_own_cluster(&[]);
    db.admin().load(PERMIT_ALL);
    let role = db.login("agent", &[]).role;
    let mut superuser = db.superuser();
    superuser.run("CREATE TABLE notes (id int); GRANT ALL ON notes TO PUBLIC");
    bind(&db, &role);
    let server = db.serve(&["--data-url", &db.url(&role), "--allow-writes"]);
    let client = server.client(&busy_key(&db, "bot", "admin"));

    let write = || {
        let params = execute_call("INSERT INTO notes VALUES (1)");
        let call = json!({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params});
        (client.post("/mcp", call), "/result/structuredContent")
    };
    let ask = || (client.post(EVALUATION, asking("refund")), "/context");
    let loads: [&(dyn Fn() -> (Answer, &'static str) + Sync); 4] = [&write, &write, &ask, &ask];
    let allowed = loads.map(|_| Mutex::new(Vec::new()));
    let is_over = AtomicBool::new(false);
    let wait_for_service = || {
        for ids in &allowed {
            let before = ids.lock().unwrap().len();
            wait_until("calls are allowed", || {
                ids.lock().unwrap().len() > before + 10
            });
        }
    };
    thread::scope(|scope| {
        let _stop = Stop(&is_over);
        for (load, ids) in loads.iter().zip(&allowed) {
            scope.spawn(|| {
                while !is_over.load(Ordering::Relaxed) {
                    let (answer, place) = load();
                    assert!([200, 503].contains(&answer.status), "{answer:?}");
                    let body = answer.json(answer.status);
                    let result = body.pointer(place).filter(|it| it["allowed"] != false);
                    let id = result.and_then(|result| result["log_id"].as_str());
                    ids.lock().unwrap().extend(id.map(str::to_owned));
                }
            });
        }
        for shutdown in [Shutdown::Clean, Shutdown::Immediate] {
            wait_for_service();
            db.cluster.stop(shutdown);
            assert_eq!(client.get("/health").json(503)["status"], "unavailable");
            assert_eq!(
                client.post(EVALUATION, asking("refund")).json(503)["sqlstate"],
                "08006"
            );
            db.cluster.start();
        }
        wait_for_service();
    });
    client.get("/health").json(200);

    let recorded: Vec<String> = db.auditor().column(
        "SELECT log_id::text FROM pg_policy.audit_logs WHERE kind = 'decision' AND decision = 'allow'",
    );
    let allowed = allowed.map(|ids| ids.into_inner().unwrap());
    assert_eq!(
        allowed.iter().flatten().find(|id| !recorded.contains(id)),
        None
    );
    let settled = db
        .auditor()
        .count("pg_policy.audit_logs WHERE status = 'settled'");
    let acknowledged = (allowed[0].len() + allowed[1].len()) as i64;
    let written = db.superuser().count("notes");
    assert!(
        (acknowledged..=settled).contains(&written),
        "{acknowledged} {written} {settled}"
    );
    db.assert_audit_intact();
}

#[test]
fn nothing_commits_while_only_the_policy_database_is_away() {
    let (db, data) = (Db::on_own_cluster(&[]), Db::empty(""));
    db.admin().load(PERMIT_ALL);
    let role = data.login("agent", &[]).role;
    let mut inside = data.superuser();
    inside.run("CREATE TABLE notes AS SELECT 1 AS id; GRANT ALL ON notes TO PUBLIC");
    let options = ["--data-url", &data.url(&role), "--allow-writes"];
    let mut agent = launch(db.gateway("mcp").args(options));

    // This one has been allowed, but can no longer be settled.
    inside.run("BEGIN; SELECT FROM notes FOR UPDATE");
    let id = agent.begin("tools/call", execute_call("DELETE FROM notes"));
    wait_for_backends(&data, "wait_event_type = 'Lock'", 1);
    db.cluster.stop(Shutdown::Immediate);
    inside.run("COMMIT");
    assert_fails(tool_result(&agent.response(id)), "08006");
    assert_fails(agent.query("TABLE notes"), "08006");
    assert_eq!(inside.count("notes"), 1);

    db.cluster.start();
    assert_eq!(agent.execute("DELETE FROM notes").unwrap()["row_count"], 1);
}

#[test]
fn health_fails_while_only_the_data_is_away() {
    let shop = Shop::new(Placement::Managed);
    let server = shop.serve(&[]);
    let client = server.client(&shop.db.api_key_for("app", "pep"));
    let (mut outside, name) = (shop.db.outside(), &shop.data().name);
    outside.run(&format!("ALTER DATABASE {name} ALLOW_CONNECTIONS false"));
    outside.run(&format!(
        "SELECT pg_terminate_backend(pid, 30000) FROM pg_stat_activity WHERE datname = '{name}'"
    ));
    let health = server.stranger().get("/health").json(503);
    assert_eq!(health["error"], "the data database is not available");
    client.post(EVALUATION, asking("refund")).json(200);
    outside.run(&format!("ALTER DATABASE {name} ALLOW_CONNECTIONS true"));
    server.stranger().get("/health").json(200);
}

#[test]
fn nothing_runs_while_the_log_cannot_be_written() {
    let shop = Shop::stock(Db::on_own_cluster(&[]), Placement::Bound);
    let server = shop.serve(&[]);
    let mut client = server.client(&shop.db.token_for("bot", "admin"));
    let mut superuser = shop.inside();
    superuser
        .run("ALTER TABLE pg_policy.audit_logs ADD CONSTRAINT full_up CHECK (false) NOT VALID");
    // A sequence moves even in a transaction that is rolled back.
    let write = "UPDATE orders SET total = nextval('invoice_seq') WHERE id = 1";
    assert_says(client.execute(write).unwrap_err(), "audit");
    assert!(!superuser.one::<bool>("SELECT is_called FROM invoice_seq"));
    assert_says(client.query("SELECT 1").unwrap_err(), "audit");
    client
        .call("postgresql_list_tables", json!({}))
        .unwrap_err();
    client.post(EVALUATION, asking("refund")).json(503);

    superuser.run("ALTER TABLE pg_policy.audit_logs DROP CONSTRAINT full_up");
    client.execute(write).unwrap();
}

#[test]
fn a_signal_lets_calls_finish_and_a_second_cancels_them() {
    let shop = Shop::new(Placement::Managed);
    let mut server = shop.serve(&PATIENT);
    let client = server.client(&shop.db.api_key_for("bot", "write"));
    let mut locker = shop.inside();
    locker.run("BEGIN; SELECT FROM orders WHERE id = 1 FOR UPDATE");
    thread::scope(|scope| {
        let slow_write = format!("DELETE FROM orders WHERE id = 2 RETURNING ({SLEEP})");
        let (mut first, mut second) = (client.clone(), client.clone());
        let finishing = scope.spawn(move || first.execute("DELETE FROM orders WHERE id = 1"));
        let endless = scope.spawn(move || second.execute(&slow_write));
        wait_for_backends(shop.data(), "wait_event IN ('transactionid', 'PgSleep')", 2);

        server.process.signal("TERM");
        server.process.wait_for_log("stopping");
        assert!(server.stranger().send("GET", "/health", "").is_err());
        locker.run("COMMIT");
        assert_eq!(finishing.join().unwrap().unwrap()["row_count"], 1);

        server.process.signal("INT");
        assert_fails(endless.join().unwrap(), "57014");
    });
    assert!(server.process.wait_for_exit().success());
    wait_for_sleepers(shop.data(), 0);
    assert_eq!(shop.outcomes(), ["settled", "cancelled"]);
    assert_eq!(shop.orders(), ORDERS - 1);
}
