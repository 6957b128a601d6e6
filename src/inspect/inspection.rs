//! The facts about a text, gathered one effect at a time. Each can only make them worse.

use std::collections::{BTreeMap, BTreeSet};

use model::audit::UNKNOWN_FUNCTION;
use model::{
    BlastRadius, Ddl, Externality, Masking, Operation, Operations, Reversibility, Verb, danger,
};
use serde::{Deserialize, Serialize};

use super::folding::Folded;
use crate::limits;
use crate::pg::sandbox::Failure;

/// Serialises as the result of `inspect_sql`. By default it describes nothing at all.
#[derive(Clone, Serialize, Deserialize)]
pub struct Inspection {
    pub statement_type: String,
    pub read_only: bool,
    pub operations: Operations,
    pub functions: BTreeSet<String>,
    /// Those of the functions that the log keeps: all but the built-in ones that are not volatile.
    /// [`UNKNOWN_FUNCTION`] stands for any name that is not in the catalog.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub logged_functions: BTreeSet<String>,
    pub statements: usize,
    // The function is named so that a missing key is an error, and not taken for null.
    #[serde(deserialize_with = "Option::deserialize")]
    pub rows: Option<i64>,
    /// The most rows that it can write, if that is certain.
    #[serde(default)]
    pub(super) most_rows: Option<i64>,
    /// The planner's total cost, where the statement has been planned for it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cost: Option<f64>,
    /// For a write in another database, how many rows its statistics give each table in reach.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub table_rows: BTreeMap<String, u64>,
    pub verb: Verb,
    pub reversibility: Reversibility,
    pub blast_radius: BlastRadius,
    /// What the blast radius is however few rows change.
    #[serde(default)]
    pub least_blast_radius: BlastRadius,
    pub externality: Externality,
    /// Read it through [`Inspection::ddl`], which knows what its absence means.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) ddl: Option<Ddl>,
    pub fingerprint: Option<String>,
    pub resolved: bool,
    #[serde(default)]
    pub database: String,
    /// This may quote the text, so it is returned but never logged.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub error: Option<String>,
    /// Why the names did not resolve. This is never logged either.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub warning: Option<String>,
    /// The statement's names are another database's.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub remote: bool,
    /// The text is one statement of a kind that has a plan. Only `inspect_plan` says so.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(super) plannable: bool,
    /// The text is one statement that the server runs only outside a transaction block. Only
    /// `inspect_plan` says so.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(super) runs_alone: bool,
    /// The statement reads other sessions' statements in the other database. The next field says
    /// whether its role may.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(super) shows_statements: bool,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(super) reads_all_stats: bool,
    /// The statement names a partition there, and so gets round its parent's row security.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(super) skips_row_security: bool,
    /// What to do instead, if its whole effect would end with its session or transaction.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub transient: Option<String>,
    /// The relations whose rows could not all be counted, and the rows that could, in all relations.
    #[serde(skip)]
    pub uncounted: BTreeSet<String>,
    #[serde(skip)]
    pub least_rows: Option<i64>,
    /// Only a bound role's hooks fill this in.
    #[serde(skip)]
    pub masking: Masking,
    /// The statement has effects even under a plain EXPLAIN.
    #[serde(skip)]
    pub(super) acts_when_planned: bool,
    /// It is for a bound role's hooks, so it need not list every partition.
    #[serde(skip)]
    pub(super) may_fold: bool,
    #[serde(skip)]
    pub(super) folded: Folded,
}

impl Default for Inspection {
    fn default() -> Self {
        Self {
            statement_type: String::new(),
            read_only: true,
            operations: Operations::default(),
            functions: BTreeSet::new(),
            logged_functions: BTreeSet::new(),
            statements: 0,
            rows: Some(0),
            most_rows: Some(0),
            cost: None,
            table_rows: BTreeMap::new(),
            verb: Verb::default(),
            reversibility: Reversibility::default(),
            blast_radius: BlastRadius::default(),
            least_blast_radius: BlastRadius::default(),
            externality: Externality::default(),
            ddl: None,
            fingerprint: None,
            resolved: true,
            database: String::new(),
            error: None,
            warning: None,
            remote: false,
            plannable: false,
            runs_alone: false,
            shows_statements: false,
            reads_all_stats: false,
            skips_row_security: false,
            transient: None,
            uncounted: BTreeSet::new(),
            least_rows: None,
            masking: Masking::default(),
            acts_when_planned: false,
            may_fold: false,
            folded: Folded::new(),
        }
    }
}

impl Inspection {
    pub fn unreadable(error: String) -> Self {
        let mut inspection = Self {
            resolved: false,
            error: Some(error),
            ..Self::default()
        };
        inspection.add_opaque("UNKNOWN");
        inspection.complete();
        inspection
    }

    /// Whether one that comes from outside could be a result of ours.
    pub fn is_plausible(&self) -> bool {
        let is_type = |word: &str| {
            (1..=32).contains(&word.len()) && word.bytes().all(|byte| byte.is_ascii_uppercase())
        };
        let is_name = |name: &String| !name.trim().is_empty() && name.len() <= limits::ID_BYTES;
        let is_sound = |operation: &Operation| {
            is_type(&operation.statement_type)
                && operation
                    .relation
                    .iter()
                    .chain(&operation.parents)
                    .all(is_name)
        };
        is_type(&self.statement_type)
            && self
                .rows
                .iter()
                .chain(&self.most_rows)
                .all(|&rows| rows >= 0)
            && self.has_own_operation()
            && self.operations.iter().all(is_sound)
            && self.logged_functions.iter().all(is_name)
    }

    /// Makes this the statement's type, unless it already has a more dangerous one.
    pub(super) fn add_type(&mut self, statement_type: &str) {
        if self.statement_type.is_empty()
            || danger(statement_type, self.read_only) > danger(&self.statement_type, self.read_only)
        {
            self.statement_type = statement_type.to_owned();
        }
    }

    /// Notes what a write of this type means, if it is one whose rows can be counted.
    pub(super) fn add_write(&mut self, statement_type: &str) {
        let (verb, reversibility) = match statement_type {
            "INSERT" => (Verb::Create, Reversibility::Recoverable),
            "UPDATE" => (Verb::Update, Reversibility::Irreversible),
            "DELETE" => (Verb::Delete, Reversibility::Irreversible),
            // What it may do comes as operations of their own.
            "MERGE" => (Verb::Create, Reversibility::Recoverable),
            _ => return,
        };
        self.read_only = false;
        self.most_rows = None;
        self.verb = self.verb.max(verb);
        self.reversibility = self.reversibility.max(reversibility);
    }

    /// Notes an effect whose extent cannot be told in rows.
    pub(super) fn add_effect(&mut self, verb: Verb, blast_radius: BlastRadius) {
        self.read_only = false;
        self.most_rows = None;
        self.verb = self.verb.max(verb);
        self.reversibility = Reversibility::Irreversible;
        self.least_blast_radius = self.least_blast_radius.max(blast_radius);
        self.add_rows(Some(0));
    }

    /// Notes a command that may do anything.
    pub(super) fn add_opaque(&mut self, statement_type: &str) {
        self.add_effect(Verb::Execute, BlastRadius::Broad);
        self.add_rows(None);
        self.add_type(statement_type);
    }

    /// For a name that is only the caller's text.
    pub(super) fn add_unknown_function(&mut self, name: String) {
        self.functions.insert(name);
        self.logged_functions.insert(UNKNOWN_FUNCTION.into());
    }

    pub(super) fn add_logged_function(&mut self, name: String) {
        self.logged_functions.insert(name.clone());
        self.functions.insert(name);
    }

    pub(super) fn add_call(&mut self) {
        self.add_opaque("CALL");
        self.operations.add(Operation::on_database("CALL"));
    }

    /// Notes why the server could not analyse or plan something.
    pub(super) fn add_failure(&mut self, failure: Failure) {
        match failure {
            Failure::Effect => {
                self.add_call();
                self.acts_when_planned = true;
            }
            Failure::Locked => self.warning = Some("a relation is locked".into()),
            Failure::Other(message) => self.warning = Some(message),
        }
    }

    pub(super) fn add_rows(&mut self, rows: Option<i64>) {
        self.rows = self
            .rows
            .zip(rows)
            .map(|(so_far, more)| so_far.saturating_add(more));
        self.blast_radius = BlastRadius::of_rows(self.rows).max(self.least_blast_radius);
    }

    /// Drops the estimate of rows that nobody will count. An estimate can be wrong by any factor,
    /// so only what is certain may stand for them.
    pub fn discard_estimate(&mut self) {
        if !self.read_only {
            self.rows = self.most_rows;
            self.add_rows(Some(0));
        }
    }

    /// A read of the write's targets, and of any relation at all.
    pub fn reading_anything(&self) -> Self {
        let mut found = self.reading_its_targets();
        found.add_unknown_relation("SELECT");
        found
    }

    pub fn forget_rows(&mut self) {
        for table in self.ddl.iter_mut().flat_map(|ddl| ddl.tables.values_mut()) {
            (table.rows, table.counted) = (None, false);
        }
        self.add_rows(None);
    }

    /// What EXPLAIN of it does: a plan runs nothing, but shows the statistics of every table in it.
    pub fn explained(self) -> Self {
        let mut found = Self {
            functions: self.functions,
            logged_functions: self.logged_functions,
            resolved: self.resolved,
            warning: self.warning,
            ..Self::default()
        };
        found.add_type("EXPLAIN");
        for ((_, table), partitions) in self.folded {
            found.folded.insert(("EXPLAIN".into(), table), partitions);
        }
        if self.acts_when_planned {
            found.add_failure(Failure::Effect);
        }
        for operation in self
            .operations
            .into_iter()
            .filter(|operation| operation.relation.is_some())
        {
            found.operations.add(Operation {
                statement_type: "EXPLAIN".into(),
                ..operation
            });
        }
        found
    }

    /// Gives one statement an operation of its own type, if no relation has.
    pub fn complete(&mut self) {
        if !self.has_own_operation() {
            self.operations
                .add(Operation::on_database(&self.statement_type));
        }
    }

    /// Adds all that `other` does; false if no operation was new, no cost higher and no fact about DDL.
    pub fn absorb(&mut self, mut other: Self) -> bool {
        let is_worse = danger(&other.statement_type, other.read_only)
            > danger(&self.statement_type, self.read_only);
        if self.statement_type.is_empty() || is_worse && !other.statement_type.is_empty() {
            self.statement_type = other.statement_type;
        }
        self.read_only &= other.read_only;
        self.resolved &= other.resolved;
        self.acts_when_planned |= other.acts_when_planned;
        self.shows_statements |= other.shows_statements;
        self.skips_row_security |= other.skips_row_security;
        self.warning = self.warning.take().or(other.warning);
        self.functions.extend(std::mem::take(&mut other.functions));
        self.logged_functions.append(&mut other.logged_functions);
        self.verb = self.verb.max(other.verb);
        self.reversibility = self.reversibility.max(other.reversibility);
        self.least_blast_radius = self.least_blast_radius.max(other.least_blast_radius);
        self.externality = self.externality.max(other.externality);
        self.add_rows(other.rows);
        self.most_rows = (self.most_rows.zip(other.most_rows))
            .and_then(|(so_far, more)| so_far.checked_add(more));
        let is_dearer = other.cost > self.cost;
        if is_dearer {
            self.cost = other.cost;
        }
        let grew = (other.ddl).is_some_and(|more| self.ddl.get_or_insert_default().absorb(more))
            || is_dearer;
        let mut grew = self.masking.absorb(other.masking) || grew;
        for (operation, partitions) in other.folded {
            grew |= self.folded.insert(operation, partitions).is_none();
        }
        other.operations.into_iter().fold(grew, |grew, operation| {
            self.operations.add(operation) | grew
        })
    }
}
