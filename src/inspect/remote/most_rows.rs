//! The most rows that a write to the other database can change, where that is certain.

use std::collections::BTreeSet;

use super::facts::{Facts, ForeignKey, Relation};
use super::plan::Plan;
use crate::pg::tree::{Action, SimpleWrite, Statement};

/// `assigned` names the columns that the statement sets.
pub fn of(
    statement: Statement<'_>,
    assigned: &BTreeSet<String>,
    plan: &Plan,
    facts: &Facts,
) -> Option<i64> {
    let [write] = &plan.writes[..] else {
        return None;
    };
    let target = facts
        .relations
        .iter()
        .find(|it| it.name == write.relation)?;
    let is_in_target = |relation: &&Relation| {
        relation.name == target.name
            || relation.is_partition && relation.parents.contains(&target.name)
    };
    let family = facts.relations.iter().filter(is_in_target);
    let names: BTreeSet<_> = family.clone().map(|relation| &relation.name).collect();
    let updates = write.action == Action::Update || write.updates_on_conflict;
    let cascades = |key: &ForeignKey| {
        let on_delete = key.deletes || key.updates_on_delete;
        // An update can move a row to another partition, as a delete and an insert.
        let on_update = key.updates_on_update || on_delete && names.len() > 1;
        names.contains(&key.parent)
            && (write.action == Action::Delete && on_delete
                || updates && on_update && !key.keys.is_disjoint(assigned))
    };
    // Any other written relation is a view, a table that inherits, or one with a rule.
    let mut written = facts.relations.iter().filter(|it| it.is_written);
    if !written.all(|relation| is_in_target(&relation))
        || family.clone().any(|relation| relation.may_write_more)
        || facts.foreign_keys.iter().any(cascades)
    {
        return None;
    }
    match statement.simple_write()? {
        SimpleWrite::Values(rows) => (!plan.multiplies_rows).then_some(rows),
        SimpleWrite::Matching(columns) => {
            let rows = |key: &Vec<String>| {
                (key.iter()).try_fold(1, |rows: i64, name| rows.checked_mul(*columns.get(name)?))
            };
            target.unique_keys.iter().filter_map(rows).min()
        }
    }
}
