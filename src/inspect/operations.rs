//! What a statement does to each relation.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use super::axes::danger;

#[derive(Clone, Serialize, Deserialize)]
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
    /// Its relation is from a catalog, although its columns are not known.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub resolved: bool,
}

/// What is not known of a relation's name.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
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
            resolved: false,
        }
    }

    /// A name that did not resolve is the caller's own text, and stays out of the log.
    pub fn has_resolved(&self) -> bool {
        self.resolved || self.columns.is_some()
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
    /// False if it was there already, with all of its columns.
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

    /// Whatever its columns.
    pub fn has(&self, operation: &Operation) -> bool {
        self.0.contains_key(&operation.key())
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
