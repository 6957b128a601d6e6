//! Canonical JSON, from JSON text. The server makes the same from jsonb, and the suite compares
//! the two.

use std::collections::BTreeMap;
use std::fmt;

use serde::Deserializer;
use serde::de::{Error, MapAccess, Visitor};
use serde_json::value::{RawValue, to_raw_value};

/// This is deeper than anything that the server writes.
const DEPTH: usize = 256;

pub fn of(value: &RawValue) -> serde_json::Result<Box<RawValue>> {
    within(value, DEPTH)
}

/// Numbers are never parsed: an export has them as jsonb prints them.
fn within(value: &RawValue, depth: usize) -> serde_json::Result<Box<RawValue>> {
    let text = value.get();
    let depth = depth
        .checked_sub(1)
        .ok_or_else(|| Error::custom("nested too deep"))?;
    match text.as_bytes().first() {
        Some(b'"') if text.contains('\\') => to_raw_value(&serde_json::from_str::<String>(text)?),
        Some(b'[') => {
            let items: Vec<&RawValue> = serde_json::from_str(text)?;
            let items = items.into_iter().map(|item| within(item, depth));
            to_raw_value(&items.collect::<Result<Vec<_>, _>>()?)
        }
        Some(b'{') => {
            let mut reader = serde_json::Deserializer::from_str(text);
            to_raw_value(&reader.deserialize_map(Members { depth })?)
        }
        _ => Ok(value.to_owned()),
    }
}

struct Members {
    depth: usize,
}

impl<'de> Visitor<'de> for Members {
    type Value = BTreeMap<String, Box<RawValue>>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut input: A) -> Result<Self::Value, A::Error> {
        let mut members = BTreeMap::new();
        while let Some((key, value)) = input.next_entry()? {
            let value = within(value, self.depth).map_err(Error::custom)?;
            // The copy that is not hashed could say anything.
            if members.insert(key, value).is_some() {
                return Err(Error::custom("a key is repeated"));
            }
        }
        Ok(members)
    }
}
