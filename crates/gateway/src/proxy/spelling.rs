//! Finds arguments that policy and an upstream would read differently. Go's JSON decoder, for one,
//! ignores the case of a key, so `Path` would be a path to the server and nothing to a rule.

use std::collections::HashSet;

use rmcp::model::JsonObject;
use serde_json::Value;

/// Whether a key, at any depth, is not one that `schema` declares but differs from one only in case.
pub fn has_lookalike(arguments: &JsonObject, schema: &JsonObject) -> bool {
    let Some(Value::Object(declared)) = schema.get("properties") else {
        return false;
    };
    let mut folded = None;
    arguments
        .iter()
        .any(|(key, value)| match declared.get(key) {
            Some(schema) => is_within(value, schema),
            None => folded
                .get_or_insert_with(|| declared.keys().map(|key| fold(key)).collect::<HashSet<_>>())
                .contains(&fold(key)),
        })
}

/// The JSON parser has bounded the depth.
fn is_within(value: &Value, schema: &Value) -> bool {
    match (value, schema) {
        (Value::Object(members), Value::Object(schema)) => has_lookalike(members, schema),
        (Value::Array(items), _) => items.iter().any(|item| is_within(item, &schema["items"])),
        _ => false,
    }
}

/// Case is folded both ways, since the long s has only an upper case, and the Kelvin sign only a lower.
fn fold(key: &str) -> String {
    key.to_uppercase().to_lowercase()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    #[test]
    fn only_another_case_of_a_declared_key_is_a_lookalike() {
        let schema = json!({ "properties": {
            "keys": {}, "a": {}, "A": {}, "edits": { "items": { "properties": { "path": {} } } },
        } });
        let cases = json!([
            [{ "keys": { "Keys": 1 }, "a": 1, "A": 2, "other": 3 }, false],
            [{ "keys": 1, "KEYS": 2 }, true],
            [{ "\u{212a}ey\u{17f}": 1 }, true],
            [{ "edits": [{ "path": 1 }, { "Path": 2 }] }, true],
        ]);
        for case in cases.as_array().unwrap() {
            let found =
                super::has_lookalike(case[0].as_object().unwrap(), schema.as_object().unwrap());
            assert_eq!(found, case[1], "{case}");
        }
    }
}
