//! The switches: freezing all agents or one, watching one in `log_only`, and who did so.

use axum::Extension;
use chrono::{DateTime, Utc};
use maud::{Markup, html};
use pgclient::error::Error;
use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use super::frame::PageResult;
use super::session::{ConsoleStatus, Person, SignedIn};
use super::text;

const HISTORY_ROWS: usize = 25;

/// What every page knows of them, besides the database's own mode and freeze.
#[derive(Deserialize, Serialize)]
pub struct Switches {
    /// The change that froze the database.
    freeze: Option<SettingChange>,
    frozen_agents: u64,
    unenforced_agents: u64,
    /// It changes whenever any switch does.
    pub version: Option<String>,
}

#[derive(Deserialize, Serialize)]
struct SettingChange {
    change_id: String,
    principal_id: Option<String>,
    key: String,
    value: Option<String>,
    changed_at: DateTime<Utc>,
    changed_by: String,
    reason: Option<String>,
}

#[derive(Deserialize)]
struct Record {
    principals: Vec<SettingChange>,
    history: Vec<SettingChange>,
}

pub fn banner(status: &ConsoleStatus) -> Markup {
    let switches = &status.switches;
    let agents = |count| text::count(count, "agent") + if count == 1 { " is" } else { " are" };
    html! {
        @if status.frozen {
            p.notice.deny {
                strong { "Frozen. " } "Agents can make only read-only calls."
                @if let Some(change) = &switches.freeze { br; (change.credit()) }
            }
        } @else if switches.frozen_agents > 0 {
            p.notice.deny { a href="freeze" { (agents(switches.frozen_agents)) " frozen." } }
        }
        @if status.mode != "enforce" {
            p.notice { "The mode is " code { (status.mode) } ": verdicts are recorded, but not enforced." }
        } @else if switches.unenforced_agents > 0 {
            p.notice { a href="freeze" { (agents(switches.unenforced_agents)) " only watched" } ": verdicts are recorded, but not enforced." }
        }
    }
}

pub async fn show(Extension(person): SignedIn) -> PageResult {
    let before = person.fields.parsed::<Uuid>("before", "a change's id")?;
    let before = before.map(|id| id.to_string());
    let sql = "SELECT pg_policy.console_switches($1, $2)";
    let record: Record = person.ask(sql, &[before.as_deref()]).await?;
    let content = html! {
        .heading #switches {
            div {
                h1 { "Freeze switch" }
                p.quiet { "Anyone here can freeze. Thawing, or changing a mode, needs scope " code { "admin" } "." }
            }
        }
        .split.even { (all_agents(&person)) (one_agent(&person)) }
        @if !record.principals.is_empty() {
            section.card.flush.arming {
                header { h2 { "Agents with a switch of their own" } }
                table.switches {
                    thead { tr { th { "Agent" } th { "Is" } th { "By whom, when and why" } th { span.unseen { "End" } } } }
                    tbody { @for change in &record.principals { (own_switch(&person, change)) } }
                }
            }
        }
        (history(&record.history))
    };
    Ok(person.page("freeze", "Freeze switch", content))
}

/// Each button keeps its place, so the second click of a double click lands on a disabled one.
fn all_agents(person: &Person) -> Markup {
    let status = &person.status;
    html! {
        form.card method="post" action="freeze" {
            (person.form_field())
            h2 { @if status.frozen { "Agents are frozen" } @else { "Agents are running" } }
            p { "While frozen, every call that is not read-only is denied, whatever the policies, the mode or an approval say." }
            (reason_field())
            .pair {
                button.danger name="frozen" value="true" disabled[status.frozen] { "Freeze all" }
                button.primary name="frozen" value="false" disabled[!status.frozen || !status.is_admin] { "Thaw" }
            }
            @if let Some(change) = &status.switches.freeze { p.notice.deny { "Frozen. " (change.credit()) } }
            @if status.mode != "enforce" { p.notice { "The mode is " code { (status.mode) } "." } }
        }
    }
}

fn one_agent(person: &Person) -> Markup {
    html! {
        form.card method="post" action="freeze" {
            (person.form_field())
            input type="hidden" name="is_for_one" value="true";
            h2 { "One agent" }
            label { "Agent" input name="agent" required maxlength="1024" value=[person.fields.get("agent")]; }
            (reason_field())
            .pair {
                button.danger name="frozen" value="true" { "Freeze it" }
                button name="mode" value="log_only" disabled[!person.status.is_admin] { "Only watch it" }
            }
            p.quiet.small { "Watching is mode " code { "log_only" } ": no rule stops that agent, and no column is masked for it." }
        }
    }
}

/// In a one-line field, Enter would press a button.
fn reason_field() -> Markup {
    html! { label { "Why (optional)" textarea name="reason" rows="1" maxlength="250" {} } }
}

fn own_switch(person: &Person, change: &SettingChange) -> Markup {
    let (agent, is_admin) = (change.principal_id.as_deref(), person.status.is_admin);
    html! {
        tr {
            td { strong { (text::line(agent.unwrap_or_default())) } }
            td { (change.badge()) }
            td.wide { (change.credit()) }
            td.end {
                form method="post" action="freeze" {
                    (person.form_field())
                    input type="hidden" name="is_for_one" value="true";
                    input type="hidden" name="agent" value=[agent];
                    @if change.key == "frozen" {
                        button name="frozen" value="false" disabled[!is_admin] { "Thaw" }
                    } @else {
                        button name="mode" value="shared" disabled[!is_admin] { "Remove" }
                    }
                }
            }
        }
    }
}

fn history(changes: &[SettingChange]) -> Markup {
    html! {
        @if !changes.is_empty() {
            section.card.flush {
                header { h2 { "History" } }
                table.history {
                    thead { tr { th { "For" } th { "Set to" } th { "By whom, when and why" } } }
                    tbody {
                        @for change in changes.iter().take(HISTORY_ROWS) {
                            tr {
                                td { @if let Some(agent) = &change.principal_id { strong { (text::line(agent)) } } @else { "All agents" } }
                                td { (change.badge()) }
                                td.wide { (change.credit()) }
                            }
                        }
                    }
                }
            }
        }
        @if changes.len() > HISTORY_ROWS {
            .actions { a.button href={ "freeze?before=" (changes[HISTORY_ROWS - 1].change_id) } { "Older" } }
        }
    }
}

impl SettingChange {
    fn badge(&self) -> Markup {
        let (word, tone) = match (&*self.key, self.value.as_deref()) {
            ("frozen", Some("on")) => ("frozen", "deny"),
            ("frozen", _) => ("thawed", "allow"),
            (_, None) => ("the shared mode", "other"),
            (_, Some("enforce")) => ("enforce", "allow"),
            (_, Some(mode)) => (mode, "hold"),
        };
        html! { span.badge.(tone) { (word) } }
    }

    fn credit(&self) -> Markup {
        html! {
            "By " (text::line(&self.changed_by)) " at " (text::full_time(self.changed_at))
            @if let Some(reason) = &self.reason { ": " q { (text::prose(reason)) } }
        }
    }
}

pub async fn switch(Extension(person): SignedIn) -> PageResult {
    let fields = &person.fields;
    let (agent, reason) = (fields.get("agent"), fields.get("reason"));
    // A blank name must not freeze everyone.
    if agent.is_none() && fields.get("is_for_one").or(fields.get("mode")).is_some() {
        return Err(Error::bad_argument("agent is missing")
            .hint("Type its id.")
            .into());
    }
    if let Some(mode) = fields.get("mode") {
        let sql = "SELECT to_json(pg_policy.console_set_mode($1, $2, nullif($3, 'shared'), $4))";
        let _: IgnoredAny = person.ask(sql, &[agent, Some(mode), reason]).await?;
    } else {
        let frozen = fields.parsed::<bool>("frozen", "true or false")?;
        let frozen = frozen.ok_or_else(|| Error::bad_argument("frozen is missing"))?;
        let sql = "SELECT to_json(pg_policy.set_frozen($1, $2, $3, $4))";
        let _: IgnoredAny = (person.ask(sql, &[Some(&frozen.to_string()), reason, agent])).await?;
    }
    Ok(person.place.redirect("freeze"))
}
