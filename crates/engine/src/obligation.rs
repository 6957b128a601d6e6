//! What a policy asks of whoever runs the call.

use foldhash::HashSet;
use serde::Serialize;
use serde_json::value::RawValue;

/// Of several of each of these, only the smallest counts.
const CAPS: [&str; 2] = ["max_rows", "timeout_ms"];

#[derive(Clone, Debug, Serialize)]
pub struct Obligation {
    #[serde(rename = "type")]
    pub kind: String,
    /// Compact JSON with sorted keys, so equal values have equal text.
    pub value: Box<RawValue>,
}

impl Obligation {
    /// Whether a bound role's connection enforces it, or may pass over it.
    pub fn is_met_by_server(&self) -> bool {
        ["max_rows", "timeout_ms", "advice", "prefer_tool"].contains(&&*self.kind)
    }

    pub(crate) fn compile(source: &apl::Obligation) -> Self {
        let value = RawValue::from_string(to_text(&source.value))
            .expect("a literal is written as valid JSON");
        Self {
            kind: source.kind.clone(),
            value,
        }
    }

    /// The value of a `max_rows` or `timeout_ms`.
    pub fn cap(&self) -> Option<u64> {
        CAPS.contains(&self.kind.as_str())
            .then(|| self.value.get().parse().ok())?
    }

    fn identity(&self) -> (&str, &str) {
        (&self.kind, self.value.get())
    }
}

impl PartialEq for Obligation {
    fn eq(&self, other: &Self) -> bool {
        self.identity() == other.identity()
    }
}

/// Drops duplicates and every cap but the smallest of its kind, keeping the order.
pub(crate) fn consolidate(obligations: &mut Vec<&Obligation>) {
    if obligations.len() < 2 {
        return;
    }
    for kind in CAPS {
        let smallest = obligations
            .iter()
            .filter(|each| each.kind == kind)
            .filter_map(|each| each.cap())
            .min();
        obligations.retain(|each| each.kind != kind || each.cap() == smallest);
    }
    let mut seen = HashSet::default();
    obligations.retain(|each| seen.insert(each.identity()));
}

/// Not by way of `serde_json::Value`, whose numbers are floats.
fn to_text(json: &apl::Json) -> String {
    let quote = |text: &str| serde_json::Value::from(text).to_string();
    match json {
        apl::Json::Null | apl::Json::Number(None) => "null".to_owned(),
        apl::Json::Bool(truth) => truth.to_string(),
        apl::Json::Number(Some(number)) => number.to_string(),
        apl::Json::Text(text) => quote(text),
        apl::Json::List(items) => format!(
            "[{}]",
            items.iter().map(to_text).collect::<Vec<_>>().join(",")
        ),
        apl::Json::Object(members) => {
            let members = members
                .iter()
                .map(|(key, value)| format!("{}:{}", quote(key), to_text(value)));
            format!("{{{}}}", members.collect::<Vec<_>>().join(","))
        }
    }
}
