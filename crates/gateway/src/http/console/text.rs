//! How values are shown. Whatever an agent could have written goes through `line`, `code` or a block.

use std::sync::LazyLock;

use chrono::{DateTime, Utc};
use maud::{Markup, html};
use regex::Regex;
use serde_json::value::RawValue;

use crate::{json, visible};

/// A page shows no longer text than this, since marks can make one 25 times as long.
pub const SHOWN_BYTES: usize = 256 << 10;

static CODE_POINT: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"⟨U\+[0-9A-F]+⟩").expect("it is valid"));
static EDGE_SPACE: LazyLock<Regex> = LazyLock::new(|| Regex::new("^ | $").expect("it is valid"));

pub fn line(text: &str) -> Markup {
    html! { bdi { (marked(&visible::line(text))) } }
}

/// What a person has typed, whose line breaks stay.
pub fn prose(text: &str) -> Markup {
    html! { bdi.prose { (marked(&visible::lines(text))) } }
}

/// A name or a value in which every space counts.
pub fn code(text: &str) -> Markup {
    html! { code.exact { (marked(&EDGE_SPACE.replace_all(&visible::line(text), "⟨U+0020⟩"))) } }
}

pub fn block(text: &str) -> Markup {
    html! { pre { code { (marked(&visible::lines(text))) } } }
}

/// Lines are numbered, or the end of a long `--` comment would pass for a line of its own.
pub fn statement(sql: &str) -> Markup {
    let sql = sql.replace("\r\n", "\n");
    html! {
        pre.numbered {
            // A lone carriage return ends a comment too.
            code { @for line in sql.split_inclusive(['\n', '\r']) { span { (marked(&visible::lines(line))) } } }
        }
    }
}

pub fn parameters(values: Option<&[Box<RawValue>]>) -> Markup {
    html! {
        @if let Some(values) = values {
            dl.members aria-label="Parameters" {
                @for (number, value) in (1..).zip(values) { dt { code { "$" (number) } } dd { (code(value.get())) } }
            }
        }
    }
}

/// Each member as its exact JSON, so that no number is rounded and no string passes for one.
pub fn members(object: &json::Object) -> Markup {
    html! {
        dl.members {
            @for (name, value) in object { dt { (code(name)) } dd { (code(value.get())) } }
        }
    }
}

fn marked(text: &str) -> Markup {
    let marks = CODE_POINT.find_iter(text).map(Some).chain([None]);
    html! {
        @for (plain, unseen) in CODE_POINT.split(text).zip(marks) {
            (plain)
            @if let Some(unseen) = unseen { mark { (unseen.as_str()) } }
        }
    }
}

pub fn time(at: DateTime<Utc>) -> Markup {
    html! { time datetime=(at.to_rfc3339()) { (at.format("%b %-d, %H:%M:%S")) } }
}

pub fn full_time(at: DateTime<Utc>) -> Markup {
    html! { time datetime=(at.to_rfc3339()) { (at.format("%Y-%m-%d %H:%M:%S UTC")) } }
}

pub fn count(value: u64, noun: &str) -> String {
    format!(
        "{} {noun}{}",
        model::grouped(value),
        if value == 1 { "" } else { "s" }
    )
}

/// A verdict, an effect or a status, in the colour of what it means.
pub fn badge(word: &str) -> Markup {
    let tone = match word {
        "allow" | "permit" | "approved" | "success" | "settled" | "committed" => "allow",
        "require_approval" | "pending" => "hold",
        "deny" | "forbid" | "denied" | "refused" | "error" => "deny",
        _ => "other",
    };
    html! { span.badge.(tone) { (line(&word.replace('_', " "))) } }
}
