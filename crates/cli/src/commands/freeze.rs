//! `pg-policy freeze` and `pg-policy thaw`.

use anyhow::Result;
use clap::Args;
use gateway::visible;
use serde_json::json;

use super::database::{ADMIN, Url};
use super::{Output, Status};

const FROZEN: &str = "SELECT json_build_array(pg_policy.get_setting('frozen') = 'on', ARRAY(
    SELECT principal_id FROM pg_policy.principal_settings
    WHERE key = 'frozen' AND value = 'on' ORDER BY 1))";

#[derive(Args)]
pub struct Options {
    /// The principal's id [default: the whole database]
    principal: Option<String>,
    /// Why, for the history of the setting
    #[arg(long, value_name = "TEXT")]
    reason: Option<String>,
    #[command(flatten)]
    url: Url,
}

/// The database's freeze and a principal's own are separate, so it ends by saying which are on.
pub async fn run(options: Options, freezes: bool, output: Output) -> Result<Status> {
    let mut database = options.url.connect(&[ADMIN]).await?;
    let reason = options.reason.as_deref();
    let reply = match options.principal.as_deref() {
        Some(principal) => {
            let set = "SELECT pg_policy.set_principal_setting($1, 'frozen', $2, $3)";
            let parameters = [Some(principal), freezes.then_some("on"), reason];
            database.run(set, &parameters).await?
        }
        None => {
            let set = "SELECT pg_policy.set_setting('frozen', $1, $2)";
            let value = if freezes { "on" } else { "off" };
            database.run(set, &[Some(value), reason]).await?
        }
    };
    // The server warns of an id that it has never seen. The agent that was meant may still be writing.
    let status = Status::fine_if(reply.warnings.is_empty());
    let (is_frozen, principals): (bool, Vec<String>) = database.ask(FROZEN, &[]).await?;
    if output.is_json {
        output.json(&json!({ "frozen": is_frozen, "frozen_principals": principals }))?;
        return Ok(status);
    }
    let mut frozen = Vec::from_iter(is_frozen.then(|| "the whole database".to_owned()));
    frozen.extend(
        principals
            .iter()
            .map(|it| format!("principal {}", visible::line(it))),
    );
    output.text(&match frozen.is_empty() {
        true => "Nothing is frozen.".into(),
        false => format!(
            "Frozen, so that only reads are allowed: {}.",
            frozen.join(", ")
        ),
    })?;
    Ok(status)
}
