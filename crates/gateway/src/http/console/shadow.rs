//! What `enforce` would have stopped, by rule and agent.

use axum::Extension;
use chrono::{DateTime, Utc};
use maud::{Markup, html};
use serde::Deserialize;
use serde_json::json;

use super::fields::Fields;
use super::frame::PageResult;
use super::period::{Period, Range};
use super::session::SignedIn;
use super::text;

const MOST_GROUPS: usize = 500;
const DEFAULT_PERIOD: &str = "week";

#[derive(Deserialize)]
struct Report {
    groups: Vec<Group>,
    totals: Totals,
    range: Range,
}

/// Each call counts once here, however many rules would have stopped it.
#[derive(Deserialize)]
struct Totals {
    deny: u64,
    require_approval: u64,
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
    let (fields, period) = (&person.fields, Period::of(&person, DEFAULT_PERIOD)?);
    let arguments = json!({
        "since": period.since,
        "until": period.until,
        "agent": fields.get("agent"),
        "row_limit": MOST_GROUPS + 1,
        "max_rows": period.max_rows,
    });
    let Report {
        mut groups,
        totals,
        range,
    } = person.report("shadow", arguments).await?;
    let has_more = groups.len() > MOST_GROUPS;
    groups.truncate(MOST_GROUPS);
    groups.sort_by(|a, b| a.heading().cmp(&b.heading()));
    let mut rules: Vec<_> = groups.chunk_by(|a, b| a.heading() == b.heading()).collect();
    let links = Links {
        fields,
        range: &range,
    };
    rules.sort_by_key(|groups| std::cmp::Reverse(calls(groups)));
    let content = html! {
        .heading {
            div {
                h1 { "Shadow report" }
                p.quiet { "Calls that ran, but that " code { "enforce" } " would have stopped. Times are in UTC." }
            }
        }
        (period.choices(fields, "shadow"))
        form.filters action="shadow" {
            (period.inputs())
            label { "Agent" input name="agent" value=[fields.get("agent")] placeholder="Any" autocapitalize="off"; }
            button { "Filter" }
        }
        (period.cut_notice(&range, fields, "shadow", "shadow_report"))
        @if has_more { p.notice { "Only the " (MOST_GROUPS) " lines with the most calls are shown." } }
        @if !rules.is_empty() { (totals.render(&links)) }
        @for groups in &rules { (rule(groups, &links)) }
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

/// Leads from a count to its calls.
struct Links<'a> {
    fields: &'a Fields,
    range: &'a Range,
}

impl Links<'_> {
    fn to(&self, filters: &[(&str, &str)]) -> String {
        let kept = self.range.keep();
        let period = self.fields.get("period").unwrap_or(DEFAULT_PERIOD);
        let mut changes = vec![("period", period), ("enforced", "false")];
        changes.extend(kept.iter().map(|(name, value)| (*name, value.as_str())));
        changes.extend_from_slice(filters);
        self.fields.link("activity", &changes)
    }
}

impl Totals {
    fn render(&self, links: &Links<'_>) -> Markup {
        let totals = [
            ("", "Not enforced", self.deny + self.require_approval),
            ("require_approval", "Would be held", self.require_approval),
            ("deny", "Would be denied", self.deny),
        ];
        html! {
            .card {
                .totals {
                    @for (verdict, label, calls) in totals {
                        a href=(links.to(&[("verdict", verdict)])) { span { (label) } strong { (model::grouped(calls)) } }
                    }
                }
                p.quiet.small { "A call that several rules would have stopped counts once here, and under each of them below." }
            }
        }
    }
}

impl Group {
    /// A rule's effect may have changed during the period.
    fn heading(&self) -> (Option<&str>, &str) {
        (self.rule.as_deref(), &self.verdict)
    }

    fn link(&self, links: &Links<'_>) -> String {
        let cause = match &self.rule {
            Some(rule) => ("rule", rule.as_str()),
            None => ("reason", self.reason.as_deref().unwrap_or_default()),
        };
        links.to(&[
            cause,
            ("verdict", self.verdict.as_str()),
            ("agent", self.user_id.as_str()),
        ])
    }
}

fn rule(groups: &[Group], links: &Links<'_>) -> Markup {
    let ((name, verdict), total) = (groups[0].heading(), text::count(calls(groups), "call"));
    html! {
        section.card.flush {
            header {
                @if let Some(name) = name {
                    h2 { (text::line(name)) }
                    a.count href=(links.to(&[("rule", name), ("verdict", verdict)])) { (total) }
                } @else {
                    h2 { "Without a rule" }
                    span.count.quiet { (total) }
                }
            }
            table.groups {
                thead { tr { th { "Agent" } th { "Verdict" } th.number { "Calls" } th { "Tools and reason" } th { "Latest" } } }
                tbody {
                    @for group in groups {
                        tr {
                            td { (text::line(&group.user_id)) }
                            td { (text::badge(&group.verdict)) }
                            td.number { a href=(group.link(links)) { (model::grouped(group.calls)) span.narrow { @if group.calls == 1 { " call" } @else { " calls" } } } }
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
