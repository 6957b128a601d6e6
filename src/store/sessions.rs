//! Opened sessions. A session belongs to its principal: the same id from another is another
//! session, and inherits nothing.

use engine::Entity;
use uuid::Uuid;

use crate::error::Result;
use crate::json::{JsonText, JsonbBuf};
use crate::pg::{Order, Table, Timestamp, sql};

const SESSIONS: Table = Table(c"sessions");
const BY_KEY: Table = Table(c"sessions_pkey");

pub fn attributes(session_id: &str, principal: Entity<'_>) -> Result<Option<JsonbBuf>> {
    let found = SESSIONS.find(
        BY_KEY,
        &[&key(session_id, principal)],
        Order::First,
        |row| {
            let is_live = row.get::<Timestamp>(5)? > Timestamp::now();
            is_live.then(|| row.get(4)).transpose()
        },
    )?;
    Ok(found.flatten())
}

pub fn open(session_id: &str, principal: Entity<'_>, attributes: &JsonText, expires_at: Timestamp) {
    sql::execute(
        "INSERT INTO pg_policy.sessions (key, session_id, principal_type, principal_id, attributes, expires_at)
         VALUES ($1, $2, $3, $4, $5, $6)
         ON CONFLICT (key) DO UPDATE SET attributes = excluded.attributes, expires_at = excluded.expires_at",
        &[&key(session_id, principal), &session_id, &principal.kind, &principal.id, attributes, &expires_at],
    );
}

fn key(session_id: &str, principal: Entity<'_>) -> Uuid {
    super::key(&[
        session_id,
        &principal.kind.to_ascii_lowercase(),
        principal.id,
    ])
}
