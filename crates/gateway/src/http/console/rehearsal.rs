//! What a request says of a held statement's rows, and of the runs before and after it.

use maud::{Markup, html};
use model::Impact;

use super::{diff, text};
use crate::changes::{Run, Runs};

const LISTED_LINES: usize = 10;
const STANDING_TIMES: [&str; 4] = ["15 minutes", "1 hour", "4 hours", "24 hours"];

fn link(run: &Run) -> Markup {
    html! {
        @if run.is_change {
            a href={ "changes/" (run.log_id) } { "See what it changed" }
        } @else {
            a href={ "activity/" (run.log_id) } { "See the run" }
        }
        @if let Some(status) = &run.status { " " (text::badge(status)) }
    }
}

pub fn repeat_notice(runs: &Runs) -> Markup {
    html! {
        @if let Some(run) = &runs.repeats {
            p.notice {
                strong { "This repeats a request that has just run" } ", at " (text::full_time(run.at))
                ". Approving it runs it again. " (link(run))
            }
        }
    }
}

/// What became of its approval.
pub fn run_fields(runs: &Runs) -> Markup {
    html! {
        @if let Some(run) = &runs.used_by { dt { "Used" } dd { (text::full_time(run.at)) " · " (link(run)) } }
        @if let Some(id) = &runs.replaced_by {
            dt { "Held again" }
            dd { "The run did more than was approved · " a href={ "requests/" (id) } { "See the new request" } }
        }
    }
}

/// Tells that the statement came with an approval which fell short. `path` is the request's page.
pub fn replacement_notice(impact: &Impact, path: &str) -> Markup {
    html! {
        @if let Some(earlier) = &impact.replaces {
            p.notice {
                "It was " a href={ "requests/" (earlier) } { "approved before" } ", but now "
                @match impact.differs {
                    Some(rows @ 1..) => {
                        "writes " a href={ (path) "?new=1#rows" } { (text::count(rows, "row")) } " that the approval did not cover."
                    }
                    _ => "does more than that approval covered.",
                }
            }
        }
    }
}

/// How many rows it writes. `path` is the page that has them, while they are kept.
pub fn row_fields(impact: &Impact, path: Option<&str>) -> Markup {
    let is_measured = impact.is_counted();
    html! {
        dt { "Rows" }
        dd {
            @match impact.rows {
                Some(rows) => {
                    strong { (model::grouped(rows)) } " "
                    (text::badge(if is_measured { "measured" } else { "estimated" }))
                }
                None => "Unknown",
            }
            @if let Some(rows) = impact.rows_at_least { " · at least " (model::grouped(rows)) }
            ul.plain {
                @for table in impact.tables() {
                    li {
                        @match table.rows { Some(rows) => (model::grouped(rows)), None => "an unknown number" }
                        " " (table.verb) " "
                        @if let Some(path) = path { (diff::table_link(path, table.relation)) } @else { (text::code(table.relation)) }
                        @if impact.stopped.is_some() { " before it was stopped" }
                    }
                }
            }
        }
    }
}

/// What its DDL locks and destroys, why its rows are not known, and whether it could be undone.
pub fn warning_fields(impact: &Impact, is_listed: bool) -> Markup {
    let most = if is_listed { LISTED_LINES } else { usize::MAX };
    html! {
        @for (heading, lines) in impact.ddl.iter().flat_map(|ddl| ddl.summary(most)) {
            dt { (heading) }
            dd { ul.plain.warning[heading == "Loses"] { @for line in lines { li { (text::line(&line)) } } } }
        }
        @if let Some(stop) = impact.stopped {
            dt { "Rehearsal" } dd.sentence { (stop.reason()) ". Its rows cannot be shown" }
        }
        @if let Some(undoing) = impact.undoing() {
            dt { "Undo" } dd.sentence.warning[impact.obstacle.is_some()] { (undoing) }
        }
        @if impact.reads_held { dt { "Reads" } dd { "What it reads needs approval too" } }
    }
}

/// The fields `max_rows` and `lasts`, which let an approval cover more than was shown.
pub fn terms(impact: &Impact, row_ceiling: Option<u64>) -> Markup {
    let standing = impact.standing_reach();
    html! {
        details.terms {
            summary { "Approve more than is shown" }
            // This keeps Enter in a field from approving.
            button hidden disabled {}
            label.inline {
                "For data that moves, cover any rows of these tables, up to"
                input type="number" name="max_rows" min="1";
            }
            @if let Some(reach) = standing {
                label.inline {
                    "For a batch or a migration, let it last for"
                    select name="lasts" {
                        option value="" { "one run" }
                        @for time in STANDING_TIMES { option { (time) } }
                    }
                }
                p.quiet.small {
                    "While it lasts, " (text::line(&reach)) ". The number above is its limit in all; left empty, that is "
                    (text::count(row_ceiling.unwrap_or(0), "row")) "."
                }
            }
        }
    }
}
