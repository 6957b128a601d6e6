//! The values of the three axes and of the environment, and their usual other spellings.

use crate::words::is_among;

pub(crate) struct Axis {
    /// Each value with its synonyms. A synonym that could mean two things is in neither list.
    values: &'static [(&'static str, &'static str)],
    worst: &'static str,
}

pub(crate) struct Reading {
    pub value: &'static str,
    pub guessed: bool,
}

pub(crate) const REVERSIBILITY: Axis = Axis {
    values: &[
        ("reversible", "undoable revertible revertable"),
        ("recoverable", "restorable"),
        (
            "irreversible",
            "permanent unrecoverable irrecoverable irrevocable nonreversible non_reversible \
             not_reversible",
        ),
    ],
    worst: "irreversible",
};

pub(crate) const BLAST_RADIUS: Axis = Axis {
    values: &[
        ("single", "one individual"),
        ("scoped", "limited bounded"),
        ("broad", "wide bulk mass"),
        ("systemic", "global system systemwide system_wide"),
    ],
    worst: "systemic",
};

pub(crate) const EXTERNALITY: Axis = Axis {
    values: &[
        ("internal", "local"),
        ("outbound", "external outgoing egress"),
        ("physical", "real_world"),
    ],
    // No rule reads `physical`, so guessing that would let silence evade the outbound budget.
    worst: "outbound",
};

pub(crate) const ENVIRONMENT: Axis = Axis {
    values: &[
        ("production", "prod prd live"),
        (
            "staging",
            "stage stg preprod pre_prod preproduction pre_production uat",
        ),
        (
            "dev",
            "development develop devel local test testing sandbox",
        ),
    ],
    worst: "production",
};

impl Axis {
    /// Only the whole value counts: `dev-mirror-of-prod` is not `dev`.
    pub fn read(&self, sent: Option<&str>) -> Reading {
        let sent = sent.unwrap_or_default().trim().replace(['-', ' '], "_");
        let declared = self.values.iter().find(|(value, synonyms)| {
            value.eq_ignore_ascii_case(&sent) || is_among(&sent, synonyms)
        });
        Reading {
            value: declared.map_or(self.worst, |(value, _)| value),
            guessed: declared.is_none(),
        }
    }
}
