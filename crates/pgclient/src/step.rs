//! One statement to send, and what comes back from it.

use bytes::BytesMut;
use postgres_protocol::IsNull;
use postgres_protocol::message::frontend;
use serde::de::DeserializeOwned;

use crate::error::{Error, PAST_LIMIT, Report, Result, UNSUPPORTED};

/// How much of a result is kept.
#[derive(Clone, Copy)]
pub struct Limit {
    pub rows: usize,
    pub bytes: usize,
}

/// What happens to a result that passes its limit.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Excess {
    Fail,
    /// The statement runs to its end.
    Skip,
    /// The server is asked for no more.
    Stop,
}

#[derive(Clone, Copy)]
pub struct Step<'a> {
    sql: &'a str,
    parameters: &'a [Option<&'a str>],
    pub(super) limit: Limit,
    pub(super) excess: Excess,
    /// The text cannot tell, since an agent may send the same word and be refused.
    pub(super) is_commit: bool,
    pub(super) on_warning: Option<fn(&Report)>,
    is_only_parsed: bool,
}

impl<'a> Step<'a> {
    pub const COMMIT: Self = Self {
        is_commit: true,
        ..Self::new("COMMIT")
    };

    pub const fn new(sql: &'a str) -> Self {
        Self {
            sql,
            parameters: &[],
            limit: Limit {
                rows: usize::MAX,
                bytes: 64 << 20,
            },
            excess: Excess::Fail,
            is_commit: false,
            on_warning: None,
            is_only_parsed: false,
        }
    }

    /// Parameters go as text, and the server works out their types.
    pub fn with(self, parameters: &'a [Option<&'a str>]) -> Self {
        Self { parameters, ..self }
    }

    /// Without a handler, the server's warnings are passed over.
    pub fn on_warning(self, show: fn(&Report)) -> Self {
        Self {
            on_warning: Some(show),
            ..self
        }
    }

    /// Has the server check its names and types and count its parameters. Nothing is planned or run.
    pub fn only_parsed(self) -> Self {
        Self {
            is_only_parsed: true,
            ..self
        }
    }

    /// The statement commits by itself, as one does that is sent outside a transaction block.
    pub fn committing(self) -> Self {
        Self {
            is_commit: true,
            ..self
        }
    }

    pub fn keeping(self, limit: Limit) -> Self {
        Self {
            limit,
            excess: Excess::Skip,
            ..self
        }
    }

    /// Stops the statement at the limit. It must end its batch, and may leave the session unfit for more.
    pub fn stopping_at(self, limit: Limit) -> Self {
        Self {
            limit,
            excess: Excess::Stop,
            ..self
        }
    }

    pub(super) fn encode(&self, out: &mut BytesMut) -> Result<()> {
        let mut texts = self.parameters.iter().flatten().chain([&self.sql]);
        if texts.any(|text| text.contains('\0')) {
            return Err(Error::unstorable());
        }
        let write = |value: &Option<&str>, out: &mut BytesMut| {
            out.extend_from_slice(value.unwrap_or_default().as_bytes());
            Ok(if value.is_some() {
                IsNull::No
            } else {
                IsNull::Yes
            })
        };
        // One row more than is kept tells whether the result was cut.
        let rows = match self.excess {
            Excess::Stop => i32::try_from(self.limit.rows.saturating_add(1)).unwrap_or(0),
            _ => 0,
        };
        // An empty statement takes the place of one that is only parsed, so that it has a reply.
        let is_encoded = frontend::parse("", self.sql, [], out).is_ok()
            && (!self.is_only_parsed
                || frontend::describe(b'S', "", out).is_ok()
                    && frontend::parse("", "", [], out).is_ok())
            && frontend::bind("", "", [], self.parameters, write, [], out).is_ok()
            && frontend::describe(b'P', "", out).is_ok()
            && frontend::execute("", rows, out).is_ok();
        is_encoded
            .then_some(())
            .ok_or_else(|| Error::new(PAST_LIMIT, "the statement is too large to send"))
    }
}

#[derive(Default)]
pub struct Reply {
    /// Each name with its type's oid.
    pub columns: Vec<(String, u32)>,
    /// Values in the server's own text.
    pub rows: Vec<Vec<Option<String>>>,
    /// The limit, if any, for which rows were left out: `rows` or `bytes`.
    pub cut_by: Option<&'static str>,
    /// The command tag, such as `INSERT 0 5`. It is empty if the statement was stopped.
    pub tag: String,
    /// How many parameters a statement that was only parsed takes.
    pub parameter_count: usize,
    /// The server's first warnings, as when VACUUM skips a table, if the step commits or shows them.
    pub warnings: Vec<String>,
}

impl Reply {
    /// The first column of the first row.
    pub fn value(&self) -> Option<&str> {
        self.rows.first()?.first()?.as_deref()
    }

    pub fn cut_to(&mut self, max_rows: Option<usize>, max_bytes: Option<usize>) {
        if let Some(max_rows) = max_rows.filter(|&max_rows| max_rows < self.rows.len()) {
            self.rows.truncate(max_rows);
            self.cut_by = Some("rows");
        }
        let mut bytes = 0;
        let is_too_many = |row: &Vec<Option<String>>| {
            bytes += row.iter().flatten().map(String::len).sum::<usize>();
            Some(bytes) > max_bytes
        };
        if let Some(fitting) = max_bytes.and_then(|_| self.rows.iter().position(is_too_many)) {
            self.rows.truncate(fitting);
            self.cut_by = Some("bytes");
        }
    }

    /// The first column of the first row as JSON, with NULL as null.
    pub fn json<T: DeserializeOwned>(&self) -> Result<T> {
        serde_json::from_str(self.value().unwrap_or("null")).map_err(|_| {
            Error::new(
                UNSUPPORTED,
                "the database gave an answer of an unknown shape",
            )
            .hint("Run the same version of the gateway and the extension.")
        })
    }

    /// The tag's words, and the row count that ends it.
    pub fn command(&self) -> (&str, Option<u64>) {
        let words = self
            .tag
            .trim_end_matches(|c: char| c.is_ascii_digit() || c == ' ');
        (
            words,
            self.tag
                .rsplit(' ')
                .next()
                .and_then(|count| count.parse().ok()),
        )
    }
}
