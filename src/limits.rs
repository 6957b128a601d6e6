//! The size limits on input, and the checks that enforce them.

use std::str::FromStr;

use crate::error::{Error, Result};

const KIB: usize = 1024;
const MIB: usize = 1024 * KIB;

pub const ID_BYTES: usize = KIB;
pub const INPUT_BYTES: usize = 4 * MIB;
pub const NESTING: usize = 64;
pub const BATCH_REQUESTS: usize = 1000;
const PAGE_ROWS: usize = 1000;
const DEFAULT_PAGE_ROWS: i32 = 100;
/// In one list of tools.
pub const TOOLS: usize = 10_000;
/// Checked before an argument is even decompressed. It leaves room for jsonb, which can take
/// six times the bytes of its text.
pub const ARGUMENT_BYTES: usize = 64 * MIB;

/// Accepts an id or a name: not blank, and at most [`ID_BYTES`] long.
pub fn id<'a>(argument: &str, value: &'a str) -> Result<&'a str> {
    if value.trim().is_empty() {
        return Err(Error::bad_argument(format!("{argument} is empty"))
            .hint(format!("Pass a value for {argument}.")));
    }
    text(argument, value, ID_BYTES)
}

/// Likewise, but a blank one counts as left out.
pub fn optional_id<'a>(argument: &str, value: Option<&'a str>) -> Result<Option<&'a str>> {
    let given = value.filter(|value| !value.trim().is_empty());
    given
        .map(|value| text(argument, value, ID_BYTES))
        .transpose()
}

pub fn text<'a>(argument: &str, value: &'a str, limit: usize) -> Result<&'a str> {
    if value.len() > limit {
        return Err(too_large(argument, limit));
    }
    Ok(value)
}

pub fn page_rows(row_limit: Option<i32>) -> Result<usize> {
    let hint = format!("Ask for 1 to {PAGE_ROWS} rows, and follow next_cursor for more.");
    match usize::try_from(row_limit.unwrap_or(DEFAULT_PAGE_ROWS)) {
        Ok(rows @ 1..=PAGE_ROWS) => Ok(rows),
        Ok(1..) => Err(Error::past_limit(format!("row_limit is over {PAGE_ROWS}")).hint(hint)),
        _ => Err(Error::bad_argument("row_limit is less than 1").hint(hint)),
    }
}

pub fn cursor<T: FromStr>(cursor: Option<&str>) -> Result<Option<T>> {
    let parsed = optional_id("cursor", cursor)?.map(|cursor| cursor.trim().parse());
    parsed.transpose().map_err(|_| {
        Error::bad_argument("cursor is not one that this function returned")
            .hint("Pass the next_cursor of the page before.")
    })
}

/// Refuses a key or a token in an argument that is stored, as happens when two are swapped.
pub fn no_secret<'a>(argument: &str, value: &'a str) -> Result<&'a str> {
    let is_secret = |word: &str| {
        word.starts_with("eyJ") && word.matches('.').count() >= 2
            || word.starts_with("pgp_") && word.len() > 40
    };
    if value
        .split(|c: char| !c.is_ascii_alphanumeric() && !"._-".contains(c))
        .any(is_secret)
    {
        return Err(Error::bad_argument(format!(
            "{argument} holds what looks like a token or an API key"
        ))
        .hint("Check the order of the arguments. To revoke a token, pass its jti claim."));
    }
    Ok(value)
}

pub fn too_large(argument: &str, limit: usize) -> Error {
    let limit = match limit {
        MIB.. => format!("{} MiB", limit / MIB),
        _ => format!("{} KiB", limit / KIB),
    };
    Error::past_limit(format!("{argument} is larger than {limit}"))
        .hint("Send less, or send a hash in place of the long value.")
}
