//! `pg-policy init`, on a server that asks for passwords.

use std::process::Command;

use super::shop::*;
use super::tcp::TcpServer;
use crate::harness::*;

pub fn init(url: &str, arguments: &[&str]) -> Command {
    let mut command = pg_policy();
    command.args(["init", "--policy-url", url]).args(arguments);
    command
}

/// The server that a desktop client would start from the printed configuration.
pub fn as_pasted(printed: &str) -> Command {
    let pasted = &printed[printed.find("\n{").unwrap()..printed.find("\n}").unwrap() + 2];
    let configuration: Value = serde_json::from_str(pasted).unwrap();
    let server = configuration["mcpServers"]
        .as_object()
        .unwrap()
        .values()
        .next()
        .unwrap();
    let text = |value: &Value| value.as_str().unwrap().to_owned();
    let mut command = Command::new(text(&server["command"]));
    command.args(server["args"].as_array().unwrap().iter().map(text));
    let variables = server["env"].as_object().unwrap().iter();
    command
        .env_clear()
        .envs(variables.map(|(name, value)| (name, text(value))));
    command
}

/// The printed lines of shell, and a client with the printed header.
pub fn as_typed(printed: &str) -> (Server, Http) {
    let lines = printed.split_once("Or serve HTTP:").unwrap().1.trim();
    let script = lines.split_once("\n\n").unwrap().0;
    let script = script.replace("  pg-policy ", "  exec \"$0\" ") + " \"$@\"";
    let mut shell = Command::new("/bin/sh");
    shell
        .env_clear()
        .args(["-c", &script])
        .arg(pg_policy().get_program());
    let server = Server::start(&mut shell);
    let key = printed.split_once("Authorization: Bearer ").unwrap().1;
    let client = server.client(key.lines().next().unwrap());
    (server, client)
}

#[test]
fn what_it_prints_works_as_printed_and_outlasts_a_second_run() {
    let TcpServer { db, port } = &TcpServer::start();
    let mut superuser = db.superuser();
    superuser.run(
        "ALTER ROLE postgres PASSWORD 'hunter2';
         CREATE TABLE notes (id serial); INSERT INTO notes SELECT FROM generate_series(1, 100)",
    );
    let url = format!("postgresql://postgres:hunter2@127.0.0.1:{port}/{}", db.name);
    let first = stdout_of(&mut init(&url, &["--allow-writes"]));
    assert!(!first.contains("hunter2"), "{first}");
    let mut agent = Launched::start(&mut as_pasted(&first));
    agent.execute("INSERT INTO notes DEFAULT VALUES").unwrap();
    held(agent.execute("DELETE FROM notes"));

    superuser.run(
        "CREATE TABLE later AS SELECT 7; SELECT pg_policy.drop_policy('guardrails.hourly_deletes')",
    );
    let mut state = || {
        superuser.json(
            "ARRAY[(SELECT json_agg(rolpassword ORDER BY oid) FROM pg_authid),
                   (SELECT json_agg(key_hash) FROM pg_policy.api_keys),
                   (SELECT json_agg(name ORDER BY name) FROM pg_policy.policies)]",
        )
    };
    let before = state();
    let second = stdout_of(&mut init(&url, &["--allow-writes"]));
    assert_says(second, "--new-secrets");
    assert_eq!(state(), before);
    let (_server, mut client) = as_typed(&first);
    assert_eq!(client.query("TABLE later").unwrap()["rows"], json!([[7]]));

    let others_key = db.api_key_for("agent", "write");
    let mut stdio = db.login_as(&format!("{}_stdio", db.name));
    let old_key = first
        .split_once("Bearer ")
        .unwrap()
        .1
        .lines()
        .next()
        .unwrap();
    let tokens = [
        format!("issue_token('{old_key}')"),
        "issue_token_for('agent')".into(),
    ]
    .map(|call| stdio.one::<String>(&format!("SELECT pg_policy.{call} ->> 'access_token'")));

    let renewed = stdout_of(&mut init(&url, &["--new-secrets"]));
    let (server, mut client) = as_typed(&renewed);
    client.query("TABLE notes").unwrap();
    server.client(&others_key).query("TABLE notes").unwrap();
    let [of_key, of_login] = tokens.map(|token| format!("verify_token('{token}')"));
    for call in [format!("issue_token('{old_key}')"), of_key, of_login] {
        let refused = SqlState::INVALID_AUTHORIZATION_SPECIFICATION;
        db.pep().fails(&format!("SELECT pg_policy.{call}"), refused);
    }
    assert!(stdio.try_run("SELECT").is_err());
    assert_says(
        refusal_of(&mut as_pasted(&first)),
        "password authentication failed",
    );
}

#[test]
fn where_the_socket_refuses_the_new_logins_it_prints_localhost_or_says_so() {
    let server = TcpServer::start();
    let (db, home) = (&server.db, server.db.cluster.home());
    let socket = home.display();
    let url = format!(
        "host={socket} port={} user=postgres dbname={}",
        server.port, db.name
    );
    let admit = |more: &str| {
        let rules = format!("local all postgres trust\nlocal all all peer\n{more}\n");
        std::fs::write(home.join("data/pg_hba.conf"), rules).unwrap();
        server.reconfigure(&[]);
    };
    admit("");
    let refused = init(&url, &[]).output().unwrap();
    assert!(refused.status.success());
    assert_says(
        String::from_utf8(refused.stderr).unwrap(),
        "pg_hba.conf, and reload",
    );

    admit("host all all 127.0.0.1/32 scram-sha-256");
    let admitted = init(&url, &["--new-secrets"]).output().unwrap();
    assert_eq!(String::from_utf8(admitted.stderr).unwrap(), "");
    let printed = String::from_utf8(admitted.stdout).unwrap();
    Launched::start(&mut as_pasted(&printed))
        .query("SELECT 1")
        .unwrap();
    assert_says(stdout_of(&mut init(&url, &[])), "PASSWORD@localhost");
}

#[test]
fn code_that_catches_every_cancellation_ends_with_its_connection() {
    let db = Db::empty("");
    let printed = stdout_of(&mut init(&db.url("postgres"), &[]));
    db.superuser().run(
        "CREATE FUNCTION stubborn() RETURNS int STABLE LANGUAGE plpgsql AS
             'BEGIN LOOP
                  BEGIN PERFORM pg_sleep(600); EXCEPTION WHEN query_canceled THEN END;
              END LOOP; END'",
    );
    let mut agent = Launched::start(as_pasted(&printed).args(["--statement-timeout", "1s"]));
    assert_fails(agent.query("SELECT stubborn()"), "57014");
    wait_until("the statement has ended", || {
        let running = "pg_stat_activity WHERE state = 'active' AND query = 'SELECT stubborn()'";
        db.superuser()
            .count(&format!("{running} AND datname = current_database()"))
            == 0
    });
}

#[test]
fn it_names_the_schemas_that_it_leaves_closed() {
    let db = Db::empty("");
    (db.superuser()).run("CREATE SCHEMA bare; CREATE SCHEMA sales CREATE TABLE leads ()");
    let run = |arguments: &[&str]| stdout_of(&mut init(&db.url("postgres"), arguments));
    assert_says(run(&[]), "left closed, for --schema to open: sales\n");
    assert!(!run(&["--schema", "sales"]).contains("left closed"));
}

#[test]
fn a_run_that_fails_says_why_and_leaves_nothing() {
    let db = Db::empty("");
    let plain = db.login("plain", &[]).role;
    let url = db.url("postgres");
    assert_says(refusal_of(&mut init(&db.url(&plain), &[])), "superuser");
    assert_says(
        refusal_of(&mut init(&url, &["--pack", "risky"])),
        "baseline",
    );
    assert_says(refusal_of(&mut init(&url, &["--schema", "sales"])), "sales");
    // Somebody else's role must not have its password replaced.
    db.login("agent", &[]);
    assert_says(refusal_of(&mut init(&url, &[])), "init did not make it");

    let mut superuser = db.superuser();
    assert_eq!(
        superuser.count("pg_extension WHERE extname = 'pg_policy'"),
        0
    );
    let gateway_role = format!("pg_roles WHERE rolname = '{}_gateway'", db.name);
    assert_eq!(superuser.count(&gateway_role), 0);
}

#[test]
fn without_the_flag_the_agent_may_only_read_and_own_policies_stand_alone() {
    let db = Db::with_policies(PERMIT_ALL);
    db.superuser().run("CREATE TABLE notes (id int)");
    let printed = stdout_of(&mut init(&db.url("postgres"), &[]));
    assert_says(&printed, "packs loaded: none");
    let mut agent = Launched::start(as_pasted(&printed).arg("--allow-writes"));
    agent.query("TABLE notes").unwrap();
    assert_fails(agent.execute("INSERT INTO notes VALUES (1)"), "42501");
}

#[test]
fn the_data_role_is_bound_and_an_adjusted_binding_is_kept() {
    let db = Db::empty("");
    let mut superuser = db.superuser();
    superuser.run("CREATE TABLE notes AS SELECT generate_series(1, 1000) AS id; ANALYZE notes");
    let arguments = ["--allow-writes", "--principal", "bot"];
    stdout_of(&mut init(&db.url("postgres"), &arguments));
    let role = format!("{}_agent", db.name);
    let refusal = db
        .login_as(&role)
        .fails("DELETE FROM notes", SqlState::INSUFFICIENT_PRIVILEGE);
    assert_says(refusal.message(), "held for approval");
    let held = "pg_policy.audit_logs WHERE user_id = 'bot' AND decision = 'require_approval'";
    assert_eq!(superuser.count(held), 1);

    superuser.run(&format!(
        r#"SELECT pg_policy.bind_role('{role}', 'bot', '{{"team": "data"}}')"#
    ));
    stdout_of(&mut init(&db.url("postgres"), &arguments));
    let attributes = superuser.json("(SELECT attributes FROM pg_policy.bindings)");
    assert_eq!(attributes, json!({"team": "data"}));
}

#[test]
fn one_forbid_holds_in_the_pasted_client_and_on_the_pasted_url() {
    let db = Db::empty("");
    let mut superuser = db.superuser();
    superuser.run(
        "CREATE TABLE people (id int PRIMARY KEY, name text NOT NULL, email text,
                              shouted text GENERATED ALWAYS AS (upper(email)) STORED);
         INSERT INTO people SELECT i, 'P' || i, 'p' || i || '@secret' FROM generate_series(1, 200) i;
         CREATE MATERIALIZED VIEW mailing AS SELECT email AS address FROM people;
         CREATE FUNCTION first_email() RETURNS text STABLE LANGUAGE plpgsql
             AS 'BEGIN RETURN (SELECT min(email) FROM people); END';
         ANALYZE",
    );
    let printed = stdout_of(&mut init(&db.url("postgres"), &["--allow-writes"]));
    superuser.run(
        r#"SELECT pg_policy.upsert_policy('private',
               'forbid resource table "People" when { resource.columns contains "Email" }')"#,
    );
    let mut client = Launched::start(&mut as_pasted(&printed));
    let mut login = db.login_as(&format!("{}_agent", db.name));
    for (sql, cause) in [
        ("SELECT email FROM people", "private"),
        ("SELECT shouted FROM people", "private"),
        ("SELECT first_email()", "private"),
        ("TABLE mailing", "private"),
        ("SELECT histogram_bounds::text FROM pg_stats", "private"),
        ("UPDATE people SET name = NULL WHERE id = 1", "not-null"),
        ("UPDATE people SET name = 'all'", "approval"),
    ] {
        let over_mcp = client.execute(sql).unwrap_err().to_string();
        let direct = format!("{:?}", login.try_run(sql).unwrap_err());
        for failure in [over_mcp, direct] {
            assert_says(&failure, cause);
            assert!(!failure.to_lowercase().contains("@secret"), "{failure}");
        }
    }
    client
        .execute("UPDATE people SET name = 'Ada' WHERE id = 1")
        .unwrap();
    assert_eq!(login.count("people WHERE name !~ '^P'"), 1);
}

#[test]
fn each_principal_gets_logins_that_speak_for_it_alone() {
    let db = Db::empty("");
    db.superuser().run("CREATE TABLE notes (id int)");
    let long = "Zoë's \"bot\" ".repeat(6);
    let principals = ["agent", "other", &format!("{long}1"), &format!("{long}2")];
    for principal in principals {
        let printed = stdout_of(&mut init(&db.url("postgres"), &["--principal", principal]));
        assert_says(&printed, &format!("as {principal} alone"));
        let mut pasted = as_pasted(&printed);
        Launched::start(&mut pasted).query("TABLE notes").unwrap();
        let mut changed = pg_policy();
        changed.envs(
            pasted
                .get_envs()
                .map(|(name, value)| (name, value.unwrap())),
        );
        let refusal = refusal_of(changed.args(["mcp", "--principal", "boss"]));
        assert_says(refusal, "may speak only for agent");
    }
    let mut superuser = db.superuser();
    for (table, job) in [("bindings", "agent"), ("login_limits", "stdio")] {
        let own = format!("(SELECT count(DISTINCT principal_id) FROM pg_policy.{table})");
        assert_eq!(superuser.json(&own), principals.len());
        let first =
            format!("SELECT role::text FROM pg_policy.{table} WHERE principal_id = 'agent'");
        assert_eq!(
            superuser.one::<String>(&first),
            format!("{}_{job}", db.name)
        );
    }
}

#[test]
fn no_secret_reaches_the_log_of_a_server_that_logs_everything() {
    let db = Db::empty_on_own_cluster(&[
        "log_statement=all",
        "log_transaction_sample_rate=1",
        "log_parameter_max_length_on_error=-1",
        "session_preload_libraries=auto_explain",
        "auto_explain.log_min_duration=0",
        "auto_explain.log_verbose=on",
        "auto_explain.log_nested_statements=on",
    ]);
    let printed = stdout_of(&mut init(&db.url("postgres"), &[]));
    let (server, mut client) = as_typed(&printed);
    client.query("SELECT 1").unwrap();
    Launched::start(&mut as_pasted(&printed))
        .query("SELECT 1")
        .unwrap();
    let key = printed
        .split_once("Bearer ")
        .unwrap()
        .1
        .lines()
        .next()
        .unwrap();
    let mistyped = server.client(&format!("{key}x"));
    assert_eq!(mistyped.post("/mcp", "{}").status, 401);

    let log = db.cluster.log();
    assert!(log.contains("GRANT CONNECT") && log.contains("issue_token"));
    for secret in [key, "SCRAM-SHA-256$", "eyJ"] {
        let line = log.lines().find(|line| line.contains(secret));
        assert_eq!(line, None);
    }
}

#[test]
fn the_servers_warnings_and_hints_are_shown() {
    let db = Db::empty("");
    let react = |level: &str| {
        db.superuser().run(&format!(
            "CREATE OR REPLACE FUNCTION react() RETURNS event_trigger LANGUAGE plpgsql
             AS $$ BEGIN RAISE {level} 'mind this' USING DETAIL = 'The cause.', HINT = 'The fix.'; END $$"
        ));
    };
    react("EXCEPTION");
    db.superuser().run(
        "CREATE EVENT TRIGGER react ON ddl_command_start WHEN tag IN ('CREATE EXTENSION')
         EXECUTE FUNCTION react()",
    );
    let whole = "mind this\ndetail: The cause.\nhint: The fix.";
    let mut command = init(&db.url("postgres"), &[]);
    assert_says(refusal_of(&mut command), whole);
    react("WARNING");
    let output = command.output().unwrap();
    assert!(output.status.success());
    assert_says(
        String::from_utf8_lossy(&output.stderr),
        &format!("warning: {whole}"),
    );
}
