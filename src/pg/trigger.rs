//! Trigger functions: one takes a [`Trigger`] as its only argument.

use pgrx::pg_sys::ffi::pg_guard_ffi_boundary;
use pgrx::pg_sys::{self, Datum};

use super::call::{Argument, Call, Return};
use super::{Row, ToDatum, owned};
use crate::error::{Error, Result};

unsafe extern "C-unwind" {
    fn datum_image_eq(left: Datum, right: Datum, by_value: bool, length: i32) -> bool;
}

pub struct Trigger<'a>(&'a pg_sys::TriggerData);

/// What a statement trigger, or an AFTER trigger, returns to let the statement go on.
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

/// The row that a row trigger lets be stored.
pub struct NewRow(pg_sys::HeapTuple);

impl Return for NewRow {
    fn give(self, _: &Call) -> Datum {
        self.0.into()
    }
}

/// One row of an UPDATE, before and after.
pub struct Update<'a> {
    pub old: Row<'a>,
    pub new: Row<'a>,
    data: &'a pg_sys::TriggerData,
}

/// The columns, counted from zero, in which two rows differ in any byte.
///
/// # Safety
/// `columns` describes both rows, and all three outlive the iterator.
pub(super) unsafe fn differing_columns(
    columns: pg_sys::TupleDesc,
    one: pg_sys::HeapTuple,
    other: pg_sys::HeapTuple,
) -> impl Iterator<Item = usize> {
    // SAFETY: the caller's promise. Each value is compared by its own type's length and by-value flag.
    unsafe {
        (0..(*columns).natts as usize).filter(move |&column| {
            let number = column as i32 + 1;
            let type_oid = pg_sys::SPI_gettypeid(columns, number);
            // A dropped column has no type.
            if type_oid == pg_sys::InvalidOid {
                return false;
            }
            let [one, other] = [one, other].map(|tuple| {
                let mut is_null = false;
                let datum = pg_sys::heap_getattr(tuple, number, columns, &mut is_null);
                (!is_null).then_some(datum)
            });
            match (one, other) {
                (Some(one), Some(other)) if one != other => {
                    let (mut length, mut by_value) = (0, false);
                    pg_sys::get_typlenbyval(type_oid, &mut length, &mut by_value);
                    !pg_guard_ffi_boundary(|| datum_image_eq(one, other, by_value, length.into()))
                }
                _ => one != other,
            }
        })
    }
}

impl Update<'_> {
    /// Counted from zero.
    pub fn changed_columns(&self) -> impl Iterator<Item = usize> {
        let data = self.data;
        // SAFETY: both tuples are the relation's, and last until the trigger returns.
        unsafe {
            differing_columns(
                (*data.tg_relation).rd_att,
                data.tg_trigtuple,
                data.tg_newtuple,
            )
        }
    }

    /// The new row, with these columns replaced.
    pub fn with(&self, changes: &[(usize, &dyn ToDatum)]) -> NewRow {
        let mut numbers: Vec<_> = changes
            .iter()
            .map(|&(column, _)| column as i32 + 1)
            .collect();
        let datums = changes.iter().map(|(_, value)| value.to_datum());
        let (mut values, mut nulls): (Vec<_>, Vec<_>) = datums
            .map(|datum| (datum.unwrap_or(Datum::null()), datum.is_none()))
            .unzip();
        // SAFETY: the three arrays are of one length, and each value has its column's type.
        unsafe {
            let columns = (*self.data.tg_relation).rd_att;
            for (&number, (_, value)) in numbers.iter().zip(changes) {
                assert_eq!(pg_sys::SPI_gettypeid(columns, number), value.type_oid());
            }
            let (count, tuple) = (numbers.len() as i32, self.data.tg_newtuple);
            NewRow(pg_sys::heap_modify_tuple_by_cols(
                tuple,
                columns,
                count,
                numbers.as_mut_ptr(),
                values.as_mut_ptr(),
                nulls.as_mut_ptr(),
            ))
        }
    }
}

impl<'a> Trigger<'a> {
    pub fn update(&self) -> Result<Update<'a>> {
        let data = self.0;
        if data.tg_newtuple.is_null() {
            return Err(Error::wrong_state(
                "this trigger must fire for each row of an UPDATE",
            ));
        }
        // SAFETY: an UPDATE's row trigger has both tuples, which last until it returns.
        unsafe {
            let columns = (*data.tg_relation).rd_att;
            Ok(Update {
                old: Row::new(data.tg_trigtuple, columns),
                new: Row::new(data.tg_newtuple, columns),
                data,
            })
        }
    }

    /// The row that a row trigger's INSERT or UPDATE stores.
    pub fn new_row(&self) -> Result<Row<'a>> {
        let tuple = if self.is_insert() {
            self.0.tg_trigtuple
        } else {
            self.0.tg_newtuple
        };
        if tuple.is_null() {
            return Err(Error::wrong_state("this trigger must fire for each row"));
        }
        // SAFETY: the tuple is the relation's, and lasts until the trigger returns.
        Ok(unsafe { Row::new(tuple, (*self.0.tg_relation).rd_att) })
    }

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
