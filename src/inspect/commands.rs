//! COPY, DDL and the other commands that act on the relations which they name.

use std::collections::BTreeMap;

use model::{BlastRadius, Externality, Operation, Verb};

use super::statement::Inspector;
use super::{Inspection, fallback, usage};
use crate::error::Result;
use crate::pg::catalog::Relation;
use crate::pg::tree::{Access, Action, Columns, Command, CopyCommand, Endpoint, Name};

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

impl<'a> Inspector<'a> {
    pub(super) fn copy(&self, copy: CopyCommand<'a>) -> Result<Inspection> {
        let mut found = Inspection::default();
        if let Some(query) = copy.query {
            found = self.describe(query)?;
            found.complete();
        }
        match &copy.table {
            Some(table) => self.add_copied(&mut found, table, &copy.columns, copy.is_from)?,
            None => _ = found.operations.add(Operation::on_database("COPY")),
        }
        found.add_type("COPY");
        if copy.is_from || copy.endpoint != Endpoint::Client {
            found.add_opaque("COPY");
        }
        if copy.endpoint == Endpoint::Program {
            found.add_effect(Verb::Execute, BlastRadius::Systemic);
        }
        if !copy.is_from && copy.endpoint != Endpoint::Client {
            found.externality = Externality::Outbound;
        }
        Ok(found)
    }

    /// `kind` is the first word of `tag`.
    pub(super) fn command(
        &self,
        tag: &str,
        kind: &str,
        command: Command<'a>,
    ) -> Result<Inspection> {
        let mut found = command
            .query
            .map(|query| self.describe(query))
            .transpose()?
            .unwrap_or_default();
        let is_systemic =
            SYSTEMIC.contains(&tag.rsplit(' ').next().unwrap_or_default()) && kind != "IMPORT";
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
        let empties_tables = matches!(tag, "TRUNCATE TABLE" | "DROP TABLE");
        let rows = self.add_targets(
            &mut found,
            kind,
            &command.targets,
            command.truncates_dependents,
            empties_tables,
        )?;
        found.add_rows(rows.filter(|_| destroys && !is_systemic));
        if let Some(name) = &command.created {
            self.add_created(&mut found, name)?;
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
        if self.remote.is_some() {
            found.add_unknown_relation("COPY");
            found.add_unknown_relation(action.as_str());
            return Ok(());
        }
        let add_sources = || {
            if let Some(relation) = Relation::named(table) {
                let columns = match columns {
                    [] => relation.column_names(&Columns::All),
                    named => named.to_vec(),
                };
                found.add_generated(action, relation, &columns, false);
                if !is_from {
                    found.add_copied_values(relation, || columns, &self.effects);
                }
            }
            Ok(())
        };
        if self.sandboxed(add_sources)?.is_err() {
            found.add_unknown_relation("COPY");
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
        if self.remote.is_some() {
            names.iter().for_each(|name| found.add_name(kind, name));
            if with_dependents {
                found.add_unknown_relation(kind);
            }
            return Ok(None);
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
                    .flat_map(|table| table.family(true))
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

    pub(super) fn add_created(&self, found: &mut Inspection, name: &Name) -> Result<()> {
        let schema = match self.remote {
            Some(_) => name.is_temporary.then(|| "pg_temp".into()),
            None => self
                .sandboxed(|| Ok(Relation::schema_for(name)))?
                .ok()
                .flatten(),
        };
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
