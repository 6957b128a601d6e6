//! The types that the extension, its libraries and the `pg-policy` program share. An enum's words and
//! a type's JSON are stored in databases and exports, so neither may change. Summaries are only shown.

pub mod audit;
mod axes;
mod change;
mod ddl;
mod ddl_summary;
mod facts;
mod impact_summary;
mod mask;
mod obligation;
mod operation;
mod quorum;
mod refusal;
mod request;
mod row_diff;
mod saved;
mod verdict;
mod words;

pub use axes::{Axes, BlastRadius, Externality, Reversibility, Verb};
pub use change::{Obstacle, Stop};
pub use ddl::{Ddl, Lock, TableImpact};
pub use ddl_summary::grouped;
pub use facts::{StatementFact, TimeFact};
pub use impact_summary::{TableRows, verb};
pub use mask::{Mask, MaskMethod, MaskedColumn, Masking};
pub use obligation::Obligation;
pub use operation::{
    ANY_RELATION, Counts, Operation, Operations, Unknown, add_counts, danger, rows_by_table,
};
pub use quorum::{Approvers, Quorum, RuleApprovers, ShownVote, VoteRoute};
pub use refusal::{ClaimFault, ErrorCause, FixedBy};
pub use request::{Impact, RequestKind, RequestStatus, Scope};
pub use row_diff::{Cell, RowDiff, ShownRow};
pub use saved::{SAVED_STATEMENTS, is_saved_statement_name};
pub use verdict::{Mode, Verdict};
