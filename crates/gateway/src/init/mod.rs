//! `pg-policy init`: from a bare database to a working set-up, in one transaction.
//!
//! It only adds what is missing, so a second run leaves the first one's passwords, key and
//! policies as they are.

mod instructions;

use anyhow::{Context, Result, bail, ensure};
use clap::Args;
use postgres_protocol::escape::escape_literal;
use serde::de::DeserializeOwned;

use crate::postgres::{Conninfo, Pool, Session, Step, quote_identifier};
use crate::secret;

/// Postgres would cut a longer name short.
const NAME_BYTES: usize = 63;
const ROLE_COMMENT: &str = "Made by pg-policy init";

#[derive(Args)]
pub struct Options {
    /// The database, as a superuser
    #[arg(
        long,
        visible_alias = "url",
        env = "PG_POLICY_URL",
        hide_env_values = true,
        value_name = "URL"
    )]
    policy_url: String,
    /// The agent's id in policies and in the log
    #[arg(long, value_name = "ID", default_value = "agent")]
    principal: String,
    /// A pack to load; may be repeated [default: risk, if there are no policies yet]
    #[arg(long, value_name = "NAME")]
    pack: Vec<String>,
    /// A schema whose tables the agent may use; may be repeated
    #[arg(long, value_name = "NAME", default_value = "public")]
    schema: Vec<String>,
    /// Let the agent insert, update and delete too, as far as policy allows
    #[arg(long)]
    allow_writes: bool,
    /// Give the two roles new passwords, and make another key
    #[arg(long)]
    new_secrets: bool,
}

/// What there now is. A secret is known only if this run made it.
struct SetUp {
    database: String,
    gateway: Login,
    agent: Login,
    packs: Vec<String>,
    api_key: Option<String>,
}

struct Login {
    role: String,
    password: Option<String>,
}

pub async fn run(options: Options) -> Result<()> {
    let info = Conninfo::parse(&options.policy_url).context("cannot use --policy-url")?;
    let pool = Pool::open("the database", &info, 1)
        .await
        .context("cannot use --policy-url; check it, and that the server is running")?;
    let mut session = pool.lease().await?;
    let set_up = set_up(&mut Installer(&mut session), &options).await?;
    session.one(Step::COMMIT).await?;
    instructions::print(&set_up, &options, &info)
}

async fn set_up(installer: &mut Installer<'_>, options: &Options) -> Result<SetUp> {
    installer.run("BEGIN").await?;
    installer
        .run("SET LOCAL search_path = pg_catalog, pg_temp")
        .await?;
    // Two runs at once take turns.
    installer
        .run("SELECT pg_advisory_xact_lock(hashtext('pg-policy init'))")
        .await?;
    let (database, is_superuser, is_available): (String, bool, bool) = installer
        .ask(
            "SELECT json_build_array(current_database(), current_setting('is_superuser')::boolean,
             EXISTS (SELECT FROM pg_available_extensions WHERE name = 'pg_policy'))",
            &[],
        )
        .await?;
    ensure!(
        is_superuser,
        "init makes roles and grants, so it needs a superuser; pass one's URL as --policy-url"
    );
    ensure!(
        is_available,
        "the pg_policy extension is not installed on this server; run make install there"
    );
    installer
        .run("CREATE EXTENSION IF NOT EXISTS pg_policy")
        .await?;
    installer.run("ALTER EXTENSION pg_policy UPDATE").await?;

    let gateway = installer
        .login(&database, "gateway", options.new_secrets)
        .await?;
    installer
        .run(&format!(
            "GRANT policy_pep TO {}",
            quote_identifier(&gateway.role)
        ))
        .await?;
    let agent = installer
        .login(&database, "agent", options.new_secrets)
        .await?;
    // A binding that exists may have been adjusted.
    installer
        .ask::<Option<String>>(
            "SELECT to_json(pg_policy.bind_role($1::regrole, $2))
             WHERE NOT EXISTS (SELECT FROM pg_policy.bindings WHERE role = $1::regrole)",
            &[
                Some(&quote_identifier(&agent.role)),
                Some(options.principal.trim()),
            ],
        )
        .await?;
    for schema in &options.schema {
        installer
            .grant(schema, &agent.role, options.allow_writes)
            .await?;
    }
    let packs = installer.load(&options.pack).await?;
    let api_key = installer.ask(
        "SELECT pg_policy.create_api_key($1, '{write}') -> 'api_key'
         WHERE $2 OR NOT EXISTS (SELECT FROM pg_policy.api_keys WHERE user_id = $1 AND revoked_at IS NULL)",
        &[Some(options.principal.trim()), Some(&options.new_secrets.to_string())],
    ).await?;
    Ok(SetUp {
        database,
        gateway,
        agent,
        packs,
        api_key,
    })
}

struct Installer<'a>(&'a mut Session);

impl Installer<'_> {
    async fn run(&mut self, sql: &str) -> Result<()> {
        Ok(self.0.one(Step::new(sql)).await.map(drop)?)
    }

    async fn ask<T: DeserializeOwned>(
        &mut self,
        sql: &str,
        parameters: &[Option<&str>],
    ) -> Result<T> {
        Ok(self.0.one(Step::new(sql).with(parameters)).await?.json()?)
    }

    /// Roles belong to the cluster, so they are named for their database.
    async fn login(&mut self, database: &str, job: &str, renews: bool) -> Result<Login> {
        let stem = if database.starts_with("pg_") {
            format!("db_{database}")
        } else {
            database.to_owned()
        };
        let end = (0..=NAME_BYTES - "_gateway".len())
            .rfind(|&end| stem.is_char_boundary(end))
            .unwrap_or(0);
        let role = format!("{}_{job}", &stem[..end]);
        let comment = format!("{ROLE_COMMENT} for database {database}");
        let is_ours: Option<bool> = self.ask(
            "SELECT to_json(shobj_description(oid, 'pg_authid') IS NOT DISTINCT FROM $2) FROM pg_roles WHERE rolname = $1",
            &[Some(&role), Some(&comment)],
        ).await?;
        let name = quote_identifier(&role);
        match is_ours {
            Some(false) => bail!(
                "role {role:?} exists, and init did not make it; rename it, or set up by hand as docs/mcp.md shows"
            ),
            Some(true) => {}
            None => {
                self.run(&format!("CREATE ROLE {name} LOGIN")).await?;
                self.run(&format!(
                    "COMMENT ON ROLE {name} IS {}",
                    escape_literal(&comment)
                ))
                .await?;
            }
        }
        let password = (is_ours.is_none() || renews).then(secret::random);
        if let Some(password) = &password {
            // Hashed here, so that it cannot reach the server's log.
            let verifier = postgres_protocol::password::scram_sha_256(password.as_bytes());
            self.run(&format!(
                "ALTER ROLE {name} PASSWORD {}",
                escape_literal(&verifier)
            ))
            .await?;
        }
        self.run(&format!(
            "GRANT CONNECT ON DATABASE {} TO {name}",
            quote_identifier(database)
        ))
        .await?;
        Ok(Login { role, password })
    }

    async fn grant(&mut self, schema: &str, role: &str, writes: bool) -> Result<()> {
        ensure!(
            !schema.starts_with("pg_"),
            "schema {schema:?} is the system's; name one that holds your tables"
        );
        let (schema, role) = (quote_identifier(schema), quote_identifier(role));
        let privileges = if writes {
            "SELECT, INSERT, UPDATE, DELETE"
        } else {
            "SELECT"
        };
        self.run(&format!("GRANT USAGE ON SCHEMA {schema} TO {role}"))
            .await?;
        self.run(&format!(
            "GRANT {privileges} ON ALL TABLES IN SCHEMA {schema} TO {role}"
        ))
        .await?;
        if writes {
            self.run(&format!(
                "GRANT USAGE ON ALL SEQUENCES IN SCHEMA {schema} TO {role}"
            ))
            .await?;
        }
        Ok(())
    }

    /// Returns every pack that is then loaded.
    async fn load(&mut self, packs: &[String]) -> Result<Vec<String>> {
        if packs.is_empty() {
            // `risk` allows by default, so it must not be slipped in among somebody's own policies.
            self.run("SELECT pg_policy.load_pack('risk') WHERE NOT EXISTS (SELECT FROM pg_policy.policy_history)").await?;
        }
        for pack in packs {
            self.ask::<i64>("SELECT pg_policy.load_pack($1)", &[Some(pack)])
                .await?;
        }
        self.ask(
            "SELECT to_json(ARRAY(SELECT name FROM pg_policy.list_packs() WHERE loaded))",
            &[],
        )
        .await
    }
}
