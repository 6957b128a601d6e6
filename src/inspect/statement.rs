//! One statement at a time: what kind it is, and what that kind does.

use std::cell::Cell;
use std::collections::{BTreeMap, HashMap};
use std::rc::Rc;
use std::time::Duration;

use super::axes::{BlastRadius, Externality, Verb};
use super::effects::Effects;
use super::{Inspection, Operation, fallback, usage};
use crate::error::Result;
use crate::pg::Timeout;
use crate::pg::catalog::Relation;
use crate::pg::sandbox::{Barred, Failure, sandbox};
use crate::pg::tree::{
    Access, Action, Analyzed, Columns, Endpoint, Name, Script, Shape, Statement, Write,
};

/// Commands whose tag ends in one of these reach beyond any one table.
const SYSTEMIC: [&str; 7] = [
    "DATABASE",
    "SCHEMA",
    "ROLE",
    "SYSTEM",
    "OWNED",
    "TABLESPACE",
    "LOAD",
];
/// Settings that change what a name means.
const NAMING_SETTINGS: [&str; 3] = ["search_path", "role", "session_authorization"];

const PLANNING_TIME: Duration = Duration::from_secs(2);

pub struct Inspector<'a> {
    pub(super) script: &'a Script,
    pub(super) effects: Effects,
    barred: Barred,
    /// Each as it was when it was prepared.
    prepared: HashMap<String, Inspection>,
    /// An earlier statement of the text may have changed what names mean.
    names_may_differ: bool,
    pub(super) path_may_differ: bool,
    /// Planning has taken too long once, and is not tried again.
    is_slow: Cell<bool>,
    /// We have waited for a lock in vain, and will not wait again for each later statement.
    is_blocked: Cell<bool>,
}

impl<'a> Inspector<'a> {
    pub fn new(script: &'a Script) -> Result<Self> {
        let effects = Effects::current()?;
        let for_sandbox = effects.clone();
        Ok(Self {
            script,
            effects,
            barred: Rc::new(move |function| for_sandbox.of(function)),
            prepared: HashMap::new(),
            names_may_differ: false,
            path_may_differ: false,
            is_slow: Cell::new(false),
            is_blocked: Cell::new(false),
        })
    }

    pub fn next(&mut self, statement: Statement<'a>) -> Result<Inspection> {
        let mut found = self.describe(statement)?;
        found.complete();
        match statement.shape() {
            Shape::Prepare { name, inner } => {
                // A second PREPARE of a name fails unless it has been freed, so either may run.
                let prepared = self.describe(inner)?;
                self.prepared.entry(name).or_default().absorb(prepared);
            }
            Shape::Set { name } => {
                self.path_may_differ |=
                    name.is_none_or(|name| NAMING_SETTINGS.contains(&&*name.to_ascii_lowercase()));
            }
            _ if matches!(&*found.statement_type, "LOCK" | "TRUNCATE" | "SET") => {}
            _ => self.names_may_differ |= found.least_blast_radius >= BlastRadius::Broad,
        }
        self.names_may_differ |= self.path_may_differ;
        Ok(found)
    }

    pub(super) fn sandboxed<T>(
        &self,
        work: impl FnOnce() -> Result<T>,
    ) -> Result<Result<T, Failure>> {
        if self.is_blocked.get() {
            return Ok(Err(Failure::Locked));
        }
        let outcome = self.sandboxed_without_locks(work)?;
        self.is_blocked
            .set(self.is_blocked.get() || matches!(outcome, Err(Failure::Locked)));
        Ok(outcome)
    }

    pub(super) fn sandboxed_without_locks<T>(
        &self,
        work: impl FnOnce() -> Result<T>,
    ) -> Result<Result<T, Failure>> {
        sandbox(&self.barred, work)
    }

    fn describe(&self, statement: Statement<'a>) -> Result<Inspection> {
        let tag = statement.tag();
        let kind = tag
            .split(' ')
            .next()
            .filter(|word| *word != "???")
            .unwrap_or("UNKNOWN");
        let mut found = Inspection::default();
        match statement.shape() {
            Shape::Query { into } => {
                found = self.query(statement)?;
                if let Some(name) = into {
                    found.add_opaque("CREATE");
                    self.add_created(&mut found, &name)?;
                }
            }
            Shape::Explain { inner, runs: true } | Shape::Declare(inner) => {
                found = self.describe(inner)?
            }
            Shape::Explain { inner, runs: false } => found = self.explain(inner)?,
            Shape::Execute { name } => {
                match self.prepared.get(&name) {
                    Some(prepared) => {
                        found = prepared.clone();
                        // The server analyses it anew if its names have come to mean something else.
                        if self.names_may_differ {
                            found.add_unknown_relation(&found.statement_type.clone());
                        }
                    }
                    // What this session has prepared need not be what the executing one has.
                    None => {
                        found.add_opaque(kind);
                        found.add_unknown_relation(kind);
                    }
                }
                self.add_mentioned_functions(&mut found, &statement.mentions())?;
            }
            Shape::Copy {
                table,
                columns,
                query,
                is_from,
                endpoint,
            } => {
                if let Some(query) = query {
                    found = self.describe(query)?;
                    found.complete();
                }
                if let Some(table) = table {
                    self.add_copied(&mut found, &table, &columns, is_from)?;
                } else {
                    found.operations.add(Operation::on_database(kind));
                }
                found.add_type(kind);
                if is_from || endpoint != Endpoint::Client {
                    found.add_opaque(kind);
                }
                if endpoint == Endpoint::Program {
                    found.add_effect(Verb::Execute, BlastRadius::Systemic);
                }
                if !is_from && endpoint != Endpoint::Client {
                    found.externality = Externality::Outbound;
                }
            }
            // Inside a read-only transaction, this lifts it as SET TRANSACTION would.
            Shape::Transaction {
                allows_writes: true,
                ..
            } => found.add_opaque("SET"),
            Shape::Transaction {
                is_two_phase: false,
                ..
            } => found.add_type(kind),
            Shape::Transaction { .. } | Shape::Prepare { .. } | Shape::Set { .. } => {
                found.add_opaque(kind)
            }
            // A cursor's query was judged when it was declared.
            Shape::Utility { .. } if matches!(kind, "SHOW" | "FETCH" | "MOVE" | "CLOSE") => {
                found.add_type(kind)
            }
            Shape::Utility {
                targets,
                created,
                query,
                truncates_dependents,
            } => {
                if let Some(query) = query {
                    found = self.describe(query)?;
                }
                let is_systemic = SYSTEMIC.contains(&tag.rsplit(' ').next().unwrap_or_default())
                    && kind != "IMPORT";
                let blast_radius = if is_systemic {
                    BlastRadius::Systemic
                } else {
                    BlastRadius::Broad
                };
                let destroys = matches!(kind, "DROP" | "TRUNCATE");
                found.add_effect(
                    if destroys {
                        Verb::Delete
                    } else {
                        Verb::Execute
                    },
                    blast_radius,
                );
                found.add_type(kind);
                let empties_tables = destroys && matches!(&*tag, "TRUNCATE TABLE" | "DROP TABLE");
                let rows = self.add_targets(
                    &mut found,
                    kind,
                    &targets,
                    truncates_dependents,
                    empties_tables,
                )?;
                found.add_rows(rows.filter(|_| destroys && !is_systemic));
                if let Some(name) = created {
                    self.add_created(&mut found, &name)?;
                }
            }
        }
        Ok(found)
    }

    fn query(&self, statement: Statement<'a>) -> Result<Inspection> {
        let resolved = self.sandboxed(|| {
            let analyzed = statement.analyze(self.script);
            let mut found = Inspection::default();
            found.add_usage(&analyzed.usage, &self.effects);
            if !found.read_only && found.rows.is_some() {
                let planned = if usage::may_estimate(&analyzed.usage) {
                    self.plan(&analyzed)?
                } else {
                    None
                };
                match planned {
                    Some(Ok(writes)) => found.add_rows(usage::estimate(&analyzed.usage, &writes)),
                    Some(Err(failure)) => {
                        found.add_failure(failure);
                        found.add_rows(None);
                    }
                    None => found.add_rows(None),
                }
            }
            Ok(found)
        })?;
        let mut found = match resolved {
            Ok(found) if !self.names_may_differ => return Ok(found),
            Ok(found) => found,
            Err(failure) => {
                let mut found = Inspection::default();
                found.add_failure(failure);
                found
            }
        };
        found.absorb(self.by_syntax(statement)?);
        Ok(found)
    }

    /// `None` if it takes too long: a short text can make the planner's work grow without bound.
    fn plan(&self, analyzed: &Analyzed) -> Result<Option<Result<Vec<Write>, Failure>>> {
        if self.is_slow.get() {
            return Ok(None);
        }
        let timeout = Timeout::start(PLANNING_TIME);
        let planned = self.sandboxed(|| Ok(analyzed.plan_writes()));
        self.is_slow.set(timeout.is_up());
        timeout.lift();
        match planned {
            Err(_) if self.is_slow.get() => Ok(None),
            planned => planned.map(Some),
        }
    }

    fn explain(&self, inner: Statement<'a>) -> Result<Inspection> {
        let mut found = self.describe(inner)?.explained();
        // The arguments of EXECUTE are worked out even for a plan.
        let execute = match inner.shape() {
            Shape::Utility {
                query: Some(query), ..
            } => query,
            _ => inner,
        };
        if matches!(execute.shape(), Shape::Execute { .. }) {
            self.add_mentioned_functions(&mut found, &execute.mentions())?;
        }
        Ok(found)
    }

    fn add_copied(
        &self,
        found: &mut Inspection,
        table: &Name,
        columns: &[String],
        is_from: bool,
    ) -> Result<()> {
        let action = if is_from {
            Action::Insert
        } else {
            Action::Select
        };
        for statement_type in ["COPY", action.as_str()] {
            let mut part = Inspection::default();
            self.add_targets(
                &mut part,
                statement_type,
                std::slice::from_ref(table),
                false,
                false,
            )?;
            for mut operation in part.operations {
                if !columns.is_empty() {
                    operation
                        .columns
                        .iter_mut()
                        .for_each(|all| all.retain(|column| columns.contains(column)));
                }
                found.operations.add(operation);
            }
            found.resolved &= part.resolved;
        }
        // Row security makes a query of it.
        let guarded = || {
            Relation::named(table)
                .filter(|table| table.has_row_security())
                .map(fallback::reading_of)
                .transpose()
        };
        match self.sandboxed(guarded)? {
            Ok(None) => {}
            Ok(Some(mut usage)) => {
                usage
                    .accesses
                    .retain(|access| Some(access.relation) != Relation::named(table));
                found.add_usage(&usage, &self.effects);
            }
            Err(_) => found.add_unknown_relation("COPY"),
        }
        Ok(())
    }

    /// Returns the rows that the targets hold, where that is asked and can be told; else zero.
    fn add_targets(
        &self,
        found: &mut Inspection,
        kind: &str,
        names: &[Name],
        with_dependents: bool,
        counts_rows: bool,
    ) -> Result<Option<i64>> {
        if names.is_empty() {
            return Ok(Some(0));
        }
        let resolved = self.sandboxed(|| {
            let mut targets = BTreeMap::new();
            for name in names {
                let relation = Relation::named(name);
                if relation.is_none() || self.names_may_differ {
                    found.add_name(kind, name);
                }
                for relation in relation
                    .into_iter()
                    .chain(relation.and_then(Relation::indexed_table))
                {
                    *targets.entry(relation).or_default() |= name.with_children;
                }
            }
            let mut has_more = with_dependents;
            while has_more {
                let tables: Vec<_> = targets
                    .keys()
                    .flat_map(|&table| [vec![table], table.descendants()].concat())
                    .collect();
                let dependents = Relation::referencing(&tables);
                has_more = !dependents.is_empty();
                targets.extend(dependents.into_iter().map(|dependent| (dependent, false)));
            }
            let mut rows = found.resolved.then_some(0.0);
            for (relation, with_children) in targets {
                found.add_relation(kind, relation, &Columns::All, with_children);
                let is_readable =
                    || Access::new(Action::Delete, relation, Columns::NONE).is_readable();
                let own = || {
                    is_readable()
                        .then(|| usage::family_rows(relation, with_children))
                        .flatten()
                };
                rows = rows.and_then(|rows| Some(rows + if counts_rows { own()? } else { 0.0 }));
            }
            Ok(rows.map(|rows: f64| rows.round() as i64))
        })?;
        if resolved.is_err() {
            names.iter().for_each(|name| found.add_name(kind, name));
            found.add_unknown_relation(kind);
        }
        Ok(resolved.ok().flatten())
    }

    fn add_created(&self, found: &mut Inspection, name: &Name) -> Result<()> {
        let schema = self
            .sandboxed(|| Ok(Relation::schema_for(name)))?
            .ok()
            .flatten();
        let schema = name
            .schema
            .clone()
            .or(schema.filter(|_| !self.names_may_differ));
        let was_resolved = found.resolved && schema.is_some();
        found.add_name(
            "CREATE",
            &Name {
                schema,
                ..name.clone()
            },
        );
        found.resolved = was_resolved;
        Ok(())
    }
}
