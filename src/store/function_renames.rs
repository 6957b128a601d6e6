//! Refuses a command that would take a function out from under a rule.

use super::policies;
use crate::error::{Error, Result};
use crate::pg::tree::{FunctionRenaming, Functions};
use crate::pg::{process, sql};

const IN_EXTENSION: &str = "p.oid IN (
    SELECT objid FROM pg_extension JOIN pg_depend ON refobjid = pg_extension.oid
    WHERE extname = $1::name AND refclassid = 'pg_extension'::regclass
        AND classid = 'pg_proc'::regclass AND deptype = 'e')";

pub fn check(renaming: &FunctionRenaming) -> Result<()> {
    let names = names_before_and_after(renaming)?;
    if names.is_empty() {
        return Ok(());
    }
    let query = "SELECT name, apl FROM pg_policy.policies
                 WHERE enabled AND apl ILIKE '%functions%' ORDER BY name";
    sql::for_each(query, &[], |row| {
        let (name, policy) = (row.get::<&str>(0)?, policies::parse_one(row.get(1)?)?);
        let lost = engine::lost_function(&policy, &names, process::check_for_interrupts);
        let Some((before, after)) = lost else {
            return Ok(());
        };
        let message = format!("policy {name:?} would no longer cover function {before:?}");
        Err(Error::wrong_state(message).hint(format!(
            "First make policy {name:?} cover {after:?} too, or disable it. Then run this command again."
        )))
    })
}

fn names_before_and_after(renaming: &FunctionRenaming) -> Result<Vec<(String, String)>> {
    let (condition, subject) = match &renaming.functions {
        Functions::One(function) => ("p.oid = $1::oid", function.to_u32().to_string()),
        Functions::InSchema(schema) => ("nspname = $1::name", schema.clone()),
        Functions::InExtension(extension) => (IN_EXTENSION, extension.clone()),
    };
    sql::query(
        &format!(
            "SELECT DISTINCT nspname || '.' || proname,
                    coalesce($2, nspname::text) || '.' || coalesce($3, proname::text)
             FROM pg_proc p JOIN pg_namespace n ON n.oid = pronamespace WHERE {condition} ORDER BY 1"
        ),
        &[&subject, &renaming.schema.as_deref(), &renaming.name.as_deref()],
        |row| Ok((row.get(0)?, row.get(1)?)),
    )
}
