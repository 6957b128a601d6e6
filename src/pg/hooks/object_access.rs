//! Word of each function that the executor is about to use, and of each table that is about
//! to be dropped or rewritten.

use std::cell::Cell;
use std::ffi::{c_int, c_void};

use pgrx::pg_sys::{self, ObjectAccessType, Oid};

use super::own_sql::{HOST, Host};
use super::{HANDLER, active_handler};
use crate::error::Error;
use crate::pg::catalog::{Function, Relation, StoredData};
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
        let changes = [
            ObjectAccessType::OAT_DROP,
            ObjectAccessType::OAT_POST_CREATE,
        ];
        if matches!(HOST.get(), Host::Skipped) && changes.contains(&access) {
            report::boundary::<()>(|| {
                let cause = "the schema changed while the statement was being decided";
                Err(Error::wrong_state(cause).hint("Send it again."))
            });
        }
        if access == ObjectAccessType::OAT_DROP
            && (class, part) == (pg_sys::RelationRelationId, 0)
            && let Some(handler) = HANDLER.get()
        {
            report::boundary(|| handler.dropping(Relation::new(object)));
        }
        if class == pg_sys::RelationRelationId
            && let Some(handler) = active_handler()
        {
            report::boundary(|| match access {
                ObjectAccessType::OAT_DROP => {
                    lost(object, part, &*extra.cast()).map_or(Ok(()), |data| handler.losing(data))
                }
                ObjectAccessType::OAT_POST_CREATE if part == 0 => {
                    rewritten_into(object).map_or(Ok(()), |table| handler.rewriting(table))
                }
                _ => Ok(()),
            });
        }
        if let Some(next) = NEXT.get() {
            next(access, class, object, part, extra);
        }
    }
}

/// What the server drops for reasons of its own, such as the old copy after a rewrite, is no loss.
fn lost(relation: Oid, column: c_int, drop: &pg_sys::ObjectAccessDrop) -> Option<StoredData> {
    let is_internal = drop.dropflags & pg_sys::PERFORM_DELETION_INTERNAL as c_int != 0;
    StoredData::of(Relation::new(relation), column).filter(|_| !is_internal)
}

/// The table that a new relation is to take the rows of. Every rewrite begins by making one, also
/// those of VACUUM FULL and CLUSTER, which no event trigger sees.
fn rewritten_into(new: Oid) -> Option<Relation> {
    // SAFETY: its maker has the relation open and locked, although no catalog scan sees it yet.
    unsafe {
        let relation = std::ptr::NonNull::new(pg_sys::RelationIdGetRelation(new))?.as_ptr();
        let row = &*(*relation).rd_rel;
        let (table, persistence) = (Relation::new(row.relrewrite), row.relpersistence as u8);
        pg_sys::RelationClose(relation);
        // A concurrent refresh only compares the view with a temporary copy.
        (persistence != pg_sys::RELPERSISTENCE_TEMP && table.holds_rows()).then_some(table)
    }
}
