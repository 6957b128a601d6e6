//! The gateway's description of itself, and of what it is built from.

use std::collections::BTreeSet;
use std::fs;
use std::process::Command;

use crate::harness::*;

/// Prints the file as JSON, if it is valid.
const VALIDATE: &str = "
import json, sys, yaml, openapi_spec_validator
document = yaml.safe_load(open(sys.argv[1]))
openapi_spec_validator.validate(document)
print(json.dumps(document))";

/// A router cannot be asked for its routes, so they are read from where they are declared.
fn declared_routes() -> BTreeSet<String> {
    let source = fs::read_to_string(repository().join("crates/gateway/src/http/mod.rs")).unwrap();
    let calls = source.split(".route(").skip(1);
    calls
        .map(|call| call.split('"').nth(1).unwrap().to_owned())
        .collect()
}

#[test]
fn the_openapi_file_is_valid_and_lists_exactly_the_routes_served() {
    let db = Db::new();
    let server = db.serve(&[]);
    let path = db.cluster.home().join(format!("{}.yaml", db.name));
    fs::write(&path, server.stranger().get("/openapi.yaml").text).unwrap();
    let python = installed_tool("openapi-validator");
    let document = stdout_of(Command::new(python).args(["-c", VALIDATE]).arg(path));
    let document: Value = serde_json::from_str(&document).unwrap();
    let paths = document["paths"].as_object().unwrap();
    assert_eq!(
        BTreeSet::from_iter(paths.keys().cloned()),
        declared_routes()
    );

    let client = server.client(&db.api_key_for("app", "admin"));
    for (path, operations) in paths {
        let path = path.replace("{what}", "subject").replace("{id}", "7");
        for method in ["GET", "POST", "PUT", "DELETE"] {
            let body = if method == "GET" { "" } else { "{}" };
            let answer = client.send(method, &path, body).unwrap();
            let operation = &operations[method.to_lowercase()];
            assert_eq!(
                answer.status == 405,
                operation.is_null(),
                "{method} {path}: {answer:?}"
            );
            assert!(!answer.text.contains("no such route"), "{path}");
            if !operation.is_null() {
                let answer = server.stranger().send(method, &path, body).unwrap();
                assert_eq!(
                    answer.status != 401,
                    operation["security"] == json!([]),
                    "{path}"
                );
            }
        }
    }
    assert_eq!(
        client.get(super::shop::EVALUATION).json(405)["sqlstate"],
        "0A000"
    );
}

#[test]
fn nothing_that_it_is_built_from_needs_postgres_headers() {
    let arguments = "tree --locked --package pg-policy-gateway --prefix none --format {lib}";
    let tree = stdout_of(
        Command::new(env!("CARGO"))
            .current_dir(repository())
            .args(arguments.split(' ')),
    );
    let libraries: Vec<_> = tree.split_whitespace().collect();
    assert!(libraries.contains(&"tokio_postgres"), "{tree}");
    for library in ["pgrx", "pgrx_pg_sys", "pq_sys", "pg_policy"] {
        assert!(!libraries.contains(&library), "{library}");
    }
}
