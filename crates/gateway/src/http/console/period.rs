//! How far back a report looks, and what it says when it has not read that far.

use chrono::{DateTime, TimeDelta, Utc};
use maud::{Markup, html};
use pgclient::error::{Error, Result};
use serde::Deserialize;

use super::fields::Fields;
use super::session::Person;
use super::text;

/// Each with its label, and the minutes and number of its chart's steps.
const PERIODS: [(&str, &str, i64, i32); 5] = [
    ("hour", "Past hour", 1, 60),
    ("day", "Past day", 30, 48),
    ("week", "Past week", 180, 56),
    ("month", "Past 30 days", 720, 60),
    ("year", "Past year", 7 * 1440, 53),
];
/// The most rows that a page reads. One agent's are scattered, and so cost more each.
const ROWS: u64 = 100_000;
const AGENT_ROWS: u64 = 20_000;
const DEEP_FACTOR: u64 = 20;

pub struct Period {
    pub name: &'static str,
    pub since: DateTime<Utc>,
    pub step: TimeDelta,
    pub steps: i32,
    pub max_rows: u64,
}

/// The result of `audit_range`.
#[derive(Deserialize)]
pub struct Range {
    pub first_seq: Option<i64>,
    pub cut_at: Option<DateTime<Utc>>,
}

impl Period {
    /// The period ends with the step that is under way.
    pub fn of(person: &Person, default: &str) -> Result<Self> {
        let fields = &person.fields;
        let asked = fields.get("period").unwrap_or(default);
        let (name, _, minutes, steps) = (PERIODS.into_iter())
            .find(|(name, ..)| name.eq_ignore_ascii_case(asked))
            .ok_or_else(|| Error::bad_argument("period is not hour, day, week, month or year"))?;
        let (step, now) = (TimeDelta::minutes(minutes), person.status.now.timestamp());
        let last_start = DateTime::UNIX_EPOCH + TimeDelta::seconds(now - now % step.num_seconds());
        let rows = fields.get("agent").map_or(ROWS, |_| AGENT_ROWS);
        Ok(Self {
            name,
            since: last_start - step * (steps - 1),
            step,
            steps,
            max_rows: fields.get("deep").map_or(rows, |_| rows * DEEP_FACTOR),
        })
    }

    pub fn select(&self) -> Markup {
        html! {
            label {
                "Period"
                select name="period" {
                    @for (name, label, ..) in PERIODS { option value=(name) selected[name == self.name] { (label) } }
                }
            }
        }
    }

    /// `function` is the report in SQL, which reads the whole period.
    pub fn cut_notice(&self, range: &Range, fields: &Fields, page: &str, function: &str) -> Markup {
        html! {
            @if let Some(at) = range.cut_at {
                p.notice {
                    "This counts only the newest " (text::count(self.max_rows, "row")) " of the period, back to "
                    (text::full_time(at)) ". "
                    @if fields.get("deep").is_none() {
                        a href=(fields.link(page, &[("deep", "1")])) { "Read " (DEEP_FACTOR) " times as many" }
                    } @else {
                        "In SQL, " code { "pg_policy." (function) "()" } " reads them all."
                    }
                }
            }
        }
    }
}
