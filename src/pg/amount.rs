//! The server's `numeric`, for running totals: no run of charges can overflow or round it.

use std::ops::{Add, Sub};
use std::ptr::null_mut;

use pgrx::pg_sys::{self, Datum};
use rust_decimal::Decimal;

use super::datum::{parse, varlena, varlena_bytes};
use crate::json::Numeric;

/// Holds the bytes that follow the varlena header.
#[derive(Clone)]
pub struct Amount(pub(super) Vec<u8>);

type Operation = unsafe fn(pg_sys::Numeric, pg_sys::Numeric, *mut bool) -> pg_sys::Numeric;

impl Amount {
    /// Rounded to the 28 digits of a `Decimal`; `None` if its whole part has more.
    pub fn to_decimal(&self) -> Option<Decimal> {
        let datum = [&[0; pg_sys::VARHDRSZ], self.0.as_slice()].concat();
        let number = Numeric::from_varlena(&datum);
        number.to_decimal().or_else(|| {
            let mut text = Vec::new();
            number.write(&mut text);
            str::from_utf8(&text).ok()?.parse().ok()
        })
    }

    fn combine(&self, other: &Self, operation: Operation) -> Self {
        let [left, right] = [self, other].map(|amount| varlena(&amount.0).cast_mut_ptr());
        // SAFETY: both are whole, aligned `numeric` datums, and so is the result.
        Self(unsafe { varlena_bytes(Datum::from(operation(left, right, null_mut()))) }.to_vec())
    }
}

impl From<Decimal> for Amount {
    fn from(number: Decimal) -> Self {
        // SAFETY: the datum was just made as `numeric`.
        Self(unsafe { varlena_bytes(parse(pg_sys::NUMERICOID, &number.to_string())) }.to_vec())
    }
}

impl Add for &Amount {
    type Output = Amount;

    fn add(self, other: Self) -> Amount {
        self.combine(other, pg_sys::numeric_add_opt_error)
    }
}

impl Sub for &Amount {
    type Output = Amount;

    fn sub(self, other: Self) -> Amount {
        self.combine(other, pg_sys::numeric_sub_opt_error)
    }
}
