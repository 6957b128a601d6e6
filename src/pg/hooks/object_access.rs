//! Word of each function that the executor is about to use, and of each table that is about
//! to be dropped.

use std::cell::Cell;
use std::ffi::{c_int, c_void};

use pgrx::pg_sys::{self, ObjectAccessType, Oid};

use super::{HANDLER, active_handler};
use crate::pg::catalog::{Function, Relation};
use crate::pg::{report, sandbox, sql};

thread_local! {
    static NEXT: Cell<pg_sys::object_access_hook_type> = const { Cell::new(None) };
}

/// # Safety
/// Called once.
pub(super) unsafe fn install() {
    // SAFETY: the caller's promise.
    NEXT.set(unsafe { (&raw mut pg_sys::object_access_hook).replace(Some(on_access)) });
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
        if access == ObjectAccessType::OAT_FUNCTION_EXECUTE
            && !sql::is_internal()
            && (sandbox::is_active() || active_handler().is_some())
        {
            report::boundary(|| {
                let function = Function::new(object);
                sandbox::admit(function)?;
                active_handler().map_or(Ok(()), |handler| handler.function(function))
            });
        }
        if access == ObjectAccessType::OAT_DROP
            && (class, part) == (pg_sys::RelationRelationId, 0)
            && let Some(handler) = HANDLER.get()
        {
            report::boundary(|| handler.dropping(Relation::new(object)));
        }
        if let Some(next) = NEXT.get() {
            next(access, class, object, part, extra);
        }
    }
}
