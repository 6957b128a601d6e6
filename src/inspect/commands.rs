//! COPY, DDL and the other commands that act on the relations which they name.

use model::{BlastRadius, Externality, Operation, Verb};

use super::statement::Inspector;
use super::{Inspection, fallback};
use crate::error::Result;
use crate::pg::catalog::Relation;
use crate::pg::tree::{Action, Columns, Command, CopyCommand, Endpoint, Name, Statement};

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
        if copy.endpoint == Endpoint::File {
            found.add_command("COPY FILE");
        }
        if copy.endpoint == Endpoint::Program {
            found.add_command("COPY PROGRAM");
            found.add_effect(Verb::Execute, BlastRadius::Systemic);
        }
        if !copy.is_from && copy.endpoint != Endpoint::Client {
            found.externality = Externality::Outbound;
        }
        Ok(found)
    }

    /// `kind` is the first word of the statement's tag.
    pub(super) fn command(
        &self,
        statement: Statement<'a>,
        kind: &str,
        command: Command<'a>,
    ) -> Result<Inspection> {
        let tag = statement.tag();
        let mut found = match (command.query, self.remote) {
            (Some(query), Some(remote)) if &*tag == "CREATE VIEW" => {
                remote.definition(query, &self.effects)
            }
            (Some(query), _) => self.describe(query)?,
            (None, _) => Inspection::default(),
        };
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
        let with_dependents = command.truncates_dependents;
        self.add_targets(&mut found, kind, &command.targets, with_dependents)?;
        if let Some(name) = &command.created {
            self.add_created(&mut found, name)?;
        }
        if let Some(parts) = statement.ddl() {
            self.add_ddl(&mut found, parts)?;
            if command.targets.is_empty() && command.created.is_none() {
                self.add_object_schemas(&mut found, &statement.subjects())?;
            }
            self.note_if_skipped(&mut found, statement)?;
        }
        let erased = (found.ddl.as_ref())
            .filter(|_| destroys && !is_systemic && found.resolved)
            .and_then(|ddl| ddl.erased_rows()?.try_into().ok());
        found.add_rows(erased);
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

    fn add_targets(
        &self,
        found: &mut Inspection,
        kind: &str,
        names: &[Name],
        with_dependents: bool,
    ) -> Result<()> {
        if names.is_empty() {
            return Ok(());
        }
        if self.remote.is_some() {
            names.iter().for_each(|name| found.add_name(kind, name));
            if with_dependents {
                found.add_unknown_relation(kind);
            }
            return Ok(());
        }
        let resolved = self.sandboxed(|| {
            for name in names {
                let named = Relation::named(name);
                if named.is_none() && self.runs_here {
                    found.add_missing(kind, name);
                } else if named.is_none() || self.names_may_differ {
                    found.add_name(kind, name);
                }
                let table = named.and_then(Relation::indexed_table);
                for relation in named.into_iter().chain(table) {
                    found.add_relation(kind, relation, &Columns::All, name.with_children);
                }
                let referrers = named.filter(|_| with_dependents).map(Relation::referrers);
                for referrer in referrers.unwrap_or_default() {
                    found.add_relation(kind, referrer, &Columns::All, false);
                }
            }
            Ok(())
        })?;
        if resolved.is_err() {
            names.iter().for_each(|name| found.add_name(kind, name));
            found.add_unknown_relation(kind);
        }
        Ok(())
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
