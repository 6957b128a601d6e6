//! What a version did to one policy.

use anyhow::Result;
use gateway::visible;
use serde::{Deserialize, Serialize};
use similar::TextDiff;

use crate::commands::database::Database;

/// Each row of the history, beside the one before it for that policy.
const CHANGES: &str = "
    SELECT version, changed_at, changed_by, name, lag(after) OVER by_name AS before, after
    FROM pg_policy.policy_history,
        LATERAL (SELECT CASE WHEN apl IS NOT NULL THEN json_build_object('set_name', set_name,
            'apl', apl, 'description', description, 'priority', priority, 'enabled', enabled) END) AS state (after)
    WINDOW by_name AS (PARTITION BY name ORDER BY version)";

#[derive(Deserialize, Serialize)]
pub struct Change {
    pub version: i64,
    pub changed_at: String,
    pub changed_by: String,
    pub name: String,
    before: Option<State>,
    after: Option<State>,
}

#[derive(Deserialize, Serialize)]
struct State {
    set_name: Option<String>,
    apl: String,
    description: Option<String>,
    priority: i32,
    enabled: bool,
}

impl Change {
    /// The newest first.
    pub async fn select(
        database: &mut Database,
        condition: &str,
        parameters: &[Option<&str>],
    ) -> Result<Vec<Self>> {
        let query = format!(
            "SELECT to_json(c) FROM ({CHANGES}) AS c WHERE {condition} ORDER BY version DESC, name"
        );
        let mut rows = database.stream(&query, parameters).await?;
        let mut changes = Vec::new();
        while let Some(row) = rows.next().await? {
            changes.push(serde_json::from_str(&row)?);
        }
        Ok(changes)
    }

    pub fn kind(&self) -> &'static str {
        match (&self.before, &self.after) {
            (None, _) => "added",
            (_, None) => "dropped",
            _ => "changed",
        }
    }

    pub fn heading(&self) -> String {
        format!("{:7} {}", self.kind(), visible::line(&self.name))
    }

    /// Whatever differs besides the text, and then the text, with `-` and `+` before its lines.
    pub fn details(&self) -> String {
        let mut lines = Vec::new();
        if let (Some(before), Some(after)) = (&self.before, &self.after) {
            let pairs = before.settings().into_iter().zip(after.settings());
            let differing = pairs.filter(|(before, after)| before != after);
            lines.extend(
                differing
                    .map(|((what, before), (_, after))| format!("  {what}: {before} -> {after}")),
            );
        }
        let [before, after] = [&self.before, &self.after].map(|state| {
            state
                .iter()
                .flat_map(|state| state.apl.lines())
                .collect::<Vec<_>>()
        });
        if before != after {
            let diff = TextDiff::configure()
                .timeout(std::time::Duration::from_secs(1))
                .diff_slices(&before, &after);
            lines.extend(
                diff.iter_all_changes()
                    .map(|line| format!("{} {}", line.tag(), line.value())),
            );
        }
        lines
            .iter()
            .map(|line| format!("{}\n", visible::line(line)))
            .collect()
    }
}

impl State {
    fn settings(&self) -> [(&'static str, String); 4] {
        let text = |text: &Option<String>| text.as_deref().map_or("none".into(), apl::literal);
        [
            ("set", text(&self.set_name)),
            ("priority", self.priority.to_string()),
            ("enabled", self.enabled.to_string()),
            ("description", text(&self.description)),
        ]
    }
}

/// A summary of the changes, such as `2 added, 1 dropped`.
pub fn tally(changes: &[Change]) -> String {
    let parts = ["added", "changed", "dropped"]
        .into_iter()
        .filter_map(|kind| {
            let count = changes
                .iter()
                .filter(|change| change.kind() == kind)
                .count();
            (count > 0).then(|| format!("{count} {kind}"))
        });
    parts.collect::<Vec<_>>().join(", ")
}
