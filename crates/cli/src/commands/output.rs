//! What a command prints. All but `verbatim` make any text safe for a terminal.

use std::io::{self, BufWriter, StdoutLock, Write};

use clap::Args;
use comfy_table::{ContentArrangement, Table, presets};
use gateway::{json, visible};
use serde::Serialize;
use serde_json::value::RawValue;

const COLUMN_GAP: u16 = 2;
const PREVIEW_CHARACTERS: usize = 60;

#[derive(Args, Clone, Copy)]
pub struct Output {
    /// Print JSON, for scripts
    #[arg(long = "json", global = true, display_order = 900)]
    pub is_json: bool,
}

impl Output {
    /// One line of JSON.
    pub fn json(self, value: &impl Serialize) -> io::Result<()> {
        self.verbatim(&format!("{}\n", visible::json(&json::text(value))))
    }

    /// One or more lines. Pass an agent's own text through `visible::line` first, so that it cannot
    /// start a line of its own.
    pub fn text(self, text: &str) -> io::Result<()> {
        self.verbatim(&format!("{}\n", visible::lines(text)))
    }

    /// Wraps to a terminal's width, but never breaks an id. In a pipe, each row is one line.
    pub fn table<const N: usize>(
        self,
        headings: [&str; N],
        rows: impl IntoIterator<Item = [String; N]>,
    ) -> io::Result<()> {
        let mut table = Table::new();
        table.load_preset(presets::NOTHING);
        table.set_header(headings.map(str::to_uppercase));
        let mut has_prose = [false; N];
        for row in rows {
            for (has_prose, cell) in has_prose.iter_mut().zip(&row) {
                *has_prose |= cell.split(' ').nth(2).is_some();
            }
            table.add_row(row.iter().map(|cell| visible::line(cell)));
        }
        for (column, has_prose) in table.column_iter_mut().zip(has_prose) {
            column.set_padding((0, COLUMN_GAP));
            column.set_constraint(if has_prose {
                comfy_table::ColumnConstraint::LowerBoundary(comfy_table::Width::Fixed(20))
            } else {
                comfy_table::ColumnConstraint::ContentWidth
            });
        }
        if let Some((_, width)) = console::Term::stdout().size_checked() {
            table.set_content_arrangement(ContentArrangement::Dynamic);
            table.set_width(width);
        }
        self.verbatim(&format!("{}\n", table.trim_fmt()))
    }

    /// A label and its value on each line. Empty values are left out.
    pub fn fields(self, fields: &[(&str, String)]) -> io::Result<()> {
        let fields = || fields.iter().filter(|(_, value)| !value.is_empty());
        let width = fields().map(|(label, _)| label.len()).max().unwrap_or(0);
        let lines =
            fields().map(|(label, value)| format!("{label:width$}  {}\n", visible::line(value)));
        self.verbatim(&lines.collect::<String>())
    }

    /// Puts the text behind a margin, so that none of its lines can pass for one of ours.
    pub fn quote(self, heading: &str, text: &str) -> io::Result<()> {
        let text = visible::lines(text);
        let lines = text.lines().map(|line| format!("\n  | {line}"));
        self.text(&format!("\n{heading}{}", String::from_iter(lines)))
    }

    pub fn statement(
        self,
        sql: Option<&str>,
        parameters: Option<&[Box<RawValue>]>,
    ) -> io::Result<()> {
        if let Some(sql) = sql {
            self.quote("Statement", sql)?;
        }
        if let Some(values) = parameters {
            let lines = (1..)
                .zip(values)
                .map(|(n, value)| format!("${n} = {value}\n"));
            self.quote("Parameters", &String::from_iter(lines))?;
        }
        Ok(())
    }

    /// A remark for a person, on standard error.
    pub fn note(self, text: &str) {
        if !self.is_json {
            to_stderr(&visible::lines(text));
        }
    }

    /// A closed pipe is passed over, so that a failed check still ends with its own status.
    pub fn verbatim(self, text: &str) -> io::Result<()> {
        let mut out = io::stdout().lock();
        match out.write_all(text.as_bytes()).and_then(|()| out.flush()) {
            Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
            other => other,
        }
    }

    /// A writer for endless output. Here a closed pipe is an error, which ends the command quietly.
    pub fn stream(self) -> BufWriter<StdoutLock<'static>> {
        BufWriter::with_capacity(64 << 10, io::stdout().lock())
    }
}

pub fn to_stderr(text: &str) {
    _ = writeln!(io::stderr(), "{text}");
}

pub fn warn(text: &str) {
    to_stderr(&format!("warning: {}", visible::lines(text)));
}

/// A number with its noun, such as `1 row` or `3 rows`.
pub fn count(number: u64, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

/// The start of a text, on one line. Line ends stay in sight, since they end a comment.
pub fn preview(text: &str) -> String {
    let lines: Vec<_> = text.lines().map(str::trim_ascii).collect();
    shortened(&lines.join(" ⏎ ").replace('\t', " "), PREVIEW_CHARACTERS)
}

pub fn shortened(text: &str, characters: usize) -> String {
    match text.char_indices().nth(characters) {
        Some((end, _)) => format!("{}…", &text[..end]),
        None => text.to_owned(),
    }
}

/// A time that the database wrote as JSON, to the second. Our transactions run in UTC.
pub fn time(json: &str) -> String {
    json.get(..19)
        .map_or_else(|| json.to_owned(), |time| format!("{time}Z"))
}
