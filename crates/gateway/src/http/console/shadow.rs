//! What `enforce` would have stopped, by rule and agent.

use axum::Extension;
use chrono::{DateTime, Utc};
use maud::{Markup, html};
use serde::Deserialize;
use serde_json::json;

use super::frame::PageResult;
use super::period::{Period, Range};
use super::session::SignedIn;
use super::text;

const MOST_GROUPS: usize = 500;

#[derive(Deserialize)]
struct Report {
    groups: Vec<Group>,
    range: Range,
}

#[derive(Deserialize)]
struct Group {
    rule: Option<String>,
    user_id: String,
    verdict: String,
    calls: u64,
    tools: Vec<String>,
    reason: Option<String>,
    last_at: DateTime<Utc>,
    last_log_id: String,
}

pub async fn show(Extension(person): SignedIn) -> PageResult {
    let (fields, period) = (&person.fields, Period::of(&person, "week")?);
    let arguments = json!({
        "since": period.since,
        "agent": fields.get("agent"),
        "row_limit": MOST_GROUPS + 1,
        "max_rows": period.max_rows,
    });
    let Report { mut groups, range } = person.report("shadow", arguments).await?;
    let has_more = groups.len() > MOST_GROUPS;
    groups.truncate(MOST_GROUPS);
    groups.sort_by(|a, b| a.rule.cmp(&b.rule));
    let mut rules: Vec<_> = groups.chunk_by(|a, b| a.rule == b.rule).collect();
    rules.sort_by_key(|groups| std::cmp::Reverse(calls(groups)));
    let content = html! {
        .heading {
            div {
                h1 { "Shadow report" }
                p.quiet { "Calls that ran, but that " code { "enforce" } " would have stopped. Times are in UTC." }
            }
        }
        form.filters action="shadow" {
            (period.select())
            label { "Agent" input name="agent" value=[fields.get("agent")] placeholder="Any" autocapitalize="off"; }
            button { "Filter" }
        }
        (period.cut_notice(&range, fields, "shadow", "shadow_report"))
        @if has_more { p.notice { "Only the " (MOST_GROUPS) " lines with the most calls are shown." } }
        @for groups in &rules { (rule(groups)) }
        @if rules.is_empty() {
            .card.empty {
                h2 { "Nothing to report" }
                p.quiet { "It lists calls that were let through in mode " code { "log_only" } " or " code { "guide" } "." }
            }
        }
    };
    Ok(person.page("shadow", "Shadow report", content))
}

fn calls(groups: &[Group]) -> u64 {
    groups.iter().map(|group| group.calls).sum()
}

fn rule(groups: &[Group]) -> Markup {
    html! {
        section.card.flush {
            header {
                h2 { @match &groups[0].rule { Some(rule) => (text::line(rule)), None => "Without a rule" } }
                span.quiet { (text::count(calls(groups), "call")) }
            }
            table.groups {
                thead { tr { th { "Agent" } th { "Verdict" } th.number { "Calls" } th { "Tools and reason" } th { "Latest" } } }
                tbody {
                    @for group in groups {
                        tr {
                            td { (text::line(&group.user_id)) }
                            td { (text::badge(&group.verdict)) }
                            td.number { (text::number(group.calls)) span.narrow { @if group.calls == 1 { " call" } @else { " calls" } } }
                            td.wide {
                                @for tool in &group.tools { (text::code(tool)) " " }
                                @if let Some(reason) = &group.reason { .quiet { (text::line(reason)) } }
                            }
                            td { a href={ "activity/" (group.last_log_id) } { (text::time(group.last_at)) } }
                        }
                    }
                }
            }
        }
    }
}
