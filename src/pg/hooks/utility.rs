//! The hook for every statement that is not a query.

use std::cell::Cell;
use std::ffi::c_char;

use pgrx::pg_sys::{
    self, DestReceiver, ParamListInfo, PlannedStmt, ProcessUtilityContext, QueryCompletion,
    QueryEnvironment,
};

use super::own_sql::{self, HOST, Host};
use super::{active_handler, are_failing_rows_hidden, around, copy, statement_text};
use crate::pg::report;
use crate::pg::tree::{Script, Statement};

unsafe extern "C-unwind" {
    // Declared here to be called without pgrx's guard.
    fn standard_ProcessUtility(
        planned: *mut PlannedStmt,
        source: *const c_char,
        is_read_only_tree: bool,
        context: ProcessUtilityContext::Type,
        parameters: ParamListInfo,
        environment: *mut QueryEnvironment,
        dest: *mut DestReceiver,
        completion: *mut QueryCompletion,
    );
}

thread_local! {
    static NEXT: Cell<pg_sys::ProcessUtility_hook_type> = const { Cell::new(None) };
}

pub struct Utility<'a> {
    pub statement: Statement<'a>,
    planned: &'a PlannedStmt,
    source: *const c_char,
    parameters: ParamListInfo,
}

impl Utility<'_> {
    pub fn text(&self) -> String {
        // SAFETY: null or a string.
        unsafe { statement_text(self.source, self.planned) }
    }

    /// The whole text, into which the statement's tree points.
    pub fn script(&self) -> Script {
        // SAFETY: null or a string.
        unsafe { Script::already_parsed(self.source) }
    }

    /// Those of a CALL or a CREATE TABLE AS, each as text.
    pub fn parameters(&self) -> Vec<Option<String>> {
        // SAFETY: null or a list of parameters.
        unsafe { super::parameters::as_text(self.parameters) }
    }
}

/// # Safety
/// Called once.
pub(super) unsafe fn install() {
    // SAFETY: the caller's promise.
    NEXT.set(unsafe { (&raw mut pg_sys::ProcessUtility_hook).replace(Some(on_utility)) });
}

#[allow(clippy::too_many_arguments)] // the server's signature
unsafe extern "C-unwind" fn on_utility(
    planned: *mut PlannedStmt,
    source: *const c_char,
    is_read_only_tree: bool,
    context: ProcessUtilityContext::Type,
    parameters: ParamListInfo,
    environment: *mut QueryEnvironment,
    dest: *mut DestReceiver,
    completion: *mut QueryCompletion,
) {
    let next = NEXT.get().unwrap_or(standard_ProcessUtility);
    // SAFETY: the next hook gets what we were given, and a place for the count if there was none.
    // Whatever this frame owns is handed to `around` before anything can raise.
    unsafe {
        let run = |planned, completion| {
            next(
                planned,
                source,
                is_read_only_tree,
                context,
                parameters,
                environment,
                dest,
                completion,
            )
        };
        let watched = active_handler().and_then(|handler| {
            report::boundary(|| {
                // A failed transaction takes only commands that end it, and has no catalog.
                let is_own_statement = pg_sys::IsTransactionState()
                    && context != ProcessUtilityContext::PROCESS_UTILITY_SUBCOMMAND;
                let Some(statement) = Statement::new((*planned).utilityStmt)
                    .filter(|&it| is_own_statement && !own_sql::is_own_utility(it))
                else {
                    return Ok(None);
                };
                let utility = Utility {
                    statement,
                    planned: &*planned,
                    source,
                    parameters,
                };
                let Some(running) = handler.utility(&utility)? else {
                    return Ok(None);
                };
                let planned = match running.copies_by_query()? {
                    true => copy::through_query(planned, statement)?,
                    false => planned,
                };
                let host = match running.is_skipped() {
                    true => Host::Skipped,
                    false => Host::of(statement),
                };
                Ok(Some((running, planned, host)))
            })
        });
        let Some((running, planned, host)) = watched else {
            // SET CONSTRAINTS is not decided, but it can raise an earlier statement's error.
            if are_failing_rows_hidden() {
                return around((), |()| run(planned, completion), || {}, Ok);
            }
            return run(planned, completion);
        };
        let mut own_completion = QueryCompletion::default();
        let completion = if completion.is_null() {
            &raw mut own_completion
        } else {
            completion
        };
        let outer = HOST.replace(host);
        around(
            running,
            |_| run(planned, completion),
            || HOST.set(outer),
            |running| running.end((*completion).nprocessed),
        );
    }
}
