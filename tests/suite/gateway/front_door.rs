//! What every HTTP request passes through: credentials, limits, Origin and Host, and TLS.

use std::{fs, thread};

use super::shop::*;
use super::tcp::make_web_certificate;
use crate::harness::*;

#[test]
fn a_key_becomes_a_token_and_a_revocation_takes_effect_at_once() {
    let db = Db::with_policies(PERMIT_ALL);
    let server = db.serve(&[]);
    let created = db.admin().json("pg_policy.create_api_key('app', '{pep}')");
    let key = created["api_key"].as_str().unwrap();
    let issued = server
        .stranger()
        .post("/auth/token", json!({"api_key": key}));
    assert_eq!(issued.header("Cache-Control"), "no-store");
    let issued = issued.json(200);
    assert_eq!(issued["expires_in"], 3600);
    let token = issued["access_token"].as_str().unwrap();
    let lower_case = server
        .stranger()
        .with("Authorization", &format!("bearer  {key}"));
    let clients = [server.client(key), server.client(token), lower_case];
    for client in &clients {
        client.post(EVALUATION, asking("refund")).json(200);
    }

    let key_id = created["key_id"].as_str().unwrap();
    db.admin()
        .run(&format!("SELECT pg_policy.revoke_api_key('{key_id}')"));
    let oversized = server.client(&"a.".repeat(20_000));
    for client in clients.iter().chain([&server.stranger(), &oversized]) {
        let answer = client.post(EVALUATION, asking("refund"));
        assert_eq!(answer.json(401)["sqlstate"], "28000");
        assert!(answer.header("WWW-Authenticate").starts_with("Bearer"));
        assert_eq!(answer.header("Connection"), "close");
    }
    server
        .stranger()
        .post("/auth/token", json!({"api_key": key}))
        .json(401);
    server.stranger().post("/auth/token", json!({})).json(400);
}

#[test]
fn each_route_asks_for_its_scope() {
    let db = Db::with_policies(PERMIT_ALL);
    let server = db.serve(&[]);
    let body = with(asking("refund"), "decision", json!("approve"));
    let batch = with(asking("refund"), "evaluations", json!([{}]));
    let routes = [
        ("pep", "POST", EVALUATION, &body),
        ("pep", "POST", "/access/v1/evaluations", &batch),
        ("pep", "POST", "/access/v1/search/subject", &body),
        ("pep", "POST", "/v1/decide", &body),
        ("approve", "GET", "/v1/holds", &body),
        ("approve", "GET", "/v1/holds/none", &body),
        ("approve", "POST", "/v1/holds/none/resolve", &body),
    ];
    for scope in ["write", "pep", "approve", "admin"] {
        let client = server.client(&db.api_key_for("app", scope));
        for (needed, method, path, body) in routes {
            let answer = match method {
                "GET" => client.get(path),
                _ => client.post(path, body),
            };
            let is_entitled = [needed, "admin"].contains(&scope);
            assert_eq!(
                answer.status != 403,
                is_entitled,
                "{scope} {path}: {answer:?}"
            );
        }
    }
}

#[test]
fn two_gateways_share_rate_limits_and_budgets() {
    let db = Db::with_policies(&format!(
        r#"{PERMIT_ALL} policy "five" forbid
           when temporal {{ count(action == "refund") within interval '1 hour' >= 5 }}"#
    ));
    let servers = [db.serve(&[]), db.serve(&[])];
    let key: String = db
        .admin()
        .one("SELECT pg_policy.create_api_key('app', '{admin}', 12) ->> 'api_key'");
    let answers: Vec<_> = thread::scope(|scope| {
        let clients = (0..16).map(|n| servers[n % 2].client(&key));
        let ask = |client: Http| scope.spawn(move || client.post(EVALUATION, asking("refund")));
        let calls: Vec<_> = clients.map(ask).collect();
        calls.into_iter().map(|call| call.join().unwrap()).collect()
    });
    let (decided, limited): (Vec<_>, Vec<_>) = answers.iter().partition(|it| it.status == 200);
    let allowed = decided.iter().filter(|it| it.json(200)["decision"] == true);
    assert_eq!((allowed.count(), decided.len()), (5, 12));
    for answer in limited {
        assert_eq!(answer.json(429)["sqlstate"], "53400");
        assert!((1..=61).contains(&answer.header("Retry-After").parse::<u8>().unwrap()));
    }
    let failure = servers[0]
        .client(&key)
        .call("audit_access_history", json!({}));
    assert!(failure.unwrap_err()["retry_after"].is_u64());
}

#[test]
fn guessing_is_throttled_and_good_keys_still_work() {
    let db = Db::with_policies(PERMIT_ALL);
    let server = db.serve(&[]);
    let known = server.client(&db.api_key_for("app", "pep"));
    known.post(EVALUATION, asking("refund")).json(200);
    let mut guesses = 0;
    wait_until("a guess is throttled", || {
        guesses += 1;
        let answer = server.client(&format!("guess{guesses}")).get("/metrics");
        assert!([401, 429].contains(&answer.status), "{answer:?}");
        !answer.header("Retry-After").is_empty()
    });
    assert!(guesses > 20, "{guesses}");
    wait_until("a guess at a token is throttled too", || {
        server
            .stranger()
            .post("/auth/token", json!({"api_key": "guess"}))
            .status
            == 429
    });
    known.post(EVALUATION, asking("refund")).json(200);
    let new = server.client(&db.api_key_for("other", "pep"));
    new.post(EVALUATION, asking("refund")).json(200);
}

#[test]
fn only_invited_pages_get_in() {
    let db = Db::new();
    let server = db.serve(&[
        "--allow-origin",
        "https://App.test",
        "--public-url",
        "https://policy.test/",
    ]);
    let client = server.client(&db.api_key_for("bot", "read"));
    let ping = json!({"jsonrpc": "2.0", "id": 1, "method": "tools/list"});
    for (header, value, status) in [
        ("Origin", "https://app.test:443", 200),
        ("Origin", "https://policy.test", 200),
        ("Origin", "http://app.test", 403),
        ("Origin", "https://app.test.other.test", 403),
        ("Origin", "http://localhost:1", 403),
        ("Origin", "null", 403),
        ("Host", "policy.test", 200),
        ("Host", "LOCALHOST:8000", 200),
        ("Host", "[::1]:8000", 200),
        ("Host", "other.test", 403),
        ("Host", "localhost.other.test", 403),
    ] {
        let client = client.with(header, value);
        for answer in [client.post("/mcp", &ping), client.get("/health")] {
            assert_eq!(answer.status, status, "{header}: {value}: {answer:?}");
        }
    }
    let page = server.stranger().with("Origin", "https://app.test");
    let preflight = page.with("Access-Control-Request-Headers", "authorization");
    let answer = preflight.send("OPTIONS", "/mcp", "").unwrap();
    assert_eq!(answer.status, 204);
    assert_eq!(
        answer.header("Access-Control-Allow-Origin"),
        "https://app.test"
    );
    assert_eq!(
        answer.header("Access-Control-Allow-Headers"),
        "authorization"
    );

    let plain = db.serve(&[]);
    plain
        .stranger()
        .with("Origin", &plain.url)
        .get("/health")
        .json(200);
}

#[test]
fn a_body_past_its_limit_is_refused() {
    let db = Db::with_policies(PERMIT_ALL);
    let server = db.serve(&[]);
    let client = server.client(&db.api_key_for("app", "admin"));
    let request = asking("refund").to_string();
    let padded = |bytes: usize| request.clone() + &" ".repeat(bytes - request.len());
    client.post(EVALUATION, padded(8 << 20)).json(200);
    for path in [EVALUATION, "/mcp", "/v1/decide"] {
        assert_says(
            client.post(path, padded((8 << 20) + 1)).json(413),
            "8.0 MiB",
        );
    }
    server
        .stranger()
        .post("/auth/token", padded(5000))
        .json(413);

    let with_context =
        |context: String| request.replacen('{', &format!(r#"{{"context": {{"a": {context}}},"#), 1);
    let large = format!("\"{}\"", "x".repeat(4 << 20));
    let deep = |depth| "[".repeat(depth) + &"]".repeat(depth);
    for context in [large, deep(65), deep(100_000)] {
        client.post(EVALUATION, with_context(context)).json(413);
    }
    assert_eq!(db.audit_rows("decision"), 1);
}

#[test]
fn with_a_certificate_it_serves_only_https() {
    let db = Db::on_own_cluster(&[]);
    make_web_certificate(&db);
    let serve = |arguments: &[&str]| {
        let mut command = db.gateway("serve");
        command.current_dir(db.cluster.home()).args(arguments);
        command
    };
    let server = Server::start(&mut serve(&[
        "--tls-cert",
        "web.crt",
        "--tls-key",
        "web.key",
    ]));
    let authority = fs::read(db.cluster.home().join("ca.crt")).unwrap();
    let client = server.stranger().trusting(&authority);
    let metadata = client.get("/.well-known/authzen-configuration").json(200);
    assert_eq!(metadata["policy_decision_point"], server.url);
    let plain = Http::new(&server.url.replace("https:", "http:"));
    assert!(plain.send("GET", "/health", "").is_err());
    client.get("/health").json(200);

    for (arguments, words) in [
        (&["--tls-cert", "web.crt"][..], "go together"),
        (
            &["--tls-cert", "web.key", "--tls-key", "web.key"],
            "no PEM certificate",
        ),
        (
            &["--tls-cert", "web.crt", "--tls-key", "ca.key"],
            "cannot use --tls-cert with --tls-key",
        ),
    ] {
        assert_says(
            refusal_of(serve(arguments).args(["--listen", "127.0.0.1:0"])),
            words,
        );
    }
}

#[test]
fn metrics_count_calls_and_hold_no_caller_s_text() {
    let shop = Shop::new(Placement::Bound);
    let server = shop.serve(&[]);
    server.stranger().get("/metrics").json(401);
    let mut client = server.client(&shop.db.api_key_for("hunter2", "admin"));
    client.query("SELECT 1").unwrap();
    held(client.execute("DELETE FROM orders"));
    client.post(EVALUATION, asking("hunter2")).json(200);
    client.get("/v1/holds/hunter2").json(404);
    client.get("/hunter2").json(404);
    client.request("tools/call", json!({"name": "hunter2"}));

    let metrics = client.get("/metrics");
    assert_says(metrics.header("Content-Type"), "openmetrics");
    for line in [
        r#"decisions_total{decision="allow"} 1"#,
        r#"decisions_total{decision="deny"} 1"#,
        r#"decisions_total{decision="require_approval"} 1"#,
        r#"tool_calls_total{tool="postgresql_query",outcome="success"} 1"#,
        r#"tool_calls_total{tool="postgresql_execute",outcome="refused"} 1"#,
        r#"http_requests_total{route="/v1/holds/{id}",status="404"} 1"#,
        r#"http_request_duration_seconds_count{route="/mcp"} 3"#,
    ] {
        assert_says(&metrics.text, &format!("\npg_policy_{line}\n"));
    }
    assert!(!metrics.text.contains("hunter2"), "{}", metrics.text);
}
