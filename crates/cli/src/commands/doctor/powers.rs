//! Privileges that an agent's role should not have.

use anyhow::{Context, Result};

use super::finding::{Finding, Grade};
use crate::commands::database::Database;

pub async fn of_login(database: &mut Database) -> Result<Vec<Finding>> {
    // A bound role needs no policy for a query of the catalog.
    let query = "SELECT rolname FROM pg_roles WHERE rolname = session_user";
    let reply = database.run(query, &[]).await?;
    let login = reply.value().context("the server named no login")?;
    let findings = of(database, login).await?;
    let message = format!("role {login:?} has no privilege that gets round policy");
    Ok(Finding::or_ok(findings, message))
}

pub async fn of(database: &mut Database, role: &str) -> Result<Vec<Finding>> {
    let query = include_str!("powers.sql");
    let rows = database.run(query, &[Some(role)]).await?.rows;
    let finding = |row: Vec<Option<String>>| {
        let cell = |index: usize| row[index].as_deref().unwrap_or_default();
        let grade = match cell(0) {
            "t" => Grade::Problem,
            _ => Grade::Warning,
        };
        grade.finding(format!("role {role:?} {}", cell(1)), cell(2))
    };
    Ok(rows.into_iter().map(finding).collect())
}
