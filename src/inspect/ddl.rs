//! What DDL will do to the tables that exist, found out before it takes its locks.

use std::collections::BTreeSet;

use model::{Ddl, Lock, TableImpact};

use super::Inspection;
use super::statement::Inspector;
use crate::error::Result;
use crate::pg::catalog::{self, Access, Action, Columns, Name, Object, Relation, StoredData};
use crate::pg::process;
use crate::pg::sandbox::Failure;
use crate::pg::tree::{Cost, DdlParts, Statement, Subject, Target, Task, Work};

/// How much of the tables that one text erases is read to count their rows: 256 MiB.
pub(super) const COUNTED_BLOCKS: u32 = 32 * 1024;

/// The command of DDL that the server will skip.
const SKIPPED: &str = "NO CHANGE";

/// Statements of these types have facts, which a missing `ddl` must not pass for the lack of.
const DDL_TYPES: [&str; 7] = [
    "ALTER", "CREATE", "DROP", "GRANT", "REVOKE", "TRUNCATE", "UNKNOWN",
];

impl<'a> Inspector<'a> {
    pub(super) fn add_ddl(&self, found: &mut Inspection, parts: DdlParts<'a>) -> Result<()> {
        found.ddl = Some(Ddl {
            commands: parts.commands,
            ..Ddl::NONE
        });
        let mut survey = Survey::new(found, self.blocks_to_count.get());
        for task in &parts.tasks {
            process::check_for_interrupts();
            let is_certain = self.remote.is_none()
                && match self.sandboxed(|| survey.add(task))? {
                    // The statement is going to fail with the same error.
                    Ok(()) | Err(Failure::Other(_)) => !self.names_may_differ,
                    Err(Failure::Locked | Failure::Effect) => false,
                };
            if !is_certain {
                self.add_by_syntax(survey.ddl(), task)?;
            }
        }
        self.blocks_to_count.set(survey.blocks_to_count);
        Ok(())
    }

    /// For DDL that names no relation.
    pub(super) fn add_object_schemas(
        &self,
        found: &mut Inspection,
        subjects: &[Subject<'a>],
    ) -> Result<()> {
        let schema_of = |subject: &Subject<'_>| match subject {
            Subject::New(name) => Some(Relation::schema_for(name)),
            // `DROP ... IF EXISTS` does nothing to one that is missing.
            Subject::Existing(name) => name.find().map(Object::schema),
        };
        let schemas = match self.remote.is_some() || self.names_may_differ || subjects.is_empty() {
            true => None,
            false => self
                .sandboxed(|| Ok(subjects.iter().filter_map(schema_of).collect()))?
                .ok(),
        };
        found.ddl.get_or_insert_default().object_schemas = schemas.unwrap_or_else(|| [None].into());
        Ok(())
    }

    /// Only the session that runs the statement can tell, since another may see other names.
    pub(super) fn note_if_skipped(
        &self,
        found: &mut Inspection,
        statement: Statement<'a>,
    ) -> Result<()> {
        let Some(skips) = statement.skips().filter(|_| self.runs_here) else {
            return Ok(());
        };
        if let Ok(true) = self.sandboxed(|| Ok(skips.iter().all(|it| it.holds())))? {
            found.ddl.get_or_insert_default().commands = [SKIPPED.to_owned()].into();
        }
        Ok(())
    }

    /// Adds what a task does to a table that the catalog cannot tell us about.
    fn add_by_syntax(&self, ddl: &mut Ddl, task: &Task<'a>) -> Result<()> {
        let mut impact = TableImpact {
            lock: task.lock,
            ..TableImpact::default()
        };
        let mut safer = task.safer;
        match (&task.target, &task.work) {
            (Target::DroppedWith { object, cascades }, _) if !object.holds_rows() => {
                if !cascades && !object.is_role() {
                    return Ok(());
                }
                ddl.add_unknown_drop();
            }
            (Target::DefaultPartitionOf(_), _) => ddl.scans = ddl.scans.filter(|&scans| scans),
            (_, Work::Catalog) => {}
            (_, Work::Replace) => _ = ddl.commands.insert("REPLACE VIEW".into()),
            (_, Work::Scan | Work::ScanUnlessIndexed(_)) => impact.scanned = true,
            (_, Work::Rewrite) => (impact.rewritten, impact.scanned) = (true, true),
            (_, Work::Erase | Work::DropColumn { .. }) => impact.erased = true,
            (_, Work::Column(change)) => {
                match self.sandboxed_without_locks(|| Ok(change.cost_anywhere()))? {
                    Ok(Some(cost)) => safer = apply(cost, &mut impact),
                    _ => ddl.add_unknown_work(),
                }
            }
        }
        ddl.every_table |= matches!(task.target, Target::EveryTable);
        ddl.add_unnamed(&impact);
        ddl.safer.extend(safer.map(str::to_owned));
        Ok(())
    }
}

/// Returns the safer way, if there is one.
fn apply(cost: Cost, impact: &mut TableImpact) -> Option<&'static str> {
    impact.rewritten = matches!(cost, Cost::Rewrite(_));
    impact.scanned = !matches!(cost, Cost::Nothing);
    match cost {
        Cost::Nothing => None,
        Cost::Scan(safer) | Cost::Rewrite(safer) => safer,
    }
}

/// Asks the catalog about one statement's tasks.
struct Survey<'f> {
    found: &'f mut Inspection,
    blocks_to_count: u32,
    /// A table that is named twice, or along with its parent, is counted once.
    counted: BTreeSet<Relation>,
}

impl<'f> Survey<'f> {
    fn new(found: &'f mut Inspection, blocks_to_count: u32) -> Self {
        Self {
            found,
            blocks_to_count,
            counted: BTreeSet::new(),
        }
    }

    fn ddl(&mut self) -> &mut Ddl {
        self.found.ddl.get_or_insert_default()
    }

    fn add(&mut self, task: &Task<'_>) -> Result<()> {
        let mut tables = Vec::new();
        match &task.target {
            Target::Table(name) | Target::TableAndReferrers(name) => {
                let Some(named) = Relation::named(name) else {
                    return Ok(());
                };
                tables.push((named.indexed_table().unwrap_or(named), name.with_children));
                if matches!(task.target, Target::TableAndReferrers(_)) {
                    tables.extend(named.referrers().into_iter().map(|it| (it, false)));
                }
            }
            Target::DefaultPartitionOf(name) => {
                let default = Relation::named(name).map(Relation::default_partition);
                let default = default.transpose()?.flatten();
                tables.extend(
                    default
                        .filter(|it| it.bytes(true) != Some(0))
                        .map(|it| (it, true)),
                );
            }
            Target::UsersOf(domain) => {
                let columns = domain.find().map(|it| it.data_dropped_with(true));
                let columns = columns.transpose()?.unwrap_or_default();
                tables.extend(columns.into_iter().map(|data| (data.table, false)));
            }
            Target::DroppedWith { object, cascades } => {
                return (object.find()).map_or(Ok(()), |it| self.add_drop(it, *cascades));
            }
            Target::EveryTable => {
                let impact = TableImpact {
                    lock: task.lock,
                    rewritten: matches!(task.work, Work::Rewrite),
                    scanned: matches!(task.work, Work::Rewrite | Work::Scan),
                    erased: matches!(task.work, Work::Erase),
                    ..TableImpact::default()
                };
                self.ddl().every_table = true;
                self.ddl().add_unnamed(&impact);
                self.ddl().safer.extend(task.safer.map(str::to_owned));
            }
        }
        tables.retain(|(table, _)| !table.is_temporary());
        (tables.into_iter())
            .try_for_each(|(table, with_children)| self.add_work(task, table, with_children))
    }

    fn add_work(&mut self, task: &Task<'_>, table: Relation, with_children: bool) -> Result<()> {
        let mut impact = TableImpact {
            lock: task.lock,
            ..TableImpact::default()
        };
        let cost = match &task.work {
            Work::Column(change) if table.holds_rows() => change.cost(table)?,
            Work::ScanUnlessIndexed(index) if table.neighbour(index).is_some() => Cost::Nothing,
            Work::Scan | Work::ScanUnlessIndexed(_) => Cost::Scan(task.safer),
            Work::Rewrite => Cost::Rewrite(task.safer),
            Work::Catalog | Work::Column(_) => {
                self.ddl().safer.extend(task.safer.map(str::to_owned));
                Cost::Nothing
            }
            Work::Replace => {
                self.ddl().commands = ["REPLACE VIEW".to_owned()].into();
                Cost::Nothing
            }
            Work::Erase => {
                self.add_erased(table, with_children);
                Cost::Nothing
            }
            Work::DropColumn { name, cascades } => {
                if let Some(number) = table.column_number(name) {
                    self.add_drop(Object::column(table, number), *cascades)?;
                }
                Cost::Nothing
            }
        };
        if !table.is_new() {
            // The server builds no index concurrently on a partitioned table.
            let safer = apply(cost, &mut impact)
                .filter(|advice| !table.is_partitioned() || !advice.contains("INDEX CONCURRENTLY"));
            self.ddl().safer.extend(safer.map(str::to_owned));
            self.add_table(table, with_children, impact);
        }
        Ok(())
    }

    fn add_drop(&mut self, object: Object, cascades: bool) -> Result<()> {
        let mut lost = object.data_dropped_with(cascades)?;
        // An operation on a table must not displace the statement's own, on the database.
        self.found.complete();
        // Parents first, so that they stand for their partitions.
        lost.sort_by_cached_key(|data| (data.column.is_some(), data.table.ancestors().len()));
        for data in lost {
            process::check_for_interrupts();
            if !self.found.foresees_loss(&data) {
                self.add_loss(data);
            }
        }
        Ok(())
    }

    /// It becomes an operation too, so that a rule on the table covers it.
    fn add_loss(&mut self, StoredData { table, column }: StoredData) {
        let kind = if column.is_some() { "ALTER" } else { "DROP" };
        self.found.add_relation(kind, table, &Columns::All, true);
        match column {
            None => self.add_erased(table, true),
            Some(column) => {
                let impact = TableImpact {
                    lock: Lock::AccessExclusive,
                    dropped_columns: [column].into(),
                    ..TableImpact::default()
                };
                self.add_table(table, true, impact);
            }
        }
    }

    fn add_erased(&mut self, table: Relation, with_children: bool) {
        let is_readable = Access::new(Action::Delete, table, Columns::NONE).is_readable();
        let mut impact = TableImpact {
            lock: Lock::AccessExclusive,
            erased: true,
            rows: is_readable.then_some(0),
            counted: is_readable,
            ..TableImpact::default()
        };
        let (mut no_blocks, hides_rows) = (0, table.hides_rows());
        for member in table.family(with_children) {
            if impact.rows.is_some() && self.counted.insert(member) {
                let count = member.count_rows(match hides_rows {
                    true => &mut no_blocks,
                    false => &mut self.blocks_to_count,
                });
                impact.rows = (impact.rows.zip(count)).map(|(rows, more)| rows + more.rows);
                impact.counted &= count.is_some_and(|count| count.is_exact);
            }
        }
        self.add_table(table, with_children, impact);
    }

    fn add_table(&mut self, table: Relation, with_children: bool, mut impact: TableImpact) {
        impact.bytes = table.bytes(with_children);
        if table.is_new() {
            impact.lock = Lock::None;
        }
        if let Some(name) = table.qualified_name() {
            self.ddl().add_table(name, impact);
        }
    }
}

impl Inspection {
    /// `None` if it may be DDL of which nothing is known.
    pub fn ddl(&self) -> Option<&Ddl> {
        static NONE: Ddl = Ddl::NONE;
        let mut types = self.operations.iter().map(|it| it.statement_type.as_str());
        match &self.ddl {
            None if types.any(|kind| DDL_TYPES.contains(&kind)) => None,
            ddl => Some(ddl.as_ref().unwrap_or(&NONE)),
        }
    }

    /// Its facts, if it is known to be DDL.
    pub fn known_ddl(&self) -> Option<&Ddl> {
        self.ddl.as_ref().filter(|ddl| !ddl.commands.is_empty())
    }

    pub fn is_skipped(&self) -> bool {
        self.known_ddl()
            .is_some_and(|ddl| ddl.commands.contains(SKIPPED))
    }

    pub fn add_command(&mut self, command: &str) {
        let ddl = self.ddl.get_or_insert_default();
        ddl.commands.insert(command.to_owned());
    }

    /// Whether it touches only the session's own temporary relations.
    pub fn is_temporary(&self) -> bool {
        let mut operations = (self.operations.iter())
            .filter(|it| it.relation.is_some() || it.statement_type != "SELECT")
            .peekable();
        operations.peek().is_some()
            && operations.all(|it| {
                let name = it.relation.as_deref().filter(|_| it.unknown.is_none());
                name.is_some_and(|name| name.starts_with("pg_temp."))
            })
    }

    /// Whether it changes only the session's own temporary relations, whatever it reads.
    pub(super) fn changes_only_temporary(&self) -> bool {
        let changes = (self.operations.iter()).filter(|it| it.statement_type != "SELECT");
        Self::of_operations("", "", changes.cloned()).is_temporary()
    }

    /// Whether the catalog has none of the tables that it names.
    pub fn names_only_missing_tables(&self) -> bool {
        (self.operations.iter()).all(|it| !it.has_resolved() && it.unknown.is_none())
    }

    /// The size of a relation that one of its operations names, with its children's.
    pub fn bytes_of(&self, relation: &str) -> Option<u64> {
        if let Some(table) = self.ddl.as_ref().and_then(|ddl| ddl.tables.get(relation)) {
            return table.bytes;
        }
        if self.remote || self.database != catalog::database_name() {
            return None;
        }
        let found = match relation.split_once('.')? {
            ("pg_temp", name) => Relation::named(&Name {
                schema: Some("pg_temp".into()),
                name: name.to_owned(),
                with_children: true,
                is_temporary: true,
            }),
            _ => Relation::qualified(relation),
        };
        match found {
            Some(table) => table.bytes(true),
            // It is about to be made, unless an earlier statement of the text renames another.
            None => (self.statements <= 1).then_some(0),
        }
    }

    /// What to add now that the server is about to drop this; `None` if that is known already.
    pub fn unforeseen_loss(&self, data: StoredData) -> Option<Self> {
        (!self.foresees_loss(&data))
            .then(|| Self::addition(|found| Survey::new(found, COUNTED_BLOCKS).add_loss(data)))
    }

    /// Likewise when it is about to rewrite a table.
    pub fn unforeseen_rewrite(&self, table: Relation) -> Option<Self> {
        let impact = TableImpact {
            lock: Lock::AccessExclusive,
            rewritten: true,
            scanned: true,
            ..TableImpact::default()
        };
        let ddl = self.ddl.as_ref();
        let rewrites_all = ddl.is_some_and(|ddl| ddl.every_table && ddl.rewrites == Some(true));
        if rewrites_all || table.is_new() || self.foresees(table, &impact) {
            return None;
        }
        // A partition's siblings are about to follow, so the parent that was named is shown.
        let is_listed = |it: &Relation| {
            (ddl.zip(it.qualified_name())).is_some_and(|(ddl, name)| ddl.tables.contains_key(&name))
        };
        let table = table
            .ancestors()
            .into_iter()
            .rfind(is_listed)
            .unwrap_or(table);
        Some(Self::addition(|found| {
            found.add_relation("ALTER", table, &Columns::All, true);
            Survey::new(found, 0).add_table(table, true, impact);
        }))
    }

    fn addition(add: impl FnOnce(&mut Self)) -> Self {
        let mut found = Self::default();
        add(&mut found);
        found
    }

    fn foresees_loss(&self, data: &StoredData) -> bool {
        let impact = TableImpact {
            erased: data.column.is_none(),
            dropped_columns: data.column.iter().cloned().collect(),
            ..TableImpact::default()
        };
        self.foresees(data.table, &impact)
    }

    fn foresees(&self, table: Relation, impact: &TableImpact) -> bool {
        let is_covered = |relation: Relation| {
            let known = (self.ddl.as_ref().zip(relation.qualified_name()))
                .and_then(|(ddl, name)| ddl.tables.get(&name));
            known.is_some_and(|known| known.covers(impact))
        };
        table.is_temporary() || is_covered(table) || table.ancestors().into_iter().any(is_covered)
    }
}
