//! What `init` tells its user to do next.

use std::io::Write;

use anyhow::Result;
use serde_json::json;

use super::{Login, Options, SetUp};
use crate::postgres::Conninfo;

pub(super) fn print(set_up: &SetUp, options: &Options, info: &Conninfo) -> Result<()> {
    let SetUp {
        database,
        gateway,
        agent,
        packs,
        api_key,
    } = set_up;
    let url = |login: &Login| {
        info.url_for(
            &login.role,
            Some(login.password.as_deref().unwrap_or("PASSWORD")),
            database,
        )
    };
    let (policy_url, data_url, principal) = (url(gateway), url(agent), options.principal.trim());
    let flags = if options.allow_writes {
        &["--allow-writes"][..]
    } else {
        &[]
    };
    // A desktop client has a PATH of its own.
    let program = std::env::current_exe()?;
    let over_stdio = json!({ "mcpServers": { database: {
        "command": program,
        "args": ([&["mcp", "--principal", principal], flags].concat()),
        "env": { "PG_POLICY_URL": policy_url, "PG_POLICY_DATA_URL": data_url },
    }}});
    let secrets = match (&gateway.password, &agent.password, api_key) {
        (Some(_), Some(_), Some(_)) => "The passwords and the key are shown only this once.",
        _ => {
            "PASSWORD and API_KEY stand for secrets from an earlier run, which still work.\nIf they are lost, run this again with --new-secrets."
        }
    };
    write!(
        std::io::stdout(),
        "Database {database} is ready.

  {:width$}  asks for decisions
  {:width$}  runs the agent's SQL, and may {} the tables now in {}
  packs loaded: {}

For Claude Desktop, Cursor or any client that starts its own servers, paste this into its configuration:

{over_stdio:#}

Or serve HTTP:

  export PG_POLICY_URL='{policy_url}'
  export PG_POLICY_DATA_URL='{data_url}'
  pg-policy {}

and point clients at http://127.0.0.1:8000/mcp, with this header for {principal}:

  Authorization: Bearer {}

{secrets}
",
        gateway.role,
        agent.role,
        if options.allow_writes { "read and write" } else { "read" },
        options.schema.join(", "),
        if packs.is_empty() { "none".to_owned() } else { packs.join(", ") },
        [&["serve"], flags].concat().join(" "),
        api_key.as_deref().unwrap_or("API_KEY"),
        width = gateway.role.chars().count(),
    )?;
    Ok(())
}
