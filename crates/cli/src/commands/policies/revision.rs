//! A change to the stored policies. A preview is the change itself, rolled back, so the two
//! cannot differ.

use anyhow::Result;
use serde::Serialize;

use super::change::{self, Change};
use crate::commands::Output;
use crate::commands::database::Database;

#[derive(Serialize)]
pub struct Revision {
    ok: bool,
    committed: bool,
    /// The one in force, once it is committed.
    version: i64,
    changes: Vec<Change>,
}

impl Revision {
    /// `call` returns the version.
    pub async fn make(
        database: &mut Database,
        call: &str,
        parameters: &[Option<&str>],
        commits: bool,
    ) -> Result<Self> {
        database
            .control("BEGIN ISOLATION LEVEL READ COMMITTED")
            .await?;
        let version: i64 = database.ask(&format!("SELECT {call}"), parameters).await?;
        // If nothing changed, the version is an earlier transaction's.
        let ours = "version = $1 AND changed_at = now()";
        let changes = Change::select(database, ours, &[Some(&version.to_string())]).await?;
        database
            .control(if commits { "COMMIT" } else { "ROLLBACK" })
            .await?;
        Ok(Self {
            ok: true,
            committed: commits,
            version,
            changes,
        })
    }

    pub fn is_empty(&self) -> bool {
        self.changes.is_empty()
    }

    pub fn show(&self, subject: &str, output: Output) -> Result<()> {
        if output.is_json {
            return Ok(output.json(self)?);
        }
        for change in &self.changes {
            output.text(&match self.committed {
                true => change.heading(),
                false => format!("{}\n{}", change.heading(), change.details()),
            })?;
        }
        let (version, tally) = (self.version, change::tally(&self.changes));
        Ok(output.text(&match (self.is_empty(), self.committed) {
            (true, _) => {
                format!("No change: version {version} already has exactly these policies.")
            }
            (false, true) => format!("{subject} as version {version}: {tally}."),
            (false, false) => format!("{subject} would make version {version}: {tally}."),
        })?)
    }
}
