//! A statement's bound parameters, which are as much its input as its text is.

use pgrx::pg_sys::{self, ffi::pg_guard_ffi_boundary};
use sha2::{Digest, Sha256};

use crate::pg::datum::varlena_bytes;
use crate::pg::{owned, with_scratch_memory};

/// A longer parameter stands as its hash.
const PARAMETER_BYTES: usize = 64 << 10;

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
            Some(owned(pg_sys::OidOutputFunctionCall(
                output,
                parameter.value,
            )))
        };
        (0..(*list).numParams).map(parameter).collect()
    })
}
