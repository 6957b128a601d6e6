//! The executor's hooks: a query is set up, run one or more times, and finished.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::ffi::{c_int, c_void};
use std::rc::Rc;

use pgrx::pg_sys::{self, CommandDest, QueryDesc};

use super::row_cap::RowCap;
use super::{Query, Step, Watched, active_handler, around, counting, errors, own_sql};
use crate::pg::report;

unsafe extern "C-unwind" {
    // Declared here to be called without pgrx's guard.
    fn standard_ExecutorStart(query: *mut QueryDesc, flags: c_int);
    fn standard_ExecutorFinish(query: *mut QueryDesc);
    #[cfg(not(feature = "pg18"))]
    fn standard_ExecutorRun(
        query: *mut QueryDesc,
        direction: pg_sys::ScanDirection::Type,
        count: u64,
        once: bool,
    );
    #[cfg(feature = "pg18")]
    fn standard_ExecutorRun(
        query: *mut QueryDesc,
        direction: pg_sys::ScanDirection::Type,
        count: u64,
    );
}

thread_local! {
    static NEXT_START: Cell<pg_sys::ExecutorStart_hook_type> = const { Cell::new(None) };
    static NEXT_RUN: Cell<pg_sys::ExecutorRun_hook_type> = const { Cell::new(None) };
    static NEXT_FINISH: Cell<pg_sys::ExecutorFinish_hook_type> = const { Cell::new(None) };
    /// By the address of the executor's state.
    static WATCHED: RefCell<BTreeMap<usize, Rc<dyn Watched>>> = const { RefCell::new(BTreeMap::new()) };
}

/// # Safety
/// Called once.
pub(super) unsafe fn install() {
    // SAFETY: the caller's promise.
    unsafe {
        NEXT_START.set((&raw mut pg_sys::ExecutorStart_hook).replace(Some(on_start)));
        NEXT_RUN.set((&raw mut pg_sys::ExecutorRun_hook).replace(Some(on_run)));
        NEXT_FINISH.set((&raw mut pg_sys::ExecutorFinish_hook).replace(Some(on_finish)));
    }
}

unsafe extern "C-unwind" fn on_start(query: *mut QueryDesc, flags: c_int) {
    // SAFETY: the server passes a query that is about to start. Whatever this frame owns is
    // handed to `around` before anything can raise.
    unsafe {
        let start = || NEXT_START.get().unwrap_or(standard_ExecutorStart)(query, flags);
        // A parallel worker's share of a plan was decided with the whole.
        let is_share = (*query)
            .dest
            .as_ref()
            .is_some_and(|dest| dest.mydest == CommandDest::DestTupleQueue);
        let starting = active_handler()
            .filter(|_| {
                !is_share && !report::boundary(|| Ok(own_sql::is_own_query(&*query, flags)))
            })
            .and_then(|handler| report::boundary(|| handler.query_starting()));
        let Some(starting) = starting else {
            return start();
        };
        around(
            starting,
            |_| start(),
            || errors::set_failed_while_running(false),
            |starting| {
                if let Some(watched) = starting.started(&Query {
                    query: &*query,
                    flags,
                })? {
                    watch(&*query, watched);
                }
                Ok(())
            },
        );
    }
}

/// # Safety
/// `query` has started.
unsafe fn watch(query: &QueryDesc, watched: Rc<dyn Watched>) {
    unsafe extern "C-unwind" fn forget(state: *mut c_void) {
        let _ = WATCHED.try_with(|all| all.borrow_mut().remove(&state.addr()));
        counting::forget(state.cast());
    }
    // SAFETY: the callback lies in the executor's own memory, which goes when the query ends,
    // in whatever way.
    unsafe {
        let memory = (*query.estate).es_query_cxt;
        let callback =
            pg_sys::MemoryContextAllocZero(memory, size_of::<pg_sys::MemoryContextCallback>())
                .cast::<pg_sys::MemoryContextCallback>();
        (*callback).func = Some(forget);
        (*callback).arg = query.estate.cast();
        pg_sys::MemoryContextRegisterResetCallback(memory, callback);
        counting::count_writes(query);
    }
    WATCHED.with_borrow_mut(|all| all.insert(query.estate.addr(), watched));
}

unsafe extern "C-unwind" fn on_run(
    query: *mut QueryDesc,
    direction: pg_sys::ScanDirection::Type,
    count: u64,
    #[cfg(not(feature = "pg18"))] once: bool,
) {
    let next = NEXT_RUN.get().unwrap_or(standard_ExecutorRun);
    // SAFETY: the next hook gets what we were given.
    unsafe {
        #[cfg(not(feature = "pg18"))]
        step(query, Step::Run, || next(query, direction, count, once));
        #[cfg(feature = "pg18")]
        step(query, Step::Run, || next(query, direction, count));
    }
}

unsafe extern "C-unwind" fn on_finish(query: *mut QueryDesc) {
    // SAFETY: the next hook gets what we were given.
    unsafe {
        step(query, Step::Finish, || {
            NEXT_FINISH.get().unwrap_or(standard_ExecutorFinish)(query)
        })
    };
}

/// # Safety
/// `query` has started, and `work` owns nothing.
unsafe fn step(query: *mut QueryDesc, step: Step, work: impl FnOnce()) {
    // SAFETY: the stand-ins for the plan and the destination are in place only while `work` runs.
    unsafe {
        let Some(watched) = WATCHED.with_borrow(|all| all.get(&(*query).estate.addr()).cloned())
        else {
            return work();
        };
        let running = report::boundary(move || watched.resume(step));
        let (plan, dest) = ((*query).plannedstmt, (*query).dest);
        let run = |running: &_| {
            let running: &dyn super::Running = Box::as_ref(running);
            let mut serial_plan = pg_sys::PlannedStmt {
                parallelModeNeeded: false,
                ..*plan
            };
            if (*plan).parallelModeNeeded && running.forbids_parallelism() {
                (*query).plannedstmt = &raw mut serial_plan;
            }
            // Past its last run, a query's destination may already be gone.
            let mut capped = (step == Step::Run)
                .then(|| RowCap::before(dest, running))
                .flatten();
            if let Some(capped) = &mut capped {
                (*query).dest = std::ptr::from_mut(capped).cast();
            }
            work();
        };
        around(
            running,
            run,
            || ((*query).plannedstmt, (*query).dest) = (plan, dest),
            |running| running.end(0),
        );
    }
}
