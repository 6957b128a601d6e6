//! What becomes of a call whose verdict is `require_approval`.

use engine::Verdict;
use uuid::Uuid;

use super::{Call, Decision, Facts, Ledger};
use crate::error::Result;
use crate::json::{JsonText, json_text};
use crate::pg::{Timestamp, process};
use crate::store::requests::{NewRequest, Request, Status};
use crate::store::settings::Settings;

/// Opens a hold, or lets the one that is there answer.
pub fn consult(
    call: &Call<'_>,
    facts: &Facts<'_>,
    decision: &mut Decision,
    ledger: &Ledger,
    settings: &Settings,
) -> Result<()> {
    if process::is_standby() {
        decision.overrule(
            Verdict::Deny,
            "this call needs approval, which only the primary server can ask for".into(),
        );
        return Ok(());
    }
    let arguments = facts.arguments()?;
    let call_hash = call.hash_with(&arguments);
    let request = match ledger.request(&call_hash)? {
        Some(request) => request,
        None if ledger.is_simulation() => return Ok(()),
        None => ledger.open(new_hold(call, &arguments, &call_hash, decision, settings)),
    };
    match request.status {
        Status::Pending => {}
        Status::Denied => refuse(&request, decision),
        Status::Approved => {
            ledger.use_approval(&call_hash, request.request_id);
            decision.verdict = Verdict::Allow;
            decision.reasons.clear();
        }
    }
    decision.request = Some(request);
    Ok(())
}

fn refuse(request: &Request, decision: &mut Decision) {
    let approver = request.resolved_by.as_deref().unwrap_or("an approver");
    decision.overrule(Verdict::Deny, format!("{approver} denied this call"));
    decision.quotation = request.note.clone();
}

fn new_hold(
    call: &Call<'_>,
    arguments: &JsonText,
    call_hash: &str,
    decision: &Decision,
    settings: &Settings,
) -> NewRequest {
    let (request, now) = (&call.request, Timestamp::now());
    NewRequest {
        request_id: Uuid::now_v7(),
        kind: "hold".into(),
        user_id: request.principal.id.into(),
        tool_name: request.action.id.into(),
        reason: decision.reasons.join("; "),
        created_at: now,
        expires_at: now + settings.hold_lifetime,
        principal_type: request.principal.kind.into(),
        action_type: request.action.kind.into(),
        resource_type: request.resource.kind.into(),
        resource_id: request.resource.id.into(),
        call_hash: call_hash.into(),
        impact: None,
        row_ceiling: None,
        input: Some(json_text!({ arguments: arguments }).0),
    }
}
