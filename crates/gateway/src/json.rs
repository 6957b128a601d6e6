//! JSON on its way to Postgres. Values stay as text, so that no number passes through a double.

use std::collections::BTreeMap;

use pgclient::error::{Error, PAST_LIMIT, Result};
use serde::Serialize;
use serde_json::value::RawValue;

pub type Object = BTreeMap<String, Box<RawValue>>;

pub fn raw(value: &impl Serialize) -> Box<RawValue> {
    serde_json::value::to_raw_value(value).expect("our types have only string keys")
}

pub fn text(value: &impl Serialize) -> String {
    serde_json::to_string(value).expect("our types have only string keys")
}

/// Refuses the escapes that jsonb cannot hold. The server would too, but quote them in its log.
pub fn check_storable(json: &str) -> Result<()> {
    let (mut rest, mut awaits_low_half) = (json, false);
    while let Some((before, escape)) = rest.split_once('\\') {
        let digits = escape.strip_prefix('u').and_then(|digits| digits.get(..4));
        let unit = digits.and_then(|digits| u16::from_str_radix(digits, 16).ok());
        let is_low_half = matches!(unit, Some(0xdc00..=0xdfff));
        if unit == Some(0) || is_low_half != awaits_low_half || is_low_half && !before.is_empty() {
            return Err(Error::unstorable());
        }
        awaits_low_half = matches!(unit, Some(0xd800..=0xdbff));
        rest = escape
            .get(if unit.is_some() { 5 } else { 1 }..)
            .unwrap_or("");
    }
    if awaits_low_half {
        return Err(Error::unstorable());
    }
    Ok(())
}

/// Refuses text that would take a hundred times its size as a tree of values.
pub fn check_parsable(json: &[u8]) -> Result<()> {
    const CONTAINERS: usize = 100_000;
    const ITEMS: usize = 1_000_000;
    let (mut containers, mut commas) = (0, 0);
    let (mut is_quoted, mut bytes) = (false, json.iter());
    while let Some(byte) = bytes.next() {
        match byte {
            b'\\' => _ = bytes.next(),
            b'"' => is_quoted = !is_quoted,
            b'{' | b'[' if !is_quoted => containers += 1,
            b',' if !is_quoted => commas += 1,
            _ => {}
        }
    }
    if containers > CONTAINERS || commas >= ITEMS {
        let message = format!(
            "the message has more than {CONTAINERS} objects and arrays, or {ITEMS} items in them"
        );
        return Err(Error::new(PAST_LIMIT, message).hint("Send less at a time."));
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::check_storable;

    #[test]
    fn only_nul_and_lone_surrogates_are_unstorable() {
        for good in [r#""\\u0000""#, r#""\ud83d\uDE00 \u00e9\n""#, r#""é\\""#] {
            assert!(check_storable(good).is_ok(), "{good}");
        }
        for bad in [
            r#""\\\u0000""#,
            r#""\ud83d""#,
            r#""\ude00""#,
            r#""\ud83d \ude00""#,
        ] {
            assert!(check_storable(bad).is_err(), "{bad}");
        }
    }
}
