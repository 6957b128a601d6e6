//! What the set-up amounts to. It is read from the catalog, since a DBA may have changed any of it.

use anyhow::Result;
use gateway::{json, visible};
use serde::Deserialize;

use super::installer::Installer;
use super::notes::Notes;
use super::{Options, SetUp};
use crate::commands::warn;
use crate::private_columns::{COLUMNS, Column};

const MOST_LISTED: usize = 10;

#[derive(Deserialize)]
struct Abilities {
    can_log_in: bool,
    can_connect: bool,
    is_pep: bool,
    principal: Option<String>,
    schemas: Vec<String>,
    /// Those that have tables, of which it can use none.
    other_schemas: Vec<String>,
    tables: usize,
    readable: usize,
    writable: Vec<String>,
}

impl Abilities {
    fn obstacle(&self) -> Option<&'static str> {
        match self {
            Self {
                can_log_in: false, ..
            } => Some("cannot log in: see ALTER ROLE"),
            Self {
                can_connect: false, ..
            } => Some("cannot connect: it lacks CONNECT on the database"),
            _ => None,
        }
    }

    fn on_policy(&self) -> String {
        match &self.principal {
            _ if !self.is_pep => {
                "cannot ask for decisions: it is not a member of policy_pep".into()
            }
            Some(principal) => format!("asks for decisions as {principal} alone"),
            None => "asks for decisions as any principal, so keep it from agents".into(),
        }
    }

    fn on_data(&self) -> String {
        let writes = match self.writable.len() {
            0 => String::new(),
            count => format!(" and write {count}"),
        };
        format!(
            "runs SQL, bound to {}; it may read {}{writes} of the {} tables in {}",
            self.principal.as_deref().unwrap_or("nobody"),
            self.readable,
            self.tables,
            self.schemas.join(", "),
        )
    }
}

/// A line for each login, and then the packs, the key, and what was granted or left out.
pub(super) async fn describe(
    installer: &mut Installer<'_>,
    set_up: &SetUp,
    notes: &Notes,
    options: &Options,
) -> Result<Vec<String>> {
    let (logins, schemas) = (set_up.logins(), json::text(&options.schema));
    let width = logins.map(|login| login.role.chars().count());
    let width = width.into_iter().max().unwrap_or_default();
    let mut lines = Vec::new();
    for login in logins {
        let query = include_str!("status.sql");
        let can: Abilities = installer.ask(query, &[&login.quoted(), &schemas]).await?;
        let is_data = login.role == set_up.agent.role;
        let does = match can.obstacle() {
            Some(obstacle) => obstacle.to_owned(),
            None if is_data => can.on_data(),
            None => can.on_policy(),
        };
        lines.push(format!("{:width$}  {does}", login.role));
        if is_data && !can.other_schemas.is_empty() {
            let others = abridged_list(&can.other_schemas);
            lines.push(format!(
                "schemas left closed, for --schema to open: {others}"
            ));
        }
        if is_data && !options.allow_writes && !can.writable.is_empty() {
            warn(&format!(
                "role {:?} can still write {}, through PUBLIC, another role or another grantor; revoke that there",
                login.role,
                abridged_list(&can.writable)
            ));
        }
    }
    let query = "SELECT json_build_array(ARRAY(SELECT name FROM pg_policy.list_packs() WHERE loaded),
        EXISTS (SELECT FROM pg_policy.api_keys WHERE $1::jsonb ? key_id::text AND revoked_at IS NULL))";
    let key_ids = json::text(&notes.key_ids);
    let (packs, has_key): (Vec<String>, bool) = installer.ask(query, &[&key_ids]).await?;
    lines.push(match packs.is_empty() {
        true => "packs loaded: none".into(),
        false => format!("packs loaded: {}", packs.join(", ")),
    });
    lines.extend(private_columns(installer, &schemas).await?);
    if !has_key {
        lines.push("the key has been revoked; --new-secrets makes another".into());
    }
    let granted = &set_up.granted;
    let new_tables: &[_] = if set_up.is_repeat {
        &granted.new_tables
    } else {
        &[]
    };
    for (what, names) in [
        ("newly granted", new_tables),
        (
            "views left closed because they skip row security, for you to GRANT if that is meant",
            &granted.closed_views,
        ),
        (
            "views that are granted and skip row security, for you to REVOKE unless that is meant",
            &granted.open_views,
        ),
        (
            "left as revoked, for you to GRANT if need be",
            &granted.left_out,
        ),
    ] {
        if !names.is_empty() {
            lines.push(format!("{what}: {}", abridged_list(names)));
        }
    }
    Ok(lines
        .iter()
        .map(|line| visible::line(line).into())
        .collect())
}

/// A hint at masks, if some columns look private and no policy masks any.
async fn private_columns(installer: &mut Installer<'_>, schemas: &str) -> Result<Option<String>> {
    let columns: Vec<Column> = installer.ask(COLUMNS, &[schemas]).await?;
    let private = Vec::from_iter(columns.iter().filter(|it| it.guess().is_some()));
    let query =
        "SELECT to_json(ARRAY(SELECT apl FROM pg_policy.policies WHERE apl ILIKE '%mask%'))";
    let texts: Vec<String> = installer.ask(query, &[]).await?;
    let mut policies = texts
        .iter()
        .flat_map(|it| apl::parse(it))
        .flat_map(|it| it.policies);
    let has_masks = policies.any(|it| it.effect == apl::Effect::Mask);
    Ok(private.first().filter(|_| !has_masks).map(|first| {
        let others = match private.len() - 1 {
            0 => String::new(),
            count => format!(" and {count} more"),
        };
        format!(
            "{}.{}{others} may be private; to hide such values, see: pg-policy suggest masks",
            first.table, first.name
        )
    }))
}

fn abridged_list(items: &[String]) -> String {
    match items.split_at_checked(MOST_LISTED) {
        Some((first, rest @ [_, ..])) => format!("{}; and {} more", first.join("; "), rest.len()),
        _ => items.join("; "),
    }
}
