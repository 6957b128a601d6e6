//! `policies list` and `policies history`.

use anyhow::{Result, ensure};
use gateway::visible;
use serde::{Deserialize, Serialize};

use super::change::{self, Change};
use crate::commands::database::Database;
use crate::commands::{Output, output};

const NONE_YET: &str = "There are no policies. Load some with: pg-policy policies apply FILE";
const NAMES_SHOWN: usize = 3;

#[derive(Deserialize, Serialize)]
struct Policy {
    name: String,
    set_name: Option<String>,
    #[serde(default)]
    effect: Option<String>,
    priority: i32,
    enabled: bool,
    description: Option<String>,
    apl: String,
}

pub async fn list(database: &mut Database, output: Output) -> Result<()> {
    let query = "SELECT to_json(p) FROM pg_policy.policies p ORDER BY set_name, priority, name";
    let (mut rows, mut policies) = (database.stream(query, &[]).await?, Vec::new());
    while let Some(row) = rows.next().await? {
        let mut policy: Policy = serde_json::from_str(&row)?;
        let parsed = apl::parse(&policy.apl).unwrap_or_default().policies;
        policy.effect = parsed.first().map(|parsed| parsed.effect.as_str().into());
        policies.push(policy);
    }
    if output.is_json {
        return Ok(output.json(&policies)?);
    }
    if policies.is_empty() {
        output.note(NONE_YET);
        return Ok(());
    }
    let row = |policy: Policy| {
        [
            policy.name,
            policy.set_name.unwrap_or_else(|| "-".into()),
            policy.effect.unwrap_or_else(|| "unreadable".into()),
            policy.priority.to_string(),
            if policy.enabled {
                "enabled"
            } else {
                "disabled"
            }
            .into(),
            policy.description.unwrap_or_default(),
        ]
    };
    let headings = ["name", "set", "effect", "priority", "status", "description"];
    Ok(output.table(headings, policies.into_iter().map(row))?)
}

pub async fn history(database: &mut Database, limit: u32, output: Output) -> Result<()> {
    let recent = "version > (SELECT max(version) FROM pg_policy.policy_history) - $1::bigint";
    let changes = Change::select(database, recent, &[Some(&limit.to_string())]).await?;
    if output.is_json {
        return Ok(output.json(&changes)?);
    }
    if changes.is_empty() {
        output.note(NONE_YET);
        return Ok(());
    }
    let row = |changes: &[Change]| {
        let names = changes.iter().take(NAMES_SHOWN).map(|change| &*change.name);
        let more = (changes.len() > NAMES_SHOWN).then_some("...");
        [
            changes[0].version.to_string(),
            output::time(&changes[0].changed_at),
            changes[0].changed_by.clone(),
            change::tally(changes),
            names.chain(more).collect::<Vec<_>>().join(", "),
        ]
    };
    let versions = changes.chunk_by(|a, b| a.version == b.version);
    Ok(output.table(
        ["version", "time", "by", "changes", "policies"],
        versions.map(row),
    )?)
}

pub async fn history_of(
    database: &mut Database,
    name: &str,
    limit: u32,
    output: Output,
) -> Result<()> {
    let mut changes = Change::select(database, "name = $1", &[Some(name)]).await?;
    ensure!(
        !changes.is_empty(),
        "there has never been a policy named {name:?}\nhint: See pg-policy policies list."
    );
    changes.truncate(limit as usize);
    if output.is_json {
        return Ok(output.json(&changes)?);
    }
    let entries = changes.iter().map(|change| {
        format!(
            "Version {}: {} by {} at {}\n{}",
            change.version,
            change.kind(),
            visible::line(&change.changed_by),
            output::time(&change.changed_at),
            change.details()
        )
    });
    Ok(output.text(entries.collect::<Vec<_>>().join("\n").trim_end())?)
}
