//! Stored attributes: of sessions, and of entities.

use engine::Entity;

use crate::audit;
use crate::error::Result;
use crate::json::{Jsonb, canonical, json_text};
use crate::limits;
use crate::pg::call::export;
use crate::pg::{Interval, Timestamp};
use crate::store::{entities, login_limits, sessions};

export!(open_session, upsert_entity, drop_entity);

fn open_session<'a>(
    session_id: &'a str,
    principal_type: &str,
    principal_id: &str,
    attributes: Option<Jsonb<'_>>,
    lifetime: Interval,
) -> Result<&'a str> {
    let principal = Entity {
        kind: limits::id("principal_type", principal_type)?.trim(),
        id: limits::id("principal_id", principal_id)?,
    };
    login_limits::check(principal)?;
    let attributes = canonical::object("attributes", attributes.unwrap_or(Jsonb::EMPTY_OBJECT))?;
    sessions::open(
        limits::id("session_id", session_id)?,
        principal,
        &attributes,
        Timestamp::now() + lifetime.0,
    );
    Ok(session_id)
}

fn upsert_entity(entity_type: &str, entity_id: &str, attributes: Jsonb<'_>) -> Result<()> {
    let entity = entity(entity_type, entity_id)?;
    let attributes = canonical::object("attributes", attributes)?;
    let details = json_text!({ entity_type: entity.kind, entity_id: entity.id, attributes_hash: attributes.sha256() });
    audit::administration_if(
        entities::upsert(entity, &attributes),
        "upsert_entity",
        details,
    )
    .map(drop)
}

fn drop_entity(entity_type: &str, entity_id: &str) -> Result<bool> {
    let entity = entity(entity_type, entity_id)?;
    let details = json_text!({ entity_type: entity.kind, entity_id: entity.id });
    audit::administration_if(entities::remove(entity), "drop_entity", details)
}

fn entity<'a>(entity_type: &'a str, entity_id: &'a str) -> Result<Entity<'a>> {
    Ok(Entity {
        kind: limits::id("entity_type", entity_type)?.trim(),
        id: limits::id("entity_id", entity_id)?,
    })
}
