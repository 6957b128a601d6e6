//! The answer to a call, and how the enforcement mode shapes it.

use engine::{Obligation, Outcome, Trace, Verdict};
use serde::{Serialize, Serializer};
use uuid::Uuid;

use crate::error::Error;
use crate::store::settings::Mode;

/// Serialises as the result of `evaluate`.
#[derive(Serialize)]
pub struct Decision {
    #[serde(serialize_with = "verdict_name")]
    pub decision: Verdict,
    pub allowed: bool,
    #[serde(serialize_with = "verdict_name")]
    pub verdict: Verdict,
    pub obligations: Vec<Obligation>,
    pub reasons: Vec<String>,
    pub matched_policies: Vec<String>,
    #[serde(serialize_with = "mode_name")]
    pub mode: Mode,
    pub log_id: Option<Uuid>,
    pub policy_version: i64,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub audit: Option<&'static str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub trace: Option<Vec<Trace>>,
    /// The policies' own obligations, where `log_only` keeps them from the caller.
    #[serde(skip)]
    pub withheld: Vec<Obligation>,
}

impl Decision {
    /// Refuses until [`Decision::apply_mode`] says otherwise.
    pub(super) fn new(outcome: &Outcome<'_>, policy_version: i64, mode: Mode) -> Self {
        Self {
            decision: Verdict::Deny,
            allowed: false,
            verdict: outcome.verdict().unwrap_or(Verdict::Allow),
            obligations: outcome.obligations().into_iter().cloned().collect(),
            reasons: outcome.reasons(),
            matched_policies: outcome.matched().map(str::to_owned).collect(),
            mode,
            log_id: None,
            policy_version,
            audit: None,
            trace: None,
            withheld: Vec::new(),
        }
    }

    /// Replaces the policies' verdict, and with it the reasons for any other.
    pub(super) fn overrule(&mut self, verdict: Verdict, reason: String) {
        if verdict != self.verdict {
            self.reasons.clear();
        }
        self.verdict = verdict;
        self.reasons.insert(0, reason);
    }

    /// Denies, whatever the mode.
    pub(super) fn freeze(&mut self) {
        self.overrule(
            Verdict::Deny,
            "the database is frozen: only read-only calls are allowed".into(),
        );
    }

    pub(super) fn apply_mode(&mut self) {
        let would_refuse = self.verdict != Verdict::Allow;
        match self.mode {
            Mode::Enforce => {}
            Mode::Guide if would_refuse => {
                self.obligations.push(obligation("would_deny", &true));
                let advice = self
                    .reasons
                    .iter()
                    .map(|reason| obligation("advice", reason));
                self.obligations.extend(advice);
            }
            Mode::Guide => {}
            Mode::LogOnly => {
                self.withheld = std::mem::take(&mut self.obligations);
                self.obligations
                    .extend(would_refuse.then(|| obligation("shadow_deny", &true)));
            }
        }
        self.decision = if self.mode == Mode::Enforce {
            self.verdict
        } else {
            Verdict::Allow
        };
        self.allowed = self.decision == Verdict::Allow;
    }

    /// The error that stands for a decision that does not allow.
    pub fn refusal(&self) -> Error {
        let log_id = self.log_id.unwrap_or_default();
        Error::refused(format!("denied by policy: {}", self.reasons.join("; ")))
            .detail(format!("The decision's log_id is {log_id}."))
    }
}

fn obligation(kind: &str, value: &impl Serialize) -> Obligation {
    Obligation {
        kind: kind.to_owned(),
        value: serde_json::value::to_raw_value(value).expect("a plain value"),
    }
}

fn verdict_name<S: Serializer>(verdict: &Verdict, out: S) -> Result<S::Ok, S::Error> {
    out.serialize_str(verdict.as_str())
}

fn mode_name<S: Serializer>(mode: &Mode, out: S) -> Result<S::Ok, S::Error> {
    out.serialize_str(mode.as_str())
}
