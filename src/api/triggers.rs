//! The statement triggers on the extension's tables.

use crate::error::{Error, Result};
use crate::pg::call::export;
use crate::pg::trigger::{Proceed, Trigger};
use crate::pg::{role, sql};

export!(guard, invalidate_caches);

/// Lets only the extension change a table, since privileges alone stop neither superusers nor
/// `pg_write_all_data`. The one exception is the owner's INSERT, which is how a dump is restored.
fn guard(trigger: Trigger<'_>) -> Result<Proceed> {
    if sql::is_internal() || trigger.is_insert() && role::is_owner() {
        return Ok(Proceed);
    }
    let table = trigger.table_name();
    Err(match trigger.argument().as_deref() {
        Some("append-only") if !trigger.is_insert() => {
            Error::refused(format!("pg_policy.{table} is append-only"))
        }
        _ => Error::refused(format!("pg_policy.{table} cannot be changed directly")),
    }
    .hint("Use the functions in schema pg_policy, which record what they change."))
}

fn invalidate_caches(trigger: Trigger<'_>) -> Result<Proceed> {
    trigger.invalidate_caches();
    Ok(Proceed)
}
