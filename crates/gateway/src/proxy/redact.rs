//! Takes secrets out of what an upstream says, before a model or a log sees it.

use std::borrow::Cow;

use regex::{Captures, Regex};
use serde::Deserialize;
use serde_json::Value;

pub(super) const MARK: &str = "[REDACTED]";
/// This is longer than any key that could pass for base64.
const PAYLOAD_BYTES: usize = 256;

/// Where there is a group named `secret`, only that is replaced.
const SHAPES: [&str; 17] = [
    r"(?s)-----BEGIN [A-Z ]*PRIVATE KEY(?: BLOCK)?-----.*?(?:-----END [A-Z ]*PRIVATE KEY(?: BLOCK)?-----|\z)",
    r"eyJ[\w-]{8,}\.eyJ[\w-]{4,}\.[\w-]*",
    r#"[a-zA-Z]://[^\s/:@"']*:(?<secret>[^\s/@"']+)@"#,
    r#"(?i:authorization)\\?["']?\s*[:=]\s*\\?["']?(?i:basic|token) +(?<secret>[\w.~+/=-]{8,})"#,
    r"(?i:bearer) +(?<secret>[\w.~+/=-]{20,})",
    r"(?:AKIA|ASIA)[0-9A-Z]{16}",
    r#"(?i:secret_?access_?key)\\?["']?\s*[:=]\s*\\?["']?(?<secret>[A-Za-z0-9/+]{40})"#,
    r"AccountKey=(?<secret>[A-Za-z0-9/+=]{40,})",
    r"gh[pousr]_[A-Za-z0-9]{30,}|github_pat_\w{22,}",
    r"glpat-[\w-]{20,}",
    r"xox[abeoprs]-[A-Za-z0-9-]{10,}|hooks\.slack\.com/services/[\w/]{20,}",
    r"[sr]k_(?:live|test)_[A-Za-z0-9]{16,}|whsec_[A-Za-z0-9/+=]{24,}",
    r"(?:\b|\\n)(?<secret>sk-[\w-]{20,})",
    r"AIza[\w-]{35}",
    r"npm_[A-Za-z0-9]{36}|pypi-AgE[\w-]{50,}|hf_[A-Za-z0-9]{30,}",
    r"SG\.[\w-]{22}\.[\w-]{43}",
    r"pgp_[0-9a-f]{64}",
];

/// One of the user's own.
#[derive(Deserialize)]
#[serde(try_from = "String")]
pub struct Pattern(Regex);

impl TryFrom<String> for Pattern {
    type Error = String;

    /// The error does not quote the pattern, which may be the secret itself.
    fn try_from(text: String) -> Result<Self, String> {
        match Regex::new(&text) {
            Ok(pattern) if pattern.is_match("") => {
                Err("the pattern matches empty text, and so everywhere".into())
            }
            Ok(pattern) => Ok(Self(pattern)),
            Err(error) => Err(format!(
                "the pattern is not a regular expression: {}",
                error.to_string().rsplit("error: ").next().unwrap_or("")
            )),
        }
    }
}

pub struct Redactor(Vec<Regex>);

impl Redactor {
    pub fn new(has_shapes: bool, own: Vec<Pattern>) -> Self {
        // The patterns match in ASCII, which keeps the automata small and quick.
        let ascii = |shape: &&str| {
            shape
                .replace(r"\w", "[0-9A-Za-z_]")
                .replace(r"\b", r"(?-u:\b)")
        };
        let shapes = SHAPES
            .iter()
            .filter(|_| has_shapes)
            .map(|shape| Regex::new(&ascii(shape)).expect("a valid pattern"));
        Self(
            shapes
                .chain(own.into_iter().map(|pattern| pattern.0))
                .collect(),
        )
    }

    pub(super) fn text<'a>(&self, text: &'a str) -> Cow<'a, str> {
        let mut text = Cow::from(text);
        for pattern in &self.0 {
            if let Cow::Owned(redacted) = pattern.replace_all(&text, mark) {
                text = redacted.into();
            }
        }
        text
    }

    /// Redacts every string and key, but for media. Returns whether anything changed.
    pub(super) fn json(&self, value: &mut Value) -> bool {
        match value {
            Value::String(text) => self.in_place(text),
            Value::Array(items) => items
                .iter_mut()
                .fold(false, |found, item| self.json(item) | found),
            Value::Object(members) => {
                let (mut found, is_media) = (false, members.contains_key("mimeType"));
                for (mut key, mut member) in std::mem::take(members) {
                    if !(is_media && is_payload(&key, &member)) {
                        found |= self.in_place(&mut key) | self.json(&mut member);
                    }
                    members.insert(key, member);
                }
                found
            }
            _ => false,
        }
    }

    /// Whether a string or key holds what this redactor puts in a secret's place.
    pub(super) fn has_marked(&self, value: &Value) -> bool {
        !self.0.is_empty() && value.to_string().contains(MARK)
    }

    pub(super) fn in_place(&self, text: &mut String) -> bool {
        let Cow::Owned(redacted) = self.text(text) else {
            return false;
        };
        *text = redacted;
        true
    }
}

/// The base64 of an image or a file, in which a match would be chance, and would corrupt it.
fn is_payload(key: &str, value: &Value) -> bool {
    let is_base64 = |byte: u8| byte.is_ascii_alphanumeric() || b"+/=".contains(&byte);
    ["data", "blob"].contains(&key)
        && value
            .as_str()
            .is_some_and(|text| text.len() >= PAYLOAD_BYTES && text.bytes().all(is_base64))
}

fn mark(found: &Captures<'_>) -> String {
    let (whole, start) = (&found[0], found.get_match().start());
    let secret = found.name("secret").map_or(0..whole.len(), |secret| {
        secret.start() - start..secret.end() - start
    });
    [&whole[..secret.start], MARK, &whole[secret.end..]].concat()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn secrets_go_and_their_surroundings_stay() {
        let redactor = Redactor::new(true, vec![r"EMP-\d+".to_owned().try_into().unwrap()]);
        let (letters, begin) = (
            "a".repeat(40),
            ["-----BEGIN", "RSA PRIVATE KEY-----"].join(" "),
        );
        let cases = [
            (
                "postgres://app:pw@db/x EMP-12".to_owned(),
                "postgres://app:[REDACTED]@db/x [REDACTED]",
            ),
            (
                format!("a=ghp_{letters}, b=sk-{letters}"),
                "a=[REDACTED], b=[REDACTED]",
            ),
            (
                format!("Authorization: Bearer {letters}!"),
                "Authorization: Bearer [REDACTED]!",
            ),
            (format!("key: {begin}\nMII, cut short"), "key: [REDACTED]"),
        ];
        for (text, expected) in cases {
            assert_eq!(redactor.text(&text), expected);
        }
        let harmless =
            "http://host:8080/a@b, a task-that-has-a-very-long-name, the bearer of bad news";
        assert_eq!(redactor.text(harmless), harmless);
    }
}
