//! The SQL functions behind the four access-control MCP tools. Each takes a token, and counts once
//! against its rate limit.

use std::time::Duration;

use engine::Verdict;
use token::Scope;

use super::dates::Date;
use super::keys::parse_scope;
use crate::audit::history::{self, Filter};
use crate::audit::{self, Kind, Record};
use crate::decide::{self, AGENT, Call, TOOL};
use crate::error::{Error, Result};
use crate::identity::Caller;
use crate::json::{JsonText, JsonbBuf, json_text};
use crate::pg::Timestamp;
use crate::pg::call::export;
use crate::store::settings::Settings;
use crate::{approvals, limits};

export!(
    validate_permissions,
    log_tool_call,
    request_tool_access,
    audit_access_history
);

fn validate_permissions(
    token: Option<&str>,
    required_scope: &str,
    tool_name: Option<&str>,
) -> Result<JsonText> {
    let caller = Caller::admit(
        token.unwrap_or_default(),
        Scope::Read,
        "validate_permissions",
    )?;
    let scope = parse_scope(required_scope)?;
    let has_scope = caller.scopes.includes(scope);
    let (allowed, reason) = match limits::optional_id("tool_name", tool_name)? {
        _ if !has_scope => (false, format!("the token lacks scope {}", scope.as_str())),
        None => (true, format!("the token has scope {}", scope.as_str())),
        Some(tool_name) => {
            let context = caller.context.clone().map(JsonbBuf::from);
            let context = context.as_ref().map(JsonbBuf::root);
            let decision = decide::simulate(&Call::new(
                (AGENT, &caller.user_id),
                (TOOL, tool_name),
                (None, None),
                context,
                None,
            )?)?;
            match decision.decision {
                // Nothing is written here, so the approval would serve again and again.
                Verdict::Allow if decision.request.is_some() => (
                    false,
                    "the call is approved once, which only evaluate can use".into(),
                ),
                Verdict::Allow => (
                    true,
                    format!(
                        "the token has scope {}, and policy allows the tool",
                        scope.as_str()
                    ),
                ),
                _ => (false, decision.shown_reasons().join("; ")),
            }
        }
    };
    Ok(
        json_text!({ allowed: allowed, reason: reason, scope_level: caller.tier(), checked_at: Timestamp::now() }),
    )
}

fn log_tool_call(
    token: Option<&str>,
    tool_name: &str,
    input_hash: &str,
    status: Option<&str>,
) -> Result<JsonText> {
    let caller = Caller::admit(token.unwrap_or_default(), Scope::Write, "log_tool_call")?;
    let input_hash = input_hash.trim();
    if input_hash.len() != 64 || !input_hash.bytes().all(|byte| byte.is_ascii_hexdigit()) {
        return Err(Error::bad_argument("input_hash is not 64 hex digits").hint(
            "Pass the SHA-256 of the input, as hash_key gives it, and never the input itself.",
        ));
    }
    let record = Record {
        tool_name: Some(
            limits::id("tool_name", limits::no_secret("tool_name", tool_name)?)?.to_owned(),
        ),
        scope_used: caller.tier().map(str::to_owned),
        user_id: Some(caller.user_id),
        input_hash: Some(input_hash.to_ascii_lowercase()),
        status: Some(audit::status(status.unwrap_or("success"))?),
        ..Record::new(Kind::ToolCall, JsonbBuf::empty_object())
    };
    let result =
        json_text!({ log_id: record.log_id, timestamp: record.created_at, immutable: true });
    audit::commit(record.into(), decide::durability(&*Settings::current()?))?;
    Ok(result)
}

fn request_tool_access(token: Option<&str>, tool_name: &str, reason: &str) -> Result<JsonText> {
    let caller = Caller::admit(
        token.unwrap_or_default(),
        Scope::Write,
        "request_tool_access",
    )?;
    if reason.trim().is_empty() {
        return Err(Error::bad_argument("reason is empty")
            .hint("Tell the approver what the tool is needed for."));
    }
    let reason = limits::text(
        "reason",
        limits::no_secret("reason", reason)?,
        approvals::NOTE_BYTES,
    )?;
    let request = decide::request_tool(
        &caller.user_id,
        caller.names_in_context("acting_for"),
        limits::id("tool_name", limits::no_secret("tool_name", tool_name)?)?,
        reason,
    )?;
    Ok(
        json_text!({ request_id: request.request_id, status: request.status.as_str(), expires_at: request.expires_at }),
    )
}

fn audit_access_history(
    token: Option<&str>,
    user_id: Option<&str>,
    tool_name: Option<&str>,
    from_date: Option<&str>,
    to_date: Option<&str>,
    row_limit: Option<i32>,
    cursor: Option<&str>,
) -> Result<JsonText> {
    const FUNCTION: &str = "audit_access_history";
    let caller = Caller::admit(token.unwrap_or_default(), Scope::Read, FUNCTION)?;
    let settings = Settings::current()?;
    let user_id = match limits::optional_id("user_id", user_id)? {
        anyone if caller.scopes.includes(Scope::Admin) || settings.shows_all_history => anyone,
        Some(other) if other != caller.user_id => {
            let error = Error::refused("another user's history needs scope admin")
                .hint("Leave out user_id to see your own.");
            return Err(caller.refuse(FUNCTION, error));
        }
        _ => Some(caller.user_id.as_str()),
    };
    let filter = Filter {
        user_id,
        tool_name: limits::optional_id("tool_name", tool_name)?,
        from: Date::read("from_date", from_date)?.map(|date| date.start),
        until: Date::read("to_date", to_date)?.map(Date::end).transpose()?,
    };
    if filter
        .from
        .zip(filter.until)
        .is_some_and(|(from, until)| from > until - Duration::from_micros(1))
    {
        return Err(Error::bad_argument("from_date is after to_date").hint("Swap them."));
    }
    let before_seq = limits::cursor(cursor)?;
    let rows = limits::page_rows(row_limit)?;
    if settings.commits_async {
        audit::flush()?;
    }
    Ok(JsonText::of(&history::page(&filter, before_seq, rows)?))
}
