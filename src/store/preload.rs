//! A bound role's `session_preload_libraries`, which only a superuser can change.

use crate::error::{Error, Result};
use crate::pg::role::Role;
use crate::pg::sql;

const SETTING: &str = "session_preload_libraries";

/// Whether some database binds the role.
pub fn is_set(role: Role) -> bool {
    role.setting_everywhere(SETTING)
        .is_some_and(|list| lists_us(&list))
}

/// The hooks stay for as long as any other database binds the role.
pub fn remove(role: Role) -> Result<()> {
    let preloads = Preloads::of(role)?;
    let without_us = |list: &String| {
        libraries(list)
            .filter(|library| !is_us(library))
            .map(str::to_owned)
            .collect::<Vec<_>>()
    };
    if let Some(here) = &preloads.here {
        set_preload(
            role,
            Reach::Here,
            &without_us(here),
            preloads.everywhere.as_ref().map(without_us).as_deref(),
        )?;
    }
    if let Some(everywhere) = preloads
        .everywhere
        .as_ref()
        .filter(|_| preloads.elsewhere.is_empty())
    {
        set_preload(
            role,
            Reach::Everywhere,
            &without_us(everywhere),
            Some(&without_us(&preloads.server)),
        )?;
    }
    Ok(())
}

/// Has the role load the library, beside any that it loads already. The setting for this database
/// is how other databases can tell that the role is still bound somewhere.
///
/// Returns whether its connections were loading the library already.
pub fn add(role: Role) -> Result<bool> {
    let preloads = Preloads::of(role)?;
    if let Some(database) = preloads.overridden_in.first() {
        return Err(Error::bad_argument(format!(
            "the role has its own {SETTING} in database {database:?}, where it would go free"
        ))
        .hint("Reset that setting, or bind the role there first."));
    }
    let with_us = |list: &str| {
        let others = libraries(list).filter(|library| !is_us(library));
        others
            .chain(["pg_policy"])
            .map(str::to_owned)
            .collect::<Vec<_>>()
    };
    let everywhere = preloads.everywhere.as_ref().unwrap_or(&preloads.server);
    set_preload(role, Reach::Everywhere, &with_us(everywhere), None)?;
    set_preload(
        role,
        Reach::Here,
        &with_us(preloads.here.as_ref().unwrap_or(everywhere)),
        None,
    )?;
    let mut own = preloads.here.iter().chain(&preloads.everywhere);
    Ok(preloads.everywhere.is_some() && own.all(|list| lists_us(list)))
}

/// A role's values of `session_preload_libraries`.
#[derive(Default)]
struct Preloads {
    server: String,
    everywhere: Option<String>,
    here: Option<String>,
    /// The other databases where its own value has our library, and those where it does not.
    elsewhere: Vec<String>,
    overridden_in: Vec<String>,
}

impl Preloads {
    fn of(role: Role) -> Result<Self> {
        let server = sql::query_first("SELECT current_setting($1)", &[&SETTING], |row| row.get(0))?;
        let mut preloads = Self {
            server: server.unwrap_or_default(),
            ..Self::default()
        };
        sql::for_each(
            "SELECT datname::text, datname = current_database(), substr(entry, length($2) + 2)
             FROM pg_db_role_setting LEFT JOIN pg_database d ON d.oid = setdatabase, unnest(setconfig) AS entry
             WHERE setrole = $1::oid AND starts_with(entry, $2 || '=')",
            &[&role, &SETTING],
            |row| {
                let list: String = row.get(2)?;
                match (row.get::<Option<String>>(0)?, row.get::<Option<bool>>(1)?) {
                    (None, _) => preloads.everywhere = Some(list),
                    (_, Some(true)) => preloads.here = Some(list),
                    (Some(database), _) if lists_us(&list) => preloads.elsewhere.push(database),
                    (Some(database), _) => preloads.overridden_in.push(database),
                }
                Ok(())
            },
        )?;
        Ok(preloads)
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Reach {
    Here,
    Everywhere,
}

/// Resets the setting if the role would have the same libraries without it.
fn set_preload(
    role: Role,
    reach: Reach,
    libraries: &Vec<String>,
    inherited: Option<&[String]>,
) -> Result<()> {
    let command = sql::query_first(
        "SELECT format('ALTER ROLE %s %s %s', $1,
                    CASE WHEN $2 THEN format('IN DATABASE %I', current_database()) END,
                    CASE WHEN $3 THEN 'RESET ' || $4 ELSE format('SET %s = %s', $4,
                        (SELECT string_agg(quote_literal(library), ', ') FROM unnest($5) AS library)) END)",
        &[&role, &(reach == Reach::Here), &(libraries.is_empty() || inherited == Some(libraries)), &SETTING, libraries],
        |row| row.get::<String>(0),
    )?;
    sql::execute_once(&command.expect("one row"));
    Ok(())
}

fn libraries(list: &str) -> impl Iterator<Item = &str> {
    list.split(',')
        .map(|library| library.trim().trim_matches('"'))
        .filter(|library| !library.is_empty())
}

fn is_us(library: &str) -> bool {
    library == "pg_policy"
}

fn lists_us(list: &str) -> bool {
    libraries(list).any(is_us)
}
