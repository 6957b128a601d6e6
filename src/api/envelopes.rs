//! `decide`: a Reeflex action envelope, put to the same decision path as any other call.

use engine::Json;
use envelope::{Amount, Envelope};
use model::{Obligation, RequestStatus, Verdict};
use uuid::Uuid;

use crate::decide::{self, AGENT, Call, Claim, Decision, TOOL};
use crate::error::{Error, Result};
use crate::json::{JsonText, Jsonb, JsonbBuf, Value, canonical};
use crate::pg::call::export;

export!(decide);

fn decide(sent: Jsonb<'_>) -> Result<JsonText> {
    canonical::object("envelope", sent)?;
    let envelope =
        envelope::read(sent).map_err(|bad| Error::bad_argument(bad.message).hint(bad.hint))?;
    let context = context(&envelope, sent);
    let resource = (envelope.target_kind, envelope.target_ref);
    let mut call = Call::new(
        (AGENT, envelope.agent_id),
        (TOOL, envelope.action_id),
        resource,
        Some(context.root()),
        envelope.session_id,
    )?;
    if let envelope::Claim::Hold(id) = envelope.approval {
        call.claim = Some(Claim {
            hold_id: id.and_then(|id| Uuid::try_parse(id.trim()).ok()),
            reason: envelope::claim_reason,
        });
    }
    Ok(answer(&decide::evaluate(&[call])?.remove(0)))
}

fn context(envelope: &Envelope<'_>, sent: Jsonb<'_>) -> JsonbBuf {
    // An approval covers these parts, and none that differ from one attempt to the next.
    let parts = ["action", "target", "params"]
        .into_iter()
        .filter_map(|key| Some((key, Value::Jsonb(sent.member(key)?))));
    let axes = envelope.axes;
    let mut context = vec![
        ("verb", axes.verb.as_str().into()),
        ("reversibility", axes.reversibility.as_str().into()),
        ("blast_radius", axes.blast_radius.as_str().into()),
        ("externality", axes.externality.as_str().into()),
        ("environment", envelope.environment.into()),
        ("guessed", envelope.guessed.into()),
        ("rows", Value::Integer(envelope.rows)),
        ("read_only", axes.is_read_only().into()),
        ("envelope", Value::Object(parts.collect())),
    ];
    context.extend(match envelope.amount {
        Amount::Absent => None,
        Amount::Exact(amount) => {
            Some(("amount", Value::Owned(JsonText(amount.to_string()).into())))
        }
        Amount::Unreadable => Some(("amount", "unreadable".into())),
    });
    context.extend(
        envelope
            .currency
            .as_ref()
            .map(|currency| ("currency", currency.into())),
    );
    context.extend(
        envelope
            .acting_for
            .map(|person| ("acting_for", person.into())),
    );
    Value::Object(context).build()
}

fn answer(decision: &Decision) -> JsonText {
    #[derive(serde::Serialize)]
    struct Answer {
        decision: &'static str,
        rule: String,
        reason: String,
        obligations: Vec<Obligation>,
        decision_id: Option<Uuid>,
        #[serde(flatten)]
        hold: Option<Hold>,
    }
    #[derive(serde::Serialize)]
    struct Hold {
        hold_id: Uuid,
        expires_ts: crate::pg::Timestamp,
    }
    let deciding: Vec<_> = decision.deciding.iter().map(String::as_str).collect();
    let rule = envelope::rule(decision.verdict, decision.fixed_by, &deciding);
    let reason = match &decision.request {
        Some(hold) if hold.status == RequestStatus::Approved => format!(
            "approved by {}",
            hold.resolved_by.as_deref().unwrap_or_default()
        ),
        _ if decision.verdict == Verdict::Allow && decision.reasons.is_empty() => {
            "allowed by default".to_owned()
        }
        _ => decision.shown_reasons().join("; "),
    };
    // A caller might refuse a call over an obligation that it does not know.
    let binding = decision
        .obligations
        .iter()
        .filter(|obligation| !obligation.is_advisory());
    let pending = decision
        .request
        .as_ref()
        .filter(|hold| hold.status == RequestStatus::Pending);
    JsonText::of(&Answer {
        decision: decision.decision.as_str(),
        rule,
        reason,
        obligations: binding.cloned().collect(),
        decision_id: decision.log_id,
        hold: pending.map(|hold| Hold {
            hold_id: hold.request_id,
            expires_ts: hold.expires_at,
        }),
    })
}
