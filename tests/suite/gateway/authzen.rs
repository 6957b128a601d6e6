//! The OpenID AuthZEN Authorization API 1.0.

use std::{fs, thread};

use super::shop::*;
use crate::harness::*;

const EVALUATIONS: &str = "/access/v1/evaluations";
const READ_ONLY: &str = r#"policy "read" permit action tool "read" max_rows 5"#;

fn decision_point(policies: &str) -> (Db, Server, Http) {
    let db = Db::with_policies(policies);
    let server = db.serve(&[]);
    let client = server.client(&busy_key(&db, "app", "pep"));
    (db, server, client)
}

#[track_caller]
fn decisions(answer: Answer) -> Value {
    let body = answer.json(200);
    let items = body["evaluations"].as_array().unwrap().iter();
    items.map(|item| item["decision"].clone()).collect()
}

fn store(db: &Db, kind: &str, id: &str, attributes: &Value) {
    let (id, attributes) = (quote(id), quote(attributes));
    db.admin().run(&format!(
        "SELECT pg_policy.upsert_entity('{kind}', {id}, {attributes})"
    ));
}

#[test]
fn an_answer_carries_the_whole_decision_and_the_request_s_id() {
    let (db, _server, client) = decision_point(&format!("{READ_ONLY} {HOLD_REFUNDS}"));
    let client = client.with("X-Request-ID", "abc-123");
    let request = with(asking("read"), "from_the_future", json!([1]));
    let answer = client.post(EVALUATION, format!("\u{feff}{request}"));
    assert_eq!(answer.header("X-Request-ID"), "abc-123");
    let allowed = answer.json(200);
    assert_eq!(allowed["decision"], true);
    assert_eq!(
        allowed["context"]["obligations"],
        json!([{"type": "max_rows", "value": 5}])
    );
    let record = db.auditor().audit_row(&allowed["context"]);
    assert_eq!([&record["user_id"], &record["tool_name"]], ["dana", "read"]);

    let hold = client.post(EVALUATION, asking("refund")).json(200);
    assert_eq!(hold["decision"], false);
    assert_says(&hold["context"]["reasons"], "Ask a person");
    db.approver().approve(&request_id(&hold["context"]));
    for expected in [true, false] {
        assert_eq!(
            client.post(EVALUATION, asking("refund")).json(200)["decision"],
            expected
        );
    }
    assert_eq!(
        client.post(EVALUATION, "{}").header("X-Request-ID"),
        "abc-123"
    );
}

#[test]
fn a_malformed_request_is_told_what_is_wrong() {
    let (db, _server, client) = decision_point(PERMIT_ALL);
    let but = |key, value| with(asking("read"), key, value).to_string();
    for (body, words) in [
        (String::new(), "not JSON"),
        ("[]".into(), "not a JSON object"),
        (but("subject", json!(null)), "subject is missing"),
        (but("subject", json!("dana")), "subject is not an object"),
        (
            but("subject", json!({"id": "dana"})),
            "subject.type is missing",
        ),
        (
            but("resource", json!({"type": "order"})),
            "resource.id is missing",
        ),
        (
            but("action", json!({"name": 7})),
            "action.name is not a string",
        ),
        (
            but("action", json!({"name": "read", "properties": 1})),
            "action.properties",
        ),
        (but("context", json!([])), "context is not an object"),
        (but("context", json!({"a": "\0"})), "NUL"),
    ] {
        for path in [EVALUATION, EVALUATIONS] {
            assert_says(client.post(path, &body).json(400), words);
        }
    }
    let as_text = client.with("Content-Type", "text/plain");
    assert_says(
        as_text.post(EVALUATION, asking("read")).json(400),
        "application/json",
    );
    assert_eq!(db.audit_rows("decision"), 0);
}

#[test]
fn policies_see_properties_and_exact_numbers_under_what_is_stored() {
    let (db, server, client) = decision_point(
        r#"policy "p" permit when {
             principal.team == "sales" and action.method == "PUT" and resource.tenant == context.tenant_id
             and context.amount <= 9007199254740992.10 }"#,
    );
    let is_allowed = |client: &Http, amount: &str| {
        let body = format!(
            r#"{{"subject": {{"type": "user", "id": "dana", "properties": {{"team": "sales"}}}},
                 "action": {{"name": "pay", "properties": {{"method": "PUT"}}}},
                 "resource": {{"type": "order", "id": "1", "properties": {{"tenant": "acme"}}}},
                 "context": {{"tenant_id": "acme", "amount": {amount}}}, "evaluations": [{{}}]}}"#
        );
        let single = client.post(EVALUATION, &body).json(200)["decision"].take();
        assert_eq!(decisions(client.post(EVALUATIONS, &body)), json!([single]));
        single == true
    };
    assert!(is_allowed(&client, "9007199254740992.1"));
    assert!(!is_allowed(&client, "9007199254740992.11"));

    let pinned: String = db.admin().one(
        r#"SELECT pg_policy.create_api_key('app', '{pep}', 100, '{"tenant_id": "birch"}') ->> 'api_key'"#,
    );
    assert!(!is_allowed(&server.client(&pinned), "1"));
    store(&db, "user", "dana", &json!({"team": "support"}));
    assert!(!is_allowed(&client, "1"));
}

#[test]
fn a_batch_stops_where_its_semantic_says_and_records_nothing_past_that() {
    let (db, _server, client) = decision_point(READ_ONLY);
    let items = ["write", "read", "write", "read"].map(|name| json!({"action": {"name": name}}));
    let batch = |items: &[Value], semantic: &str| {
        let request = with(asking("read"), "evaluations", items.into());
        client.post(
            EVALUATIONS,
            with(
                request,
                "options",
                json!({"evaluations_semantic": semantic}),
            ),
        )
    };
    assert_eq!(
        decisions(batch(&items, "execute_all")),
        json!([false, true, false, true])
    );
    assert_eq!(
        decisions(batch(&items, "permit_on_first_permit")),
        json!([false, true])
    );
    assert_eq!(
        decisions(batch(&items[1..], "deny_on_first_deny")),
        json!([true, false])
    );
    assert_eq!(db.audit_rows("decision"), 8);
    assert_says(batch(&items, "first").json(400), "deny_on_first_deny");
    assert_eq!(batch(&[], "execute_all").json(200)["decision"], true);

    // An item's subject replaces the default whole, so this one has no type.
    let too_long = json!({"subject": {"type": "user", "id": "x".repeat(2000)}});
    let mixed = [
        json!({}),
        json!({"subject": {"id": "erin"}}),
        json!(7),
        too_long,
        json!({}),
    ];
    let answer = batch(&mixed, "execute_all");
    let error = answer.json(200)["evaluations"][1]["context"]["error"].take();
    assert_eq!(
        error,
        json!({"status": 400, "message": "subject.type is missing"})
    );
    assert_eq!(decisions(answer), json!([true, false, false, false, true]));
    assert_eq!(
        decisions(batch(&mixed, "deny_on_first_deny")),
        json!([true, false])
    );

    let full = vec![json!({}); 1001];
    assert_eq!(
        decisions(batch(&full[1..], "execute_all")),
        json!(vec![true; 1000])
    );
    batch(&full, "execute_all").json(413);
}

#[test]
fn concurrent_requests_get_their_own_answers_with_a_malformed_one_among_them() {
    let (db, _server, client) = decision_point(r#"policy "p" permit when { context.n < 8 }"#);
    let request = |n: usize| {
        let number = if n == 3 {
            "1e999999".into()
        } else {
            n.to_string()
        };
        let id = if n == 5 {
            "x".repeat(2000)
        } else {
            format!("user{n}")
        };
        let request = with(asking("read"), "subject", json!({"type": "user", "id": id}));
        with(request, "context", json!({"n": "N"}))
            .to_string()
            .replace("\"N\"", &number)
    };
    client.post(EVALUATION, request(0)).json(200);
    thread::scope(|scope| {
        for n in 0..16 {
            let (db, client, request) = (&db, &client, request(n));
            scope.spawn(move || {
                let mut auditor = db.superuser();
                for _ in 0..10 {
                    let answer = client.post(EVALUATION, &request);
                    match n {
                        3 => assert_eq!(answer.status, 400),
                        5 => assert_eq!(answer.status, 413),
                        _ => {
                            let answer = answer.json(200);
                            assert_eq!(answer["decision"], n < 8);
                            let record = auditor.audit_row(&answer["context"]);
                            assert_eq!(record["user_id"], format!("user{n}"));
                        }
                    }
                }
            });
        }
    });
    assert_eq!(db.audit_rows("decision"), 1 + 14 * 10);
}

#[test]
fn a_search_pages_through_what_would_be_allowed() {
    let (db, _server, client) = decision_point(
        r#"policy "p" permit action tool ["read", "edit"] when { principal.team == resource.team }
           policy "q" forbid action tool "purge""#,
    );
    for (kind, ids) in [
        ("user", ["al", "bo", "dana", "zoë"]),
        ("order", ["0", "2", "1", "3"]),
    ] {
        for (id, team) in ids.iter().zip(["red", "blue", "red", "red"]) {
            store(&db, kind, id, &json!({"team": team}));
        }
    }
    let search =
        |what: &str, request: &Value| client.post(&format!("/access/v1/search/{what}"), request);
    let entities =
        |kind, ids: &[&str]| Value::from_iter(ids.iter().map(|id| json!({"type": kind, "id": id})));
    let orders = with(asking("read"), "resource", json!({"type": "order"}));
    assert_eq!(
        search("resource", &orders).json(200)["results"],
        entities("order", &["0", "1", "3"])
    );
    let actions = search("action", &with(asking(""), "action", Value::Null)).json(200);
    assert_eq!(
        actions["results"],
        json!([{"name": "edit"}, {"name": "read"}])
    );

    let mut users = with(asking("read"), "subject", json!({"type": "user"}));
    users["page"] = json!({"limit": 2});
    let first = search("subject", &users).json(200);
    assert_eq!(first["results"], entities("user", &["al", "dana"]));
    users["page"]["token"] = first["page"]["next_token"].clone();
    let last = search("subject", &users).json(200);
    assert_eq!(last["results"], entities("user", &["zoë"]));
    assert_eq!(last["page"]["next_token"], "");

    search("resource", &users).json(400);
    search("planet", &users).json(404);
    let changed = with(users, "action", json!({"name": "edit"}));
    assert_says(search("subject", &changed).json(400), "page.token");
    assert_eq!(db.audit_rows("decision"), 0);
}

#[test]
fn the_metadata_names_endpoints_that_answer() {
    let (db, server, client) = decision_point(PERMIT_ALL);
    let metadata = |server: &Server| {
        server
            .stranger()
            .get("/.well-known/authzen-configuration")
            .json(200)
    };
    let mut endpoints = metadata(&server).as_object().unwrap().clone();
    assert_eq!(
        endpoints.remove("policy_decision_point").unwrap(),
        server.url
    );
    assert_eq!(endpoints.len(), 5);
    for url in endpoints.values() {
        let path = url.as_str().unwrap().strip_prefix(&server.url).unwrap();
        client.post(path, asking("read")).json(200);
    }
    let proxied = metadata(&db.serve(&["--public-url", "https://policy.test/pdp/"]));
    assert_eq!(
        proxied["access_evaluation_endpoint"],
        format!("https://policy.test/pdp{EVALUATION}")
    );
}

const INTEROP_POLICIES: &str = r#"
    policy "read" permit action tool ["can_read_user", "can_read_todos", "GET"]
    policy "create" permit action tool ["can_create_todo", "POST", "PUT", "DELETE"]
      when { principal.roles intersects ["editor", "admin", "evil_genius"] }
    policy "own" permit action tool ["can_update_todo", "can_delete_todo"]
      when { principal.roles intersects ["editor", "admin", "evil_genius"] }
      when { resource.ownerID == principal.email }
    policy "update_any" permit action tool "can_update_todo" when { principal.roles contains "evil_genius" }
    policy "delete_any" permit action tool "can_delete_todo" when { principal.roles contains "admin" }
"#;

#[test]
#[ignore = "needs the directory ../shared/cases/authzen"]
fn the_working_group_s_interop_vectors_pass() {
    let directory = repository().join("../shared/cases/authzen");
    let read = |name| -> Value {
        serde_json::from_slice(&fs::read(directory.join(name)).unwrap()).unwrap()
    };
    let (db, _server, client) = decision_point(INTEROP_POLICIES);
    for (id, attributes) in read("users.json").as_object().unwrap() {
        store(&db, "user", id, attributes);
        store(&db, "identity", id, attributes);
    }
    let cases = |file: &Value, key| {
        file[key]
            .as_array()
            .filter(|it| !it.is_empty())
            .unwrap()
            .clone()
    };
    let (todo, gateway) = (read("todo.json"), read("gateway.json"));
    for case in [cases(&todo, "evaluation"), cases(&gateway, "evaluation")].concat() {
        let answer = client.post(EVALUATION, &case["request"]).json(200);
        assert_eq!(answer["decision"], case["expected"], "{case}");
    }
    for case in cases(&todo, "evaluations") {
        let expected = cases(&case, "expected")
            .into_iter()
            .map(|mut item| item["decision"].take());
        let answer = client.post(EVALUATIONS, &case["request"]);
        assert_eq!(decisions(answer), Value::from_iter(expected), "{case}");
    }
}
