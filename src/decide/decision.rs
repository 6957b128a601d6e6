//! The answer to a call, and how the enforcement mode shapes it.

use std::borrow::Cow;

use engine::{Charge, Obligation, Outcome, Verdict};
use serde::Serialize;
use uuid::Uuid;

use super::statement::Approval;
use crate::error::Error;
use crate::json::{JsonText, JsonbBuf, Value, json_text};
use crate::store::requests::{Request, Status};
use crate::store::settings::Mode;

pub struct Decision {
    pub decision: Verdict,
    pub allowed: bool,
    pub verdict: Verdict,
    pub obligations: Vec<Obligation>,
    pub reasons: Vec<String>,
    pub matched_policies: Vec<String>,
    /// Those whose effect is the policies' verdict.
    pub deciding: Vec<String>,
    pub is_frozen: bool,
    pub mode: Mode,
    pub log_id: Option<Uuid>,
    pub policy_version: i64,
    /// Ends the first reason for the caller, but may hold input and so stays out of the audit log.
    pub quotation: Option<String>,
    /// The hold that this call waits for, or that answered it.
    pub request: Option<Request>,
    /// The approved tool request that permits it.
    pub grant: Option<Uuid>,
    /// What it spends if it is allowed.
    pub charges: Vec<Charge>,
    /// `max_rows` has cut the result of its statement.
    pub is_truncated: bool,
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
            deciding: outcome.deciding().map(str::to_owned).collect(),
            is_frozen: false,
            mode,
            log_id: None,
            policy_version,
            quotation: None,
            request: None,
            grant: None,
            charges: Vec::new(),
            is_truncated: false,
            extras: Vec::new(),
            withheld: Vec::new(),
        }
    }

    /// Replaces the policies' verdict, and with it the reasons for any other.
    pub(super) fn overrule(&mut self, verdict: Verdict, reason: String) {
        if verdict != self.verdict {
            self.reasons.clear();
            self.deciding.clear();
        }
        self.verdict = verdict;
        self.quotation = None;
        self.reasons.insert(0, reason);
    }

    /// Denies, whatever the mode.
    pub(super) fn freeze(&mut self) {
        self.is_frozen = true;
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

    /// About how much memory the policies that applied make it take.
    pub(super) fn bytes(&self) -> usize {
        let texts = self.reasons.iter().chain(&self.matched_policies);
        let obligations = self.obligations.iter().chain(&self.withheld);
        let lengths = obligations.map(|each| each.kind.len() + each.value.get().len());
        let lengths = lengths.chain(texts.map(String::len));
        lengths.map(|length| length + size_of::<String>()).sum()
    }

    /// The value of `max_rows` or `timeout_ms`.
    pub fn cap(&self, kind: &str) -> Option<u64> {
        self.obligations
            .iter()
            .find(|obligation| obligation.kind == kind)?
            .cap()
    }

    /// The approval that it has used, if any.
    pub(super) fn approval(&self) -> Option<Approval> {
        let hold = self
            .request
            .as_ref()
            .filter(|hold| hold.status == Status::Approved)?;
        Some(Approval {
            request_id: hold.request_id,
            row_ceiling: hold.row_ceiling,
        })
    }

    /// The result of `evaluate`.
    pub fn to_jsonb(&self) -> JsonbBuf {
        let log_id = self.log_id.map(|id| id.to_string());
        let reasons = self.shown_reasons();
        let mut result = Vec::with_capacity(12);
        result.extend([
            ("decision", self.decision.as_str().into()),
            ("allowed", self.allowed.into()),
            ("verdict", self.verdict.as_str().into()),
            (
                "obligations",
                Value::array(self.obligations.iter().map(obligation_json)),
            ),
            ("reasons", Value::array(reasons.iter())),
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
        let owned = |text: JsonText| Value::Owned(text.into());
        match &self.request {
            Some(hold) if hold.status == Status::Approved => {
                result.push((
                    "approval",
                    owned(
                        json_text!({ request_id: hold.request_id, resolved_by: hold.resolved_by }),
                    ),
                ));
            }
            Some(hold) => result.extend([
                ("request_id", owned(JsonText::of(&hold.request_id))),
                ("expires_at", owned(JsonText::of(&hold.expires_at))),
            ]),
            None => {}
        }
        result.extend(
            self.grant
                .map(|grant| ("grant", owned(JsonText::of(&grant)))),
        );
        result.extend(self.is_truncated.then(|| ("truncated", true.into())));
        Value::Object(result).build()
    }

    pub fn shown_reasons(&self) -> Cow<'_, [String]> {
        let mut reasons = Cow::from(&self.reasons);
        if let Some(quotation) = &self.quotation {
            let first = &mut reasons.to_mut()[0];
            *first = format!("{first}: {quotation}");
        }
        reasons
    }

    /// Adds a key that only some results have.
    pub fn add(&mut self, key: &'static str, value: &impl Serialize) {
        self.extras.push((key, JsonText::of(value).into()));
    }

    /// Fails with [`Decision::refusal`] unless it allows.
    pub fn enforce(&self) -> Result<(), Error> {
        if self.allowed {
            Ok(())
        } else {
            Err(self.refusal())
        }
    }

    /// The error that stands for a decision that does not allow. It goes to the server log too,
    /// so it is not for one that quotes the parser.
    pub fn refusal(&self) -> Error {
        let (log_id, reasons) = (
            self.log_id.unwrap_or_default(),
            self.shown_reasons().join("; "),
        );
        match &self.request {
            Some(hold) if hold.status == Status::Pending => {
                Error::refused(format!("held for approval: {reasons}"))
                    .detail(format!("The request_id is {}.", hold.request_id))
                    .hint("Once it is approved, send exactly the same again.")
            }
            _ => Error::refused(format!("denied by policy: {reasons}"))
                .detail(format!("The decision's log_id is {log_id}.")),
        }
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
