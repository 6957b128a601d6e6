//! What a statement does to each relation.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

/// Stands for the relations that a statement may have touched, and that nobody can name.
pub const ANY_RELATION: &str = "*";

/// Rows that were really written: by relation, and then by statement type.
pub type Counts = BTreeMap<String, BTreeMap<String, i64>>;

pub fn rows_by_table(counts: &Counts) -> BTreeMap<&str, i64> {
    let total = |by_type: &BTreeMap<_, i64>| by_type.values().copied().fold(0, i64::saturating_add);
    let totals = counts
        .iter()
        .map(|(relation, by_type)| (&**relation, total(by_type)));
    totals.collect()
}

pub fn add_counts(counts: &mut Counts, more: Counts) {
    for (relation, by_type) in more {
        let known = counts.entry(relation).or_default();
        for (statement_type, rows) in by_type {
            let total = known.entry(statement_type).or_default();
            *total = total.saturating_add(rows);
        }
    }
}

/// An inspection has all of these fields. An approver's request keeps no `columns`, and the log
/// leaves out those that it has no room for.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Operation {
    pub statement_type: String,
    /// `None` for an operation on the database.
    pub relation: Option<String>,
    /// `None` when they are not known.
    pub columns: Option<BTreeSet<String>>,
    /// The tables whose rules also cover it.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub parents: Vec<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub unknown: Option<Unknown>,
    /// True where the relation is from a catalog, although its columns are not known. False where
    /// the log has left out a name that did not resolve.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub resolved: Option<bool>,
}

/// What is not known of a relation's name.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Unknown {
    Schema,
    Relation,
}

impl Operation {
    pub fn on_database(statement_type: &str) -> Self {
        Self {
            columns: Some(BTreeSet::new()),
            ..Self::unresolved(statement_type, None, None)
        }
    }

    pub fn unresolved(
        statement_type: &str,
        relation: Option<String>,
        unknown: Option<Unknown>,
    ) -> Self {
        Self {
            statement_type: statement_type.to_owned(),
            relation,
            columns: None,
            parents: Vec::new(),
            unknown,
            resolved: None,
        }
    }

    /// A name that did not resolve is the caller's own text, and stays out of the log.
    pub fn has_resolved(&self) -> bool {
        self.resolved == Some(true) || self.columns.is_some()
    }

    /// Whether the log has kept the relation's name.
    pub fn is_named(&self) -> bool {
        self.resolved != Some(false)
    }

    fn key(&self) -> Key {
        let order = std::cmp::Reverse(danger(&self.statement_type, true));
        (
            order,
            self.statement_type.clone(),
            self.relation.clone(),
            self.unknown,
        )
    }
}

type Key = (
    std::cmp::Reverse<usize>,
    String,
    Option<String>,
    Option<Unknown>,
);

/// One for each type and relation, the most dangerous first.
#[derive(Clone, Default, Deserialize)]
#[serde(from = "Vec<Operation>")]
pub struct Operations(BTreeMap<Key, Operation>);

impl Operations {
    /// Returns false if the operation was there already, with all of its columns.
    pub fn add(&mut self, new: Operation) -> bool {
        let key = new.key();
        let Some(known) = self.0.get_mut(&key) else {
            self.0.insert(key, new);
            return true;
        };
        if known.parents.is_empty() {
            known.parents = new.parents;
        }
        match (&mut known.columns, new.columns) {
            (Some(columns), Some(more)) => more
                .into_iter()
                .fold(false, |grew, column| columns.insert(column) | grew),
            (columns, _) => columns.take().is_some(),
        }
    }

    /// The columns are not compared.
    pub fn has(&self, operation: &Operation) -> bool {
        self.0.contains_key(&operation.key())
    }

    /// The one on a relation whose whole name is known.
    pub fn on(&self, statement_type: &str, relation: &str) -> Option<&Operation> {
        let like = Operation::unresolved(statement_type, Some(relation.to_owned()), None);
        self.0.get(&like.key())
    }

    pub fn count(&self) -> usize {
        self.0.len()
    }

    pub fn iter(&self) -> impl Iterator<Item = &Operation> + Clone {
        self.0.values()
    }
}

impl IntoIterator for Operations {
    type Item = Operation;
    type IntoIter = std::collections::btree_map::IntoValues<Key, Operation>;

    fn into_iter(self) -> Self::IntoIter {
        self.0.into_values()
    }
}

impl From<Vec<Operation>> for Operations {
    fn from(list: Vec<Operation>) -> Self {
        let mut operations = Self::default();
        list.into_iter()
            .for_each(|operation| _ = operations.add(operation));
        operations
    }
}

impl Serialize for Operations {
    fn serialize<S: serde::Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        out.collect_seq(self.iter())
    }
}

/// Statement types from the least dangerous up. The gap is every other command.
const BY_DANGER: [&str; 28] = [
    "BEGIN",
    "START",
    "SAVEPOINT",
    "RELEASE",
    "ROLLBACK",
    "COMMIT",
    "SHOW",
    "EXPLAIN",
    "SELECT",
    "COPY",
    "SET",
    "CLOSE",
    "MOVE",
    "FETCH",
    "",
    "INSERT",
    "UPDATE",
    "MERGE",
    "DELETE",
    "CALL",
    "DO",
    "CREATE",
    "REVOKE",
    "GRANT",
    "ALTER",
    "TRUNCATE",
    "DROP",
    "UNKNOWN",
];

/// Where a statement type stands among the others.
pub fn danger(statement_type: &str, is_read_only: bool) -> usize {
    let place = |wanted| BY_DANGER.iter().position(|known| *known == wanted);
    let other = place("").unwrap_or_default();
    match statement_type {
        // COMMIT PREPARED must not hide behind a SELECT, which always means read-only.
        "COMMIT" | "ROLLBACK" if !is_read_only => other,
        // Of several transaction commands, the first names the text.
        _ if place(statement_type).is_some_and(|found| Some(found) < place("SHOW")) => 0,
        _ => place(statement_type).unwrap_or(other),
    }
}
