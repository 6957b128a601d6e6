//! SQL that the server itself runs inside DDL. It is part of that statement, as the server's C code
//! is, so the handler does not hear of it. What a user's function or trigger runs is not meant.

use std::cell::Cell;
use std::ffi::c_int;

use pgrx::pg_sys::{self, CmdType, CommandDest, QueryDesc};

use super::{is_in_foreign_key, is_in_trigger};
use crate::pg::catalog::Relation;
use crate::pg::tree::{self, Shape, Statement};
use crate::pg::with_scratch_memory;

/// The kind of utility statement that the handler is watching, the innermost if there are several.
#[derive(Clone, Copy, Default)]
pub(super) enum Host {
    #[default]
    Other,
    /// One that was allowed because the server was going to skip it.
    Skipped,
    AlterTable,
    Extension,
    /// `REFRESH MATERIALIZED VIEW CONCURRENTLY`, which works through temporary tables.
    Refresh(Relation),
}

thread_local! {
    pub(super) static HOST: Cell<Host> = const { Cell::new(Host::Other) };
}

impl Host {
    pub fn of(statement: Statement<'_>) -> Self {
        let refreshed = statement.concurrently_refreshed();
        match (
            &*statement.tag(),
            refreshed.as_ref().and_then(Relation::named),
        ) {
            (_, Some(view)) => Self::Refresh(view),
            ("ALTER TABLE", _) => Self::AlterTable,
            ("CREATE EXTENSION" | "ALTER EXTENSION", _) => Self::Extension,
            _ => Self::Other,
        }
    }
}

pub(super) fn is_own_utility(statement: Statement<'_>) -> bool {
    match (HOST.get(), statement.shape()) {
        (Host::Extension, _) => is_in_extension_script(),
        (Host::Refresh(_), Shape::Utility(command)) => {
            let is_temporary = |name: &tree::Name| {
                name.is_temporary || Relation::named(name).is_some_and(Relation::is_temporary)
            };
            let mut names = command.targets.iter().chain(&command.created).peekable();
            names.peek().is_some() && names.all(is_temporary)
        }
        _ => false,
    }
}

/// # Safety
/// `query` is about to start.
pub(super) unsafe fn is_own_query(query: &QueryDesc, flags: c_int) -> bool {
    match HOST.get() {
        Host::Other | Host::Skipped => false,
        // The server would take the masks for the values, which is the handler's to refuse.
        // SAFETY: the plan is from the planner.
        _ if unsafe { tree::masks_of_plan(&*query.plannedstmt) }.has_masks => false,
        // This is a foreign key's validation. Only C code can ask SPI to skip triggers.
        Host::AlterTable => {
            // SAFETY: null or a destination.
            let destination = unsafe { query.dest.as_ref() }.map(|it| it.mydest);
            query.operation == CmdType::CMD_SELECT
                && destination == Some(CommandDest::DestSPI)
                && flags & pg_sys::EXEC_FLAG_SKIP_TRIGGERS as c_int != 0
                && !is_in_foreign_key()
        }
        Host::Extension => is_in_extension_script(),
        Host::Refresh(view) => {
            // SAFETY: the plan is from the planner.
            let plan = || unsafe { tree::usage_of_plan(&*query.plannedstmt, []) };
            let (usage, _) = with_scratch_memory(plan);
            let mut relations = usage.accesses.iter().map(|access| access.relation);
            !usage.accesses.is_empty() && relations.all(|it| it == view || it.is_temporary())
        }
    }
}

/// Whoever installed the script on the server has vouched for it.
fn is_in_extension_script() -> bool {
    // SAFETY: reads a flag that only this thread sets.
    (unsafe { pg_sys::creating_extension }) && !is_in_trigger()
}
