//! Audit rows as CSV in which no cell can be a formula.

use std::collections::HashMap;
use std::io::{self, Write};
use std::sync::LazyLock;

use anyhow::Result;
use csv::{QuoteStyle, Terminator, WriterBuilder};
use gateway::visible;
use regex::Regex;
use serde_json::value::RawValue;

const HEADINGS: [&str; 19] = [
    "seq",
    "log_id",
    "created_at",
    "kind",
    "user_id",
    "tool_name",
    "session_id",
    "db_role",
    "scope_used",
    "input_hash",
    "decision",
    "verdict",
    "mode",
    "status",
    "matched_policies",
    "reasons",
    "policy_version",
    "details",
    "row_hash",
];

/// Where a formula would start. In many locales a spreadsheet also starts a cell at a semicolon.
static FORMULA: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r#"(^|;)([ "]*[-=+@－＝＋＠])"#).expect("it is valid"));

pub struct Sheet<W: Write>(csv::Writer<W>);

impl<W: Write> Sheet<W> {
    pub fn start(mut out: W) -> Result<Self> {
        // Without the mark, Excel does not read UTF-8.
        out.write_all("\u{feff}".as_bytes())?;
        let mut writer = WriterBuilder::new()
            .quote_style(QuoteStyle::Always)
            .terminator(Terminator::CRLF)
            .from_writer(out);
        writer.write_record(HEADINGS).map_err(to_io)?;
        Ok(Self(writer))
    }

    /// `line` is a row as JSON.
    pub fn add(&mut self, line: &str) -> Result<()> {
        let row: HashMap<&str, &RawValue> = serde_json::from_str(line)?;
        let cells = HEADINGS.map(|heading| cell(row[heading].get()));
        Ok(self.0.write_record(cells).map_err(to_io)?)
    }

    pub fn finish(mut self) -> io::Result<()> {
        self.0.flush()
    }
}

/// Lists and objects stay JSON.
fn cell(json: &str) -> String {
    let text = match serde_json::from_str::<Option<String>>(json) {
        Ok(text) => visible::line(&text.unwrap_or_default()).into_owned(),
        Err(_) => visible::json(json).into_owned(),
    };
    FORMULA.replace_all(&text, "$1'$2").into_owned()
}

/// Unwraps an I/O error, so that a closed pipe is recognised.
fn to_io(error: csv::Error) -> io::Error {
    match error.into_kind() {
        csv::ErrorKind::Io(cause) => cause,
        other => io::Error::other(format!("{other:?}")),
    }
}
