//! Compiles policies, indexes them and decides requests. No I/O, no clock, no Postgres:
//! whatever a condition needs from the world, it asks of [`Facts`].

mod check;
mod combined;
mod counter;
mod direction;
mod equality;
mod evaluator;
mod index;
mod json;
mod key_sketch;
mod layout;
mod lineage;
mod names;
mod naming;
mod obligation;
mod outcome;
mod partial;
mod policy_set;
mod renames;
mod request;
mod rule;
mod survey;
mod test_runner;
mod texts;
mod trace;
mod unknown;
mod vet;

pub use apl::{Role, Verdict};
pub use check::check;
pub use combined::{Combined, combine, combine_charges};
pub use counter::{Charge, CounterId, Unchargeable};
pub use json::{Json, View};
pub use key_sketch::KeySketch;
pub use layout::Layout;
pub use naming::Naming;
pub use obligation::Obligation;
pub use outcome::Outcome;
pub use partial::{Bill, Gap, Source, Withheld};
pub use policy_set::PolicySet;
pub use renames::{Loss, NameChange, Protections, TableChange, TableName};
pub use request::{Entity, Facts, Request};
pub use survey::Prospect;
pub use test_runner::{TestResult, run_tests};
pub use texts::{Fingerprint, PolicyText, PolicyTexts};
pub use trace::{ClauseTrace, Trace, Truth};
pub use vet::{Catalog, Doubt, Severity, Vetting};
