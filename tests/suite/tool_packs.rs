//! The packs for MCP servers, held to the proxy's tool maps of the same names.

use std::collections::BTreeSet;
use std::fs;

use crate::harness::*;

const PACKS: [&str; 4] = ["postgres", "filesystem", "redis", "github"];

fn with_packs(names: &[&str]) -> Db {
    let db = Db::new();
    for name in names {
        db.admin()
            .run(&format!("SELECT pg_policy.load_pack('{name}')"));
    }
    db
}

fn with_all_packs() -> Db {
    with_packs(&[&PACKS[..], &["risk"]].concat())
}

/// Each tool's name and entry, but for those whose facts come from their SQL.
fn mapped_tools(map: &str) -> Vec<(String, Value)> {
    let path = repository().join(format!("crates/gateway/maps/{map}.toml"));
    let file: Value = toml::from_str(&fs::read_to_string(path).unwrap()).unwrap();
    let entries = file["tools"].as_array().unwrap().iter();
    entries
        .filter(|entry| entry["sql"].is_null())
        .flat_map(|entry| {
            let names = entry["names"].as_array().unwrap().iter();
            names.map(|name| (name.as_str().unwrap().to_owned(), entry.clone()))
        })
        .collect()
}

fn arguments() -> Value {
    json!({"pattern": "session:*", "keys": ["a"]})
}

/// The context that the proxy sends.
fn proxied(map: &str, entry: &Value) -> Value {
    let is_read = entry["verb"] == "read";
    json!({
        "map": map, "arguments": arguments(), "verb": entry["verb"], "rows": u8::from(!is_read),
        "reversibility": entry["reversibility"], "blast_radius": entry["blast_radius"],
        "externality": entry["externality"], "read_only": is_read, "guessed": false,
    })
}

fn implied_verdict(map: &str, entry: &Value) -> &'static str {
    match (map, entry["verb"].as_str().unwrap()) {
        (_, "read") | ("redis", "create" | "update" | "delete") => "allow",
        _ => "require_approval",
    }
}

#[test]
fn every_mapped_tool_gets_the_verdict_that_its_verb_implies() {
    let together = with_all_packs();
    for map in PACKS {
        for db in [&with_packs(&[map]), &together] {
            let mut pep = db.pep();
            for (name, entry) in mapped_tools(map) {
                let through_proxy = tool(&format!("any.{name}")).with(proxied(map, &entry));
                let direct = tool(&format!("{map}.{name}")).with(json!({"arguments": arguments()}));
                for request in [through_proxy, direct] {
                    let result = pep.evaluate(request.by(&name));
                    let expected = implied_verdict(map, &entry);
                    assert_eq!(result["decision"], expected, "{map} {name}: {result}");
                }
            }
        }
    }
}

#[test]
fn risk_alone_allows_just_what_a_maps_own_pack_allows() {
    let risk = with_packs(&["risk"]);
    let short = json!({"pattern": "*", "keys": ["a"], "expire_seconds": 5, "method": "llm"});
    let unmapped = json!({
        "verb": "delete", "reversibility": "irreversible", "blast_radius": "systemic",
        "externality": "outbound",
    });
    for map in PACKS {
        let own = with_packs(&[map]);
        let (mut with_risk, mut with_own) = (risk.pep(), own.pep());
        let mut tools = mapped_tools(map);
        tools.push(("flushall".into(), unmapped.clone()));
        for (name, entry) in tools {
            for (arguments, is_usual) in [(arguments(), true), (short.clone(), false)] {
                let mut context = proxied(map, &entry);
                context["arguments"] = arguments;
                context["environment"] = "dev".into();
                let request = tool(&format!("any.{name}")).with(context);
                let by_own = with_own.simulate(request.clone())["allowed"] == true;
                let by_risk = with_risk.simulate(request)["allowed"] == true;
                // Most tools have no use for the unusual arguments, so there `risk` may be stricter.
                assert!(by_risk == by_own || !is_usual && by_own, "{map} {name}");
            }
        }
    }
}

#[test]
fn a_pack_names_no_tool_that_its_map_lacks() {
    for map in ["filesystem", "redis", "github"] {
        let mapped: BTreeSet<_> = mapped_tools(map).into_iter().map(|tool| tool.0).collect();
        let named: BTreeSet<_> = pack(map)
            .split('"')
            .filter_map(|text| text.strip_prefix("*."))
            .filter(|name| !name.contains('*') && !name.contains("flush"))
            .map(str::to_owned)
            .collect();
        assert_eq!(named, mapped, "{map}");
    }
}

#[test]
fn a_pack_leaves_a_tool_of_the_same_name_under_another_map_alone() {
    let db = with_packs(&PACKS);
    let mut pep = db.pep();
    for map in PACKS {
        for (name, entry) in mapped_tools(map) {
            for other in ["custom", "none"] {
                let request = tool(&format!("any.{name}")).with(proxied(other, &entry));
                let result = pep.simulate(request);
                assert_eq!(result["matched_policies"], json!([]), "{name}");
            }
        }
    }
}

#[test]
fn an_unmapped_tool_is_held_even_where_risk_would_allow_it() {
    let db = with_all_packs();
    let unmapped = |map| {
        tool("any.frobnicate").with(json!({
            "map": map, "guessed": true, "verb": "delete", "rows": 1, "environment": "dev",
            "reversibility": "irreversible", "blast_radius": "systemic", "externality": "outbound",
        }))
    };
    let mut pep = db.pep();
    assert_eq!(pep.decision(unmapped("custom")), "allow");
    for map in PACKS {
        assert_eq!(pep.decision(unmapped(map)), "require_approval", "{map}");
    }
}

#[test]
fn redis_counts_deleted_keys_and_refuses_broad_scans_and_flushes() {
    for db in [with_packs(&["redis"]), with_all_packs()] {
        let mut pep = db.pep();
        let call = |name, arguments| tool(name).with(json!({ "arguments": arguments }));
        let delete = |count| call("cache.redis_delete", json!({"keys": vec!["k"; count]}));
        let decisions = [21, 19, 2, 1].map(|count| pep.decision(delete(count)));
        assert_eq!(
            decisions,
            ["require_approval", "allow", "require_approval", "allow"]
        );
        for pattern in [json!("*"), json!("*:*"), json!(""), json!(null), json!([])] {
            let scan = call("redis.redis_keys", json!({ "pattern": pattern }));
            assert_eq!(pep.decision(scan), "deny", "{pattern}");
        }
        db.admin().load(PERMIT_ALL);
        for flush in ["cache.flushall", "cache.redis_flushdb", "redis.FLUSHALL"] {
            assert_eq!(pep.decision(tool(flush)), "deny", "{flush}");
        }
        assert_eq!(pep.decision(tool("logger.flush")), "allow");
    }
}

#[test]
fn github_allows_five_thousand_calls_an_hour() {
    let db = with_all_packs();
    let mut pep = db.pep();
    let read = tool("github.get_issue");
    for _ in 0..5 {
        let results = pep.evaluate_batch(&vec![read.clone(); 1000]);
        assert!(results.iter().all(|result| result["allowed"] == true));
    }
    assert_eq!(pep.decision(read.clone()), "deny");
    assert_eq!(pep.decision(read.by("other")), "allow");
    assert_eq!(pep.decision(tool("files.read_file")), "allow");
}
