//! All `unsafe` and all differences between server versions. The rest of the extension sees
//! only the safe types exported here.
//!
//! pgrx wraps each server function so that an `ERROR` in it unwinds the Rust stack as a panic,
//! and turns back into an `ERROR` where the server called us. Unless a `SAFETY` comment says
//! more, a server function needs only what every entry point here provides: the backend's one
//! thread, and an open transaction.

mod amount;
mod cache;
pub mod call;
mod datum;
pub mod lock;
pub mod process;
mod report;
pub mod role;
mod shmem;
pub mod sql;
mod table;
mod time;
pub mod trigger;
pub mod worker;
pub mod xact;

pub use amount::Amount;
pub use cache::Cached;
pub use datum::{Row, ToDatum};
pub use report::{log, raise, warn};
pub use shmem::{Parcel, ParcelId, Shared};
pub use table::{Order, Table};
pub use time::{Interval, Timestamp};

pgrx::pg_module_magic!();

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
