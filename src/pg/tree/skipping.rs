//! DDL with `IF EXISTS` or `IF NOT EXISTS`, for which the server may find nothing to do.

use std::ffi::c_char;

use pgrx::pg_sys::{self, AlterTableType, NodeTag, ObjectType, Oid, ffi::pg_guard_ffi_boundary};

use super::ddl::ObjectName;
use super::{Name, Node, Statement, cast, nodes, owned};
use crate::pg::c_string;
use crate::pg::catalog::Relation;

// pgrx leaves out the headers of these.
unsafe extern "C-unwind" {
    fn get_trigger_oid(table: Oid, name: *const c_char, is_missing_ok: bool) -> Oid;
    fn get_rewrite_oid(table: Oid, name: *const c_char, is_missing_ok: bool) -> Oid;
    fn get_relation_policy_oid(table: Oid, name: *const c_char, is_missing_ok: bool) -> Oid;
    fn get_relation_constraint_oid(table: Oid, name: *const c_char, is_missing_ok: bool) -> Oid;
}

/// The server skips a statement all of whose conditions hold.
pub enum Skip<'a> {
    Installed { extension: String },
    Missing(ObjectName<'a>),
    MissingFrom(Name, Part, String),
}

#[derive(Clone, Copy)]
pub enum Part {
    Column,
    Constraint,
    Policy,
    Rule,
    Trigger,
}

impl<'a> Statement<'a> {
    /// `None` if some of it is done in any case. The drop of a relation is left out too, because
    /// its lock already tells whether there is one.
    pub fn skips(self) -> Option<Vec<Skip<'a>>> {
        // SAFETY: the tags are checked, and the names are strings.
        unsafe {
            if let Some(create) = cast!(self.0, CreateExtensionStmt, T_CreateExtensionStmt) {
                let extension = owned(create.extname);
                return (create.if_not_exists).then(|| vec![Skip::Installed { extension }]);
            }
            if let Some(drop) = cast!(self.0, DropStmt, T_DropStmt).filter(|it| it.missing_ok) {
                return (nodes(drop.objects).map(|it| of_drop(drop.removeType, it))).collect();
            }
            let alter = cast!(self.0, AlterTableStmt, T_AlterTableStmt)?;
            let table = Name::of(alter.relation)?;
            let of_step = |step: Node<'_>| {
                let step =
                    cast!(step, AlterTableCmd, T_AlterTableCmd).filter(|it| it.missing_ok)?;
                let part = match step.subtype {
                    AlterTableType::AT_DropColumn => Part::Column,
                    AlterTableType::AT_DropConstraint => Part::Constraint,
                    _ => return None,
                };
                let name = owned(step.name);
                Some(Skip::MissingFrom(table.clone(), part, name))
            };
            nodes(alter.cmds).map(of_step).collect()
        }
    }
}

/// # Safety
/// `node` is what the grammar makes for that kind of object.
unsafe fn of_drop(kind: ObjectType::Type, node: Node<'_>) -> Option<Skip<'_>> {
    // SAFETY: the caller's promise. The name of a table's part is a list that ends with its own.
    unsafe {
        let Some(table) = Name::of_object(kind, node) else {
            return Some(Skip::Missing(ObjectName { kind, node }));
        };
        let part = match kind {
            ObjectType::OBJECT_POLICY => Part::Policy,
            ObjectType::OBJECT_RULE => Part::Rule,
            ObjectType::OBJECT_TRIGGER => Part::Trigger,
            _ => return None,
        };
        let name = nodes(node.pointer()).next_back()?.text()?;
        Some(Skip::MissingFrom(table, part, name))
    }
}

impl Skip<'_> {
    /// This takes locks, so it belongs in a sandbox.
    pub fn holds(&self) -> bool {
        match self {
            Self::Installed { extension } => {
                // SAFETY: a look-up that is allowed to fail.
                let found =
                    unsafe { pg_sys::get_extension_oid(c_string(extension).as_ptr(), true) };
                found != pg_sys::InvalidOid
            }
            Self::Missing(object) => object.find().is_none(),
            Self::MissingFrom(table, part, name) => {
                Relation::named(table).is_none_or(|table| !part.exists(table, name))
            }
        }
    }
}

impl Part {
    fn exists(self, table: Relation, name: &str) -> bool {
        let find = match self {
            Self::Column => return table.column_number(name).is_some(),
            Self::Constraint => get_relation_constraint_oid,
            Self::Policy => get_relation_policy_oid,
            Self::Rule => get_rewrite_oid,
            Self::Trigger => get_trigger_oid,
        };
        let name = c_string(name);
        let (table, name) = (table.oid(), name.as_ptr());
        // SAFETY: a look-up that is allowed to fail, and the name outlives it.
        unsafe { pg_guard_ffi_boundary(|| find(table, name, true)) != pg_sys::InvalidOid }
    }
}
