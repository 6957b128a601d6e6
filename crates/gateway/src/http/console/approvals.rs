//! The approvals that are in force: tool grants, standing approvals, and those not used yet.

use axum::Extension;
use chrono::{DateTime, Utc};
use maud::{Markup, html};
use serde::Deserialize;
use uuid::Uuid;

use super::frame::PageResult;
use super::session::{Person, SignedIn};
use super::{inbox, text};

const PAGE_ROWS: usize = 50;

#[derive(Deserialize)]
struct Approval {
    request_id: String,
    kind: String,
    user_id: String,
    tool_name: String,
    reason: String,
    expires_at: DateTime<Utc>,
    approved_by: Vec<String>,
    max_rows: Option<u64>,
    /// Only a standing approval has this.
    rows_used: Option<u64>,
}

pub async fn show(Extension(person): SignedIn) -> PageResult {
    let before = person.fields.parsed::<Uuid>("before", "a request's id")?;
    let before = before.map(|id| id.to_string());
    let sql = "SELECT pg_policy.console_approvals($1, $2)";
    let all: Vec<Approval> = person.ask(sql, &[before.as_deref()]).await?;
    let content = html! {
        .heading {
            div { h1 { "In force" } p.quiet { "What agents may do now because a person approved it." } }
            (inbox::views("approvals"))
        }
        @if all.is_empty() {
            .card.empty { h2 { "No approval is in force" } p.quiet { "Tool grants, standing approvals and unused approvals show up here." } }
        } @else {
            .card.flush.arming {
                table.approvals {
                    thead { tr { th { "Agent" } th { "May" } th { "Approved by" } th { "Until" } th { span.unseen { "End" } } } }
                    tbody { @for approval in all.iter().take(PAGE_ROWS) { (approval.row(&person)) } }
                }
            }
        }
        @if all.len() > PAGE_ROWS {
            .actions { a.button href={ "approvals?before=" (all[PAGE_ROWS - 1].request_id) } { "Older" } }
        }
    };
    Ok(person.page("./", "In force", content))
}

impl Approval {
    fn row(&self, person: &Person) -> Markup {
        let reason: String = self.reason.chars().take(200).collect();
        html! {
            tr {
                td { strong { (text::line(&self.user_id)) } }
                td.wide {
                    a.wraps href={ "requests/" (self.request_id) } {
                        @match (&*self.kind, self.rows_used) {
                            ("tool", _) => { "Use " (text::line(&self.tool_name)) }
                            (_, Some(used)) => {
                                "Standing: " (model::grouped(used)) " of " (text::count(self.max_rows.unwrap_or(0), "row")) " used"
                            }
                            _ => { "Run " (text::line(&self.tool_name)) " once" }
                        }
                    }
                    div.quiet { (text::line(&reason)) }
                }
                td { span.narrow.quiet { "by " } (text::line(&self.approved_by.join(", "))) }
                td { span.narrow.quiet { "until " } (text::time(self.expires_at)) }
                td.end {
                    form method="post" action="approvals" {
                        (person.form_field())
                        button name="revoke" value=(self.request_id) { "Revoke" }
                    }
                }
            }
        }
    }
}

/// One that was used just before has a page that says so.
pub async fn revoke(Extension(person): SignedIn) -> PageResult {
    let id = inbox::request_id(person.fields.get("revoke").unwrap_or_default())?;
    let sql = "SELECT to_json(pg_policy.console_revoke($1, $2))";
    Ok(match person.ask(sql, &[Some(&id)]).await? {
        true => person.place.redirect("approvals"),
        false => person.place.redirect(&format!("requests/{id}")),
    })
}
