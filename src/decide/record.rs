//! What the log keeps of a decision: never the input, only its hash and the listed context keys.

use super::decision::obligation_json;
use super::{Decision, Facts};
use crate::audit::{Kind, Record};
use crate::inspect::Inspection;
use crate::json::{Jsonb, JsonbBuf, Value, canonical};
use crate::limits;
use crate::pg::role;
use crate::store::settings::Settings;

/// The most obligation text that a record holds.
const OBLIGATION_BYTES: usize = 32 * 1024;
/// The most operations that it lists.
const OPERATIONS: usize = 200;

pub fn of(facts: &Facts<'_>, decision: &Decision, settings: &Settings) -> Record {
    let request = &facts.call.request;
    Record {
        user_id: Some(request.principal.id.to_owned()),
        tool_name: Some(request.action.id.to_owned()),
        session_id: request.session.map(str::to_owned),
        input_hash: Some(facts.call.input_hash()),
        decision: Some(decision.decision.as_str().to_owned()),
        verdict: Some(decision.verdict.as_str().to_owned()),
        mode: Some(decision.mode.as_str().to_owned()),
        matched_policies: Record::capped(&decision.matched_policies),
        reasons: Record::capped(&decision.reasons),
        policy_version: Some(decision.policy_version),
        ..Record::new(Kind::Decision, details(facts, decision, settings))
    }
}

fn details(facts: &Facts<'_>, decision: &Decision, settings: &Settings) -> JsonbBuf {
    let request = &facts.call.request;
    let login_role = role::hidden_login();
    let request_id = decision
        .request
        .as_ref()
        .map(|hold| hold.request_id)
        .or(decision.grant)
        .map(|id| id.to_string());
    let (mut kept, mut omitted) = (Vec::new(), Vec::new());
    for key in &settings.context_keys {
        match facts.context(key) {
            Some(value) if !is_short(value) => omitted.push(key),
            Some(value) => kept.push((key.as_str(), Value::Jsonb(value))),
            None => {}
        }
    }
    let mut details = Vec::with_capacity(8);
    details.extend([
        ("principal_type", request.principal.kind.into()),
        ("action_type", request.action.kind.into()),
        ("resource_type", request.resource.kind.into()),
        ("resource_id", request.resource.id.into()),
        ("context", Value::Object(kept)),
    ]);
    if !omitted.is_empty() {
        details.push(("omitted", Value::array(omitted)));
    }
    // Those that were returned follow from the matched policies, whose text is kept.
    if !decision.withheld.is_empty() {
        let mut room = OBLIGATION_BYTES;
        let fitting = decision.withheld.iter().map_while(|obligation| {
            room = room.checked_sub(obligation.kind.len() + obligation.value.get().len())?;
            Some(obligation_json(obligation))
        });
        details.push(("obligations", Value::array(fitting)));
    }
    details.extend(login_role.as_ref().map(|role| ("login_role", role.into())));
    details.extend(request_id.as_ref().map(|id| ("request_id", id.into())));
    details.extend(
        facts
            .call
            .statement
            .map(|statement| ("operations", operations(&statement.inspection))),
    );
    Value::Object(details).build()
}

/// Goes by the text, which for a number can be far longer than its jsonb.
fn is_short(value: Jsonb<'_>) -> bool {
    match value {
        Jsonb::Null | Jsonb::Bool(_) => true,
        Jsonb::Text(text) => text.len() <= limits::ID_BYTES,
        _ => canonical::text("value", value, limits::NESTING, limits::ID_BYTES).is_ok(),
    }
}

/// Without the names that did not resolve, which are only the caller's text.
pub(super) fn operations(inspection: &Inspection) -> Value<'_> {
    Value::array(
        inspection
            .operations
            .iter()
            .take(OPERATIONS)
            .map(|operation| {
                let relation = operation
                    .relation
                    .as_ref()
                    .filter(|_| operation.has_resolved());
                Value::Object(vec![
                    ("statement_type", (&operation.statement_type).into()),
                    ("relation", relation.into()),
                ])
            }),
    )
}
