//! Statements that act only on their session or transaction, and so do nothing where each
//! statement has a session to itself.

use serde::{Deserialize, Serialize};

use super::{Effects, Inspection};
use crate::pg::catalog::Function;
use crate::pg::tree::{Action, Name, Shape, Statement};

#[derive(Clone, Copy, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Transient {
    Transaction,
    Setting,
    Prepared,
    Cursor,
    Listen,
    Lock,
    Temporary,
}

impl Transient {
    /// `found` is the statement's inspection.
    pub fn of(statement: Statement<'_>, found: &Inspection, effects: &Effects) -> Option<Self> {
        let is_temporary =
            |name: &Name| name.is_temporary || name.schema.as_deref() == Some("pg_temp");
        match statement.shape() {
            Shape::Transaction { .. } => Some(Self::Transaction),
            Shape::Prepare { .. } | Shape::Execute { .. } => Some(Self::Prepared),
            Shape::Declare(_) => Some(Self::Cursor),
            Shape::Set { name: Some(name) } if name.starts_with("TRANSACTION") => {
                Some(Self::Transaction)
            }
            Shape::Set { .. } => Some(Self::Setting),
            Shape::Query { into: Some(name) } => is_temporary(&name).then_some(Self::Temporary),
            Shape::Query { into: None } => match &*found.statement_type {
                "LOCK" => statement
                    .mentions()
                    .actions
                    .contains(&Action::Lock)
                    .then_some(Self::Lock),
                "CALL" => Self::of_calls(found, effects),
                _ => None,
            },
            Shape::Utility(command) if command.created.as_ref().is_some_and(is_temporary) => {
                Some(Self::Temporary)
            }
            Shape::Utility(_) => match statement.tag().split(' ').next()? {
                "SET" => Some(Self::Transaction),
                "DISCARD" | "LOAD" => Some(Self::Setting),
                "DEALLOCATE" => Some(Self::Prepared),
                "FETCH" | "MOVE" | "CLOSE" => Some(Self::Cursor),
                "LISTEN" | "UNLISTEN" => Some(Self::Listen),
                "LOCK" => Some(Self::Lock),
                _ => None,
            },
            Shape::Explain { .. } | Shape::Copy(_) => None,
        }
    }

    /// A query counts if it writes nothing, and all of its functions with effects are transient.
    fn of_calls(found: &Inspection, effects: &Effects) -> Option<Self> {
        let mut operations = found.operations.iter();
        if !operations.all(|it| matches!(&*it.statement_type, "SELECT" | "CALL" | "LOCK")) {
            return None;
        }
        let mut kind = None;
        for function in &found.functions {
            match function.strip_prefix("pg_catalog.")? {
                "set_config" => kind = Some(Self::Setting),
                name if name.contains("_advisory_") => kind = Some(Self::Lock),
                name => {
                    let overloads = Function::named(&["pg_catalog".into(), name.into()]);
                    if overloads.into_iter().any(|function| effects.of(function)) {
                        return None;
                    }
                }
            }
        }
        kind
    }
}
