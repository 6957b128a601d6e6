//! The rows of a change or a rehearsal, before and after, a page at a time.

use maud::{Markup, html};
use model::{Cell, RowDiff};
use pgclient::error::Result;
use serde::Deserialize;

use super::fields::Fields;
use super::session::Person;
use super::text;
use crate::json;

const PAGE_ROWS: u64 = 50;
const PREVIEW_ROWS: u64 = 5;

/// The result of `console_rows`.
#[derive(Deserialize)]
struct Page {
    /// Of the rows that pass the filter.
    total: u64,
    rows: Vec<RowDiff>,
}

/// The first few rows, with a link to the page at `path`.
pub async fn preview(person: &Person, id: &str, path: &str) -> Result<Markup> {
    let sql = "SELECT pg_policy.console_rows($1, $2, 0, $3)";
    let limit = PREVIEW_ROWS.to_string();
    let page: Page = person.ask(sql, &[Some(id), Some(&limit)]).await?;
    Ok(html! {
        (page.tables())
        @if page.total > page.rows.len() as u64 || page.is_cut() {
            p.small { a href={ (path) "#rows" } { "See all " (text::count(page.total, "row")) } }
        }
    })
}

/// The rows that the fields ask for, on the page at `path`. `command` prints them whole.
pub async fn paged(person: &Person, id: &str, path: &str, command: &str) -> Result<Markup> {
    let fields = &person.fields;
    let from = u64::from(fields.parsed::<u32>("from", "a whole number")?.unwrap_or(0));
    let [table, row, new] = ["table", "row", "new"].map(|name| fields.get(name));
    json::check_storable(row.unwrap_or_default())?;
    let sql = "SELECT pg_policy.console_rows($1, $2, $3, $4, $5, $6, $7::text IS NOT NULL)";
    let (first, limit) = (from.to_string(), PAGE_ROWS.to_string());
    let parameters = [Some(id), Some(&*first), Some(&*limit), table, row, new];
    let page: Page = person.ask(sql, &parameters).await?;
    let end = from + page.rows.len() as u64;
    let is_filtered = table.or(row).or(new).is_some();
    let link = |from: u64| fields.link(path, &[("from", &from.to_string())]) + "#rows";
    Ok(html! {
        @if page.total > 0 || is_filtered {
            #rows .heading {
                p.quiet {
                    @if page.rows.is_empty() {
                        "No rows here"
                    } @else {
                        "Rows " (model::grouped(from + 1)) " to " (model::grouped(end)) " of " (model::grouped(page.total))
                    }
                    @if let Some(table) = table { " in " (text::code(table)) }
                    @if let Some(row) = row { " with " (text::code(row)) }
                    @if new.is_some() { " that the earlier approval did not cover" }
                    @if is_filtered { " · " a href={ (path) "#rows" } { "Show all" } }
                }
                .actions {
                    @if from > 0 { a.button href=(link(from.min(page.total).saturating_sub(PAGE_ROWS))) { "Previous" } }
                    @if end < page.total { a.button href=(link(end)) { "Next" } }
                }
            }
            (page.tables())
            @if page.is_cut() {
                p.quiet.small { "Long values are cut at “…”. To read them whole: " code { (command) " " (id) " --json" } }
            }
        }
    })
}

/// A table's name, as a link to its rows on the page at `path`.
pub fn table_link(path: &str, table: &str) -> Markup {
    html! { a href={ (Fields::default().link(path, &[("table", table)])) "#rows" } { (text::code(table)) } }
}

impl Page {
    fn is_cut(&self) -> bool {
        let mut cells = self.rows.iter().flat_map(|row| &row.cells);
        cells.any(|cell| cell.is_cut)
    }

    /// A trigger's rows may alternate with the statement's, so like is put with like.
    fn tables(&self) -> Markup {
        let mut groups: Vec<Vec<&RowDiff>> = Vec::new();
        for row in &self.rows {
            match groups.iter_mut().find(|group| are_alike(group[0], row)) {
                Some(group) => group.push(row),
                None => groups.push(vec![row]),
            }
        }
        let mut cells = self.rows.iter().flat_map(|row| &row.cells);
        html! {
            @for group in groups { (table(&group)) }
            @if cells.any(|cell| cell.is_hidden) { p.quiet.small { (Cell::HIDDEN_NOTE) } }
        }
    }
}

fn are_alike(one: &RowDiff, other: &RowDiff) -> bool {
    (&one.relation, &one.operation) == (&other.relation, &other.operation)
        && (one.cells.iter().map(|cell| &cell.column))
            .eq(other.cells.iter().map(|cell| &cell.column))
}

/// The columns that change come straight after the key, so that they need no scrolling.
fn table(rows: &[&RowDiff]) -> Markup {
    let first = rows[0];
    let changes = |column: usize| {
        rows.iter()
            .any(|row| row.cells[column].changed_to.is_some())
    };
    let mut columns = Vec::from_iter(0..first.cells.len());
    columns.sort_by_key(|&column| (!first.cells[column].is_key, !changes(column)));
    let has_new = rows.iter().any(|row| row.is_new);
    html! {
        figure.diff data-operation=(first.operation) {
            figcaption.sentence { (model::verb(&first.operation)) " " (text::code(&first.relation)) }
            div tabindex="0" {
                table {
                    thead {
                        tr {
                            @if has_new { th { "Earlier approval" } }
                            @for &column in &columns { th { (text::code(&first.cells[column].column)) } }
                        }
                    }
                    tbody {
                        @for row in rows {
                            tr {
                                @if row.is_new {
                                    td { span.badge.hold { "not covered" } }
                                } @else if has_new {
                                    td {}
                                }
                                @for &column in &columns { (cell(&row.cells[column])) }
                            }
                        }
                    }
                }
            }
        }
    }
}

fn cell(cell: &Cell) -> Markup {
    html! {
        td.key-column[cell.is_key].withheld[cell.is_hidden] {
            @match &cell.changed_to {
                Some(after) => { del { (text::code(&cell.value)) } " → " ins { (text::code(after)) } }
                None => (text::code(&cell.value)),
            }
        }
    }
}
