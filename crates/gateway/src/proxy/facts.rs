//! What policies are told of a proxied call. Its arguments can add to the danger, never take from it.

use model::{Axes, BlastRadius, Verb};
use rmcp::model::JsonObject;
use serde_json::{Value, json};

use super::map::{Effect, Mapping};

/// SQL gets its facts from inspection. The upstream commits by itself, so nobody counts its rows.
pub fn of(mapping: Option<&Mapping>, arguments: &JsonObject) -> Value {
    let axes = match mapping.map(|mapping| &mapping.effect) {
        Some(Effect::Sql { .. }) => return json!({ "uncounted": true }),
        Some(Effect::Stated(axes)) => *axes,
        None => Axes::UNSTATED,
    };
    let counted = mapping
        .and_then(|mapping| arguments.get(mapping.count.as_ref()?))
        .map(count);
    let rows = counted.unwrap_or((axes.verb != Verb::Read).into());
    json!({
        "verb": axes.verb,
        "reversibility": axes.reversibility,
        "blast_radius": axes.blast_radius.max(BlastRadius::of_rows(Some(rows.into()))),
        "externality": axes.externality,
        "rows": rows,
        "read_only": axes.is_read_only(),
        "guessed": mapping.is_none(),
    })
}

/// The count is at least one, since many tools take an empty list or a zero for no limit.
fn count(argument: &Value) -> u32 {
    let count = match argument {
        Value::Array(items) => items.len() as f64,
        Value::Object(members) => members.len() as f64,
        Value::Number(number) => number.as_f64().unwrap_or(f64::MAX).abs().ceil(),
        // Servers read a string as the list or number that it spells.
        Value::String(text) => match serde_json::from_str(text) {
            Ok(Value::String(_)) | Err(_) => text
                .trim()
                .parse::<f64>()
                .map_or(1.0, |number| number.abs().ceil()),
            Ok(spelt) => return count(&spelt),
        },
        _ => 1.0,
    };
    (count as u32).max(1)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    #[test]
    fn a_count_is_read_however_it_is_spelt() {
        let cases = json!([[["a", "b"], 2], [{ "a": 1 }, 1], ["[1, 2, 3]", 3], [" +30", 30], [-2.5, 3], ["key", 1], [[], 1], [1e300, u32::MAX]]);
        for case in cases.as_array().unwrap() {
            assert_eq!(super::count(&case[0]), case[1], "{case}");
        }
    }
}
