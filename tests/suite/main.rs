//! The extension as its users meet it: through a driver, on a real server. Run with `make test`.

mod harness;

mod approvals;
mod attributes;
mod audit_chain;
mod audit_locks;
mod audit_record;
mod audit_survival;
mod audit_writer;
mod backup;
mod batch;
mod bound;
mod bound_clients;
mod budgets;
mod clean_up;
mod cli;
mod decisions;
mod envelopes;
mod examples;
mod gateway;
mod hijacking;
mod identity;
mod inspection;
mod installation;
mod language;
mod limits;
mod packs;
mod policy_changes;
mod privileges;
mod refusals;
mod reports;
mod search;
mod settings;
mod standby;
mod tool_packs;
mod tool_pins;
