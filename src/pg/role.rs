//! Who is calling, and on whose behalf the extension touches its tables.

use std::ffi::CStr;

use pgrx::pg_sys::{self, Oid};

use super::owned;

/// The role in force outside any definer function: the login, or the one set by `SET ROLE`.
pub fn current() -> String {
    // SAFETY: set for every backend that has a connection.
    name(unsafe { pg_sys::GetOuterUserId() })
}

pub fn login() -> String {
    // SAFETY: set for every backend that has a connection.
    name(unsafe { pg_sys::GetSessionUserId() })
}

/// Whether the caller is a superuser or inherits from this role.
pub fn has_rights_of(role: &CStr) -> bool {
    // SAFETY: catalog look-ups only.
    unsafe {
        pg_sys::has_privs_of_role(
            pg_sys::GetUserId(),
            pg_sys::get_role_oid(role.as_ptr(), true),
        )
    }
}

/// The login role, when `SET ROLE` has put another in its place.
pub fn hidden_login() -> Option<String> {
    // SAFETY: both are set for every backend that has a connection.
    let (login, current) = unsafe { (pg_sys::GetSessionUserId(), pg_sys::GetOuterUserId()) };
    (login != current).then(|| name(login))
}

/// Whether the caller is a superuser or has the rights of the extension's owner.
pub fn is_owner() -> bool {
    // SAFETY: catalog look-ups only.
    unsafe { pg_sys::has_privs_of_role(pg_sys::GetUserId(), owner()) }
}

/// The owner of schema `pg_policy`, and so of its tables.
pub(super) fn owner() -> Oid {
    let cache = pg_sys::SysCacheIdentifier::NAMESPACEOID as _;
    // SAFETY: the tuple is checked, read as the catalog's struct, and released.
    unsafe {
        let tuple = pg_sys::SearchSysCache1(cache, super::table::schema().into());
        assert!(!tuple.is_null(), "schema pg_policy was dropped");
        let owner =
            (*pg_sys::heap_tuple_get_struct::<pg_sys::FormData_pg_namespace>(tuple)).nspowner;
        pg_sys::ReleaseSysCache(tuple);
        owner
    }
}

fn name(role: Oid) -> String {
    // SAFETY: returns a string, or raises for a role that was dropped.
    unsafe { owned(pg_sys::GetUserNameFromId(role, false)) }
}
