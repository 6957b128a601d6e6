//! What the log keeps of a decision: never the input, only its hash and the listed context keys.

use std::collections::BTreeMap;

use engine::Obligation;
use serde::Serialize;

use super::{Call, Decision, Facts};
use crate::audit::{Kind, Record};
use crate::json::{JsonText, canonical};
use crate::limits;
use crate::pg::role;
use crate::store::settings::Settings;

/// The most obligation text that a record holds.
const OBLIGATION_BYTES: usize = 32 * 1024;

#[derive(Serialize)]
struct Details<'a> {
    principal_type: &'a str,
    action_type: &'a str,
    resource_type: &'a str,
    resource_id: &'a str,
    context: BTreeMap<&'a str, JsonText>,
    /// Listed keys whose values were too long to keep.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    omitted: Vec<&'a str>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    obligations: Vec<&'a Obligation>,
    #[serde(skip_serializing_if = "Option::is_none")]
    login_role: Option<String>,
}

pub fn of(call: &Call<'_>, facts: &Facts<'_>, decision: &Decision, settings: &Settings) -> Record {
    let request = &call.request;
    let mut room = OBLIGATION_BYTES;
    let obligations = decision
        .withheld
        .iter()
        .chain(&decision.obligations)
        .map_while(|obligation| {
            room = room.checked_sub(obligation.kind.len() + obligation.value.get().len())?;
            Some(obligation)
        });
    let mut details = Details {
        principal_type: request.principal.kind,
        action_type: request.action.kind,
        resource_type: request.resource.kind,
        resource_id: request.resource.id,
        context: BTreeMap::new(),
        omitted: Vec::new(),
        obligations: obligations.collect(),
        login_role: role::hidden_login(),
    };
    for key in &settings.context_keys {
        let Some(value) = facts.context(key) else {
            continue;
        };
        // Two more bytes, for the quotes around an id of the greatest length.
        match canonical::text(key, value, limits::NESTING, limits::ID_BYTES + 2) {
            Ok(text) => _ = details.context.insert(key, text),
            Err(_) => details.omitted.push(key),
        }
    }
    Record {
        user_id: Some(request.principal.id.to_owned()),
        tool_name: Some(request.action.id.to_owned()),
        session_id: request.session.map(str::to_owned),
        input_hash: Some(call.input_hash()),
        decision: Some(decision.decision.as_str().to_owned()),
        verdict: Some(decision.verdict.as_str().to_owned()),
        mode: Some(decision.mode.as_str().to_owned()),
        matched_policies: Record::capped(&decision.matched_policies),
        reasons: Record::capped(&decision.reasons),
        policy_version: Some(decision.policy_version),
        ..Record::new(Kind::Decision, JsonText::of(&details))
    }
}
