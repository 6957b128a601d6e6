//! Reads a Reeflex action envelope into the facts that the `risk` pack decides on.
//! What cannot be understood is refused or taken at its worst, never at its best.

mod axes;
mod fields;
mod read;
mod rule;
mod verb;
mod words;

use model::Axes;
use rust_decimal::Decimal;

pub use read::read;
pub use rule::{claim_reason, rule};

/// An envelope, with every value in its canonical spelling.
#[derive(Clone, Debug, PartialEq)]
pub struct Envelope<'a> {
    pub agent_id: &'a str,
    pub session_id: Option<&'a str>,
    /// `agent.on_behalf_of`.
    pub acting_for: Option<&'a str>,
    /// The ability, else the canonical verb.
    pub action_id: &'a str,
    pub target_kind: Option<&'a str>,
    pub target_ref: Option<&'a str>,
    pub axes: Axes,
    pub environment: &'static str,
    /// Whether reversibility, blast radius or environment had to be guessed.
    pub guessed: bool,
    /// At least 1.
    pub rows: i64,
    pub amount: Amount,
    /// Trimmed, in upper case.
    pub currency: Option<String>,
    pub approval: Claim<'a>,
}

/// `params.amount`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Amount {
    Absent,
    /// With its sign.
    Exact(Decimal),
    /// Sent, but not as a number that can be counted exactly.
    Unreadable,
}

/// What the caller says about approval. It proves nothing until it is checked against the hold.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Claim<'a> {
    None,
    /// With the hold's id, if one was sent as text.
    Hold(Option<&'a str>),
}

/// Names the field at fault and never quotes its value, so it is safe to log.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct BadEnvelope {
    pub message: String,
    pub hint: String,
}
