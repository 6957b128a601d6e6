//! The SQL-callable functions, declared in `sql/`. Each checks its arguments and calls downward.

#![allow(clippy::too_many_arguments)] // the signatures are SQL's

mod attributes;
mod audit_log;
mod decisions;
mod policies;
mod settings;
mod triggers;
