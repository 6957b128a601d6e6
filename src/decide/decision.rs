//! The answer to a call, and how the enforcement mode shapes it.

use engine::{Obligation, Outcome, Verdict};
use serde::Serialize;
use uuid::Uuid;

use crate::error::Error;
use crate::json::{JsonText, JsonbBuf, Value};
use crate::store::settings::Mode;

pub struct Decision {
    pub decision: Verdict,
    pub allowed: bool,
    pub verdict: Verdict,
    pub obligations: Vec<Obligation>,
    pub reasons: Vec<String>,
    pub matched_policies: Vec<String>,
    pub mode: Mode,
    pub log_id: Option<Uuid>,
    pub policy_version: i64,
    extras: Vec<(&'static str, JsonbBuf)>,
    /// The policies' own obligations, where `log_only` keeps them from the caller.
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
            extras: Vec::new(),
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

    /// The result of `evaluate`.
    pub fn to_jsonb(&self) -> JsonbBuf {
        let log_id = self.log_id.map(|id| id.to_string());
        let mut result = Vec::with_capacity(12);
        result.extend([
            ("decision", self.decision.as_str().into()),
            ("allowed", self.allowed.into()),
            ("verdict", self.verdict.as_str().into()),
            (
                "obligations",
                Value::array(self.obligations.iter().map(obligation_json)),
            ),
            ("reasons", Value::array(&self.reasons)),
            ("matched_policies", Value::array(&self.matched_policies)),
            ("mode", self.mode.as_str().into()),
            ("log_id", log_id.as_ref().into()),
            ("policy_version", Value::Integer(self.policy_version)),
        ]);
        result.extend(
            self.extras
                .iter()
                .map(|(key, value)| (*key, Value::Jsonb(value.root()))),
        );
        Value::Object(result).build()
    }

    /// Adds a key that only some results have.
    pub fn add(&mut self, key: &'static str, value: &impl Serialize) {
        self.extras.push((key, JsonText::of(value).into()));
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

pub(super) fn obligation_json(obligation: &Obligation) -> Value<'_> {
    let text = obligation.value.get();
    // The usual ones are a plain string or a cap, which need no parser.
    let string = text
        .strip_prefix('"')
        .and_then(|rest| rest.strip_suffix('"'));
    let value = match (string, text.parse()) {
        (Some(string), _) if !string.contains('\\') => string.into(),
        (_, Ok(integer)) => Value::Integer(integer),
        _ => Value::Owned(JsonText(text.to_owned()).into()),
    };
    Value::Object(vec![("type", (&obligation.kind).into()), ("value", value)])
}
