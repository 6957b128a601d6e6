//! The operator's commands, run as a person or a script would run them.

mod audit_export;
mod audit_tail;
mod audit_verify;
mod budgets;
mod changes;
mod conventions;
mod doctor;
mod doctor_names;
mod documents;
mod freeze;
mod keys;
mod last_look;
mod policies;
mod replay;
mod replay_columns;
mod replay_facts;
mod report;
mod requests;
mod run;
mod shop;
mod suggest;
mod suggest_masks;
