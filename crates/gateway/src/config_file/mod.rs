//! Reading a TOML or JSON file. Errors give the line but do not show it, since it may hold a secret.

mod values;

use std::path::Path;

use anyhow::{Context, Result, anyhow, ensure};
use regex::Regex;
use serde::de::DeserializeOwned;

pub use values::{Address, Count, Expanded, Size, Time, Word};

pub fn read_file<T: DeserializeOwned>(path: &Path) -> Result<T> {
    let bytes = std::fs::read(path).with_context(|| format!("cannot read {path:?}"))?;
    // A byte-order mark is dropped, and may say that it is UTF-16.
    let (text, _, is_malformed) = encoding_rs::UTF_8.decode(&bytes);
    ensure!(
        !is_malformed && !text.contains('\0'),
        "{path:?} is not UTF-8 text; save it as UTF-8"
    );
    parse(&text).map_err(|(line, message)| {
        let value = Regex::new(r#"string "(?:[^"\\]|\\.)*""#).expect("a valid pattern");
        anyhow!(
            "{}, line {line}: {}",
            path.display(),
            value.replace_all(&message, "a string")
        )
    })
}

fn parse<T: DeserializeOwned>(text: &str) -> Result<T, (usize, String)> {
    if text.trim_start().starts_with(['{', '/']) {
        return serde_json::from_slice(&without_comments(text)).map_err(|error| {
            let message = error.to_string();
            (
                error.line(),
                message
                    .rsplit_once(" at line ")
                    .map_or(&*message, |(cause, _)| cause)
                    .to_owned(),
            )
        });
    }
    toml::from_str(text).map_err(|error| {
        let before = &text.as_bytes()[..error.span().map_or(0, |span| span.start)];
        (
            1 + before.iter().filter(|&&byte| byte == b'\n').count(),
            error.message().to_owned(),
        )
    })
}

/// Editors let clients' files have comments and trailing commas. They become spaces, but for line
/// ends. What cannot be stripped, the parser will name.
fn without_comments(json: &str) -> Vec<u8> {
    let mut stripped = json.to_owned();
    _ = json_strip_comments::strip(&mut stripped);
    let pairs = json.bytes().zip(stripped.bytes());
    pairs
        .map(|(old, new)| if old == b'\n' { old } else { new })
        .collect()
}
