//! Word of each function that the executor is about to use.

use std::cell::Cell;
use std::ffi::{c_int, c_void};

use pgrx::pg_sys::{self, ObjectAccessType, Oid};

use super::catalog::Function;
use super::{report, sandbox, sql};

thread_local! {
    /// Once ours is installed, the hook that was there before.
    static NEXT: Cell<Option<pg_sys::object_access_hook_type>> = const { Cell::new(None) };
}

/// Stays for the life of the process, since another library may chain to it.
pub(super) fn install() {
    if NEXT.get().is_none() {
        // SAFETY: the library is never unloaded.
        NEXT.set(Some(unsafe {
            (&raw mut pg_sys::object_access_hook).replace(Some(on_access))
        }));
    }
}

unsafe extern "C-unwind" fn on_access(
    access: ObjectAccessType::Type,
    class: Oid,
    object: Oid,
    part: c_int,
    extra: *mut c_void,
) {
    // SAFETY: this frame owns nothing, and the next hook gets what we were given.
    unsafe {
        if access == ObjectAccessType::OAT_FUNCTION_EXECUTE && !sql::is_internal() {
            report::boundary(|| sandbox::admit(Function::new(object)));
        }
        if let Some(next) = NEXT.get().flatten() {
            next(access, class, object, part, extra);
        }
    }
}
