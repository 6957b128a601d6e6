//! What a command that is about to run does to the names of tables, columns and functions.

use pgrx::pg_sys::{self, AlterTableType, NodeTag, ObjectType, Oid};

use super::{Node, cells};
use crate::error::{Error, Result};
use crate::pg::call::{Argument, Call};
use crate::pg::owned;

pub enum Renaming {
    Relation {
        relation: Oid,
        to: String,
    },
    /// The relation may be a composite type, whose typed tables follow it.
    Column {
        relation: Oid,
        from: String,
        to: String,
    },
    Schema {
        from: String,
        to: String,
    },
    MoveRelation {
        relation: Oid,
        to: String,
    },
    MoveExtension {
        extension: String,
        to: String,
    },
    /// A partition is detached, or a child stops inheriting.
    LeaveParent {
        child: Oid,
        parent: Oid,
    },
}

/// Of the new schema and the new name, one is given.
pub struct FunctionRenaming {
    pub functions: Functions,
    pub schema: Option<String>,
    pub name: Option<String>,
}

pub enum Functions {
    One(Oid),
    InSchema(String),
    InExtension(String),
}

/// The only argument of a function for `ddl_command_start`. Most commands rename nothing.
pub struct Renamings {
    pub tables: Vec<Renaming>,
    pub functions: Option<FunctionRenaming>,
}

impl Argument<'_> for Renamings {
    fn take(call: &Call, _: usize) -> Result<Self> {
        // SAFETY: the context is null or a node, and each node's tag is checked before its cast.
        unsafe {
            let context = (*call.0).context;
            if context.is_null() || (*context).type_ != NodeTag::T_EventTriggerData {
                return Err(Error::wrong_state(
                    "an event trigger's function was called outside its trigger",
                ));
            }
            let command = (*context.cast::<pg_sys::EventTriggerData>()).parsetree;
            let tables = match (*command).type_ {
                NodeTag::T_RenameStmt => Vec::from_iter(rename(&*command.cast())),
                NodeTag::T_AlterObjectSchemaStmt => Vec::from_iter(set_schema(&*command.cast())),
                NodeTag::T_AlterTableStmt => departures(&*command.cast()),
                _ => Vec::new(),
            };
            // An extension's update often moves a function aside, and makes it again.
            let functions =
                of_functions(command, tables.first()).filter(|_| !pg_sys::creating_extension);
            Ok(Self { tables, functions })
        }
    }
}

/// A name that is missing gives an invalid OID, and is left to the command to report.
///
/// # Safety
/// `name` is from the parser.
unsafe fn find(name: *mut pg_sys::RangeVar) -> Oid {
    let (lock, options) = (pg_sys::NoLock as i32, pg_sys::RVROption::RVR_MISSING_OK);
    // SAFETY: the look-up only reads the name.
    unsafe { pg_sys::RangeVarGetRelidExtended(name, lock, options, None, std::ptr::null_mut()) }
}

fn rename(command: &pg_sys::RenameStmt) -> Option<Renaming> {
    // SAFETY: the grammar sets the fields that each type of object is read by here.
    unsafe {
        let to = owned(command.newname);
        Some(match command.renameType {
            // ALTER INDEX renames a table too.
            ObjectType::OBJECT_TABLE
            | ObjectType::OBJECT_VIEW
            | ObjectType::OBJECT_MATVIEW
            | ObjectType::OBJECT_SEQUENCE
            | ObjectType::OBJECT_FOREIGN_TABLE
            | ObjectType::OBJECT_INDEX => Renaming::Relation {
                relation: find(command.relation),
                to,
            },
            ObjectType::OBJECT_COLUMN | ObjectType::OBJECT_ATTRIBUTE => Renaming::Column {
                relation: find(command.relation),
                from: owned(command.subname),
                to,
            },
            ObjectType::OBJECT_SCHEMA => Renaming::Schema {
                from: owned(command.subname),
                to,
            },
            _ => return None,
        })
    }
}

fn set_schema(command: &pg_sys::AlterObjectSchemaStmt) -> Option<Renaming> {
    // SAFETY: the grammar sets `object` to null or a node, and `relation` only for a relation.
    unsafe {
        let to = owned(command.newschema);
        if command.objectType == ObjectType::OBJECT_EXTENSION {
            let extension = Node::new(command.object)?.text()?;
            return Some(Renaming::MoveExtension { extension, to });
        }
        (!command.relation.is_null()).then(|| Renaming::MoveRelation {
            relation: find(command.relation),
            to,
        })
    }
}

fn departures(command: &pg_sys::AlterTableStmt) -> Vec<Renaming> {
    // SAFETY: the list holds subcommands, and a subcommand's type says what its `def` is.
    unsafe {
        let steps = cells(command.cmds).iter();
        let steps = steps.map(|cell| &*cell.ptr_value.cast::<pg_sys::AlterTableCmd>());
        let departure = |step: &pg_sys::AlterTableCmd| match step.subtype {
            AlterTableType::AT_DetachPartition | AlterTableType::AT_DetachPartitionFinalize => {
                Some(Renaming::LeaveParent {
                    child: find((*step.def.cast::<pg_sys::PartitionCmd>()).name),
                    parent: find(command.relation),
                })
            }
            AlterTableType::AT_DropInherit => Some(Renaming::LeaveParent {
                child: find(command.relation),
                parent: find(step.def.cast()),
            }),
            _ => None,
        };
        steps.filter_map(departure).collect()
    }
}

/// `of_tables` is what the command does to tables.
///
/// # Safety
/// `command` is from the parser.
unsafe fn of_functions(
    command: *mut pg_sys::Node,
    of_tables: Option<&Renaming>,
) -> Option<FunctionRenaming> {
    use ObjectType::{OBJECT_AGGREGATE, OBJECT_FUNCTION, OBJECT_PROCEDURE, OBJECT_ROUTINE};
    let one = |kind, name: *mut pg_sys::Node| {
        let kinds = [
            OBJECT_AGGREGATE,
            OBJECT_FUNCTION,
            OBJECT_PROCEDURE,
            OBJECT_ROUTINE,
        ];
        // SAFETY: the grammar names these kinds of object with their arguments.
        let find = || unsafe { pg_sys::LookupFuncWithArgs(kind, name.cast(), true) };
        kinds.contains(&kind).then(find).map(Functions::One)
    };
    // SAFETY: each arm reads the struct of its tag.
    let (functions, schema, name) = unsafe {
        match (of_tables, (*command).type_) {
            (Some(Renaming::Schema { from, to }), _) => {
                (Functions::InSchema(from.clone()), Some(to.clone()), None)
            }
            (Some(Renaming::MoveExtension { extension, to }), _) => (
                Functions::InExtension(extension.clone()),
                Some(to.clone()),
                None,
            ),
            (_, NodeTag::T_RenameStmt) => {
                let rename = &*command.cast::<pg_sys::RenameStmt>();
                (
                    one(rename.renameType, rename.object)?,
                    None,
                    Some(owned(rename.newname)),
                )
            }
            (_, NodeTag::T_AlterObjectSchemaStmt) => {
                let alter = &*command.cast::<pg_sys::AlterObjectSchemaStmt>();
                (
                    one(alter.objectType, alter.object)?,
                    Some(owned(alter.newschema)),
                    None,
                )
            }
            _ => return None,
        }
    };
    Some(FunctionRenaming {
        functions,
        schema,
        name,
    })
}
