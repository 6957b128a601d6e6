//! A principal's three logins.

use anyhow::{Result, bail};
use gateway::secret;
use pgclient::quote_identifier;
use postgres_protocol::escape::escape_literal;
use sha2::{Digest, Sha256};

use super::installer::Installer;
use super::notes::{Noted, Notes};

/// Postgres would cut a longer name short.
const NAME_BYTES: usize = 63;
const STEM_BYTES: usize = NAME_BYTES - "_gateway".len();
const COMMENT: &str = "Made by pg-policy init for database ";

/// Keys and tokens are the gateway's parameters, which a logged plan can show too.
const HIDDEN_PARAMETERS: &str = "SELECT json_agg(setting) FROM (VALUES
    ('log_parameter_max_length = 0', 0), ('log_parameter_max_length_on_error = 0', 0),
    ('pgaudit.log_parameter = off', 0), ('auto_explain.log_min_duration = -1', 0),
    ('auto_explain.log_parameter_max_length = 0', 160000)) AS wanted (setting, since)
    WHERE current_setting('server_version_num')::integer >= since";

/// Roles belong to the cluster, so they are named for their database.
pub(super) struct Names {
    stem: String,
    comment: String,
}

impl Names {
    /// `principal` is `None` for the database's first.
    pub fn new(database: &str, principal: Option<&str>) -> Self {
        let prefix = if database.starts_with("pg_") {
            "db_"
        } else {
            ""
        };
        let Some(principal) = principal else {
            return Self {
                stem: cut(&format!("{prefix}{database}"), STEM_BYTES).to_owned(),
                comment: format!("{COMMENT}{database}"),
            };
        };
        let mut stem = format!("{prefix}{database}_{principal}");
        if stem.len() > STEM_BYTES {
            let digest = hex::encode(&Sha256::digest(&stem)[..4]);
            stem = format!("{}_{digest}", cut(&stem, STEM_BYTES - digest.len() - 1));
        }
        Self {
            stem,
            comment: format!("{COMMENT}{database}, principal {principal}"),
        }
    }

    /// The login for a job, if an earlier run made it.
    pub async fn find(&self, installer: &mut Installer<'_>, job: &str) -> Result<Option<Noted>> {
        let query = "SELECT json_build_array(oid::bigint, shobj_description(oid, 'pg_authid'))
            FROM pg_roles WHERE rolname = $1";
        let name = self.of(job);
        let found: Option<(u32, Option<String>)> = installer.ask(query, &[&name]).await?;
        match found {
            None => Ok(None),
            Some((oid, Some(comment))) if comment == self.comment => Ok(Some(Noted { oid, name })),
            Some(_) => bail!(
                "role {name:?} exists, and init did not make it for this database and principal; \
                 rename it, or set up by hand as docs/tasks/connect-an-mcp-client.md shows"
            ),
        }
    }

    fn of(&self, job: &str) -> String {
        format!("{}_{job}", self.stem)
    }
}

fn cut(text: &str, bytes: usize) -> &str {
    &text[..text.floor_char_boundary(bytes)]
}

pub(super) struct Login {
    pub role: String,
    /// The password is known only if this run set it.
    pub password: Option<String>,
    pub is_new: bool,
}

impl Login {
    /// Finds or makes the login for a job, and notes it.
    pub async fn open(
        installer: &mut Installer<'_>,
        names: &Names,
        notes: &mut Notes,
        job: &str,
    ) -> Result<Self> {
        let mut known = None;
        if let Some(Noted { oid, name }) = notes.logins.get(job) {
            // The role or its database may have been renamed since.
            let query = "SELECT json_build_object('oid', oid::bigint, 'name', rolname) FROM pg_roles
                WHERE (oid = $1 OR rolname = $2) AND starts_with(shobj_description(oid, 'pg_authid'), $3)
                ORDER BY oid <> $1";
            let oid = if notes.oids_hold { *oid } else { 0 }.to_string();
            known = installer.ask(query, &[&oid, name, COMMENT]).await?;
        }
        if known.is_none() {
            known = names.find(installer, job).await?;
        }
        let is_new = known.is_none();
        if is_new {
            let (name, comment) = (
                quote_identifier(&names.of(job)),
                escape_literal(&names.comment),
            );
            installer.run(&format!("CREATE ROLE {name} LOGIN")).await?;
            let comment = format!("COMMENT ON ROLE {name} IS {comment}");
            installer.run(&comment).await?;
            known = names.find(installer, job).await?;
        }
        let noted = known.expect("found or just made");
        notes.logins.insert(job.to_owned(), noted.clone());
        Ok(Self {
            role: noted.name,
            password: None,
            is_new,
        })
    }

    pub fn quoted(&self) -> String {
        quote_identifier(&self.role)
    }

    pub async fn set_password(&mut self, installer: &mut Installer<'_>) -> Result<()> {
        let password = self.password.insert(secret::random());
        let verifier = postgres_protocol::password::scram_sha_256(password.as_bytes());
        let (role, verifier) = (self.quoted(), escape_literal(&verifier));
        let command = format!("ALTER ROLE {role} PASSWORD {verifier}");
        installer.run_unlogged(&command).await
    }

    /// Lets the login ask for decisions. A membership that was revoked stays so.
    pub async fn allow_deciding(&self, installer: &mut Installer<'_>) -> Result<()> {
        let role = self.quoted();
        if self.is_new {
            installer
                .run(&format!("GRANT policy_pep TO {role}"))
                .await?;
        }
        self.hide_parameters(installer).await
    }

    async fn hide_parameters(&self, installer: &mut Installer<'_>) -> Result<()> {
        let role = self.quoted();
        let settings: Vec<String> = installer.ask(HIDDEN_PARAMETERS, &[]).await?;
        for setting in settings {
            let command = format!("ALTER ROLE {role} SET {setting}");
            installer.run(&command).await?;
        }
        Ok(())
    }

    /// A binding that exists may have been adjusted, and is kept.
    pub async fn bind(&self, installer: &mut Installer<'_>, principal: &str) -> Result<()> {
        self.hide_parameters(installer).await?;
        let call = "SELECT pg_policy.bind_role($1::regrole, $2)
            WHERE NOT EXISTS (SELECT FROM pg_policy.bindings WHERE role = $1::regrole)";
        installer
            .run_with(call, &[&self.quoted(), principal])
            .await?;
        Ok(())
    }

    /// A limit that exists keeps its principal. Setting it again restores the role's mark.
    pub async fn limit(&self, installer: &mut Installer<'_>, principal: &str) -> Result<()> {
        let call = "SELECT pg_policy.limit_login($1::regrole,
            coalesce((SELECT principal_id FROM pg_policy.login_limits WHERE role = $1::regrole), $2))";
        installer
            .run_with(call, &[&self.quoted(), principal])
            .await?;
        Ok(())
    }
}
