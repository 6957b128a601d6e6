//! What this backend knows of the others' statements.
//!
//! `pg_stat_activity` and its functions read a copy of the shared state. The backend makes that
//! copy at first use, and keeps it until the transaction ends or `pg_stat_clear_snapshot` is called.

#[cfg(any(feature = "pg14", feature = "pg15"))]
use pg_sys::pgstat_fetch_stat_local_beentry as entry_at;
#[cfg(not(any(feature = "pg14", feature = "pg15")))]
use pg_sys::pgstat_get_local_beentry_by_index as entry_at;
use pgrx::pg_sys;

use super::catalog::Function;

/// A setting whose change also clears the copy, and its default.
pub const CLEARING_SETTING: Option<(&str, &str)> = if cfg!(feature = "pg14") {
    None
} else {
    Some(("stats_fetch_consistency", "cache"))
};

impl Function {
    pub fn reads_activity(self) -> bool {
        matches!(
            self.oid(),
            pg_sys::F_PG_STAT_GET_ACTIVITY | pg_sys::F_PG_STAT_GET_BACKEND_ACTIVITY
        )
    }

    pub fn clears_activity(self) -> bool {
        self.oid() == pg_sys::F_PG_STAT_CLEAR_SNAPSHOT
    }
}

/// Gives every other backend in the copy the text that the server shows for another role's.
pub fn hide_others_statements() {
    // SAFETY: the copy is this backend's own, and the server only reads and never frees a single
    // text. Entries count from one.
    unsafe {
        for index in 1..=pg_sys::pgstat_fetch_stat_numbackends() {
            let status = &mut (*entry_at(index)).backendStatus;
            if status.st_procpid != pg_sys::MyProcPid {
                status.st_activity_raw = HIDDEN.as_ptr().cast_mut();
            }
        }
    }
}

const HIDDEN: &std::ffi::CStr = c"<insufficient privilege>";
