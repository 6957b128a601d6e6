//! Which binding governs a new statement, and that statement's first decision.

use std::rc::Rc;

use super::governed::{Governed, Subject};
use super::{handover, pins};
use crate::error::{Error, Result};
use crate::inspect::Effects;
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

/// Decides a new statement, unless a PEP has. Then only what its plan adds is left to judge.
pub fn admit(binding: &Binding, mut subject: Subject, effects: Effects) -> Result<Rc<Governed>> {
    subject.inspection.complete();
    let Some(governed) = handover::claim(&subject)? else {
        return Governed::admit(binding, subject, effects);
    };
    governed.take_over(subject.inspection)?;
    Ok(governed)
}
