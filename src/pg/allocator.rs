//! Running out of memory ends one connection. Rust's own answer is to abort, which the server
//! takes for a crash: it would end every connection and recover.

use std::alloc::{GlobalAlloc, Layout, System};
use std::ffi::{c_char, c_int};
use std::ptr::null;

use pgrx::{PgSqlErrorCode, pg_sys};

// Declared here because pgrx's way of reporting allocates.
unsafe extern "C-unwind" {
    fn errstart(level: c_int, domain: *const c_char) -> bool;
    fn errcode(code: c_int) -> c_int;
    fn errmsg(format: *const c_char, ...) -> c_int;
    fn errhint(format: *const c_char, ...) -> c_int;
    fn errfinish(file: *const c_char, line: c_int, function: *const c_char);
}

#[global_allocator]
static ALLOCATOR: ExitsWhenFull = ExitsWhenFull;

struct ExitsWhenFull;

// SAFETY: every call is passed to the system's allocator as it is, and none unwinds.
unsafe impl GlobalAlloc for ExitsWhenFull {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller's promise.
        or_exit(unsafe { System.alloc(layout) })
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller's promise.
        or_exit(unsafe { System.alloc_zeroed(layout) })
    }

    unsafe fn realloc(&self, memory: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        // SAFETY: the caller's promise.
        or_exit(unsafe { System.realloc(memory, layout, size) })
    }

    unsafe fn dealloc(&self, memory: *mut u8, layout: Layout) {
        // SAFETY: the caller's promise.
        unsafe { System.dealloc(memory, layout) }
    }
}

fn or_exit(memory: *mut u8) -> *mut u8 {
    if memory.is_null() {
        exit();
    }
    memory
}

/// An allocator must not unwind, so this cannot be an `ERROR`.
#[cold]
fn exit() {
    // SAFETY: a `FATAL` report uses memory that the server has set aside, and exits without
    // unwinding. Our exit handlers take locks that may be held here, and no value under one of them
    // is left inconsistent across an allocation.
    unsafe {
        pg_sys::LWLockReleaseAll();
        errstart(pg_sys::FATAL as c_int, null());
        errcode(PgSqlErrorCode::ERRCODE_OUT_OF_MEMORY as c_int);
        errmsg(c"pg_policy ran out of memory".as_ptr());
        errhint(c"Send less at a time, or allow the server's processes more memory.".as_ptr());
        errfinish(c"allocator.rs".as_ptr(), line!() as c_int, c"exit".as_ptr());
    }
}
