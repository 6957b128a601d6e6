//! Which binding governs a new statement.

use std::rc::Rc;

use super::pins;
use crate::error::{Error, Result};
use crate::pg::process;
use crate::store::bindings::{self, Binding, Standing};

pub fn standing() -> Result<Standing> {
    let standing = bindings::of_session()?;
    // A worker has its leader's settings, and may change none.
    if !process::is_parallel_worker() {
        pins::apply(match &standing {
            Standing::Bound { binding, .. } => Some(binding),
            _ => None,
        });
    }
    Ok(standing)
}

/// The binding that governs a new statement.
pub fn governing() -> Result<Option<Rc<Binding>>> {
    match standing()? {
        Standing::Free => Ok(None),
        _ if process::is_parallel_worker() => Err(Error::refused(
            "a bound role cannot run SQL in a parallel worker",
        )
        .hint("Mark the function that does so PARALLEL UNSAFE.")),
        Standing::Bound { binding, .. } => binding.check_holds().map(|()| Some(binding)),
        Standing::BoundElsewhere { .. } => Err(Error::refused(
            "this role is bound by pg_policy, but not in this database",
        )
        .hint("Connect to the database where it is bound, or have it bound here too.")),
    }
}
