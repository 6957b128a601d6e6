//! The hash of each proxied tool's definition, as it was first seen or last approved.

use std::collections::HashMap;

use serde::{Deserialize, Serialize};
use uuid::Uuid;

use crate::error::Result;
use crate::pg::{Timestamp, sql};

#[derive(Serialize, Deserialize)]
pub struct ToolPin {
    pub server: String,
    pub tool: String,
    pub definition_hash: String,
    /// The approval, unless this is the tool's first sight.
    pub request_id: Option<Uuid>,
}

/// The hashes of those of `tools` that have a pin.
pub fn hashes(server: &str, tools: &Vec<String>) -> Result<HashMap<String, String>> {
    let rows = sql::query(
        "SELECT tool, definition_hash FROM pg_policy.tool_pins WHERE server = $1 AND tool = ANY ($2)",
        &[&server, tools],
        |row| Ok((row.get(0)?, row.get(1)?)),
    )?;
    Ok(rows.into_iter().collect())
}

pub(super) fn put(pin: &ToolPin) {
    sql::execute(
        "INSERT INTO pg_policy.tool_pins (server, tool, definition_hash, pinned_at, request_id)
         VALUES ($1, $2, $3, $4, $5)
         ON CONFLICT (server, tool) DO UPDATE
         SET definition_hash = excluded.definition_hash, pinned_at = excluded.pinned_at,
             request_id = excluded.request_id",
        &[
            &pin.server,
            &pin.tool,
            &pin.definition_hash,
            &Timestamp::now(),
            &pin.request_id,
        ],
    );
}

/// Of one tool, or of all that the server has. Returns how many there were.
pub fn remove(server: &str, tool: Option<&str>) -> u64 {
    sql::execute(
        "DELETE FROM pg_policy.tool_pins WHERE server = $1 AND ($2 IS NULL OR tool = $2)",
        &[&server, &tool],
    )
}
