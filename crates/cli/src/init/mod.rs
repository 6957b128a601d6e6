//! `pg-policy init`: from a bare database to a working set-up, in one transaction.
//!
//! A later run adds what is new. It leaves the passwords, key and policies as they are, and gives
//! back nothing that has been taken away.

mod address;
mod grants;
mod installer;
mod instructions;
mod logins;
mod notes;
mod packs;
mod permit;
mod secrets;
mod status;

use anyhow::{Context, Result, ensure};
use clap::Args;
use pgclient::{Conninfo, Pool, quote_identifier};

use self::grants::{Granted, Grants};
use self::installer::Installer;
use self::logins::{Login, Names};
use self::notes::Notes;
use self::permit::Permit;
use crate::commands::warn;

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
    /// The agent's id in policies and in the log; each id gets logins of its own
    #[arg(long, value_name = "ID", default_value = gateway::DEFAULT_PRINCIPAL)]
    principal: String,
    /// A pack to load; may be repeated [default: guardrails, if there are no policies yet]
    #[arg(long, value_name = "NAME")]
    pack: Vec<String>,
    /// A schema whose tables the agent may use; may be repeated
    #[arg(long, value_name = "NAME", default_value = "public")]
    schema: Vec<String>,
    /// Let the agent insert, update and delete where policy allows; without this flag, those privileges are revoked
    #[arg(long)]
    allow_writes: bool,
    /// Replace the principal's passwords and key, and end all use of the old ones
    #[arg(long)]
    new_secrets: bool,
}

impl Options {
    fn principal(&self) -> &str {
        self.principal.trim()
    }
}

/// What this run did. A secret is known only if this run made it.
struct SetUp {
    database: String,
    is_first: bool,
    stdio: Login,
    gateway: Login,
    agent: Login,
    api_key: Option<String>,
    is_repeat: bool,
    granted: Granted,
    permit: Permit,
}

impl SetUp {
    fn logins(&self) -> [&Login; 3] {
        [&self.stdio, &self.gateway, &self.agent]
    }
}

pub async fn run(options: Options) -> Result<()> {
    let info = Conninfo::parse(&options.policy_url).context("cannot use --policy-url")?;
    let pool = Pool::open("the database", &info, 1, |_| ())
        .await
        .context("cannot use --policy-url; check it, and that the server is running")?;
    let mut session = pool.lease().await?;
    let installer = &mut Installer(&mut session);
    begin(installer).await?;
    let database = install_extension(installer).await?;
    let (set_up, notes) = set_up(installer, database, &options).await?;
    let status = status::describe(installer, &set_up, &notes, &options).await?;
    installer.run("COMMIT").await?;
    let ended = match options.new_secrets {
        true => secrets::end_old_access(installer, set_up.logins(), options.principal()).await,
        false => Ok(()),
    };
    let info = address::choose(installer, info, &set_up).await;
    // The new secrets are in force by now, so they are shown whatever else has failed.
    instructions::print(&set_up, &status, &options, &info)?;
    ended.context("old connections or tokens may still work; run this again with --new-secrets")
}

async fn begin(installer: &mut Installer<'_>) -> Result<()> {
    for command in [
        "BEGIN ISOLATION LEVEL READ COMMITTED",
        "SET LOCAL search_path = pg_catalog, pg_temp",
        "SET LOCAL client_min_messages = warning",
        // Two runs at once take turns.
        "SELECT pg_advisory_xact_lock(hashtext('pg-policy init'))",
    ] {
        installer.run(command).await?;
    }
    Ok(())
}

/// Returns the database's name.
async fn install_extension(installer: &mut Installer<'_>) -> Result<String> {
    let query =
        "SELECT json_build_array(current_database(), current_setting('is_superuser')::boolean,
        EXISTS (SELECT FROM pg_available_extensions WHERE name = 'pg_policy'))";
    let (database, is_superuser, is_available): (String, bool, bool) =
        installer.ask(query, &[]).await?;
    ensure!(
        is_superuser,
        "init makes roles and grants, so it needs a superuser; pass one's URL as --policy-url"
    );
    ensure!(
        is_available,
        "the pg_policy extension is not installed on this server; run make install there"
    );
    installer.hide_secrets().await?;
    installer
        .run("CREATE EXTENSION IF NOT EXISTS pg_policy")
        .await?;
    installer.run("ALTER EXTENSION pg_policy UPDATE").await?;
    Ok(database)
}

async fn set_up(
    installer: &mut Installer<'_>,
    database: String,
    options: &Options,
) -> Result<(SetUp, Notes)> {
    let principal = options.principal();
    let noted = Notes::read(installer, principal).await?;
    let has_notes = noted.is_some();
    let mut notes = match noted {
        Some(notes) => notes,
        None => first_notes(installer, &database, principal).await?,
    };
    let names = Names::new(&database, Some(principal).filter(|_| !notes.is_first));
    let mut stdio = Login::open(installer, &names, &mut notes, "stdio").await?;
    let mut gateway = Login::open(installer, &names, &mut notes, "gateway").await?;
    let mut agent = Login::open(installer, &names, &mut notes, "agent").await?;

    // Roles outlive their database, so they may be old where the database is new.
    let query = "SELECT to_json(EXISTS (
        SELECT FROM pg_shdepend, pg_database d WHERE datname = current_database() AND refobjid = $1::regrole
        AND deptype = 'a' AND (dbid = d.oid OR classid = 'pg_database'::regclass AND objid = d.oid)))";
    let has_grants: bool = installer.ask(query, &[&agent.quoted()]).await?;
    let is_repeat = has_notes || has_grants || !notes.key_ids.is_empty();
    if stdio.is_new && !gateway.is_new && !options.new_secrets {
        warn(&format!(
            "clients that were set up for stdio hold the password of {:?}, which speaks for any principal\n\
             hint: Run this again with --new-secrets, and paste the new lines.",
            gateway.role
        ));
    }
    for login in [&mut stdio, &mut gateway, &mut agent] {
        if login.is_new || options.new_secrets {
            login.set_password(installer).await?;
        }
        if login.is_new || !is_repeat {
            let (database, role) = (quote_identifier(&database), login.quoted());
            let grant = format!("GRANT CONNECT ON DATABASE {database} TO {role}");
            installer.run(&grant).await?;
        }
    }
    gateway.allow_deciding(installer).await?;
    stdio.allow_deciding(installer).await?;
    stdio.limit(installer, principal).await?;
    agent.bind(installer, principal).await?;

    let mut grants = Grants::read(installer, agent.quoted()).await?;
    match is_repeat && !agent.is_new {
        true if has_notes => grants.apply_notes(&notes),
        true => grants.assume_given(options),
        false => {}
    }
    let granted = grants.apply(installer, options, &mut notes).await?;
    let is_first_load = packs::load(installer, &options.pack).await?;
    // A permit must not be slipped in beside the policies of a principal that is already at work.
    let is_asked_for = is_first_load || options.pack.iter().any(|pack| pack == "guardrails");
    let is_wanted =
        (is_asked_for || !is_repeat) && packs::is_loaded(installer, "guardrails").await?;
    let permit = permit::write(installer, options, &mut notes.permit, is_wanted).await?;
    if packs::is_loaded(installer, "risk").await? && !options.pack.iter().any(|it| it == "risk") {
        warn(permit.beside_risk());
    }
    let mut api_key = None;
    if notes.key_ids.is_empty() || options.new_secrets {
        api_key = Some(secrets::replace_key(installer, &mut notes, principal).await?);
    }
    notes.write(installer, principal).await?;
    let set_up = SetUp {
        database,
        is_first: notes.is_first,
        stdio,
        gateway,
        agent,
        api_key,
        is_repeat,
        granted,
        permit,
    };
    Ok((set_up, notes))
}

/// Makes a principal's first notes. Version 0.1 kept none, so only its keys tell whom it set up.
async fn first_notes(
    installer: &mut Installer<'_>,
    database: &str,
    principal: &str,
) -> Result<Notes> {
    let mut notes = Notes::default();
    let query = "SELECT to_json(NOT EXISTS (SELECT FROM pg_policy.set_ups WHERE notes -> 'is_first' = 'true'))";
    notes.is_first = installer.ask(query, &[]).await?;
    let names = Names::new(database, None);
    if !notes.is_first || names.find(installer, "agent").await?.is_none() {
        return Ok(notes);
    }
    let keys = secrets::unnoted_keys(installer).await?;
    let own = keys.iter().filter(|(user, _)| user == principal);
    notes.key_ids = own.map(|(_, key_id)| key_id.clone()).collect();
    if let Some((first, _)) = keys.first().filter(|_| notes.key_ids.is_empty()) {
        notes.is_first = false;
        let agent = Login::open(installer, &names, &mut Notes::default(), "agent").await?;
        agent.bind(installer, first).await?;
        warn(&format!(
            "role {:?} was set up for principal {first:?}, so {principal:?} gets logins of its own\n\
             hint: Run this with that --principal too, to bring its set-up up to date.",
            agent.role
        ));
    }
    Ok(notes)
}
