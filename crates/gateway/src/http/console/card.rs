//! One request, with all that an approver needs to answer it.

use chrono::{DateTime, TimeDelta, Utc};
use maud::{Markup, html};
use model::{Impact, Operation};
use serde::Deserialize;
use serde_json::value::RawValue;

use super::session::Person;
use super::text;
use crate::json;

/// In a list, a longer text is not shown, and so cannot be approved from there.
const LISTED_BYTES: usize = 4000;
const LISTED_LINES: usize = 40;
/// The same limit on a request's own page, where marks can make a text 25 times as long.
const SHOWN_BYTES: usize = 256 << 10;

#[derive(Deserialize)]
pub struct Card {
    request: Request,
    /// The decision that opened a hold.
    log_id: Option<String>,
    rules: Vec<String>,
}

#[derive(Deserialize)]
pub struct Request {
    pub request_id: String,
    pub status: String,
    kind: String,
    user_id: String,
    tool_name: String,
    reason: String,
    created_at: DateTime<Utc>,
    expires_at: DateTime<Utc>,
    principal_type: String,
    action_type: String,
    resource_type: String,
    resource_id: String,
    statement: Option<String>,
    parameters: Option<Vec<Box<RawValue>>>,
    arguments: Option<json::Object>,
    impact: Option<Impact>,
    row_ceiling: Option<u64>,
    resolved_by: Option<String>,
    resolved_at: Option<DateTime<Utc>>,
    note: Option<String>,
    closed: Option<String>,
}

impl Card {
    pub fn render(&self, person: &Person, is_listed: bool) -> Markup {
        let request = &self.request;
        let (id, is_pending) = (&request.request_id, request.status == "pending");
        let bytes = request.text_bytes();
        let is_huge = bytes > SHOWN_BYTES;
        let is_withheld =
            is_huge || is_listed && (bytes > LISTED_BYTES || request.lines() > LISTED_LINES);
        html! {
            article.card.request id=(id) data-pending[is_pending] aria-labelledby={ "title-" (id) } {
                header {
                    h2 id={ "title-" (id) } { (request.headline()) }
                    @if is_pending {
                        span.left data-expires=(request.expires_at.timestamp_millis()) {
                            (time_left(request.expires_at - person.status.now))
                        }
                    }
                }
                @if is_huge {
                    p.notice { "Its text is too long for the console. To read it: " code { "pg-policy requests show " (id) } }
                } @else if is_withheld {
                    p.notice { "Its text is too long for this list." }
                } @else {
                    (request.input())
                }
                dl.facts {
                    @if let Some(impact) = &request.impact { (impact_fields(impact, request.row_ceiling)) }
                    @if request.impact.is_none() && (request.resource_type != "*" || request.resource_id != "*") {
                        dt { "On" } dd { (text::line(&request.resource_type)) " " (text::code(&request.resource_id)) }
                    }
                    dt { @match &*request.kind { "tool" => "Its reason", "hold" => "Rule", _ => "Why" } }
                    dd {
                        @for rule in &self.rules { span.rule { (text::code(rule)) } " " }
                        div { (text::line(&request.reason)) }
                    }
                    dt { "If approved" } dd { (request.consequence()) }
                    dt { "Asked" }
                    dd {
                        (text::full_time(request.created_at))
                        @if let Some(log_id) = &self.log_id { " · " a href={ "activity/" (log_id) } { "See the decision" } }
                    }
                }
                footer {
                    @if !is_pending {
                        p { (request.answer()) }
                    } @else {
                        form.resolve method="post" action={ "requests/" (id) } {
                            (person.form_field())
                            // In a one-line field, Enter would press a button.
                            textarea name="note" rows="1" maxlength="2000" aria-label="Note"
                                placeholder="Note (a denied agent reads it)" {}
                            @if is_huge {
                                button.primary disabled { "Approve" }
                            } @else if is_withheld {
                                a.button href={ "requests/" (id) } { "Read it" }
                            } @else {
                                button.primary name="answer" value="approve" { "Approve" }
                            }
                            button name="answer" value="deny" { "Deny" }
                        }
                    }
                }
            }
        }
    }
}

impl Request {
    pub fn answer(&self) -> Markup {
        html! {
            (text::badge(&self.status))
            @if let Some(approver) = &self.resolved_by { " by " strong { (text::line(approver)) } }
            @if let Some(at) = self.resolved_at { " at " (text::full_time(at)) }
            @if let Some(note) = &self.note { ": " q { (text::line(note)) } }
            @if let Some(closed) = &self.closed { span.quiet { " · The approval has been " (closed) "." } }
        }
    }

    fn headline(&self) -> Markup {
        let acting_for = self
            .arguments
            .as_ref()
            .and_then(|all| all.get("acting_for"));
        let acting_for = acting_for.filter(|_| self.kind == "hold").map(|name| {
            let name = serde_json::from_str(name.get()).unwrap_or_else(|_| name.get().to_owned());
            name.chars().take(200).collect::<String>()
        });
        html! {
            @if self.principal_type != "agent" { span.quiet { (text::line(&self.principal_type)) " " } }
            (text::line(&self.user_id))
            span.quiet {
                @match &*self.kind { "tool" => " asks to use ", "definition" => " has changed ", _ => " wants to run " }
            }
            @if self.action_type != "tool" { span.quiet { (text::line(&self.action_type)) " " } }
            (text::line(&self.tool_name))
            @if let Some(name) = acting_for { span.quiet { " for " } (text::line(&name)) }
        }
    }

    fn input(&self) -> Markup {
        let title = match (&*self.kind, &self.statement) {
            ("definition", _) => "New definition",
            (_, Some(_)) => "Context",
            _ => "Arguments",
        };
        html! {
            @if let Some(statement) = &self.statement { (text::statement(statement)) }
            @if let Some(parameters) = &self.parameters {
                dl.members aria-label="Parameters" {
                    @for (number, value) in (1..).zip(parameters) { dt { code { "$" (number) } } dd { (text::code(value.get())) } }
                }
            }
            @if let Some(arguments) = self.arguments.as_ref().filter(|all| !all.is_empty()) {
                h3 { (title) }
                (text::members(arguments))
            }
        }
    }

    fn text_bytes(&self) -> usize {
        self.statement.as_ref().map_or(0, String::len)
            + json::text(&(&self.arguments, &self.parameters)).len()
    }

    fn lines(&self) -> usize {
        let lines = self.statement.iter().flat_map(|sql| sql.lines());
        lines.flat_map(|line| line.split('\r')).count()
    }

    fn consequence(&self) -> Markup {
        let is_statement = (self.impact.as_ref()).is_some_and(|impact| impact.measured.is_some());
        html! {
            @match (&*self.kind, self.row_ceiling) {
                ("tool", _) => { "It may use this tool until " (text::full_time(self.expires_at)) }
                ("definition", _) => "Agents are offered the tool again, with this definition",
                (_, Some(0)) => "It runs once, and writes nothing",
                (_, Some(rows)) => { "It runs once, with a ceiling of " strong { (text::count(rows, "row")) } }
                _ if is_statement => { "It runs once, with " strong { "no ceiling" } " on its rows" }
                _ => "This exact call runs once",
            }
        }
    }
}

fn impact_fields(impact: &Impact, row_ceiling: Option<u64>) -> Markup {
    html! {
        @if let Some(is_measured) = impact.measured {
            @if row_ceiling != Some(0) {
                dt { "Rows" }
                dd {
                    @match impact.rows {
                        Some(rows) => {
                            strong { (text::number(rows)) } " "
                            (text::badge(if is_measured { "measured" } else { "estimated" }))
                        }
                        None => "Unknown",
                    }
                    ul.plain {
                        @for (table, rows) in impact.rows_by_table.iter().flatten() {
                            li {
                                @match rows { Some(rows) => (text::number(*rows)), None => "an unknown number" }
                                " in " (text::code(table))
                            }
                        }
                    }
                }
            }
            dt { "Touches" } dd { (operations(&impact.operations)) }
        }
    }
}

pub fn operations(operations: &[Operation]) -> Markup {
    html! {
        ul.plain {
            @for operation in operations {
                li {
                    (text::line(&operation.statement_type))
                    @if let Some(relation) = &operation.relation { " " (text::code(relation)) }
                }
            }
        }
    }
}

/// `console.js` keeps it up to date, in the same words.
fn time_left(left: TimeDelta) -> String {
    match left.num_minutes() {
        ..1 => "under 1 min left".into(),
        minutes @ 1..60 => format!("{minutes} min left"),
        minutes @ 60..2880 => format!("{} h {} min left", minutes / 60, minutes % 60),
        minutes => format!("{} days left", minutes / 1440),
    }
}
