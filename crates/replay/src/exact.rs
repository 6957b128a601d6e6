//! Reads JSON without rounding a number, which `serde_json::Value` would do.

use std::collections::BTreeMap;

use apl::{Json, Numeral};
use serde::de::Error;
use serde::{Deserialize, Deserializer};
use serde_json::value::RawValue;

/// An object's members.
#[derive(Debug, Default)]
pub struct Members(pub(crate) BTreeMap<String, Json>);

impl<'de> Deserialize<'de> for Members {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        let members = BTreeMap::<String, &RawValue>::deserialize(input)?;
        object(members, 0).map(Self).map_err(D::Error::custom)
    }
}

fn object(
    members: BTreeMap<String, &RawValue>,
    depth: usize,
) -> serde_json::Result<BTreeMap<String, Json>> {
    let member = |(key, raw)| Ok((key, value(raw, depth + 1)?));
    members.into_iter().map(member).collect()
}

fn value(raw: &RawValue, depth: usize) -> serde_json::Result<Json> {
    if depth > 2 * apl::MAX_NESTING {
        return Err(Error::custom(
            "a value is nested deeper than any that the extension takes",
        ));
    }
    let text = raw.get();
    Ok(match text.as_bytes()[0] {
        b'n' => Json::Null,
        b't' => Json::Bool(true),
        b'f' => Json::Bool(false),
        b'"' => Json::Text(serde_json::from_str(text)?),
        b'{' => Json::Object(object(serde_json::from_str(text)?, depth)?),
        b'[' => {
            let items = serde_json::from_str::<Vec<_>>(text)?.into_iter();
            Json::List(
                items
                    .map(|item| value(item, depth + 1))
                    .collect::<Result<_, _>>()?,
            )
        }
        _ => Json::Number(Numeral::read(text).exact()),
    })
}
