//! One row of the log, with its policies' text, its approver and its outcomes.

use std::collections::{BTreeMap, BTreeSet};

use axum::Extension;
use axum::extract::Path;
use maud::{Markup, html};
use model::Operation;
use pgclient::error::{Error, NOT_FOUND};
use serde::Deserialize;
use serde_json::json;
use uuid::Uuid;

use super::card::{self, Request};
use super::entry::Entry;
use super::fields::Fields;
use super::frame::PageResult;
use super::session::SignedIn;
use super::text;
use crate::json;

#[derive(Deserialize)]
struct Report {
    entry: Entry,
    read_text: Option<String>,
    policies: Vec<Policy>,
    requests: Vec<Request>,
    outcomes: Vec<Entry>,
    outcomes_cut: bool,
}

#[derive(Deserialize)]
struct Policy {
    name: String,
    effect: String,
    apl: String,
    changed_by: String,
}

pub async fn show(Extension(person): SignedIn, Path(id): Path<String>) -> PageResult {
    let unknown =
        || Error::new(NOT_FOUND, "the log has no such row").hint("It may have been purged.");
    let log_id = Uuid::try_parse(&id).map_err(|_| unknown())?.to_string();
    let report: Option<Report> = person
        .report("decision", json!({ "log_id": log_id }))
        .await?;
    let report = report.ok_or_else(unknown)?;
    let entry = &report.entry;
    let is_decision = entry.kind == "decision";
    let title = if is_decision { "Decision" } else { "Log entry" };
    let content = html! {
        .heading { div { h1 { (title) } p.quiet { (text::full_time(entry.created_at)) } } }
        section.card { (summary(entry)) }
        @if let Some(statement) = &report.read_text {
            section.card {
                header { h2 { "Statement" } span.quiet { "Constants and aliases are left out" } }
                (text::block(statement))
            }
        }
        @for request in &report.requests {
            section.card {
                header { h2 { "Approval" } a href={ "requests/" (request.request_id) } { "See the request" } }
                p { (request.answer()) }
            }
        }
        @if !report.outcomes.is_empty() || is_decision && entry.decision.as_deref() == Some("allow") {
            section.card {
                h2 { "Outcome" }
                @for later in &report.outcomes { (outcome(later)) }
                @if report.outcomes.is_empty() { p.quiet { "None is recorded." } }
                @if report.outcomes_cut { p.quiet { "There may be more." } }
            }
        }
        @if let Some(version) = entry.policy_version {
            section.card {
                header { h2 { "Matched policies" } span.quiet { "As of version " (version) } }
                @for policy in &report.policies {
                    p {
                        (text::badge(&policy.effect)) " " strong { (text::line(&policy.name)) }
                        span.quiet { " written by " (text::line(&policy.changed_by)) }
                    }
                    (text::block(&policy.apl))
                }
                @if report.policies.is_empty() { p.quiet { "No policy matched." } }
            }
        }
        section.card { h2 { "Record" } (record(entry)) }
    };
    Ok(person.page("activity", title, content))
}

fn summary(entry: &Entry) -> Markup {
    html! {
        p.verdict { (entry.result()) }
        @for reason in &entry.reasons { p { (text::line(reason)) } }
        dl.facts {
            @if let Some(user) = &entry.user_id {
                dt { "Who" }
                dd { a href=(Fields::default().link("activity", &[("agent", user), ("kind", "all")])) { (text::line(user)) } }
            }
            @if let Some(tool) = &entry.tool_name { dt { "What" } dd { (text::line(tool)) } }
            @if let Some(operations) = entry.detail::<Vec<Operation>>("operations") {
                dt { "Touches" } dd { (card::operations(&operations)) }
                (columns(&operations))
            } @else if let Some(resource) = entry.resource() {
                dt { "On" } dd { (text::code(&resource)) }
            }
            @if let Some(session) = &entry.session_id { dt { "Session" } dd { (text::code(session)) } }
            @if let Some(mode) = &entry.mode { dt { "Mode" } dd { (text::code(mode)) } }
            @if let Some(id) = entry.detail::<String>("decision_id") {
                dt { "Outcome of" } dd { a href={ "activity/" (id) } { "An earlier decision" } }
            }
        }
        @match entry.detail::<json::Object>("context") {
            Some(context) => { @if !context.is_empty() { h3 { "Context that the log keeps" } (text::members(&context)) } }
            None => { h3 { "Details" } (text::members(&entry.details)) }
        }
    }
}

fn columns(operations: &[Operation]) -> Markup {
    let mut by_table = BTreeMap::<_, BTreeSet<_>>::new();
    for operation in operations {
        for column in operation.columns.iter().flatten() {
            let table = operation.relation.as_deref().unwrap_or_default();
            by_table.entry(table).or_default().insert(column);
        }
    }
    html! {
        @if !by_table.is_empty() {
            dt { "Columns" }
            dd {
                ul.plain {
                    @for (table, columns) in by_table {
                        li { (text::line(table)) ":" @for column in columns { " " (text::code(column)) } }
                    }
                }
            }
        }
    }
}

fn outcome(entry: &Entry) -> Markup {
    let by_table: BTreeMap<String, Option<u64>> = entry.detail("rows_by_table").unwrap_or_default();
    html! {
        p {
            (entry.result()) " " a href={ "activity/" (entry.log_id) } { (text::full_time(entry.created_at)) }
            @if let Some(rows) = entry.detail("rows") { " · " (text::count(rows, "row")) }
            @for (table, rows) in by_table {
                " · " @match rows { Some(rows) => (model::grouped(rows)), None => "an unknown number" }
                " in " (text::code(&table))
            }
            @if let (Some(id), true) = (entry.detail::<String>("decision_id"), entry.details.contains_key("change_hash")) {
                " · " a href={ "changes/" (id) } { "See the change" }
            }
        }
    }
}

fn record(entry: &Entry) -> Markup {
    html! {
        dl.facts {
            dt { "Row" } dd { (entry.seq) ", of kind " (text::code(&entry.kind)) }
            dt { "Id" } dd { code { (entry.log_id) } }
            dt { "Role" } dd { (text::code(&entry.db_role)) }
            @if let Some(hash) = &entry.input_hash { dt { "Input hash" } dd { (text::code(hash)) } }
            dt { "Row hash" } dd { (text::code(&entry.row_hash)) }
        }
    }
}
