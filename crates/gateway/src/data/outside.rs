//! Whether a write could do what no rollback takes back, going by the catalog and by its code's source.

use std::collections::BTreeSet;
use std::time::Duration;

use pgclient::error::Result;
use pgclient::{Session, Step};
use serde::Deserialize;
use serde_json::json;

use super::inspection::Parts;
use super::reach::bare_names;
use super::{NO_JIT, SET_SAFE_PATH, read};
use crate::json;

const OUTSIDE: &str = concat!(
    include_str!("code.sql"),
    include_str!("unnamed.sql"),
    include_str!("outside.sql")
);
/// How far triggers that name further tables are followed. Beyond that, anything may happen.
const ROUNDS: usize = 8;

#[derive(Deserialize)]
struct Found {
    is_outside: bool,
    /// The tables that the code names, whose own triggers it may set off.
    tables: BTreeSet<String>,
}

pub async fn may_be_reached(
    session: &mut Session,
    inspection: &Parts,
    timeout: Duration,
) -> Result<bool> {
    let written = inspection.relations_of(&["INSERT", "UPDATE", "DELETE", "MERGE"]);
    let tables = written.into_iter().flat_map(bare_names);
    let mut tables: BTreeSet<_> = tables.map(str::to_owned).collect();
    let functions = Vec::from_iter(inspection.functions.iter().flat_map(|it| bare_names(it)));
    for _ in 0..ROUNDS {
        let start = json::text(&json!({ "tables": tables, "functions": functions }));
        let parameters = [Some(&*start)];
        let steps = [SET_SAFE_PATH, NO_JIT, Step::new(OUTSIDE).with(&parameters)];
        let found: Found = read(session, timeout, &steps).await?.json()?;
        if found.is_outside || found.tables.is_subset(&tables) {
            return Ok(found.is_outside);
        }
        tables.extend(found.tables);
    }
    Ok(true)
}
