//! Reading a TOML or JSON file. Errors give the line but do not show it, since it may hold a secret.

use std::path::Path;

use anyhow::{Context, Result, anyhow};
use regex::Regex;
use serde::de::DeserializeOwned;

pub fn read_file<T: DeserializeOwned>(path: &Path) -> Result<T> {
    let bytes = std::fs::read(path).with_context(|| format!("cannot read {path:?}"))?;
    let text = String::from_utf8(bytes)
        .ok()
        .filter(|text| !text.contains('\0'));
    let text = text.with_context(|| format!("{path:?} is not UTF-8 text; save it as UTF-8"))?;
    parse(text.trim_start_matches('\u{feff}')).map_err(|(line, message)| {
        let value = Regex::new(r#"string "(?:[^"\\]|\\.)*""#).expect("a valid pattern");
        anyhow!(
            "{}, line {line}: {}",
            path.display(),
            value.replace_all(&message, "a string")
        )
    })
}

fn parse<T: DeserializeOwned>(text: &str) -> Result<T, (usize, String)> {
    if text.trim_start().starts_with('{') {
        return serde_json::from_str(text).map_err(|error| {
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
