//! What a statement has been seen to do, which takes the place of its estimate.

use std::collections::BTreeMap;

use model::{ANY_RELATION, BlastRadius, Counts, Operation, Unknown, Verb};
use serde::Deserialize;

use super::Inspection;
use crate::pg::catalog::Relation;

const WRITE_TYPES: [&str; 5] = ["INSERT", "UPDATE", "DELETE", "MERGE", "TRUNCATE"];

/// What happened to one relation.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Observed {
    /// Rows written, where the PEP cannot tell how.
    rows: u64,
    /// More rows may have been written than were counted.
    at_least: bool,
    read: bool,
    altered: bool,
    locked: bool,
    /// It is a partition that an UPDATE has moved rows into. They count where they came from.
    moved_into: bool,
    sequence: bool,
    /// Given if the name is from the data's own catalog.
    parents: Option<Vec<String>>,
    #[serde(flatten)]
    by_type: BTreeMap<String, u64>,
}

/// One value of `rows_by_table`.
#[derive(Deserialize)]
#[serde(untagged)]
pub enum Reported {
    Rows(u64),
    Detailed(Observed),
}

impl From<Reported> for Observed {
    fn from(reported: Reported) -> Self {
        match reported {
            Reported::Detailed(observed) => observed,
            Reported::Rows(rows) => Self {
                rows,
                ..Self::default()
            },
        }
    }
}

impl Observed {
    pub fn has_only_write_types(&self) -> bool {
        let is_write = |kind: &String| WRITE_TYPES.contains(&&*kind.to_ascii_uppercase());
        self.by_type.keys().all(is_write)
    }

    pub fn parents(&self) -> &[String] {
        self.parents.as_deref().unwrap_or_default()
    }

    fn operation(&self, statement_type: &str, relation: &str) -> Operation {
        let unknown = match relation {
            ANY_RELATION => Some(Unknown::Relation),
            _ => (!relation.contains('.')).then_some(Unknown::Schema),
        };
        Operation {
            parents: self.parents().to_vec(),
            resolved: self.parents.is_some().then_some(true),
            ..Operation::unresolved(statement_type, Some(relation.to_owned()), unknown)
        }
    }
}

impl Inspection {
    /// Adds the operations that were not foreseen, and returns the counts for [`Self::measure`].
    pub fn observe(&mut self, relations: &BTreeMap<String, Observed>) -> Counts {
        let mut counts = Counts::new();
        for (relation, observed) in relations {
            let mut by_type = BTreeMap::<String, i64>::new();
            let untyped = (self.write_type_of(relation), &observed.rows);
            let typed = observed.by_type.iter().map(|(kind, rows)| (&**kind, rows));
            let is_untyped = observed.rows > 0 || observed.at_least && observed.by_type.is_empty();
            for (kind, &rows) in typed.chain(is_untyped.then_some(untyped)) {
                let total = by_type.entry(kind.to_ascii_uppercase()).or_default();
                *total = total.saturating_add_unsigned(rows);
            }
            for (kind, &rows) in &by_type {
                let operation = observed.operation(kind, relation);
                // Without parents, `measure` looks them up for what it counts.
                let is_ours = observed.at_least || rows > 0 && observed.parents.is_some();
                if is_ours && !self.operations.has(&operation) {
                    self.add_write(kind);
                    self.operations.add(operation);
                }
            }
            if observed.at_least {
                self.uncounted.insert(relation.clone());
            }
            if observed.read {
                self.operations.add(observed.operation("SELECT", relation));
                self.add_shown_by(relation);
            }
            let uncounted = [
                ("ALTER", observed.altered),
                ("LOCK", observed.locked),
                ("UPDATE", observed.moved_into),
            ];
            for (kind, _) in uncounted.into_iter().filter(|(_, is_seen)| *is_seen) {
                self.operations.add(observed.operation(kind, relation));
            }
            if observed.altered {
                self.add_effect(Verb::Execute, BlastRadius::Broad);
            }
            if !by_type.is_empty() {
                counts.insert(relation.clone(), by_type);
            }
        }
        for (name, _) in relations.iter().filter(|(_, observed)| observed.sequence) {
            self.add_remote_sequence(name);
        }
        counts
    }

    /// Its operations alone, which add nothing to the size or the axes of a statement.
    pub fn into_operations(self) -> Self {
        Self {
            operations: self.operations,
            resolved: self.resolved,
            ..Self::default()
        }
    }

    /// Replaces the estimate with what was counted, and adds any write that was not foreseen.
    pub fn measure(&mut self, counts: &Counts) {
        self.rows = Some(0);
        self.add_rows(Some(0));
        for (relation, by_type) in counts {
            for (statement_type, &rows) in by_type.iter().filter(|(_, rows)| **rows > 0) {
                let is_same = |known: &Operation| {
                    known.statement_type == *statement_type
                        && known.relation.as_ref() == Some(relation)
                };
                if self.operations.on(statement_type, relation).is_none()
                    && !self.operations.iter().any(is_same)
                {
                    let unknown = (!relation.contains('.')).then_some(Unknown::Schema);
                    let ancestors = Relation::qualified(relation)
                        .filter(|_| !self.remote)
                        .map(Relation::ancestors)
                        .unwrap_or_default();
                    self.operations.add(Operation {
                        parents: ancestors
                            .into_iter()
                            .filter_map(Relation::qualified_name)
                            .collect(),
                        ..Operation::unresolved(statement_type, Some(relation.clone()), unknown)
                    });
                }
                if statement_type == "TRUNCATE" {
                    self.add_effect(Verb::Delete, BlastRadius::Broad);
                }
                self.add_write(statement_type);
                self.add_rows(Some(rows));
            }
        }
        // Where some rows could not be counted, the count is only a floor.
        if !self.uncounted.is_empty() {
            self.least_rows = self.rows;
            self.add_rows(None);
        }
    }

    /// The type to put a relation's rows down to, when whoever counted them did not say. Those of
    /// a table that the statement does not write are a trigger's, and may well be deletions.
    fn write_type_of(&self, relation: &str) -> &str {
        let is_write = |operation: &&Operation| {
            operation.statement_type != "SELECT" && operation.relation.as_deref() == Some(relation)
        };
        self.operations
            .iter()
            .find(is_write)
            .map_or("DELETE", |operation| &operation.statement_type)
    }
}
