//! Keeps from the agent the row or key that Postgres quotes when a write breaks a constraint.
//!
//! An upstream may word the error as it likes, in any language, and call it a success. But Postgres
//! always puts the values in parentheses, so any text but a list of rows ends at its first one.

use rmcp::model::CallToolResult;
use serde_json::Value;

const NOTE: &str =
    "[the rest is withheld, since it may quote a row that policy does not let you read]";

/// Whether it is the answer of a statement that succeeded.
pub fn is_rows(result: &CallToolResult) -> bool {
    let is_rows = |text: &str| match serde_json::from_str(text) {
        Ok(Value::Object(members)) => members.get("rows").is_some_and(Value::is_array),
        // JSON, or a list as Python prints it.
        _ => text.starts_with("[{") && text.ends_with("}]"),
    };
    let mut texts = result.content.iter().map(|block| block.as_text());
    result.is_error != Some(true)
        && !result.content.is_empty()
        && texts.all(|block| block.is_some_and(|block| is_rows(block.text.trim())))
}

/// True if there was anything to withhold.
pub fn withhold_in_text(text: &mut String) -> bool {
    let start = text.find(['(', '（']);
    start
        .inspect(|&start| text.replace_range(start.., NOTE))
        .is_some()
}

/// Likewise for every string in a value.
pub fn withhold(value: &mut Value) -> bool {
    let (mut left, mut found) = (vec![value], false);
    while let Some(value) = left.pop() {
        match value {
            Value::String(text) => found |= withhold_in_text(text),
            Value::Array(items) => left.extend(items),
            Value::Object(members) => left.extend(members.values_mut()),
            _ => {}
        }
    }
    found
}
