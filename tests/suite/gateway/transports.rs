//! The same tools over stdio and HTTP, and who may use them.

use crate::harness::*;

const FOUR_TOOLS: [&str; 4] = [
    "validate_permissions",
    "log_tool_call",
    "request_tool_access",
    "audit_access_history",
];

#[test]
fn with_no_data_url_there_are_only_the_four_tools() {
    let db = Db::with_policies(PERMIT_ALL);
    let mut launched = Launched::start(db.gateway("mcp").args(["--principal", "bot"]));
    assert_eq!(launched.tool_names(), FOUR_TOOLS);

    let server = db.serve(&[]);
    let mut client = server.client(&db.api_key_for("bot", "write"));
    assert_eq!(client.tool_names(), FOUR_TOOLS);

    launched.process.signal("TERM");
    assert!(launched.process.wait_for_exit().success());
}

#[test]
fn both_transports_run_statements() {
    let db = Db::with_policies(PERMIT_ALL);
    let role = db.login("agent", &[]).role;
    db.superuser().run(&format!(
        "CREATE TABLE notes (id int); GRANT ALL ON notes TO {role}"
    ));
    let options = ["--data-url", &db.url(&role), "--allow-writes"];
    let mut launched =
        Launched::start(db.gateway("mcp").args(["--principal", "bot"]).args(options));
    launched.execute("INSERT INTO notes VALUES (7)").unwrap();

    let server = db.serve(&options);
    let mut client = server.client(&db.token_for("bot", "read"));
    assert_eq!(client.query("TABLE notes").unwrap()["rows"], json!([[7]]));
}

#[test]
fn a_stranger_is_told_how_to_authenticate() {
    let db = Db::new();
    let server = db.serve(&[]);
    assert_eq!(server.stranger().get("/health").json(200)["status"], "ok");
    let answer = server.stranger().post("/mcp", json!({}));
    assert_eq!(answer.json(401)["sqlstate"], "28000");
    assert!(answer.header("WWW-Authenticate").starts_with("Bearer"));
}
