//! What a gateway does for a person who holds a token.
//!
//! Only reports count against the rate limit. An inbox that polls must not use it up, and the
//! freeze switch must work even if something has.

use token::Scope;
use uuid::Uuid;

use super::console_inbox::{self, View};
use super::console_switches;
use crate::approvals::{self, Approver};
use crate::audit::{self, Kind, Record, reports};
use crate::error::{Error, Result};
use crate::identity::{self, Caller};
use crate::json::{JsonText, Jsonb, canonical, json_text};
use crate::pg::Timestamp;
use crate::pg::call::export;
use crate::store::settings::Settings;
use crate::store::{api_keys, request_pages, requests};

export!(
    console_status,
    console_request,
    show_request,
    console_revoke,
    console_report,
    sign_out
);

const CHAIN_ROWS: i64 = 1000;

fn console_status(token: Option<&str>, after: Option<Uuid>) -> Result<JsonText> {
    let caller = approver(token, "console_status")?;
    let settings = Settings::current()?;
    let view = View {
        after,
        ..View::default()
    };
    let inbox = console_inbox::inbox(&Approver::of_token(&caller), &view)?;
    Ok(json_text!({
        user_id: caller.user_id,
        is_admin: caller.scopes.includes(Scope::Admin),
        frozen: settings.is_frozen,
        mode: settings.mode.as_str(),
        now: Timestamp::now(),
        switches: console_switches::summary(&settings)?,
        pending_count: inbox.own_count,
        pending: inbox.pending,
    }))
}

fn console_request(token: Option<&str>, request_id: Uuid) -> Result<Option<JsonText>> {
    let person = Approver::of_token(&approver(token, "console_request")?);
    let request = requests::by_id(request_id)?;
    let progress = request.map(|it| console_inbox::progress(&person, &it));
    described(request_id, progress.transpose()?)
}

fn show_request(request_id: Uuid) -> Result<Option<JsonText>> {
    described(request_id, None)
}

/// Only the console asks for `progress`, which is for one person.
fn described(request_id: Uuid, progress: Option<JsonText>) -> Result<Option<JsonText>> {
    let Some(request) = request_pages::item(request_id, Timestamp::now())? else {
        return Ok(None);
    };
    let (log_id, rules) = reports::opening_of(request_id)?.unzip();
    Ok(Some(json_text!({
        request: request,
        log_id: log_id,
        rules: rules.unwrap_or_default(),
        runs: reports::runs_of(request_id)?,
        progress: progress,
    })))
}

/// As `revoke_grant`, in the name of the token's user.
fn console_revoke(token: Option<&str>, request_id: Uuid) -> Result<bool> {
    approvals::revoke(request_id, &approver(token, "console_revoke")?.user_id)
}

fn console_report(
    token: Option<&str>,
    report: &str,
    arguments: Option<Jsonb<'_>>,
) -> Result<JsonText> {
    const FUNCTION: &str = "console_report";
    // The chain's check goes with a page of activity, which is counted.
    if report.trim().eq_ignore_ascii_case("chain") {
        approver(token, FUNCTION)?;
        return Ok(JsonText::of(&audit::verify_recent(CHAIN_ROWS)?));
    }
    Caller::admit(token.unwrap_or_default(), Scope::Approve, FUNCTION)?;
    let arguments = canonical::object("arguments", arguments.unwrap_or(Jsonb::EMPTY_OBJECT))?;
    reports::run(report.trim(), &arguments)
}

/// Revokes the token that it is given.
fn sign_out(token: Option<&str>) -> Result<bool> {
    let caller = Caller::verify(token.unwrap_or_default(), "sign_out")?;
    let jti = caller.jti.as_deref().ok_or_else(|| {
        Error::bad_argument("the token has no jti, so it cannot be revoked")
            .hint("Have its issuer add that claim.")
    })?;
    if !api_keys::revoke_token(jti, identity::expiry_of(jti)?) {
        return Ok(false);
    }
    let details = json_text!({ jti: jti });
    audit::with_transaction(by_person(&caller, Kind::Auth, "sign_out", details))?;
    Ok(true)
}

pub(super) fn approver(token: Option<&str>, function: &str) -> Result<Caller> {
    let caller = Caller::verify(token.unwrap_or_default(), function)?;
    caller.require(Scope::Approve, function)?;
    Ok(caller)
}

fn by_person(caller: &Caller, kind: Kind, function: &str, details: JsonText) -> Record {
    Record {
        user_id: Some(caller.user_id.clone()),
        scope_used: caller.tier().map(str::to_owned),
        ..Record::by_role(kind, function, details)
    }
}
