//! The server's hooks, as events for a [`HookHandler`]. Every hook chains to the one before it.
//!
//! The server's own work is never called through pgrx's guard, which would rebuild each `ERROR`
//! and lose its position and constraint name. [`around`] passes errors on whole.

mod client;
mod copy;
mod counting;
mod errors;
mod executor;
mod object_access;
mod own_sql;
mod parameters;
mod planner;
mod query;
mod row_cap;
mod stopping;
mod triggers;
mod utility;

use std::cell::Cell;
use std::ffi::{CStr, c_char, c_void};
use std::rc::Rc;

pub use client::{client_text, erase_from_client_text, is_sending_to_client};
pub use errors::{are_failing_rows_hidden, hide_failing_rows, keep_errors_from_log};
use model::Stop;
use pgrx::pg_sys::{self, SubXactEvent, XactEvent};
pub use planner::{Dependencies, Plans, Unplanned};
pub use query::Query;
pub use stopping::Interruption;
pub use utility::Utility;

use super::catalog::{Function, Relation, StoredData};
use super::tree::{Access, Action};
use super::xact::Savepoint;
use super::{connections, report, sql, xact};
use crate::error::{Error, Result};

/// Makes a [`HookHandler`] the one that watches every process which loads the library.
macro_rules! export_handler {
    ($handler:expr) => {
        #[allow(unsafe_code)] // the symbol that the server looks up
        const _: () = {
            #[unsafe(export_name = "_PG_init")]
            unsafe extern "C-unwind" fn init() {
                // SAFETY: the server calls this once, when it loads the library.
                unsafe { $crate::pg::hooks::install($handler) }
            }
        };
    };
}
pub(crate) use export_handler;

pub trait HookHandler {
    /// Asked before every statement, so it must be quick, and can use no catalog.
    fn has_nothing_to_watch(&self) -> bool;
    fn connected(&self) -> Result<()>;
    /// A login event trigger is about to call this function.
    fn logging_in(&self, function: Function) -> Result<()>;
    /// `None` leaves the plan alone.
    fn planning(&self, query: Unplanned) -> Result<Option<Dependencies>>;
    /// `None` leaves the query alone.
    fn query_starting(&self) -> Result<Option<Box<dyn Starting>>>;
    fn utility(&self, utility: &Utility<'_>) -> Result<Option<Box<dyn Running>>>;
    fn function(&self, function: Function) -> Result<()>;
    fn wrote(&self, action: Action, relation: Relation, rows: u64) -> Result<()>;
    /// A trigger is about to call this function.
    fn trigger_starting(&self, function: Function, table: Relation) -> Result<()>;
    /// It has returned. Must not fail.
    fn trigger_ended(&self);
    /// A BEFORE trigger has set these columns, in a row that is not stored yet.
    fn trigger_changed(&self, access: Access) -> Result<()>;
    /// Asked in every session that has the library, before any command drops the table.
    fn dropping(&self, table: Relation) -> Result<()>;
    /// The server is about to drop a table or a column.
    fn losing(&self, data: StoredData) -> Result<()>;
    /// The server is about to copy the table's rows into a new file.
    fn rewriting(&self, table: Relation) -> Result<()>;
    /// Deferred triggers have fired, and an error still aborts.
    fn committing(&self) -> Result<()>;
    /// The server has refused the client's statement before it ran. Must not fail, or use the catalog.
    fn lacks_privilege(&self, message: String);
    /// Whether the pending error ends a rehearsal. Must not fail, or use the catalog.
    fn stop_for(&self, interruption: Interruption) -> Option<Stop>;
    /// Gives the error to raise in that one's place.
    fn stop(&self, stop: Stop) -> Error;
    /// Must not fail, or use the catalog.
    fn subtransaction_aborted(&self, savepoint: Savepoint);
    /// Likewise. A transaction that is prepared counts as committed.
    fn transaction_ended(&self, has_committed: bool);
}

/// Lives while the executor sets a query up. No row has been touched by the time it is asked.
pub trait Starting {
    fn started(self: Box<Self>, query: &Query<'_>) -> Result<Option<Rc<dyn Watched>>>;
}

/// Lives as long as its query, which a cursor runs in several steps.
pub trait Watched {
    fn resume(&self, step: Step) -> Result<Box<dyn Running>>;
}

#[derive(Clone, Copy, PartialEq)]
pub enum Step {
    Run,
    /// Fires the AFTER triggers, cascades among them.
    Finish,
}

/// What becomes of a row of a result.
#[derive(Clone, Copy)]
pub enum RowFate {
    Send,
    /// The query goes on, since it has more to do than return rows.
    Skip,
    Stop,
}

/// Lives during one step. If the step fails it is dropped without a word, while the error is
/// pending, when nothing may call the server.
pub trait Running {
    fn forbids_parallelism(&self) -> bool;
    /// Whether it was decided as a command that the server will skip, and so may change nothing.
    fn is_skipped(&self) -> bool;
    /// Whether `COPY table TO` must run as a query.
    fn copies_by_query(&self) -> Result<bool>;
    /// Whether each row of this step is to be announced to [`Running::count_result`].
    fn limits_results(&self, is_copy: bool) -> bool;
    /// `bytes` measures the row.
    fn count_result(&self, bytes: &dyn Fn() -> u64) -> Result<RowFate>;
    /// Takes the count in a utility statement's command tag.
    fn end(self: Box<Self>, processed: u64) -> Result<()>;
}

thread_local! {
    static HANDLER: Cell<Option<&'static dyn HookHandler>> = const { Cell::new(None) };
    static IS_PRELOADED: Cell<bool> = const { Cell::new(false) };
    static HAS_CONNECTED: Cell<bool> = const { Cell::new(false) };
}

/// # Safety
/// Called once, from `_PG_init`.
pub unsafe fn install(handler: &'static dyn HookHandler) {
    report::keep_backtraces_from_clients();
    HANDLER.set(Some(handler));
    // SAFETY: the library is never unloaded, so the hooks last as long as the process.
    unsafe {
        IS_PRELOADED.set(pg_sys::process_shared_preload_libraries_in_progress);
        object_access::install();
        planner::install();
        executor::install();
        utility::install();
        triggers::install();
        errors::install();
        report::boundary(|| {
            xact::install();
            connections::install();
            pg_sys::RegisterXactCallback(Some(on_transaction), std::ptr::null_mut());
            pg_sys::RegisterSubXactCallback(Some(on_subtransaction), std::ptr::null_mut());
            // PostgreSQL 14 loads a session's libraries after the transaction that sets it up, so
            // an empty one takes its place. Otherwise the first statement is parsed without the fixed settings.
            if cfg!(feature = "pg14") && is_client_session() && !pg_sys::IsTransactionState() {
                xact::transaction(|| Ok(()))?;
            }
            Ok(())
        });
    }
}

/// Whether every process of the server has the hooks, through `shared_preload_libraries`.
pub fn are_preloaded() -> bool {
    IS_PRELOADED.get()
}

fn is_client_session() -> bool {
    // SAFETY: reads of globals that only this thread sets.
    unsafe {
        pg_sys::MyBackendType == pg_sys::BackendType::B_BACKEND
            && pg_sys::MyDatabaseId != pg_sys::InvalidOid
    }
}

/// The handler, unless the extension's own SQL is running or there is nothing to watch.
fn active_handler() -> Option<&'static dyn HookHandler> {
    HANDLER
        .get()
        .filter(|handler| !sql::is_internal() && !handler.has_nothing_to_watch())
}

unsafe extern "C-unwind" fn on_transaction(event: XactEvent::Type, _: *mut c_void) {
    let Some(handler) = HANDLER.get() else { return };
    match event {
        // SAFETY: this frame owns nothing, and the transaction is still open.
        XactEvent::XACT_EVENT_PRE_COMMIT | XactEvent::XACT_EVENT_PRE_PREPARE => unsafe {
            // A backend's first transaction is the one that sets up its session.
            if is_client_session() && !HAS_CONNECTED.replace(true) {
                report::boundary(|| handler.connected());
            }
            if pg_sys::MyDatabaseId != pg_sys::InvalidOid && !handler.has_nothing_to_watch() {
                // A procedure's own memory is current here, and lasts through all its commits.
                report::boundary(|| super::with_scratch_memory(|| handler.committing()));
            }
        },
        XactEvent::XACT_EVENT_COMMIT | XactEvent::XACT_EVENT_PREPARE => {
            handler.transaction_ended(true)
        }
        XactEvent::XACT_EVENT_ABORT => handler.transaction_ended(false),
        _ => {}
    }
}

unsafe extern "C-unwind" fn on_subtransaction(
    event: SubXactEvent::Type,
    id: pg_sys::SubTransactionId,
    _parent: pg_sys::SubTransactionId,
    _: *mut c_void,
) {
    if let (SubXactEvent::SUBXACT_EVENT_ABORT_SUB, Some(handler)) = (event, HANDLER.get()) {
        handler.subtransaction_aborted(Savepoint(id));
    }
}

/// Runs the server's `work` while `scope` lives, and then hands `scope` to `after`.
///
/// # Safety
/// Neither closure, nor any Rust frame above, may own anything that needs dropping.
unsafe fn around<S>(
    scope: S,
    work: impl FnOnce(&S),
    undo: impl FnOnce(),
    after: impl FnOnce(S) -> Result<()>,
) {
    // SAFETY: `PG_TRY`, `PG_FINALLY` and `PG_RE_THROW`, with `scope` outside the frames that a
    // jump discards.
    unsafe {
        let saved = (pg_sys::PG_exception_stack, pg_sys::error_context_stack);
        let memory = pg_sys::CurrentMemoryContext;
        let has_failed = cee_scape::call_with_sigsetjmp(false, |handler| {
            pg_sys::PG_exception_stack = std::ptr::from_ref(handler).cast_mut().cast();
            work(&scope);
            0
        }) != 0;
        (pg_sys::PG_exception_stack, pg_sys::error_context_stack) = saved;
        errors::set_failed_while_running(has_failed);
        undo();
        if has_failed {
            drop(stopping::if_asked(scope, memory));
            errors::rethrow(memory);
        }
        report::boundary(|| after(scope));
    }
}

/// One statement's part of a text that may hold several.
///
/// # Safety
/// `source` is null or a string.
unsafe fn statement_text(source: *const c_char, statement: &pg_sys::PlannedStmt) -> String {
    if source.is_null() {
        return String::new();
    }
    let (start, length) = (
        statement.stmt_location.max(0) as usize,
        statement.stmt_len.max(0) as usize,
    );
    // SAFETY: no more is read than `strnlen` finds.
    let bytes = unsafe {
        unsafe extern "C" {
            fn strnlen(text: *const c_char, most: usize) -> usize;
        }
        match length {
            0 => CStr::from_ptr(source).to_bytes(),
            _ => std::slice::from_raw_parts(source.cast(), strnlen(source, start + length)),
        }
    };
    String::from_utf8_lossy(bytes.get(start..).unwrap_or(bytes))
        .trim()
        .to_owned()
}

/// Whether a trigger is running, as one does at commit outside any statement.
pub fn is_in_trigger() -> bool {
    trigger_depth() > 0
}

pub fn trigger_depth() -> i32 {
    // SAFETY: the function takes no argument and reads a counter.
    unsafe { pgrx::direct_function_call_as_datum(pg_sys::pg_trigger_depth, &[]) }
        .map_or(0, |depth| depth.value() as i32)
}

/// Whether a foreign key is running its own query.
pub fn is_in_foreign_key() -> bool {
    // SAFETY: reads a flag, which nothing else sets.
    unsafe { pg_sys::InNoForceRLSOperation() }
}
