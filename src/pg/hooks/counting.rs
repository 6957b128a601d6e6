//! The exact number of rows that each write in a plan changes.
//!
//! The executor counts only for the write that sets the command tag, which leaves out WITH
//! clauses and rules. So each write is told that it is that one while it runs, and what it has
//! added to the count is then read, and taken back.

use std::cell::Cell;

use pgrx::pg_sys::{self, ModifyTableState, NodeTag, PlanState, TupleTableSlot};

use super::HANDLER;
use crate::pg::catalog::Relation;
use crate::pg::cells;
use crate::pg::report;
use crate::pg::tree::Action;

thread_local! {
    /// The server's function for such nodes, which is the same for all of them.
    static MODIFY_TABLE: Cell<pg_sys::ExecProcNodeMtd> = const { Cell::new(None) };
}

/// # Safety
/// `query` has started, and has not run yet.
pub(super) unsafe fn count_writes(query: &pg_sys::QueryDesc) {
    // SAFETY: the top of the plan and the list hold plan states, whose tags are checked.
    unsafe {
        // The list has those that set no tag: in a WITH clause, or at the top of a rule's query.
        let others = cells((*query.estate).es_auxmodifytables)
            .iter()
            .map(|cell| cell.ptr_value.cast::<PlanState>());
        let others = others.filter(|&node| node != query.planstate);
        for node in others
            .chain([query.planstate])
            .filter(|&node| (*node).type_ == NodeTag::T_ModifyTableState)
        {
            MODIFY_TABLE.set((*node).ExecProcNodeReal.replace(counted));
        }
    }
}

unsafe extern "C-unwind" fn counted(node: *mut PlanState) -> *mut TupleTableSlot {
    // SAFETY: only write nodes are given this function. The frame owns nothing, and after an
    // error the node never runs again.
    unsafe {
        let (write, state) = (node.cast::<ModifyTableState>(), (*node).state);
        let (sets_tag, before) = (
            std::mem::replace(&mut (*write).canSetTag, true),
            (*state).es_processed,
        );
        let slot = MODIFY_TABLE.get().unwrap_unchecked()(node);
        let rows = (*state).es_processed - before;
        (*write).canSetTag = sets_tag;
        if !sets_tag {
            (*state).es_processed = before;
        }
        let table = (*(*write).rootResultRelInfo).ri_RelationDesc;
        // A view's rows are counted where its trigger writes them.
        if rows > 0
            && (*(*table).rd_rel).relkind as u8 != pg_sys::RELKIND_VIEW
            && let (Some(handler), Some(action)) =
                (HANDLER.get(), Action::of_write((*write).operation))
        {
            report::boundary(|| {
                handler.wrote(action, Relation::new((*table).rd_id), rows);
                Ok(())
            });
        }
        slot
    }
}
