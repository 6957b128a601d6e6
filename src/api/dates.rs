//! Dates as people type them. The server's own parser reads them, in the session's time zone.

use std::time::Duration;

use crate::error::{Error, Result};
use crate::limits;
use crate::pg::{Timestamp, sql};

pub struct Date {
    pub start: Timestamp,
    is_whole_day: bool,
}

impl Date {
    pub fn read(argument: &str, text: Option<&str>) -> Result<Option<Self>> {
        let Some(text) = limits::optional_id(argument, text)? else {
            return Ok(None);
        };
        let text = text.trim().to_ascii_lowercase();
        let bad = |fault| {
            Error::bad_argument(format!("{argument} {fault}"))
                .hint("Write it as 2026-03-01, 2026-03-01 14:30, or 2026-03-01T14:30:00Z.")
        };
        let start = Timestamp::parse(&text).ok_or_else(|| bad("is not a date"))?;
        if is_ambiguous(&text) {
            return Err(bad("does not say which is the day and which the month"));
        }
        Ok(Some(Self {
            start,
            is_whole_day: !has_time(&text),
        }))
    }

    /// The first instant after it.
    pub fn end(self) -> Result<Timestamp> {
        // No row is from the future, and the last of all days has no next.
        if !self.is_whole_day || self.start > Timestamp::now() {
            return Ok(self.start + Duration::from_micros(1));
        }
        // A day is not always 24 hours.
        let next_day = sql::query_first("SELECT $1 + interval '1 day'", &[&self.start], |row| {
            row.get(0)
        })?;
        Ok(next_day.expect("one row"))
    }
}

/// Like 01/02/2026, which the server would read by its `DateStyle` without a word.
fn is_ambiguous(text: &str) -> bool {
    let mut fields = text.split(['/', '-', '.', ' ']).take(2);
    fields.all(|field| field.len() <= 2 && field.parse::<u8>().is_ok())
}

fn has_time(text: &str) -> bool {
    let before_zone = text
        .split('+')
        .next()
        .and_then(|text| text.split(" -").next())
        .unwrap_or(text);
    // A date alone has at most eight digits.
    before_zone.contains(':')
        || before_zone.bytes().filter(u8::is_ascii_digit).count() > 8
        || text == "now"
}
