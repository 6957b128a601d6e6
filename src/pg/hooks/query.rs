//! What a handler can ask about a query that is starting.

use std::ffi::{CStr, c_char, c_int};

use pgrx::pg_sys::{self, CommandDest, QueryDesc};

use super::statement_text;
use crate::pg::catalog::Function;
use crate::pg::tree::{self, PlanMasks, Usage, Write};
use crate::pg::with_scratch_memory;

/// A query that the executor has set up.
pub struct Query<'a> {
    pub(super) query: &'a QueryDesc,
    pub(super) flags: c_int,
}

impl Query<'_> {
    fn plan(&self) -> &pg_sys::PlannedStmt {
        // SAFETY: a query has a plan.
        unsafe { &*self.query.plannedstmt }
    }

    pub fn text(&self) -> String {
        // SAFETY: null or a string.
        unsafe { statement_text(self.query.sourceText, self.plan()) }
    }

    /// Takes the functions that the executor has announced, which a plan does not list.
    pub fn usage(&self, functions: impl IntoIterator<Item = Function>) -> (Usage, Vec<Write>) {
        // SAFETY: the plan is from the planner.
        with_scratch_memory(|| unsafe { tree::usage_of_plan(self.plan(), functions) })
    }

    /// The names that are certain, one for each of some of its calls of `set_config`.
    pub fn settings(&self) -> Vec<String> {
        let parameter = |index| self.parameters().into_iter().nth(index)?;
        // SAFETY: the plan is from the planner.
        with_scratch_memory(|| unsafe { tree::settings_of_plan(self.plan(), parameter) })
    }

    pub fn cost(&self) -> f64 {
        // SAFETY: what the executor runs has a plan tree.
        unsafe { (*self.plan().planTree).total_cost }
    }

    pub fn masks(&self) -> PlanMasks {
        // SAFETY: the plan is from the planner.
        unsafe { tree::masks_of_plan(self.plan()) }
    }

    /// Whether it gives a materialized view its new rows.
    pub fn refreshes_view(&self) -> bool {
        // SAFETY: null or a destination.
        unsafe { self.query.dest.as_ref() }
            .is_some_and(|dest| dest.mydest == CommandDest::DestTransientRel)
    }

    pub fn is_only_explained(&self) -> bool {
        self.flags & pg_sys::EXEC_FLAG_EXPLAIN_ONLY as c_int != 0
    }

    pub fn can_run_again(&self) -> bool {
        self.flags & (pg_sys::EXEC_FLAG_BACKWARD | pg_sys::EXEC_FLAG_REWIND) as c_int != 0
    }

    pub fn is_select(&self) -> bool {
        self.query.operation == pg_sys::CmdType::CMD_SELECT && !self.plan().hasModifyingCTE
    }

    /// As a query does that only turns names into OIDs.
    pub fn returns_only_oids(&self) -> bool {
        let columns = self.query.tupDesc;
        // SAFETY: a started query has its result's descriptor.
        let mut types =
            unsafe { (1..=(*columns).natts).map(|number| pg_sys::SPI_gettypeid(columns, number)) };
        types.next() == Some(pg_sys::OIDOID) && types.all(|other| other == pg_sys::OIDOID)
    }

    pub fn creates_table(&self) -> bool {
        // SAFETY: null or a destination.
        unsafe { self.query.dest.as_ref() }
            .is_some_and(|dest| dest.mydest == CommandDest::DestIntoRel)
    }

    /// The name of the table that it creates, if that is a temporary one.
    pub fn created_temporary_table(&self) -> Option<String> {
        /// The start of the server's `DR_intorel`, which its headers do not declare.
        #[repr(C)]
        struct IntoReceiver {
            receiver: pg_sys::DestReceiver,
            into: *mut pg_sys::IntoClause,
        }
        // SAFETY: a destination of this kind is a `DR_intorel`, and its clause names a table.
        unsafe {
            let dest = self.creates_table().then_some(self.query.dest)?;
            let into = (*dest.cast::<IntoReceiver>()).into.as_ref()?;
            let table = into.rel.as_ref()?;
            let text = |name: *const c_char| (!name.is_null()).then(|| CStr::from_ptr(name));
            let is_temporary = table.relpersistence as u8 == pg_sys::RELPERSISTENCE_TEMP
                || text(table.schemaname) == Some(c"pg_temp");
            let name = text(table.relname).filter(|_| is_temporary)?;
            Some(name.to_string_lossy().into_owned())
        }
    }

    /// Whether rules have made several queries of one statement, and this is not the first.
    pub fn continues_statement(&self) -> bool {
        // SAFETY: the portal that is running, if any, has a list of plans.
        unsafe {
            let plans = pg_sys::ActivePortal
                .as_ref()
                .map_or(&[][..], |portal| crate::pg::cells(portal.stmts));
            plans
                .iter()
                .skip(1)
                .any(|plan| plan.ptr_value == self.query.plannedstmt.cast())
        }
    }

    /// Each as text; `None` is NULL.
    pub fn parameters(&self) -> Vec<Option<String>> {
        // SAFETY: null or a list of parameters.
        unsafe { super::parameters::as_text(self.query.params) }
    }
}
