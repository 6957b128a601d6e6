//! The words that say how dangerous a call is. On each axis, the worst value is the greatest.

use crate::words::words;

words! {
    /// A deletion outranks the rest, so that a statement with one is always counted as one.
    #[derive(Default)]
    Verb {
        #[default]
        Read = "read",
        Create = "create",
        Update = "update",
        Execute = "execute",
        Transact = "transact",
        Emit = "emit",
        Delete = "delete",
    }
}

words! {
    #[derive(Default)]
    Reversibility {
        #[default]
        Reversible = "reversible",
        Recoverable = "recoverable",
        Irreversible = "irreversible",
    }
}

words! {
    #[derive(Default)]
    BlastRadius {
        #[default]
        Single = "single",
        Scoped = "scoped",
        Broad = "broad",
        Systemic = "systemic",
    }
}

words! {
    #[derive(Default)]
    Externality {
        #[default]
        Internal = "internal",
        Outbound = "outbound",
        Physical = "physical",
    }
}

impl BlastRadius {
    pub fn of_rows(rows: Option<i64>) -> Self {
        match rows {
            Some(..=1) => Self::Single,
            Some(2..=20) => Self::Scoped,
            _ => Self::Broad,
        }
    }
}

/// What an envelope or a tool's map states of a call.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Axes {
    pub verb: Verb,
    pub reversibility: Reversibility,
    pub blast_radius: BlastRadius,
    pub externality: Externality,
}

impl Axes {
    /// A call that states nothing is taken at its worst. No rule reads `physical`, so guessing
    /// that would let silence evade the outbound budget.
    pub const UNSTATED: Self = Self {
        verb: Verb::Delete,
        reversibility: Reversibility::Irreversible,
        blast_radius: BlastRadius::Systemic,
        externality: Externality::Outbound,
    };

    pub fn is_read_only(self) -> bool {
        self.verb == Verb::Read && self.reversibility == Reversibility::Reversible
    }
}
