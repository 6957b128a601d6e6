//! Finds an action that was meant for SQL, but that SQL is never decided as.

use apl::{Pattern, Policy, Role, facts};

use super::mentions::{self, Subject};
use super::types::OWN_TYPE;
use super::{Severity, Suspicion, lexicon, shown};
use crate::names::{self, BUILT_IN_TOOLS};

const OWN_TOOL: &str = "if this is a tool of your own";
const SQL_TYPES: [&str; 4] = ["sql", "statement", "statement_type", "command"];

pub(super) fn suspicions(policy: &Policy) -> Vec<Suspicion> {
    let mut tools = mentions::of(policy);
    tools.retain(|mention| mention.subject == Subject::Tool);
    let is_named = |real: &str| {
        tools
            .iter()
            .any(|it| names::matches_tool(&it.written, real))
    };
    let found = tools.iter().filter_map(|mention| match &mention.written {
        Pattern::Exact(name) => {
            statement_as_tool(policy, name).or_else(|| near_miss(name, is_named))
        }
        Pattern::Glob { .. } => None,
    });
    found.chain(other_type(policy)).collect()
}

/// The type of statement that a text such as `DROP TABLE` starts with.
fn statement_type(text: &str) -> Option<&'static str> {
    let first = text.split(' ').next()?;
    (facts::STATEMENT_TYPES.into_iter()).find(|each| each.eq_ignore_ascii_case(first))
}

fn condition_on(statement_type: &str) -> String {
    let condition = format!("context.statement_type == {}", shown(statement_type));
    format!("leave the action out, and add `when {{ {condition} }}`")
}

/// Callers have tools called `delete`, and HTTP has a method called `DELETE`.
fn statement_as_tool(policy: &Policy, name: &str) -> Option<Suspicion> {
    let meant = statement_type(name)?;
    let is_on_sql = mentions::subject_of_scope(policy, Role::Resource)? != Subject::Resource;
    let severity = match (is_on_sql, name.starts_with(meant)) {
        (false, false) => return None,
        (true, false) => Severity::Absent,
        (false, true) if name == "DELETE" => Severity::Absent,
        (_, true) => Severity::Mistake,
    };
    let message = format!("SQL is decided as `execute_sql`, never as {}", shown(name));
    Some(Suspicion::mistake(name, message, &condition_on(meant), OWN_TOOL).graded(severity))
}

fn near_miss(name: &str, is_named: impl Fn(&str) -> bool) -> Option<Suspicion> {
    // Such a tool is another server's.
    if name.contains(['.', '/', ':']) || name.contains("__") {
        return None;
    }
    let written: String = names::squashed(name).collect();
    let is_other_language = written.starts_with("execute") && written.ends_with("ql");
    let mut known = BUILT_IN_TOOLS
        .iter()
        .flat_map(|&(tool, action)| [tool, action]);
    let (meant, severity) = known.find_map(|real| {
        let squashed = real.replace('_', "");
        if written == squashed.replace("postgresql", "postgres") {
            return Some((real, Severity::Mistake));
        }
        let is_near = written.len().abs_diff(squashed.len()) <= 1
            && !is_other_language
            && strsim::osa_distance(&written, &squashed) <= 1;
        is_near.then(|| (real, lexicon::severity(name, real)))
    })?;
    (!is_named(meant)).then(|| {
        let message = format!(
            "tool {} looks like a misspelling of {}",
            shown(name),
            shown(meant)
        );
        let fix = format!("did you mean {}? Write that", shown(meant));
        Suspicion::mistake(name, message, &fix, OWN_TOOL).graded(severity)
    })
}

fn other_type(policy: &Policy) -> Option<Suspicion> {
    let scope = policy.scopes[Role::Action as usize].as_ref()?;
    let kind = scope.kind.as_deref()?;
    if !policy.effect.restricts() || scope.admits_type("tool") {
        return None;
    }
    let is_sql = names::is_one_of(kind, &SQL_TYPES);
    let is_built_in = |name: &str| BUILT_IN_TOOLS.iter().any(|it| it.0 == name || it.1 == name);
    let fix = scope.ids.iter().find_map(|id| match id {
        Pattern::Exact(name) if is_built_in(name) => Some("did you mean `tool`? Write that".into()),
        Pattern::Exact(name) if is_sql => statement_type(name).map(condition_on),
        _ => (is_sql && id.matches_everything()).then(|| "write `tool \"execute_sql\"`".into()),
    })?;
    let message = format!("SQL is never decided as an action of type `{kind}`");
    Some(Suspicion::mistake(kind, message, &fix, OWN_TYPE))
}
