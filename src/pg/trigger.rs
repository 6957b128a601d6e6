//! Trigger functions: one takes a [`Trigger`] as its only argument.

use pgrx::pg_sys::{self, Datum};

use super::call::{Argument, Call, Return};
use super::owned;
use crate::error::{Error, Result};

pub struct Trigger<'a>(&'a pg_sys::TriggerData);

/// What a statement-level trigger returns to let the statement go on.
pub struct Proceed;

impl<'a> Argument<'a> for Trigger<'a> {
    fn take(call: &Call, _: usize) -> Result<Self> {
        // SAFETY: the context is null or a node, and its tag is checked before the cast.
        unsafe {
            let context = (*call.0).context;
            if context.is_null() || (*context).type_ != pg_sys::NodeTag::T_TriggerData {
                return Err(Error::wrong_state(
                    "a trigger function was called outside a trigger",
                ));
            }
            Ok(Self(&*context.cast()))
        }
    }
}

impl Return for Proceed {
    fn give(self, _: &Call) -> Datum {
        Datum::null()
    }
}

impl Trigger<'_> {
    pub fn is_insert(&self) -> bool {
        self.0.tg_event & pg_sys::TRIGGER_EVENT_OPMASK == pg_sys::TRIGGER_EVENT_INSERT
    }

    pub fn table_name(&self) -> String {
        // SAFETY: the relation is open while its trigger runs.
        unsafe { owned(pg_sys::SPI_getrelname(self.0.tg_relation)) }
    }

    /// The first argument in `CREATE TRIGGER`.
    pub fn argument(&self) -> Option<String> {
        // SAFETY: `tgargs` holds `tgnargs` strings.
        unsafe {
            let definition = &*self.0.tg_trigger;
            (definition.tgnargs > 0).then(|| owned(*definition.tgargs))
        }
    }

    /// Drops every connection's [`Cached`](super::Cached) copy of the table: ours at the end of
    /// the command, the others' at commit, and ours again on rollback.
    pub fn invalidate_caches(&self) {
        // SAFETY: the relation is open while its trigger runs.
        unsafe { pg_sys::CacheInvalidateRelcache(self.0.tg_relation) };
    }
}
