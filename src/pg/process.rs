//! This server process: its interrupts, its latch and its exit.

use std::ffi::c_int;
use std::time::Duration;

use pgrx::pg_sys::{self, Datum, Oid};

use super::report;

pub fn database() -> Oid {
    // SAFETY: set once, when the process connects.
    unsafe { pg_sys::MyDatabaseId }
}

pub fn is_standby() -> bool {
    // SAFETY: reads shared state only.
    unsafe { pg_sys::RecoveryInProgress() }
}

pub fn is_parallel_worker() -> bool {
    // SAFETY: set once, when a worker starts.
    unsafe { pg_sys::ParallelWorkerNumber >= 0 }
}

/// Whether a `FATAL` error or the client's leaving is ending the process, which unwinds nothing.
pub fn is_exiting() -> bool {
    // SAFETY: reads a flag that only this thread sets.
    unsafe { pg_sys::proc_exit_inprogress }
}

/// Raises if the query has been cancelled, and exits if the process has been told to.
pub fn check_for_interrupts() {
    pg_sys::check_for_interrupts!();
}

/// Puts off cancellation and termination until it is dropped.
pub struct Uninterrupted(());

impl Uninterrupted {
    pub fn begin() -> Self {
        // SAFETY: `HOLD_INTERRUPTS`; signal handlers do not write the count.
        unsafe { pg_sys::InterruptHoldoffCount += 1 };
        Self(())
    }
}

impl Drop for Uninterrupted {
    fn drop(&mut self) {
        // SAFETY: `RESUME_INTERRUPTS`, unless an `ERROR` has already reset the count.
        unsafe { pg_sys::InterruptHoldoffCount = pg_sys::InterruptHoldoffCount.saturating_sub(1) };
    }
}

/// The means to wake a process, which can be left in shared memory. Zeroed, it is nobody's.
#[derive(Clone, Copy, Default, PartialEq, bytemuck::Zeroable)]
pub struct Latch(usize);

impl Latch {
    pub const NOBODY: Self = Self(0);

    pub fn mine() -> Self {
        // SAFETY: once a process is connected, its latch is the one in its shared `PGPROC`.
        Self(unsafe { pg_sys::MyLatch }.expose_provenance())
    }

    pub fn wake(self) {
        if self != Self::NOBODY {
            // SAFETY: a `PGPROC` has the same address in every process and is never freed. At
            // worst its next owner wakes for nothing.
            unsafe { pg_sys::SetLatch(std::ptr::with_exposed_provenance_mut(self.0)) };
        }
    }
}

/// Sleeps until this process is woken or `timeout` has passed; true if it was woken.
pub fn sleep(timeout: Duration) -> bool {
    let events = pg_sys::WL_LATCH_SET | pg_sys::WL_TIMEOUT | pg_sys::WL_EXIT_ON_PM_DEATH;
    // SAFETY: a process waits only on its own latch.
    let woken = unsafe {
        let woken = pg_sys::WaitLatch(
            pg_sys::MyLatch,
            events as i32,
            timeout.as_millis() as _,
            pg_sys::PG_WAIT_EXTENSION,
        );
        pg_sys::ResetLatch(pg_sys::MyLatch);
        woken
    };
    check_for_interrupts();
    woken & pg_sys::WL_LATCH_SET as i32 != 0
}

/// Runs `last_words` when the process exits, while shared memory and locks are still there.
/// A `FATAL` error exits without unwinding, so this is the only clean-up that it gets.
pub fn on_exit(last_words: fn()) {
    unsafe extern "C-unwind" fn callback(_: c_int, last_words: Datum) {
        // SAFETY: the datum is the `fn()` registered below, and this frame owns nothing.
        unsafe {
            let last_words = std::mem::transmute::<*const (), fn()>(last_words.cast_mut_ptr());
            report::boundary(|| {
                last_words();
                Ok(())
            });
        }
    }
    // SAFETY: the library is never unloaded, so both functions outlive the registration.
    unsafe { pg_sys::before_shmem_exit(Some(callback), Datum::from(last_words as *const ())) };
}
