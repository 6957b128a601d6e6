//! Whether a query shows other sessions' statements. All principals share the other database's role,
//! and the server shows a role the statements of all its sessions.

use engine::Json;

use super::facts::Facts;
use super::plan::Plan;
use crate::json::Jsonb;
use crate::pg::process;
use crate::pg::tree::Mentions;

const VIEWS: [&str; 2] = ["pg_stat_activity", "pg_stat_statements"];
const FUNCTIONS: [&str; 3] = [
    "pg_stat_get_activity",
    "pg_stat_get_backend_activity",
    "pg_stat_statements",
];
/// A scan beneath one of these lists all of its columns, and the node itself those that are used.
const PROJECTING_NODES: [&str; 4] = ["Aggregate", "Hash Join", "Merge Join", "Nested Loop"];

pub fn is_view(name: &str) -> bool {
    VIEWS.contains(&name)
}

pub fn is_shown(mentions: &Mentions, planned: Option<&(Plan, Facts)>) -> bool {
    let is_called = |mentions: &Mentions| {
        let functions = mentions.functions.iter().filter_map(|name| name.last());
        functions
            .chain(&mentions.fields)
            .any(|name| FUNCTIONS.contains(&&**name))
    };
    let Some((plan, facts)) = planned else {
        return is_called(mentions) || mentions.relations.iter().any(|(_, it)| is_view(&it.name));
    };
    let mut in_views = facts.functions().filter(|function| function.is_in_view);
    let is_reached = is_called(&plan.mentions)
        || in_views.any(|function| FUNCTIONS.contains(&&*function.name))
        || facts.relations.iter().any(|it| is_view(&it.bare_name));
    // Only the server's own views are known to call the statement's column `query`.
    let is_all_built_in = facts
        .relations
        .iter()
        .all(|relation| relation.name.starts_with("pg_catalog."))
        && (mentions.functions.iter())
            .flat_map(|name| facts.functions_named(name))
            .all(|function| function.is_built_in);
    is_called(mentions) || is_reached && (plan.uses_query_column || !is_all_built_in)
}

/// Whether a plan puts any column named `query` to use.
pub fn uses_query_column(explained: Jsonb<'_>) -> bool {
    let text = |node: Jsonb<'_>, key, wanted: &[&str]| {
        let value = node.field(key).and_then(|value| value.as_str());
        value.is_some_and(|value| wanted.contains(&value))
    };
    let mut left = vec![(explained, false)];
    while let Some((value, is_projected)) = left.pop() {
        process::check_for_interrupts();
        let mut words = (value.as_str().unwrap_or_default())
            .split(|letter: char| !letter.is_alphanumeric() && letter != '_');
        if words.any(|word| word == "query") {
            return true;
        }
        let lists_unused = is_projected
            && text(value, "Node Type", &["Function Scan"])
            && text(value, "Parent Relationship", &["Outer", "Inner"]);
        let projects = text(value, "Node Type", &PROJECTING_NODES);
        left.extend(value.items().map(|item| (item, is_projected)));
        let members = value
            .members()
            .filter(|(key, _)| !lists_unused || *key != b"Output");
        left.extend(members.map(|(_, member)| (member, projects)));
    }
    false
}
