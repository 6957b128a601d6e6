//! The SQL-callable functions, declared in `sql/`. Each checks its arguments and calls downward.

#![allow(clippy::too_many_arguments)] // the signatures are SQL's

mod acting;
mod attributes;
mod audit_log;
mod best_cases;
mod bindings;
mod changes;
mod chat;
mod console;
mod console_changes;
mod console_inbox;
mod console_switches;
mod dates;
mod decisions;
mod envelopes;
mod issuers;
mod keys;
mod masks;
mod monitoring;
mod policies;
mod requests;
mod set_up;
mod settings;
mod settling;
mod spending;
mod statements;
mod tool_pins;
mod tools;
mod triggers;
