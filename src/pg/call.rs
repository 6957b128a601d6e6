//! The function manager's calling convention: an ordinary Rust function becomes a SQL one.

use pgrx::pg_sys::{self, Datum, FunctionCallInfo};

use super::datum::{FromDatum, ToDatum, plain_size};
use super::{owned, report};
use crate::error::{Error, Result};
use crate::limits;

/// Exports each function as `pg_policy_NAME`, for a `CREATE FUNCTION` in `sql/` with the same
/// argument types. An argument that may be NULL is an `Option`.
macro_rules! export {
    ($($function:ident),+ $(,)?) => {$(
        #[allow(unsafe_code)] // the symbols that the server looks up
        const _: () = {
            use pgrx::pg_sys::{Datum, FunctionCallInfo, Pg_finfo_record};

            #[unsafe(export_name = concat!("pg_finfo_pg_policy_", stringify!($function)))]
            extern "C" fn version() -> &'static Pg_finfo_record {
                &Pg_finfo_record { api_version: 1 }
            }

            #[unsafe(export_name = concat!("pg_policy_", stringify!($function)))]
            unsafe extern "C-unwind" fn entry(call: FunctionCallInfo) -> Datum {
                // SAFETY: the server calls this with the arguments that the script declares.
                unsafe { $crate::pg::call::invoke($function, call) }
            }
        };
    )+};
}
pub(crate) use export;

/// # Safety
/// `call` comes from the function manager, with the argument types that `function` takes.
pub unsafe fn invoke<'a, A>(function: impl Function<'a, A>, call: FunctionCallInfo) -> Datum {
    // SAFETY: the only frame above is the exported symbol, which owns nothing.
    unsafe { report::boundary(|| function.call(&Call(call))) }
}

pub struct Call(pub(super) FunctionCallInfo);

pub trait Function<'a, Arguments> {
    fn call(self, call: &Call) -> Result<Datum>;
}

pub trait Argument<'a>: Sized {
    fn take(call: &Call, index: usize) -> Result<Self>;
}

pub trait Return {
    fn give(self, call: &Call) -> Datum;
}

macro_rules! arity {
    ($($argument:ident $index:literal),*) => {
        impl<'a, Body, Value: Return, $($argument: Argument<'a>),*> Function<'a, ($($argument,)*)> for Body
        where
            Body: FnOnce($($argument),*) -> Result<Value>,
        {
            fn call(self, call: &Call) -> Result<Datum> {
                Ok(self($($argument::take(call, $index)?),*)?.give(call))
            }
        }
    };
}

arity!();
arity!(A 0);
arity!(A 0, B 1);
arity!(A 0, B 1, C 2);
arity!(A 0, B 1, C 2, D 3);
arity!(A 0, B 1, C 2, D 3, E 4);
arity!(A 0, B 1, C 2, D 3, E 4, F 5);
arity!(A 0, B 1, C 2, D 3, E 4, F 5, G 6);
arity!(A 0, B 1, C 2, D 3, E 4, F 5, G 6, H 7);
arity!(A 0, B 1, C 2, D 3, E 4, F 5, G 6, H 7, I 8);

impl<'a, T: FromDatum<'a>> Argument<'a> for T {
    fn take(call: &Call, index: usize) -> Result<Self> {
        // SAFETY: the function manager allocated `nargs` arguments.
        let given = unsafe { (*call.0).args.as_slice((*call.0).nargs as usize) }[index];
        if given.isnull {
            return T::NULL.ok_or_else(|| {
                let name = call.argument_name(index);
                Error::bad_argument(format!("{name} is null"))
                    .hint(format!("Pass a value for {name}."))
            });
        }
        let is_varlena = matches!(
            T::OID,
            pg_sys::TEXTOID | pg_sys::TEXTARRAYOID | pg_sys::JSONBOID
        );
        // SAFETY: `invoke` vouched for the type, and arguments outlive the call.
        unsafe {
            if is_varlena && plain_size(given.value) > limits::ARGUMENT_BYTES {
                return Err(limits::too_large(
                    &call.argument_name(index),
                    limits::ARGUMENT_BYTES,
                ));
            }
            T::from_datum(given.value).map_err(|error| error.within(call.argument_name(index)))
        }
    }
}

impl Call {
    fn argument_name(&self, index: usize) -> String {
        use std::ptr::null_mut;
        let (mut types, mut names, mut modes) = (null_mut(), null_mut(), null_mut());
        // SAFETY: the tuple is checked and released, and the names are copies of `count` items.
        unsafe {
            let function = (*(*self.0).flinfo).fn_oid;
            let tuple =
                pg_sys::SearchSysCache1(pg_sys::SysCacheIdentifier::PROCOID as _, function.into());
            assert!(!tuple.is_null(), "a running function is in the catalog");
            let count = pg_sys::get_func_arg_info(tuple, &mut types, &mut names, &mut modes);
            pg_sys::ReleaseSysCache(tuple);
            assert!(
                !names.is_null() && index < count as usize,
                "the script names every argument"
            );
            owned(*names.add(index))
        }
    }
}

impl<T: ToDatum> Return for T {
    fn give(self, call: &Call) -> Datum {
        let datum = self.to_datum();
        // SAFETY: the call is ours to answer.
        unsafe { (*call.0).isnull = datum.is_none() };
        datum.unwrap_or(Datum::null())
    }
}

/// The result of a function that `RETURNS TABLE`.
pub struct Rows(pub Vec<Vec<Box<dyn ToDatum>>>);

impl Return for Rows {
    fn give(self, call: &Call) -> Datum {
        // SAFETY: the executor passes a set-returning function its `ReturnSetInfo`, and reads the
        // store from the query's memory. Each value's type is checked against its column.
        unsafe {
            let set = (*call.0).resultinfo.cast::<pg_sys::ReturnSetInfo>();
            let set = set.as_mut().expect("called as a set-returning function");
            assert!(
                !set.expectedDesc.is_null(),
                "the result's columns are declared"
            );
            let outer = pg_sys::MemoryContextSwitchTo((*set.econtext).ecxt_per_query_memory);
            set.returnMode = pg_sys::SetFunctionReturnMode::SFRM_Materialize;
            set.setDesc = pg_sys::CreateTupleDescCopy(set.expectedDesc);
            set.setResult = pg_sys::tuplestore_begin_heap(true, false, pg_sys::work_mem);
            pg_sys::MemoryContextSwitchTo(outer);
            let types = super::table::column_types(set.setDesc);
            for row in &self.0 {
                let row: Vec<_> = row.iter().map(AsRef::as_ref).collect();
                let (mut values, mut nulls): (Vec<_>, Vec<_>) =
                    super::table::form(&types, &row).unzip();
                pg_sys::tuplestore_putvalues(
                    set.setResult,
                    set.setDesc,
                    values.as_mut_ptr(),
                    nulls.as_mut_ptr(),
                );
            }
        }
        Datum::null()
    }
}
