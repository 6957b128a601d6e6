//! What becomes of a call whose verdict is `require_approval`, or that says it has been approved.

use engine::Verdict;
use uuid::Uuid;

use super::{Decision, Facts, Statement};
use crate::error::Result;
use crate::json::{JsonText, json_text};
use crate::pg::{Timestamp, process};
use crate::store::requests::{self, NewRequest, Request, Status};
use crate::store::settings::Settings;

/// What a caller says of an approval. It can only make a call fail.
#[derive(Clone, Copy)]
pub enum Claim {
    None,
    /// `None` if what it names is not even an id.
    Hold(Option<Uuid>),
}

/// Opens a hold, or lets the one that is there answer.
pub fn consult(facts: &Facts<'_>, decision: &mut Decision, settings: &Settings) -> Result<()> {
    let (call, ledger) = (facts.call, facts.ledger);
    if decision.verdict != Verdict::RequireApproval && matches!(call.claim, Claim::None) {
        return Ok(());
    }
    if process::is_standby() {
        let reason = "this call needs approval, which only the primary server can ask for";
        decision.overrule(Verdict::Deny, reason.into());
        return Ok(());
    }
    if call.statement.is_some_and(is_already_approved) {
        allow(decision);
        return Ok(());
    }
    let arguments = facts.arguments()?;
    let call_hash = call.identity(&arguments);
    let is_outgrown = |known: &Request| {
        known.status == Status::Approved
            && call
                .statement
                .is_some_and(|statement| !statement.is_within(known.row_ceiling))
    };
    let known = ledger
        .request(&call_hash)?
        .filter(|known| !is_outgrown(known));
    if let Claim::Hold(claimed) = call.claim
        && let Some(fault) = claim_fault(claimed, known.as_ref(), facts, &call_hash)?
    {
        decision.overrule(Verdict::Deny, format!("reeflex_hold_{fault}"));
        decision.deciding = vec![CLAIM_RULE.into()];
        return Ok(());
    }
    if decision.verdict == Verdict::Deny {
        return Ok(());
    }
    let request = match known {
        Some(request) => request,
        None if ledger.is_simulation() => return Ok(()),
        None => ledger.open(new_hold(
            facts,
            &arguments,
            call_hash.clone(),
            decision,
            settings,
        ))?,
    };
    match request.status {
        Status::Pending => {}
        Status::Denied => {
            let approver = request.resolved_by.as_deref().unwrap_or("an approver");
            decision.verdict = Verdict::Deny;
            decision.reasons = vec![format!("{approver} denied this call")];
            decision.quotation = request.note.clone();
        }
        Status::Approved => {
            ledger.use_approval(&call_hash, request.request_id);
            allow(decision);
        }
    }
    decision.request = Some(request);
    Ok(())
}

/// Stands for a policy's name when a claim fails.
pub const CLAIM_RULE: &str = "reeflex.core/hold_validation";

fn allow(decision: &mut Decision) {
    decision.verdict = Verdict::Allow;
    decision.reasons.clear();
}

/// The approval that a statement used at its first look still serves, up to its ceiling.
fn is_already_approved(statement: &Statement) -> bool {
    let approval = statement
        .standing
        .as_ref()
        .and_then(|standing| standing.approval);
    approval.is_some_and(|approval| statement.is_within(approval.row_ceiling))
}

/// Why the claimed hold is not the live approval of this very call.
fn claim_fault(
    claimed: Option<Uuid>,
    live: Option<&Request>,
    facts: &Facts<'_>,
    call_hash: &str,
) -> Result<Option<&'static str>> {
    let Some(hold) = claimed
        .map(requests::by_id)
        .transpose()?
        .flatten()
        .filter(|request| request.is_hold)
    else {
        return Ok(Some("not_found"));
    };
    Ok(Some(match hold.status {
        _ if hold.user_id != facts.call.request.principal.id => "actor_mismatch",
        _ if hold.call_hash != call_hash => "envelope_mismatch",
        Status::Denied => "rejected",
        _ if hold.is_closed()? => "consumed",
        _ if hold.is_expired() => "expired",
        Status::Approved
            if live.is_some_and(|live| {
                live.request_id == hold.request_id && live.status == Status::Approved
            }) =>
        {
            return Ok(None);
        }
        _ => "not_approved",
    }))
}

fn new_hold(
    facts: &Facts<'_>,
    arguments: &JsonText,
    call_hash: String,
    decision: &Decision,
    settings: &Settings,
) -> NewRequest {
    let (request, statement, now) = (&facts.call.request, facts.call.statement, Timestamp::now());
    let input = json_text!({
        arguments: arguments,
        statement: statement.map(|statement| &statement.text),
        parameters: statement.map(|statement| &statement.parameters).filter(|all| !all.is_empty()),
    });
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
        call_hash,
        impact: statement.map(|statement| statement.impact().0),
        row_ceiling: statement.and_then(Statement::row_ceiling),
        input: Some(input.0),
    }
}
