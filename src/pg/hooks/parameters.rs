//! A statement's bound parameters, which are as much its input as its text is.

use std::ffi::CStr;

use pgrx::pg_sys::{self, ffi::pg_guard_ffi_boundary};
use sha2::{Digest, Sha256};

use crate::pg::datum::varlena_bytes;
use crate::pg::{owned, sql, with_scratch_memory};

/// A longer parameter stands as its hash.
const PARAMETER_BYTES: usize = 64 << 10;

/// Under its own settings, a role could make different values print alike.
const EXACT_OUTPUT: [(&CStr, &CStr); 4] = [
    (c"extra_float_digits", c"1"),
    (c"DateStyle", c"ISO"),
    (c"IntervalStyle", c"postgres"),
    (c"TimeZone", c"UTC"),
];
/// The usual types, which need not pay for that.
const SAME_EVERYWHERE: [pg_sys::Oid; 8] = [
    pg_sys::BOOLOID,
    pg_sys::INT2OID,
    pg_sys::INT4OID,
    pg_sys::INT8OID,
    pg_sys::NUMERICOID,
    pg_sys::TEXTOID,
    pg_sys::UUIDOID,
    pg_sys::VARCHAROID,
];

/// `None` is NULL.
///
/// # Safety
/// `list` is null or a list of parameters.
pub(super) unsafe fn as_text(list: pg_sys::ParamListInfo) -> Vec<Option<String>> {
    if list.is_null() {
        return Vec::new();
    }
    // SAFETY: the list has `numParams` values, or a function that fetches them. Each is put to
    // its own type's output function.
    with_scratch_memory(|| unsafe {
        let parameter = |index| {
            let mut space = pg_sys::ParamExternData::default();
            let parameter = match (*list).paramFetch {
                Some(fetch) => *pg_guard_ffi_boundary(|| fetch(list, index + 1, true, &mut space)),
                None => *(*list).params.as_ptr().add(index as usize),
            };
            if parameter.isnull || parameter.ptype == pg_sys::InvalidOid {
                return None;
            }
            let (mut output, mut is_varlena) = (pg_sys::InvalidOid, false);
            pg_sys::getTypeOutputInfo(parameter.ptype, &mut output, &mut is_varlena);
            if is_varlena && pg_sys::toast_raw_datum_size(parameter.value) > PARAMETER_BYTES {
                return Some(format!(
                    "(too long to show; SHA-256 {})",
                    hex::encode(Sha256::digest(varlena_bytes(parameter.value)))
                ));
            }
            let print = || owned(pg_sys::OidOutputFunctionCall(output, parameter.value));
            Some(if SAME_EVERYWHERE.contains(&parameter.ptype) {
                print()
            } else {
                sql::with_settings(&EXACT_OUTPUT, print)
            })
        };
        (0..(*list).numParams).map(parameter).collect()
    })
}
