//! The engine, through its public interface.

mod budgets;
mod conditions;
mod decisions;
mod fixture;
mod naming;
mod properties;
mod spellings;
mod warnings;
