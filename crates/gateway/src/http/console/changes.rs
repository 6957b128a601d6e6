//! What agents' writes changed: a search, and each change with its rows.

use std::collections::BTreeMap;

use axum::Extension;
use axum::extract::Path;
use axum::response::IntoResponse;
use chrono::{DateTime, TimeDelta, Utc};
use maud::{Markup, html};
use model::Obstacle;
use pgclient::error::{Error, NOT_FOUND, Result};
use uuid::Uuid;

use super::fields::Fields;
use super::frame::{self, PageResult};
use super::session::{Person, SignedIn};
use super::{diff, text};
use crate::changes::{self, Change, Table};
use crate::http::response::status_of;
use crate::json;

pub const PAGE_CHANGES: usize = 50;

#[derive(Default)]
pub struct Search<'a> {
    pub agent: Option<&'a str>,
    pub since: Option<DateTime<Utc>>,
    pub until: Option<DateTime<Utc>>,
    pub table: Option<Table>,
    /// A key, as JSON.
    pub row: Option<String>,
}

impl<'a> Search<'a> {
    async fn of(person: &'a Person) -> Result<Self> {
        let (fields, policy) = (&person.fields, &person.app.gateway.policy);
        let table = match fields.get("table") {
            Some(name) => Some(Table::among(
                policy.ask(Table::QUERY, &[Some(name)]).await?,
                name,
            )?),
            None => None,
        };
        let row = fields
            .get("row")
            .map(|row| changes::row_key(row, table.as_ref()));
        Ok(Self {
            agent: fields.get("agent"),
            since: fields.time("since")?,
            until: fields.time("before")?.or(fields.time("until")?),
            row: row.transpose()?,
            table,
        })
    }

    /// Newest first. One more than a page tells that this is not the last.
    pub async fn run(&self, person: &Person) -> Result<Vec<Change>> {
        let [since, until] = [self.since, self.until].map(|at| at.map(|at| at.to_rfc3339()));
        let limit = (PAGE_CHANGES + 1).to_string();
        let parameters = [
            self.agent,
            since.as_deref(),
            until.as_deref(),
            self.table.as_ref().map(|table| &*table.oid),
            self.row.as_deref(),
            Some(&*limit),
        ];
        let sql = "SELECT pg_policy.console_changes($1, $2, $3, $4, $5, $6, $7)";
        person.ask(sql, &parameters).await
    }

    /// The change's page, opened at the row that was sought.
    fn link(&self, change: &Change) -> String {
        let path = format!("changes/{}", change.log_id);
        let table = self.table.as_ref().map_or("", |table| &table.name);
        match &self.row {
            Some(row) => Fields::default().link(&path, &[("table", table), ("row", row)]),
            None => path,
        }
    }

    pub fn list(&self, changes: &[Change]) -> Markup {
        html! {
            .card.flush {
                table.changes {
                    thead { tr { th { "Time" } th { "Agent" } th { "Statement" } th { "Rows" } th { "State" } } }
                    tbody {
                        @for change in changes.iter().take(PAGE_CHANGES) {
                            tr {
                                td { a href=(self.link(change)) { (text::time(change.changed_at)) } }
                                td { (text::line(&change.user_id)) }
                                td.wide {
                                    @match &change.statement {
                                        // Line ends stay in sight, since they end a comment.
                                        Some(sql) => (text::code(&Vec::from_iter(sql.trim().lines().map(str::trim_ascii)).join(" ⏎ "))),
                                        None => span.quiet { "No longer kept" },
                                    }
                                }
                                td.wide { (counts(&change.rows_by_table, text::code)) }
                                td { (state(change)) }
                            }
                        }
                    }
                }
            }
        }
    }
}

pub async fn search(Extension(person): SignedIn) -> PageResult {
    let fields = &person.fields;
    let found = found(&person).await;
    let content = html! {
        .heading { div { h1 { "Changes" } p.quiet { "What agents have written, newest first. Times are in UTC." } } }
        form.filters.search action="changes" {
            @for (name, label, example) in [("agent", "Agent", "Any"), ("table", "Table", "Any"), ("row", "Row", "id=5")] {
                label { (label) input name=(name) value=[fields.get(name)] placeholder=(example) autocapitalize="off"; }
            }
            @for (name, label) in [("since", "Since"), ("until", "Until")] {
                label { (label) input type="datetime-local" name=(name) value=[fields.get(name)]; }
            }
            button { "Find" }
        }
        @match &found { Ok(found) => (found), Err(error) => (frame::alert(error)) }
    };
    let page = person.page("changes", "Changes", content);
    Ok(match found {
        Ok(_) => page,
        Err(error) => (status_of(&error), page).into_response(),
    })
}

async fn found(person: &Person) -> Result<Markup> {
    let (fields, search) = (&person.fields, Search::of(person).await?);
    let changes = search.run(person).await?;
    // Changes of the same microsecond are then shown twice, and none is skipped.
    let older =
        (changes.get(PAGE_CHANGES)).map(|next| next.changed_at + TimeDelta::microseconds(1));
    Ok(html! {
        @if changes.is_empty() {
            .card.empty {
                h2 { "No change matches" }
                p.quiet { "A change is kept for each write of a bound role, once it has committed." }
            }
        } @else {
            (search.list(&changes))
            .actions.pager {
                @if let (Some(agent), Some(since)) = (search.agent, search.since) {
                    (undo_since(person, agent, since, "Undo all that this agent did since then…"))
                } @else {
                    span.quiet.small { "To undo all since a time, fill in Agent and Since." }
                }
                @if fields.get("before").is_some() { a.button href=(fields.link("changes", &[("before", "")])) { "Newest" } }
                @if let Some(at) = older { a.button href=(fields.link("changes", &[("before", &at.to_rfc3339())])) { "Older" } }
            }
        }
    })
}

pub async fn find(person: &Person, id: &str) -> Result<Change> {
    let unknown = || Error::new(NOT_FOUND, "there is no such change");
    let id = Uuid::try_parse(id).map_err(|_| unknown())?.to_string();
    let sql = "SELECT pg_policy.console_changes($1, log_id => $2)";
    let mut found: Vec<Change> = person.ask(sql, &[Some(&id)]).await?;
    found.pop().ok_or_else(unknown)
}

pub async fn show(Extension(person): SignedIn, Path(id): Path<String>) -> PageResult {
    let change = find(&person, &id).await?;
    let (id, agent) = (&change.log_id, &change.user_id);
    let path = format!("changes/{id}");
    let rows = diff::paged(&person, id, &path, "pg-policy changes show").await?;
    let content = html! {
        .heading { div { h1 { "Change" } p.quiet { (text::code(id)) } } }
        article.card.change {
            header {
                h2 {
                    a href=(Fields::default().link("changes", &[("agent", agent)])) { (text::line(agent)) }
                    span.quiet { " at " (text::full_time(change.changed_at)) }
                }
                (state(&change))
            }
            @match &change.statement {
                _ if json::text(&change).len() > text::SHOWN_BYTES => {
                    p.notice { "Its text is too long for the console. To read it: " code { "pg-policy changes show " (id) } }
                }
                Some(statement) => { (text::statement(statement)) (text::parameters(change.parameters.as_deref())) }
                None => p.quiet { "Its statement is no longer kept." },
            }
            dl.facts {
                dt { "Rows" } dd { (counts(&change.rows_by_table, |table| diff::table_link(&path, table))) }
                dt { "Record" }
                dd {
                    a href={ "activity/" (id) } { "See the decision" }
                    @if let Some(request) = &change.request_id { " · " a href={ "requests/" (request) } { "See its approval" } }
                }
            }
            (rows)
            footer.actions {
                @if let Some(name) = &change.undone_by {
                    p { "Undone by " strong { (text::line(name)) } }
                } @else if let Some(obstacle) = change.obstacle {
                    p { "It cannot be undone: " (obstacle.reason()) "." }
                } @else {
                    span.quiet.small { "A dry run comes first." }
                    (undo_since(&person, agent, change.changed_at, "Undo this and the agent's later changes…"))
                    form method="post" action="undo" {
                        (person.form_field())
                        button.primary name="change" value=(id) { "Undo this change…" }
                    }
                }
            }
        }
    };
    Ok(person.page("changes", "Change", content))
}

fn undo_since(person: &Person, agent: &str, since: DateTime<Utc>, label: &str) -> Markup {
    html! {
        form method="post" action="undo" {
            (person.form_field())
            input type="hidden" name="agent" value=(agent);
            button name="since" value=(since.to_rfc3339()) { (label) }
        }
    }
}

pub fn counts(rows_by_table: &BTreeMap<String, u64>, name: impl Fn(&str) -> Markup) -> Markup {
    html! {
        ul.plain {
            @for (table, rows) in rows_by_table { li { (model::grouped(*rows)) " in " (name(table)) } }
            @if rows_by_table.is_empty() { li.quiet { "None counted" } }
        }
    }
}

fn state(change: &Change) -> Markup {
    html! {
        @match change.obstacle {
            None => span.badge.allow { "undoable" },
            Some(Obstacle::Undone) => span.badge { "undone" },
            Some(obstacle) => span.badge.hold title=(obstacle.reason()) { "not undoable" },
        }
    }
}
