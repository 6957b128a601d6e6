//! Counts the rows in another server's answer to a query, so that `max_rows` can hold for it too.

use rmcp::model::CallToolResult;
use serde_json::Value;

/// The most that any form of the result shows.
pub fn count(result: &CallToolResult) -> usize {
    let texts = result.content.iter().filter_map(|block| block.as_text());
    let in_texts = texts.map(|block| in_text(block.text.trim())).sum();
    // An array that holds one item for each block of content is counted among those blocks.
    result
        .structured_content
        .as_ref()
        .map_or(0, in_json)
        .max(in_texts)
}

/// A list is rows, and an object has them under `rows`, or else in its longest list.
fn in_json(value: &Value) -> usize {
    match value {
        Value::Array(rows) => rows.len(),
        Value::Object(members) => members
            .get("rows")
            .map_or_else(|| members.values().map(in_json).max().unwrap_or(0), in_json),
        _ => 1,
    }
}

/// JSON, a list as Python prints it, or failing those a row on each line.
fn in_text(text: &str) -> usize {
    match serde_json::from_str(text) {
        Ok(value) => in_json(&value),
        Err(_) if text.starts_with('[') && text.ends_with(']') => items_of_list(text),
        Err(_) => text.lines().count(),
    }
}

fn items_of_list(text: &str) -> usize {
    let (mut items, mut depth, mut quote) = (1, 0_usize, None);
    let mut characters = text.chars();
    while let Some(character) = characters.next() {
        match (quote, character) {
            (Some(_), '\\') => _ = characters.next(),
            (Some(open), close) if open == close => quote = None,
            (Some(_), _) => {}
            (None, '\'' | '"') => quote = Some(character),
            (None, '[' | '{' | '(') => depth += 1,
            (None, ']' | '}' | ')') => depth = depth.saturating_sub(1),
            (None, ',') if depth <= 1 => items += 1,
            (None, _) => {}
        }
    }
    items
}

#[cfg(test)]
mod tests {
    #[test]
    fn rows_are_counted_in_each_usual_form() {
        let cases = [
            ("[]", 0),
            (r#"{"columns": ["a", "b", "c"], "rows": [[1, 2, 3]]}"#, 1),
            (
                r#"[{'a': Decimal('1'), 'b': 'x\'}, {'}, {'a': None, 'b': "], it's"}]"#,
                2,
            ),
            ("id\n1\n2", 3),
        ];
        for (text, rows) in cases {
            assert_eq!(super::in_text(text), rows, "{text}");
        }
    }
}
