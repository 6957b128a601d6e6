//! Checks that bound roles are still governed.

use anyhow::Result;
use pgclient::quote_identifier;
use postgres_protocol::escape::escape_literal;
use serde::Deserialize;

use super::finding::{Finding, Grade};
use super::{powers, server};
use crate::commands::database::Database;
use crate::commands::output;

#[derive(Deserialize)]
struct Binding {
    role: String,
    loads_everywhere: bool,
    /// This is `None` if the role has no setting for this database.
    loads_here: Option<bool>,
    free_in: Vec<String>,
    older_pids: Vec<i32>,
    has_hidden_sessions: bool,
    obstacle: Option<Obstacle>,
}

#[derive(Deserialize)]
struct Obstacle {
    cause: String,
    fix: String,
}

pub async fn hooks(database: &mut Database) -> Result<Vec<Finding>> {
    let bindings = read(database).await?;
    let mut findings = Vec::new();
    for binding in &bindings {
        let (role, name) = (&binding.role, quote_identifier(&binding.role));
        let end_sessions = format!(
            "SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE usename = {};",
            escape_literal(role).trim_start()
        );
        let leaves_out = |place: &str| {
            format!(
                "role {role:?} is bound, but its session_preload_libraries leaves out pg_policy {place}"
            )
        };
        for other in &binding.free_in {
            findings.push(Grade::Problem.finding(
                leaves_out(&format!("in database {other:?}")),
                format!(
                    "Run: ALTER ROLE {name} IN DATABASE {} RESET session_preload_libraries; {end_sessions}",
                    quote_identifier(other)
                ),
            ));
        }
        let place = match (binding.loads_here, binding.loads_everywhere) {
            (Some(true), true) => continue,
            (Some(true), false) => "in other databases",
            (None, true) => "for this database, so unbinding it in another would free it",
            _ => "here",
        };
        findings.push(Grade::Problem.finding(
            leaves_out(place),
            format!(
                "Run: SELECT pg_policy.bind_role(role, principal_id, attributes, settings) \
                 FROM pg_policy.bindings WHERE role = {}::regrole; {end_sessions}",
                escape_literal(&name).trim_start()
            ),
        ));
    }
    Ok(or_ok(
        findings,
        &bindings,
        "every bound role loads the hooks",
    ))
}

/// Binding ends such connections on the primary server, but it cannot reach a standby's.
pub async fn connections(database: &mut Database) -> Result<Vec<Finding>> {
    let bindings = read(database).await?;
    let ungoverned = bindings.iter().filter(|one| !one.older_pids.is_empty());
    let finding = |Binding {
                       role, older_pids, ..
                   }: &Binding| {
        let connections = output::count(older_pids.len() as u64, "connection");
        Grade::Problem.finding(
            format!(
                "role {role:?} has {connections} from before its binding, which nothing governs"
            ),
            format!(
                "Run: SELECT pg_terminate_backend(pid) FROM unnest(ARRAY{older_pids:?}) AS pid;"
            ),
        )
    };
    let mut findings: Vec<_> = ungoverned.map(finding).collect();
    if bindings.iter().any(|one| one.has_hidden_sessions) {
        findings.push(Finding::needs(server::STATISTICS));
    }
    Ok(or_ok(
        findings,
        &bindings,
        "none is older than its role's binding",
    ))
}

/// Grants and the server's settings can change after a role is bound.
pub async fn privileges(database: &mut Database) -> Result<Vec<Finding>> {
    let bindings = read(database).await?;
    let mut findings = Vec::new();
    for binding in &bindings {
        let role = &binding.role;
        let mut own = powers::of(database, role).await?;
        // A power comes with the statement that takes it away, so it is not reported twice.
        if let Some(Obstacle { cause, fix }) = &binding.obstacle
            && own.iter().all(|found| found.status != Grade::Problem)
        {
            let message = format!("role {role:?} is bound, but cannot be governed: {cause}");
            own.insert(0, Grade::Problem.finding(message, fix));
        }
        findings.extend(own);
    }
    Ok(or_ok(
        findings,
        &bindings,
        "none has a privilege that gets round policy",
    ))
}

async fn read(database: &mut Database) -> Result<Vec<Binding>> {
    database.ask(include_str!("bindings.sql"), &[]).await
}

fn or_ok(findings: Vec<Finding>, bindings: &[Binding], message: &str) -> Vec<Finding> {
    let none = bindings.is_empty().then_some("no role is bound");
    Finding::or_ok(findings, none.unwrap_or(message))
}
