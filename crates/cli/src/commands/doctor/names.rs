//! Names and values in the enabled policies that match nothing.

use anyhow::Result;
use engine::{Catalog, Directory, Listing, Severity, Vetting};
use serde::Deserialize;

use super::finding::{Finding, Grade};
use crate::commands::database::Database;
use crate::commands::output;

/// Warns of what the policies of one set name in vain.
pub async fn warn_of_set(database: &mut Database, data_url: Option<&str>, set: &str) -> Result<()> {
    for finding in unmatched(database, data_url, Some(set)).await? {
        if let Some(fix) = finding.fix {
            output::warn(&format!("{}\nhint: {fix}", finding.message));
        }
    }
    Ok(())
}

/// With `data_url`, a table of that database counts as much as one beside the policies.
pub(super) async fn unmatched(
    database: &mut Database,
    data_url: Option<&str>,
    set: Option<&str>,
) -> Result<Vec<Finding>> {
    let query = "SELECT coalesce(json_agg(json_build_array(name, apl) ORDER BY name), '[]')
                 FROM pg_policy.policies WHERE enabled AND ($1::text IS NULL OR set_name = $1)";
    let policies: Vec<(String, String)> = database.ask(query, &[set]).await?;
    let mut catalog = Catalog::default();
    read_catalog(database, &mut catalog).await?;
    let mut directory = Directory::default();
    // An auditor may read the policies, but not the keys and the bindings.
    let query = "SELECT to_json(has_table_privilege('pg_policy.api_keys', 'SELECT'))";
    let sees_agents: bool = database.ask(query, &[]).await?;
    for listing in Listing::ALL
        .into_iter()
        .filter(|it| sees_agents || it.is_the_servers())
    {
        directory.add(listing, read_names(database, listing).await?);
    }
    // The check of the data role reports a URL that does not work.
    if let Some(url) = data_url
        && let Ok(data) = &mut Database::open("--data-url", url).await
    {
        // Inside a snapshot, a bound role needs no policy for these look-ups.
        data.snapshot().await?;
        read_catalog(data, &mut catalog).await?;
        for listing in Listing::ALL.into_iter().filter(|it| it.is_the_servers()) {
            directory.add(listing, read_names(data, listing).await?);
        }
    }
    let mut findings = Vec::new();
    for (name, text) in policies {
        let vetting = Vetting::new(&text, &|| {}).with_directory(&directory);
        for policy in &apl::parse(&text)?.policies {
            for suspicion in vetting.suspicions(policy, Some(&catalog)) {
                let message = format!("policy {name:?}: {}", suspicion.message);
                findings.push(match suspicion.severity {
                    Severity::Mistake => Grade::Problem.finding(message, suspicion.hint),
                    Severity::Absent => Grade::Warning.finding(message, suspicion.hint),
                    Severity::Unchecked => {
                        Finding::ok(format!("{message}, and is marked unchecked"))
                    }
                });
            }
        }
    }
    let message = "every table, schema and column that a rule protects is here";
    Ok(Finding::or_ok(findings, message))
}

async fn read_names(database: &mut Database, listing: Listing) -> Result<Vec<String>> {
    let query = format!("SELECT to_json(ARRAY({}))", listing.query());
    database.ask(&query, &[]).await
}

async fn read_catalog(database: &mut Database, catalog: &mut Catalog) -> Result<()> {
    #[derive(Deserialize)]
    struct Row {
        schema: String,
        table: Option<String>,
        columns: Vec<String>,
    }
    let query = format!("SELECT to_json(names) FROM ({}) AS names", Catalog::QUERY);
    let mut rows = database.stream(&query, &[]).await?;
    while let Some(row) = rows.next().await? {
        let row: Row = serde_json::from_str(&row)?;
        catalog.add(&row.schema, row.table.as_deref(), row.columns);
    }
    Ok(())
}
