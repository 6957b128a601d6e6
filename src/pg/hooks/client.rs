//! The message of the client's that the backend is working on.

use std::ffi::CStr;

use pgrx::pg_sys::{self, CommandDest};

use crate::pg::owned;

/// The message's text; `None` for a call by the function-call protocol.
pub fn client_text() -> Option<String> {
    // SAFETY: null or a string.
    unsafe { pg_sys::debug_query_string.as_ref().map(|text| owned(text)) }
}

/// Overwrites a secret that the client has written into the text. Later statements of the same
/// message could otherwise read it, through `current_query()` or `pg_stat_activity`.
pub fn erase_from_client_text(secret: &str) {
    // SAFETY: the text lies in this backend's own memory and has been parsed already. Its length,
    // and so each statement's place in it, stays the same.
    unsafe {
        let text = pg_sys::debug_query_string;
        if text.is_null() || secret.is_empty() {
            return;
        }
        let found = CStr::from_ptr(text)
            .to_str()
            .unwrap_or_default()
            .match_indices(secret);
        let starts: Vec<_> = found.map(|(start, _)| start).collect();
        for &start in &starts {
            text.cast_mut().add(start).write_bytes(b'*', secret.len());
        }
        if !starts.is_empty() {
            pg_sys::pgstat_report_activity(pg_sys::BackendState::STATE_RUNNING, text);
        }
    }
}

/// Whether the query that is running sends its rows straight to the client.
pub fn is_sending_to_client() -> bool {
    // SAFETY: each pointer is null or valid while its portal runs.
    let destination = unsafe {
        let query = pg_sys::ActivePortal
            .as_ref()
            .and_then(|portal| portal.queryDesc.as_ref());
        query.and_then(|query| query.dest.as_ref())
    };
    destination.is_some_and(|it| {
        matches!(
            it.mydest,
            CommandDest::DestRemote | CommandDest::DestRemoteExecute
        )
    })
}
