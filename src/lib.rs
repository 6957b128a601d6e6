//! pg_policy decides what AI agents may do, and proves afterwards what they did.
//!
//! `docs/architecture.md` says what each module is for, and which may import which.

mod api;
mod approvals;
mod audit;
mod changes;
mod decide;
mod enforce;
mod error;
mod identity;
mod inspect;
mod json;
mod limits;
mod mask;
#[allow(unsafe_code)] // the one place that talks to the server's C interface
mod pg;
mod review;
mod ring;
mod store;
