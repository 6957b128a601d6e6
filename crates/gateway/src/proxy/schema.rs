//! An upstream's JSON Schemas, made fit to pass on. Clients reject a whole tool list for one bad
//! schema, and a result that does not fit its tool's.

use rmcp::model::JsonObject;
use serde_json::{Value, json};

use super::redact::Redactor;

const TYPES: [&str; 7] = [
    "object", "array", "string", "number", "integer", "boolean", "null",
];
const SCHEMAS_BY_NAME: [&str; 5] = [
    "properties",
    "patternProperties",
    "dependentSchemas",
    "$defs",
    "definitions",
];
const SCHEMAS: [&str; 16] = [
    "items",
    "prefixItems",
    "additionalItems",
    "unevaluatedItems",
    "contains",
    "additionalProperties",
    "unevaluatedProperties",
    "propertyNames",
    "allOf",
    "anyOf",
    "oneOf",
    "not",
    "if",
    "then",
    "else",
    "contentSchema",
];
/// What a redacted or shortened string may no longer meet.
const STRING_RULES: [&str; 5] = ["pattern", "format", "minLength", "maxLength", "uniqueItems"];
/// With fewer rules inside them, these keywords would admit less, and not more.
const NEGATING: [&str; 5] = ["not", "if", "then", "else", "maxContains"];

type Checked = Result<(), &'static str>;

pub fn prepare_input(schema: &mut Value) -> Checked {
    if schema["type"] != "object" {
        return Err("is not of type object");
    }
    prepare(schema, &mut |_| {})
}

/// Widens the schema to take our own refusals too, and strings that we have changed.
pub fn prepare_output(schema: &mut Value, redactor: &Redactor) -> Checked {
    prepare(schema, &mut |keywords| {
        keywords.retain(|keyword, value| match &**keyword {
            "enum" | "const" => !redactor.json(value),
            other => !STRING_RULES.contains(&other) && !NEGATING.contains(&other),
        });
        // The choices of a `oneOf` may have differed only in the rules that were just removed.
        if let Some(choices) = keywords.remove("oneOf") {
            keywords.entry("anyOf").or_insert(choices);
        }
        if let Some(Value::String(reference)) = keywords.get_mut("$ref") {
            *reference = reference.replace("/oneOf/", "/anyOf/");
            reference.insert_str(1, "/anyOf/0");
        }
    })?;
    let ours = json!({ "type": "object", "required": [super::GATEWAY_KEY] });
    let mut wide = JsonObject::new();
    if let Some(keywords) = schema.as_object_mut() {
        keywords.remove("$id");
        wide.extend(keywords.remove_entry("$schema"));
    }
    wide.insert("type".into(), "object".into());
    wide.insert("anyOf".into(), json!([schema.take(), ours]));
    *schema = wide.into();
    Ok(())
}

fn prepare(schema: &mut Value, adjust: &mut dyn FnMut(&mut JsonObject)) -> Checked {
    walk(&schema.clone(), schema, adjust)
}

/// The JSON parser has bounded the depth.
fn walk(root: &Value, schema: &mut Value, adjust: &mut dyn FnMut(&mut JsonObject)) -> Checked {
    let keywords = match schema {
        Value::Bool(_) => return Ok(()),
        Value::Object(keywords) => keywords,
        _ => return Err("has a part that is not a schema"),
    };
    // How Go writes an empty list or map.
    keywords.retain(|keyword, value| {
        !(value.is_null() && ["required", "properties"].contains(&&**keyword))
    });
    check(root, keywords)?;
    if keywords
        .get("type")
        .is_some_and(|kind| one_or_many(kind).iter().any(|kind| kind == "array"))
    {
        keywords.entry("items").or_insert(json!({}));
    }
    adjust(keywords);
    for (keyword, value) in keywords {
        match value {
            Value::Object(named) if SCHEMAS_BY_NAME.contains(&&**keyword) => named
                .values_mut()
                .try_for_each(|part| walk(root, part, adjust))?,
            _ if SCHEMAS_BY_NAME.contains(&&**keyword) => {
                return Err("has properties or definitions that are not an object");
            }
            Value::Array(parts) if SCHEMAS.contains(&&**keyword) => parts
                .iter_mut()
                .try_for_each(|part| walk(root, part, adjust))?,
            part if SCHEMAS.contains(&&**keyword) => walk(root, part, adjust)?,
            _ => {}
        }
    }
    Ok(())
}

fn check(root: &Value, keywords: &JsonObject) -> Checked {
    let is_type = |kind: &Value| kind.as_str().is_some_and(|kind| TYPES.contains(&kind));
    let is_local = |reference: &str| {
        let pointer = reference
            .strip_prefix('#')
            .map(|pointer| percent_encoding::percent_decode_str(pointer).decode_utf8_lossy());
        pointer.is_some_and(|pointer| root.pointer(&pointer).is_some())
    };
    keywords
        .iter()
        .try_for_each(|(keyword, value)| match &**keyword {
            "type" if !one_or_many(value).iter().all(is_type) => {
                Err("names a type that JSON does not have")
            }
            "required"
                if !value
                    .as_array()
                    .is_some_and(|names| names.iter().all(Value::is_string)) =>
            {
                Err("has a required that is not a list of names")
            }
            "enum" | "allOf" | "anyOf" | "oneOf" if value.as_array().is_none_or(Vec::is_empty) => {
                Err("has an enum, allOf, anyOf or oneOf that lists nothing")
            }
            "$ref" if !value.as_str().is_some_and(is_local) => {
                Err("refers to something that it does not hold")
            }
            _ => Ok(()),
        })
}

fn one_or_many(value: &Value) -> &[Value] {
    value
        .as_array()
        .map_or(std::slice::from_ref(value), Vec::as_slice)
}
