//! What a statement has written, in the form that `settle` takes.

use std::collections::{BTreeMap, HashSet};
use std::ops::Not;

use model::ANY_RELATION;
use pgclient::Reply;
use serde::Serialize;

use super::counting::{Change, Snapshot};
use super::inspection::Parts;
use super::reach::Reach;

/// The commands whose tag ends in a count of the rows that they wrote.
const COUNTING_COMMANDS: [&str; 5] = ["INSERT", "UPDATE", "DELETE", "MERGE", "COPY"];

#[derive(Default, Serialize)]
pub struct Entry {
    #[serde(flatten)]
    by_type: BTreeMap<&'static str, u64>,
    /// Of a type that the extension works out.
    #[serde(skip_serializing_if = "Option::is_none")]
    rows: Option<u64>,
    #[serde(skip_serializing_if = "Not::not")]
    at_least: bool,
    #[serde(skip_serializing_if = "Not::not")]
    pub read: bool,
    #[serde(skip_serializing_if = "Not::not")]
    altered: bool,
    #[serde(skip_serializing_if = "Not::not")]
    locked: bool,
    #[serde(skip_serializing_if = "Not::not")]
    moved_into: bool,
    #[serde(skip_serializing_if = "Not::not")]
    pub sequence: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub parents: Option<Vec<String>>,
}

pub type Entries = BTreeMap<String, Entry>;

pub fn entries(
    reply: &Reply,
    inspection: &Parts,
    reach: &Reach,
    (before, after): (&Snapshot, &Snapshot),
) -> Entries {
    let (mut entries, changes) = (Entries::new(), after.changes_since(before));
    // A TRUNCATE was judged on bare names, without their partitions and parents.
    let is_truncate = inspection.statement_type == "TRUNCATE";
    for change in &changes {
        let mut entry = Entry {
            by_type: change.rows.clone(),
            // Nothing here counts what a foreign server writes.
            at_least: change.kind == 'f' && change.is_written(),
            ..Entry::default()
        };
        if change.is_seized && (inspection.may_run_hidden_ddl() || is_truncate) {
            match change.replaced_rows {
                // TRUNCATE ... RESTART IDENTITY gives the table's own sequences new files too.
                Some(_) if change.kind == 'S' && is_truncate => {}
                Some(rows) => {
                    entry.by_type.insert("TRUNCATE", rows.max(1).unsigned_abs());
                    entry.at_least |= rows <= 0;
                }
                None => {
                    entry.altered =
                        change.has_lock("AccessExclusiveLock") && after.has_run_ddl_since(before);
                    entry.locked = !entry.altered;
                }
            }
        }
        if !entry.by_type.is_empty() || entry.at_least || entry.altered || entry.locked {
            entries.insert(change.name.to_owned(), entry);
        }
    }
    pair_moves(&mut entries, &changes, reply, inspection, reach);
    add_own_count(&mut entries, reply, inspection);
    if inspection.may_run_hidden_ddl() && after.has_dropped_since(before) {
        entries.entry(ANY_RELATION.into()).or_default().at_least = true;
    }
    entries
}

/// The counters show a row that an UPDATE moves between partitions as a deletion and an insertion.
fn pair_moves(
    entries: &mut Entries,
    changes: &[Change<'_>],
    reply: &Reply,
    inspection: &Parts,
    reach: &Reach,
) {
    let mut trees = BTreeMap::<u32, Vec<&Change<'_>>>::new();
    for change in changes.iter().filter(|change| !change.rows.is_empty()) {
        if let Some(root) = change.root {
            trees.entry(root).or_default().push(change);
        }
    }
    let [updated, deleted] = ["UPDATE", "DELETE"].map(|kind| inspection.relations_of(&[kind]));
    let mut own_rows = match reply.command() {
        ("UPDATE", Some(rows)) => rows,
        _ => 0,
    };
    // The rows that stayed in place may be the command's own too, in whichever table.
    for change in changes
        .iter()
        .filter(|it| it.root.is_some() || updated.contains(it.name))
    {
        own_rows = own_rows.saturating_sub(change.rows.get("UPDATE").copied().unwrap_or(0));
    }
    for tree in trees.values() {
        let total = |kind| tree.iter().filter_map(|it| it.rows.get(kind)).sum::<u64>();
        let is_in = |names: &HashSet<&str>| tree.iter().any(|it| names.contains(it.name));
        let mut moved = total("DELETE").min(total("INSERT"));
        // Where deletions may be real, only the command's own count vouches for a move.
        if reach.may_delete || is_in(&deleted) || deleted.contains(ANY_RELATION) {
            if !is_in(&updated) {
                continue;
            }
            moved = moved.min(own_rows);
            own_rows -= moved;
        }
        let (mut leaving, mut arriving) = (moved, moved);
        for change in tree {
            let entry = entries.entry(change.name.to_owned()).or_default();
            entry.moved_into = entry.take("INSERT", &mut arriving) > 0;
            let left = entry.take("DELETE", &mut leaving);
            *entry.by_type.entry("UPDATE").or_default() += left;
            entry.by_type.retain(|_, rows| *rows > 0);
        }
    }
}

impl Entry {
    /// Takes up to `most` rows of that type away, from both, and returns how many.
    fn take(&mut self, kind: &'static str, most: &mut u64) -> u64 {
        let rows = self.by_type.entry(kind).or_default();
        let taken = (*rows).min(*most);
        *rows -= taken;
        *most -= taken;
        taken
    }
}

/// The command's own count is a floor, as for a foreign table or a view with a trigger.
fn add_own_count(entries: &mut Entries, reply: &Reply, inspection: &Parts) {
    let (command, reported) = match (reply.command(), &*inspection.statement_type) {
        // Nothing counts the rows that these remove, so the estimate stands.
        (_, command @ ("TRUNCATE" | "DROP")) => (command, inspection.rows),
        ((command, reported), _) if COUNTING_COMMANDS.contains(&command) => (command, reported),
        _ => return,
    };
    let own: HashSet<_> = inspection.relations_of(&[command]);
    let counted: u64 = entries
        .values()
        .flat_map(|entry| entry.by_type.values())
        .sum();
    let uncounted = |name: &&str| entries.get(*name).is_some_and(|entry| entry.at_least);
    let foreign = own.iter().copied().filter(uncounted).min();
    // Rows that triggers wrote elsewhere do not stand in for those of a foreign table.
    let counted = match foreign {
        Some(_) => own
            .iter()
            .filter_map(|name| entries.get(*name))
            .flat_map(|entry| entry.by_type.values())
            .sum(),
        None => counted,
    };
    let missing = reported.unwrap_or(0).saturating_sub(counted);
    if let Some(target) = foreign.or(own.iter().copied().min())
        && missing > 0
    {
        entries.entry(target.to_owned()).or_default().rows = Some(missing);
    }
}
