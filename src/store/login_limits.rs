//! Logins that may speak for only one principal.
//!
//! A limit has two halves. The row names the principal, in this database. `policy_pep` is
//! cluster-wide, so the role also carries a mark that every database can see. The mark is a setting
//! that no library defines, which only a superuser can give to a role or take from it.

use std::rc::Rc;

use engine::Entity;
use judge::AGENT;

use crate::error::{Error, Result};
use crate::pg::role::Role;
use crate::pg::{Cached, CachedMap, Catalog, Order, Table, sql};

const LIMITS: Table = Table(c"login_limits");
const BY_ROLE: Table = Table(c"login_limits_pkey");
const MARK: &str = "pg_policy.limited";

thread_local! {
    static CACHE: CachedMap<[Role; 3], Option<Rc<str>>> = Cached::new(&[LIMITS]).depending_on(Catalog::Roles);
}

/// The agent that this session is limited to, if any. It fails if the limit is another database's.
pub fn principal() -> Result<Option<Rc<str>>> {
    let roles = Role::of_session();
    CACHE.with(|cache| cache.get_at(roles, || of_roles(roles)))
}

/// Fails unless this session may speak for `wanted`.
pub fn check(wanted: Entity<'_>) -> Result<()> {
    match principal()? {
        Some(own) if !(wanted.kind.eq_ignore_ascii_case(AGENT) && wanted.id == &*own) => {
            Err(refusal(&own))
        }
        _ => Ok(()),
    }
}

pub fn check_agent(id: &str) -> Result<()> {
    check(Entity { kind: AGENT, id })
}

/// Fails if this session is limited at all.
pub fn check_unlimited() -> Result<()> {
    principal()?.map_or(Ok(()), |own| Err(refusal(&own)))
}

fn refusal(own: &str) -> Error {
    Error::refused(format!("this login may speak only for agent {own:?}"))
        .hint("Give another principal logins of its own, with pg-policy init --principal.")
}

/// The login comes first, so that no SET ROLE frees it.
fn of_roles(roles: [Role; 3]) -> Result<Option<Rc<str>>> {
    let mut roles = roles.to_vec();
    roles.dedup();
    for role in roles {
        if let Some(principal) = find(role)? {
            return Ok(Some(principal.into()));
        }
        if role.setting_everywhere(MARK).is_some() && !role.is_superuser() {
            return Err(Error::refused(
                "this login is limited to one principal, but to none in this database",
            )
            .hint(
                "Connect to the database where it is limited, or have limit_login called here too.",
            ));
        }
    }
    Ok(None)
}

pub fn find(role: Role) -> Result<Option<String>> {
    // A database that has not been updated lacks the table.
    if !BY_ROLE.exists() {
        return Ok(None);
    }
    LIMITS.find(BY_ROLE, &[&role.oid()], Order::First, |row| row.get(1))
}

pub fn upsert(role: Role, principal_id: &str) -> Result<()> {
    sql::execute(
        "INSERT INTO pg_policy.login_limits (role, principal_id) VALUES ($1, $2)
         ON CONFLICT (role) DO UPDATE SET principal_id = excluded.principal_id",
        &[&role, &principal_id],
    );
    mark(role)
}

/// False if it was not limited here. The mark stays for as long as another database limits it.
pub fn remove(role: Role) -> Result<bool> {
    let delete = "DELETE FROM pg_policy.login_limits WHERE role = $1";
    let was_limited = sql::execute(delete, &[&role]) > 0;
    if role.exists() {
        alter(role, true, &format!("RESET {MARK}"))?;
        let elsewhere = sql::query_first(
            "SELECT FROM pg_db_role_setting, unnest(setconfig) AS entry
             WHERE setrole = $1::oid AND setdatabase <> 0 AND starts_with(entry, $2 || '=')",
            &[&role, &MARK],
            |_| Ok(()),
        )?;
        if elsewhere.is_none() {
            alter(role, false, &format!("RESET {MARK}"))?;
        }
    }
    Ok(was_limited)
}

/// The mark for this database tells the others that the role is still limited somewhere.
pub fn mark(role: Role) -> Result<()> {
    alter(role, false, &format!("SET {MARK} = on"))?;
    alter(role, true, &format!("SET {MARK} = on"))?;
    // Other databases' connections hear of a change to the role itself, but not to its settings.
    alter(role, false, "")
}

fn alter(role: Role, is_for_here: bool, action: &str) -> Result<()> {
    let command = sql::query_first(
        "SELECT format('ALTER ROLE %s %s %s', $1,
                       CASE WHEN $2 THEN format('IN DATABASE %I', current_database()) END, $3)",
        &[&role, &is_for_here, &action],
        |row| row.get::<String>(0),
    )?;
    sql::execute_once(&command.expect("one row"));
    Ok(())
}
