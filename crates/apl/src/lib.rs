//! The agent policy language: text in, a syntax tree or a diagnostic out.
//!
//! ```
//! let document = apl::parse(r#"forbid action tool "drop_*""#).unwrap();
//! assert_eq!(document.policies[0].effect, apl::Effect::Forbid);
//! ```

mod diagnostic;
mod expr;
mod interval;
mod lexer;
mod numeral;
mod parser;
mod pattern;
mod stray;
mod string;
mod tree;

pub use diagnostic::Diagnostic;
pub use expr::{Budget, Comparison, Expr, Field, Operator, Path, Role};
pub use numeral::Numeral;
pub use pattern::Pattern;
pub use tree::{
    Call, Clause, Document, EarlierCalls, Effect, Entity, Json, Obligation, Policy, Scope, Test,
    Verdict,
};

pub const MAX_DOCUMENT_BYTES: usize = 16 << 20;
pub const MAX_ID_BYTES: usize = 1 << 10;
/// Bounds the height of every tree, and so the stack that any walk over one needs.
pub const MAX_NESTING: usize = 64;

/// Parses a whole document, or reports the first thing in it that is not understood.
pub fn parse(text: &str) -> Result<Document, Diagnostic> {
    parser::parse(text).map_err(|mistake| mistake.locate(text))
}
