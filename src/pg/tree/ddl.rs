//! What a DDL statement asks for, as far as its syntax tells.

use std::collections::BTreeSet;

use model::Lock;
use pgrx::pg_sys::{self, NodeTag, ObjectType};

use super::columns::ColumnChange;
use super::{Name, Node, Shape, Statement, cast, nodes, option, owned};
use crate::pg::catalog::Object;

const INDEX_CONCURRENTLY: &str = "use CREATE INDEX CONCURRENTLY, outside a transaction";
const DROP_CONCURRENTLY: &str = "use DROP INDEX CONCURRENTLY, outside a transaction";
const REINDEX_CONCURRENTLY: &str = "use REINDEX CONCURRENTLY, outside a transaction";
const REFRESH_CONCURRENTLY: &str =
    "use REFRESH MATERIALIZED VIEW CONCURRENTLY, which needs a unique index";
const PLAIN_VACUUM: &str = "use a plain VACUUM, which frees the space for new rows";

#[derive(Default)]
pub struct DdlParts<'a> {
    pub commands: BTreeSet<String>,
    pub tasks: Vec<Task<'a>>,
    /// The server refuses it inside a transaction block.
    pub runs_alone: bool,
}

/// One thing that is done under a lock.
pub struct Task<'a> {
    pub target: Target<'a>,
    pub lock: Lock,
    pub work: Work<'a>,
    /// A way to the same end that blocks less.
    pub safer: Option<&'static str>,
}

#[derive(Clone)]
pub enum Target<'a> {
    /// An index stands for its table.
    Table(Name),
    /// The table, and those that refer to it by foreign keys, however indirectly.
    TableAndReferrers(Name),
    DefaultPartitionOf(Name),
    /// Those of a schema, a tablespace or the database.
    EveryTable,
    /// The tables that have a column of this type.
    UsersOf(ObjectName<'a>),
    /// The tables and columns that go when this is dropped.
    DroppedWith {
        object: ObjectName<'a>,
        cascades: bool,
    },
}

#[derive(Clone)]
pub enum Work<'a> {
    /// Only the catalog changes.
    Catalog,
    /// `CREATE OR REPLACE VIEW`, which locks nothing unless the view exists.
    Replace,
    Scan,
    /// A scan, unless the schema has an index of this name already.
    ScanUnlessIndexed(String),
    Rewrite,
    Erase,
    DropColumn {
        name: String,
        cascades: bool,
    },
    /// The work depends on the table and on the types.
    Column(ColumnChange<'a>),
}

#[derive(Clone, Copy)]
pub struct ObjectName<'a> {
    pub(super) kind: ObjectType::Type,
    pub(super) node: Node<'a>,
}

impl ObjectName<'_> {
    /// Whether it names a table or a materialized view.
    pub fn holds_rows(self) -> bool {
        [ObjectType::OBJECT_TABLE, ObjectType::OBJECT_MATVIEW].contains(&self.kind)
    }

    /// Whether it names a role, and so stands for all that the role owns.
    pub fn is_role(self) -> bool {
        self.kind == ObjectType::OBJECT_ROLE
    }

    /// `None` if there is no such object. This takes a lock, so it belongs in a sandbox.
    pub fn find(self) -> Option<Object> {
        // SAFETY: the node is what the grammar makes for that kind of object.
        unsafe {
            if self.is_role() {
                return Object::role(pg_sys::get_rolespec_oid(self.node.pointer(), true));
            }
            // The server's own look-up would wait for the relation's lock.
            if let Some(name) = Name::of_object(self.kind, self.node) {
                return crate::pg::catalog::Relation::named(&name).map(Object::from);
            }
            let (mut relation, lock) = (std::ptr::null_mut(), pg_sys::AccessShareLock as i32);
            let node = self.node.pointer();
            let found = pg_sys::get_object_address(self.kind, node, &mut relation, lock, true);
            Object::at(found)
        }
    }
}

impl<'a> Statement<'a> {
    /// `None` unless it is DDL, or maintenance that locks a table as DDL does.
    pub fn ddl(self) -> Option<DdlParts<'a>> {
        use NodeTag::{T_LockStmt, T_ReindexStmt, T_TruncateStmt, T_VacuumStmt};
        let Shape::Utility(command) = self.shape() else {
            return None;
        };
        // SAFETY: the server has a level for every kind of statement.
        let level = unsafe { pg_sys::GetCommandLogLevel(self.node()) };
        let maintenance = [T_LockStmt, T_ReindexStmt, T_TruncateStmt, T_VacuumStmt];
        if level != pg_sys::LogStmtLevel::LOGSTMT_DDL && !maintenance.contains(&self.0.tag()) {
            return None;
        }
        let mut parts = DdlParts::default();
        // SAFETY: a statement from the grammar.
        unsafe { parts.add_statement(self, command.targets) };
        if parts.commands.is_empty() {
            parts.commands.insert(self.tag());
        }
        Some(parts)
    }

    /// The view, if this is `REFRESH MATERIALIZED VIEW CONCURRENTLY`.
    pub fn concurrently_refreshed(self) -> Option<Name> {
        // SAFETY: the tag is checked.
        unsafe {
            let refresh = cast!(self.0, RefreshMatViewStmt, T_RefreshMatViewStmt)?;
            Name::of(refresh.relation).filter(|_| refresh.concurrent)
        }
    }
}

impl<'a> DdlParts<'a> {
    pub(super) fn add(
        &mut self,
        targets: impl IntoIterator<Item = Target<'a>>,
        lock: Lock,
        work: Work<'a>,
        safer: Option<&'static str>,
    ) {
        self.tasks.extend(targets.into_iter().map(|target| Task {
            target,
            lock,
            work: work.clone(),
            safer,
        }));
    }

    pub(super) fn lock(&mut self, names: impl IntoIterator<Item = Name>, lock: Lock) {
        self.add(tables(names), lock, Work::Catalog, None);
    }

    pub(super) fn name(&mut self, command: &str) {
        self.commands.insert(command.to_owned());
    }

    /// The locks are those that the server's manual gives under "Table-Level Locks".
    ///
    /// # Safety
    /// `statement` is from the grammar, and `names` are the relations that it names.
    unsafe fn add_statement(&mut self, statement: Statement<'a>, names: Vec<Name>) {
        use Lock::{AccessExclusive, ShareRowExclusive, ShareUpdateExclusive};
        let node = statement.0;
        // SAFETY: each arm reads the struct of its tag.
        unsafe {
            match node.tag() {
                NodeTag::T_AlterTableStmt => self.add_alter_table(&*node.pointer()),
                NodeTag::T_CreateStmt => self.add_create_table(&*node.pointer(), names),
                NodeTag::T_IndexStmt => self.add_index(&*node.pointer(), names),
                NodeTag::T_DropStmt => self.add_drop(&*node.pointer(), names),
                NodeTag::T_RenameStmt => self.add_rename(&*node.pointer(), names),
                NodeTag::T_AlterDomainStmt => self.add_alter_domain(&*node.pointer()),
                NodeTag::T_TruncateStmt => {
                    let target = match cascades((*node.pointer::<pg_sys::TruncateStmt>()).behavior)
                    {
                        true => Target::TableAndReferrers,
                        false => Target::Table,
                    };
                    let targets = names.into_iter().map(target);
                    self.add(targets, AccessExclusive, Work::Erase, None);
                }
                NodeTag::T_DropOwnedStmt => {
                    let drop = &*node.pointer::<pg_sys::DropOwnedStmt>();
                    self.add_objects(ObjectType::OBJECT_ROLE, drop.roles, drop.behavior);
                }
                NodeTag::T_DropdbStmt => {
                    self.add([Target::EveryTable], Lock::None, Work::Erase, None)
                }
                NodeTag::T_VacuumStmt => self.add_vacuum(&*node.pointer(), names),
                NodeTag::T_ReindexStmt => {
                    let options = (*node.pointer::<pg_sys::ReindexStmt>()).params;
                    let is_concurrent = option(options, "concurrently") == Some(true);
                    self.runs_alone = is_concurrent || names.is_empty();
                    self.add_build(named_or_every(names), is_concurrent, REINDEX_CONCURRENTLY);
                }
                NodeTag::T_ClusterStmt => {
                    self.runs_alone = names.is_empty();
                    self.add(named_or_every(names), AccessExclusive, Work::Rewrite, None);
                }
                NodeTag::T_AlterTableMoveAllStmt => {
                    self.name("SET TABLESPACE");
                    self.add([Target::EveryTable], AccessExclusive, Work::Rewrite, None);
                }
                NodeTag::T_RefreshMatViewStmt => match statement.concurrently_refreshed() {
                    Some(_) => self.add(tables(names), Lock::Exclusive, Work::Scan, None),
                    None => {
                        let safer = Some(REFRESH_CONCURRENTLY);
                        self.add(tables(names), AccessExclusive, Work::Rewrite, safer)
                    }
                },
                NodeTag::T_LockStmt => {
                    self.lock(names, lock_of((*node.pointer::<pg_sys::LockStmt>()).mode))
                }
                NodeTag::T_ViewStmt => {
                    let view = &*node.pointer::<pg_sys::ViewStmt>();
                    let replaced = Name::of(view.view).filter(|_| view.replace);
                    self.add(tables(replaced), AccessExclusive, Work::Replace, None);
                }
                NodeTag::T_AlterEnumStmt => {
                    match (*node.pointer::<pg_sys::AlterEnumStmt>()).oldVal.is_null() {
                        true => self.name("ADD VALUE"),
                        false => self.name("RENAME VALUE"),
                    }
                }
                NodeTag::T_AlterObjectSchemaStmt => {
                    self.name("SET SCHEMA");
                    self.lock(names, AccessExclusive);
                }
                NodeTag::T_AlterOwnerStmt => {
                    let kind = (*node.pointer::<pg_sys::AlterOwnerStmt>()).objectType;
                    self.name_unless_shared(kind, "OWNER TO");
                }
                NodeTag::T_CreateSchemaStmt => {
                    self.name("CREATE SCHEMA");
                    // The server runs these without telling its hook. None is another schema.
                    let elements = (*node.pointer::<pg_sys::CreateSchemaStmt>()).schemaElts;
                    let parts = nodes(elements).filter_map(|element| Statement(element).ddl());
                    self.commands.extend(parts.flat_map(|part| part.commands));
                }
                NodeTag::T_RuleStmt | NodeTag::T_CreatePolicyStmt | NodeTag::T_AlterPolicyStmt => {
                    self.lock(names, AccessExclusive)
                }
                NodeTag::T_CreateTrigStmt | NodeTag::T_AlterSeqStmt => {
                    self.lock(names, ShareRowExclusive)
                }
                NodeTag::T_CommentStmt | NodeTag::T_SecLabelStmt | NodeTag::T_CreateStatsStmt => {
                    self.lock(names, ShareUpdateExclusive)
                }
                NodeTag::T_AlterObjectDependsStmt => self.lock(names, AccessExclusive),
                _ => {}
            }
        }
    }

    /// # Safety
    /// `index` is from the grammar.
    unsafe fn add_index(&mut self, index: &pg_sys::IndexStmt, names: Vec<Name>) {
        self.runs_alone = index.concurrent;
        self.add_build(tables(names), index.concurrent, INDEX_CONCURRENTLY);
        if let (true, Some(task)) = (index.if_not_exists, self.tasks.last_mut()) {
            // SAFETY: the grammar asks for a name after IF NOT EXISTS.
            task.work = Work::ScanUnlessIndexed(unsafe { owned(index.idxname) });
        }
    }

    fn add_build(&mut self, targets: Vec<Target<'a>>, is_concurrent: bool, safer: &'static str) {
        match is_concurrent {
            true => self.add(targets, Lock::ShareUpdateExclusive, Work::Scan, None),
            false => self.add(targets, Lock::Share, Work::Scan, Some(safer)),
        }
    }

    /// # Safety
    /// `vacuum` is from the grammar.
    unsafe fn add_vacuum(&mut self, vacuum: &pg_sys::VacuumStmt, names: Vec<Name>) {
        self.runs_alone = vacuum.is_vacuumcmd;
        let (targets, lock) = (named_or_every(names), Lock::ShareUpdateExclusive);
        // SAFETY: the caller's promise.
        match (vacuum.is_vacuumcmd, unsafe {
            option(vacuum.options, "full")
        }) {
            (false, _) => self.add(targets, lock, Work::Catalog, None),
            (true, Some(true)) => {
                self.name("VACUUM FULL");
                let safer = Some(PLAIN_VACUUM);
                self.add(targets, Lock::AccessExclusive, Work::Rewrite, safer);
            }
            (true, _) => self.add(targets, lock, Work::Scan, None),
        }
    }

    /// # Safety
    /// `drop` is from the grammar.
    unsafe fn add_drop(&mut self, drop: &pg_sys::DropStmt, names: Vec<Name>) {
        use ObjectType::{OBJECT_INDEX, OBJECT_POLICY, OBJECT_RULE, OBJECT_TRIGGER};
        self.runs_alone = drop.concurrent;
        match drop.removeType {
            OBJECT_INDEX if drop.concurrent => self.lock(names, Lock::ShareUpdateExclusive),
            OBJECT_INDEX => {
                let safer = Some(DROP_CONCURRENTLY);
                self.add(tables(names), Lock::AccessExclusive, Work::Catalog, safer);
            }
            OBJECT_POLICY | OBJECT_RULE | OBJECT_TRIGGER => self.lock(names, Lock::AccessExclusive),
            kind => {
                self.lock(names, Lock::AccessExclusive);
                // SAFETY: the caller's promise.
                unsafe { self.add_objects(kind, drop.objects, drop.behavior) };
            }
        }
    }

    /// # Safety
    /// `objects` is what the grammar makes for a list of that kind of object.
    unsafe fn add_objects(
        &mut self,
        kind: ObjectType::Type,
        objects: *mut pg_sys::List,
        behavior: pg_sys::DropBehavior::Type,
    ) {
        // SAFETY: the caller's promise.
        let targets = unsafe { nodes(objects) }.map(|node| Target::DroppedWith {
            object: ObjectName { kind, node },
            cascades: cascades(behavior),
        });
        self.add(targets, Lock::AccessExclusive, Work::Erase, None);
    }

    fn add_rename(&mut self, rename: &pg_sys::RenameStmt, names: Vec<Name>) {
        use ObjectType::*;
        let command = match rename.renameType {
            OBJECT_COLUMN | OBJECT_ATTRIBUTE => "RENAME COLUMN",
            OBJECT_TABCONSTRAINT | OBJECT_DOMCONSTRAINT => "RENAME CONSTRAINT",
            _ => "RENAME",
        };
        self.name_unless_shared(rename.renameType, command);
        match rename.renameType {
            OBJECT_INDEX => self.lock(names, Lock::ShareUpdateExclusive),
            _ => self.lock(names, Lock::AccessExclusive),
        }
    }

    /// A change to something that all databases share keeps its tag, which says so.
    fn name_unless_shared(&mut self, kind: ObjectType::Type, command: &str) {
        use ObjectType::{OBJECT_DATABASE, OBJECT_ROLE, OBJECT_TABLESPACE};
        if ![OBJECT_DATABASE, OBJECT_ROLE, OBJECT_TABLESPACE].contains(&kind) {
            self.name(command);
        }
    }

    /// # Safety
    /// `alter` is from the grammar.
    unsafe fn add_alter_domain(&mut self, alter: &pg_sys::AlterDomainStmt) {
        // SAFETY: the tag is checked, and the name is a list of strings.
        unsafe {
            let added = Node::new(alter.def).and_then(|def| cast!(def, Constraint, T_Constraint));
            // The letters stand for SET NOT NULL, ADD CONSTRAINT and VALIDATE CONSTRAINT.
            if b"OCV".contains(&(alter.subtype as u8)) && added.is_none_or(|it| !it.skip_validation)
            {
                let kind = ObjectType::OBJECT_DOMAIN;
                let name = Node::new(pg_sys::makeTypeNameFromNameList(alter.typeName));
                let users = name.map(|node| Target::UsersOf(ObjectName { kind, node }));
                self.add(users, Lock::Share, Work::Scan, None);
            }
        }
    }
}

pub(super) fn tables<'a>(names: impl IntoIterator<Item = Name>) -> Vec<Target<'a>> {
    names.into_iter().map(Target::Table).collect()
}

fn named_or_every<'a>(names: Vec<Name>) -> Vec<Target<'a>> {
    match names.is_empty() {
        true => vec![Target::EveryTable],
        false => tables(names),
    }
}

pub(super) fn cascades(behavior: pg_sys::DropBehavior::Type) -> bool {
    behavior == pg_sys::DropBehavior::DROP_CASCADE
}

pub(super) fn lock_of(mode: pg_sys::LOCKMODE) -> Lock {
    *Lock::ALL
        .get(mode as usize)
        .unwrap_or(&Lock::AccessExclusive)
}
