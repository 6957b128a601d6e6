//! Ending a role's connections once the current transaction has committed.

use std::cell::RefCell;
use std::ffi::{c_int, c_void};

use pgrx::pg_sys::{self, SubTransactionId, SubXactEvent, XactEvent};

use super::report;
use super::role::Role;
use crate::error::Error;

unsafe extern "C" {
    fn kill(pid: c_int, signal: c_int) -> c_int;
}

thread_local! {
    /// Each role with the subtransaction that asked.
    static TO_END: RefCell<Vec<(Role, SubTransactionId)>> = const { RefCell::new(Vec::new()) };
}

impl Role {
    /// Any sooner, a client could reconnect and still find the role as it was. A backend names its
    /// role before it reads that role's settings, so none that is starting can be missed.
    pub fn end_connections_at_commit(self) {
        // SAFETY: reads the state of the transaction.
        let asker = unsafe { pg_sys::GetCurrentSubTransactionId() };
        TO_END.with_borrow_mut(|roles| roles.push((self, asker)));
    }

    /// The processes that are logged in as this role, in any database, besides our own.
    pub fn connections(self) -> Vec<i32> {
        // SAFETY: the array is never freed. A free entry can keep its last owner's fields, so
        // each is checked against the list of running processes.
        unsafe {
            let all = *pg_sys::ProcGlobal;
            (0..all.allProcCount as usize)
                .map(|index| all.allProcs.add(index))
                .filter(|&process| (*process).roleId == self.oid() && process != pg_sys::MyProc)
                .filter(|&process| pg_sys::BackendPidGetProc((*process).pid) == process)
                .map(|process| (*process).pid)
                .filter(|&pid| pid > 0)
                .collect()
        }
    }
}

/// # Safety
/// Called once.
pub(super) unsafe fn install() {
    // SAFETY: the callbacks last as long as the backend.
    unsafe {
        pg_sys::RegisterXactCallback(Some(on_transaction), std::ptr::null_mut());
        pg_sys::RegisterSubXactCallback(Some(on_subtransaction), std::ptr::null_mut());
    }
}

unsafe extern "C-unwind" fn on_subtransaction(
    event: SubXactEvent::Type,
    ended: SubTransactionId,
    _: SubTransactionId,
    _: *mut c_void,
) {
    // Ids only grow, so any from this one on lay inside it.
    if event == SubXactEvent::SUBXACT_EVENT_ABORT_SUB {
        let _ = TO_END.try_with(|roles| roles.borrow_mut().retain(|&(_, asker)| asker < ended));
    }
}

unsafe extern "C-unwind" fn on_transaction(event: XactEvent::Type, _: *mut c_void) {
    // `exit` destroys thread-locals.
    let take = || TO_END.try_with(RefCell::take).unwrap_or_default();
    match event {
        XactEvent::XACT_EVENT_COMMIT => {
            for pid in take().into_iter().flat_map(|(role, _)| role.connections()) {
                // SAFETY: this is the signal that `pg_terminate_backend` sends.
                unsafe { kill(pid, pg_sys::SIGTERM as c_int) };
            }
        }
        XactEvent::XACT_EVENT_ABORT => drop(take()),
        // SAFETY: this frame owns nothing, and an error still aborts the transaction.
        XactEvent::XACT_EVENT_PRE_PREPARE if !take().is_empty() => unsafe {
            report::boundary(|| {
                Err(
                    Error::wrong_state("a transaction that has bound a role cannot be prepared")
                        .hint("Bind the role in a transaction of its own."),
                )
            })
        },
        _ => {}
    }
}
