//! Checks of the logins that a set-up has made, and of what copies the extension's tables.

use anyhow::Result;

use super::finding::{Finding, Grade};
use crate::commands::database::Database;

pub async fn faults(database: &mut Database) -> Result<Vec<Finding>> {
    let rows = database.run(include_str!("set_up.sql"), &[]).await?.rows;
    let finding = |row: Vec<Option<String>>| {
        let cell = |index: usize| row[index].as_deref().unwrap_or_default();
        let grade = match cell(0) {
            "t" => Grade::Problem,
            _ => Grade::Warning,
        };
        grade.finding(cell(1), cell(2))
    };
    Ok(Finding::or_ok(
        rows.into_iter().map(finding).collect(),
        "no login, logging setting or publication undoes it",
    ))
}

/// `database` is a connection of the data role's.
pub async fn binding(database: &mut Database) -> Result<Vec<Finding>> {
    // A bound role needs no policy for a query of the catalog, or to ask who it is.
    let query = "SELECT rolname FROM pg_roles, pg_extension
        WHERE rolname = session_user AND NOT rolsuper AND extname = 'pg_policy'";
    let reply = database.run(query, &[]).await?;
    let Some(login) = reply.value() else {
        return Ok(Vec::new());
    };
    let is_bound = "SELECT to_json(pg_policy.current_principal() IS NOT NULL)";
    let is_bound: bool = database.ask(is_bound, &[]).await?;
    Ok(Vec::from_iter((!is_bound).then(|| {
        Grade::Problem.finding(
            format!("role {login} is not bound, so whoever has its password is not governed"),
            format!("Run: {}", gateway::binding_sql(login, None)),
        )
    })))
}
