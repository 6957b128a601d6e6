//! What a gateway may announce to anyone: counts and ids, and nothing of who asked or for what.

use crate::error::Result;
use crate::json::{JsonText, json_text};
use crate::pg::call::export;
use crate::store::settings::Settings;
use crate::store::{login_limits, principal_settings, request_pages};

export!(pending_notices, metrics_summary);

fn pending_notices() -> Result<JsonText> {
    let only = login_limits::principal()?;
    Ok(JsonText::of(&request_pages::notices(only.as_deref())?))
}

fn metrics_summary() -> Result<JsonText> {
    let only = login_limits::principal()?;
    let (count, oldest_seconds) = request_pages::summary(only.as_deref())?;
    let (frozen, unenforced) = principal_settings::count_switched(only.as_deref())?;
    let settings = Settings::current()?;
    Ok(json_text!({
        count: count,
        oldest_seconds: oldest_seconds,
        mode: settings.mode.as_str(),
        is_frozen: settings.is_frozen,
        frozen_principals: frozen,
        unenforced_principals: unenforced,
    }))
}
