//! The values of the three axes and of the environment, and their usual other spellings.

use model::{Axes, BlastRadius, Externality, Reversibility};

use crate::words::is_among;

pub(crate) struct Axis<T: 'static> {
    /// Each value with its synonyms. A synonym that could mean two things is in neither list.
    values: &'static [(T, &'static str)],
    worst: T,
}

pub(crate) struct Reading<T> {
    pub value: T,
    pub guessed: bool,
}

pub(crate) const REVERSIBILITY: Axis<Reversibility> = Axis {
    values: &[
        (Reversibility::Reversible, "undoable revertible revertable"),
        (Reversibility::Recoverable, "restorable"),
        (
            Reversibility::Irreversible,
            "permanent unrecoverable irrecoverable irrevocable nonreversible non_reversible \
             not_reversible",
        ),
    ],
    worst: Axes::UNSTATED.reversibility,
};

pub(crate) const BLAST_RADIUS: Axis<BlastRadius> = Axis {
    values: &[
        (BlastRadius::Single, "one individual"),
        (BlastRadius::Scoped, "limited bounded"),
        (BlastRadius::Broad, "wide bulk mass"),
        (
            BlastRadius::Systemic,
            "global system systemwide system_wide",
        ),
    ],
    worst: Axes::UNSTATED.blast_radius,
};

pub(crate) const EXTERNALITY: Axis<Externality> = Axis {
    values: &[
        (Externality::Internal, "local"),
        (Externality::Outbound, "external outgoing egress"),
        (Externality::Physical, "real_world"),
    ],
    worst: Axes::UNSTATED.externality,
};

pub(crate) const ENVIRONMENT: Axis<&str> = Axis {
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

impl<T: AsRef<str> + Copy> Axis<T> {
    /// Only the whole value counts: `dev-mirror-of-prod` is not `dev`.
    pub fn read(&self, sent: Option<&str>) -> Reading<T> {
        let sent = sent.unwrap_or_default().trim().replace(['-', ' '], "_");
        let declared = self.values.iter().find(|(value, synonyms)| {
            value.as_ref().eq_ignore_ascii_case(&sent) || is_among(&sent, synonyms)
        });
        Reading {
            value: declared.map_or(self.worst, |(value, _)| *value),
            guessed: declared.is_none(),
        }
    }
}
