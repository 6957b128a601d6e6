//! All `unsafe` and all differences between server versions. The rest of the extension sees
//! only the safe types exported here.
//!
//! pgrx wraps each server function so that an `ERROR` in it unwinds the Rust stack as a panic,
//! and turns back into an `ERROR` where the server called us. Unless a `SAFETY` comment says
//! more, a server function needs only what every entry point here provides: the backend's one
//! thread, and an open transaction.

pub mod activity;
mod allocator;
mod amount;
mod any_value;
mod cache;
pub mod call;
pub mod catalog;
pub mod client_sql;
mod connections;
mod copying;
mod datum;
mod fixed_setting;
pub mod hooks;
mod jsonb;
pub mod lock;
mod muted;
pub mod process;
mod report;
pub mod role;
mod row_stream;
pub mod rows;
pub mod sandbox;
mod shmem;
pub mod sql;
mod table;
mod time;
mod timeout;
pub mod tree;
pub mod trigger;
pub mod worker;
pub mod xact;

use pgrx::pg_sys;

pub use amount::Amount;
pub use any_value::{AnyValue, last_characters};
pub use cache::{Cached, CachedMap, Catalog};
pub use copying::copied_so_far;
pub use datum::{Row, ToDatum};
pub use fixed_setting::{FixedSetting, is_privileged_setting};
pub use muted::Muted;
pub use report::{debug, inform, log, log_is_on, notice, raise, warn};
pub use row_stream::{RowStream, Rows};
pub use shmem::{Parcel, ParcelId, Shared};
pub use table::{Order, Table};
pub use time::{Interval, TimeZone, Timestamp};
pub use timeout::{LockTimeout, Timeout};

pgrx::pg_module_magic!();

/// Runs `work` in a memory context of its own, so that what the server allocates for it does not
/// pile up over a long call. Nothing that it returns may point there.
pub fn with_scratch_memory<T>(work: impl FnOnce() -> T) -> T {
    // SAFETY: the context is a child of the current one, which frees it after an `ERROR`.
    unsafe {
        let scratch = pg_sys::AllocSetContextCreateInternal(
            pg_sys::CurrentMemoryContext,
            c"pg_policy scratch".as_ptr(),
            pg_sys::ALLOCSET_DEFAULT_MINSIZE as usize,
            pg_sys::ALLOCSET_DEFAULT_INITSIZE as usize,
            pg_sys::ALLOCSET_DEFAULT_MAXSIZE as usize,
        );
        let outer = pg_sys::MemoryContextSwitchTo(scratch);
        let value = work();
        pg_sys::MemoryContextSwitchTo(outer);
        pg_sys::MemoryContextDelete(scratch);
        value
    }
}

/// # Safety
/// `list` is null, or a list that lasts for `'a`.
unsafe fn cells<'a>(list: *const pgrx::pg_sys::List) -> &'a [pgrx::pg_sys::ListCell] {
    // SAFETY: a list has `length` cells.
    unsafe {
        list.as_ref().map_or(&[], |list| {
            std::slice::from_raw_parts(list.elements, list.length as usize)
        })
    }
}

/// Copies a string that the server owns.
///
/// # Safety
/// `text` points to a NUL-terminated string.
unsafe fn owned(text: *const std::ffi::c_char) -> String {
    // SAFETY: the caller's promise.
    unsafe { std::ffi::CStr::from_ptr(text) }
        .to_string_lossy()
        .into_owned()
}

fn c_string(text: &str) -> std::ffi::CString {
    std::ffi::CString::new(text).expect("server text has no NUL")
}
