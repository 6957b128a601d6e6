//! What earlier runs did for a principal. The catalog cannot tell a privilege that was revoked
//! from one that was never granted, so `init` keeps notes in the database.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use gateway::json;
use serde::{Deserialize, Serialize};

use super::installer::Installer;
use super::permit::Written;

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Notes {
    /// The first principal's logins are named for the database alone.
    pub is_first: bool,
    /// Each login, by its job.
    pub logins: BTreeMap<String, Noted>,
    pub key_ids: Vec<String>,
    /// What the data role has been given, less what `init` itself took back.
    pub given: Vec<(Noted, BTreeSet<String>)>,
    /// What a run has found revoked, by name, so that it stays so if the table is made again.
    pub revoked: BTreeMap<String, BTreeSet<String>>,
    pub permit: Option<Written>,
    /// Names the copy of the database in which the oids were noted.
    origin: String,
    /// An oid follows a rename, but after a restore or `pg_upgrade` only the name is of use.
    #[serde(skip)]
    pub oids_hold: bool,
}

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Noted {
    pub oid: u32,
    pub name: String,
}

const ORIGIN: &str =
    "SELECT to_json(concat_ws('/', system_identifier, d.oid, 'pg_policy.set_ups'::regclass::oid))
    FROM pg_control_system(), pg_database d WHERE datname = current_database()";

impl Notes {
    pub async fn read(installer: &mut Installer<'_>, principal: &str) -> Result<Option<Self>> {
        let query = "SELECT notes FROM pg_policy.set_ups WHERE principal_id = $1";
        let notes: Option<Self> = installer.ask(query, &[principal]).await?;
        let origin: String = installer.ask(ORIGIN, &[]).await?;
        Ok(notes.map(|notes| Self {
            oids_hold: notes.origin == origin,
            ..notes
        }))
    }

    pub async fn write(&mut self, installer: &mut Installer<'_>, principal: &str) -> Result<()> {
        self.origin = installer.ask(ORIGIN, &[]).await?;
        let call = "SELECT pg_policy.record_set_up($1, $2)";
        let notes = json::text(&*self);
        installer.run_with(call, &[principal, &notes]).await?;
        Ok(())
    }
}
