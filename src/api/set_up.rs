//! Limiting a login to one principal, and keeping the notes of `pg-policy init`.

use crate::error::{Error, Result};
use crate::json::json_text;
use crate::pg::call::export;
use crate::pg::role::Role;
use crate::pg::sql;
use crate::pg::trigger::{Proceed, Trigger};
use crate::store::login_limits;
use crate::{audit, limits};

export!(
    limit_login,
    lift_login_limit,
    mark_limited_login,
    record_set_up
);

fn limit_login(role: Role, principal_id: &str) -> Result<()> {
    login_limits::check_unlimited()?;
    let principal_id = limits::id("principal_id", principal_id)?;
    if !role.exists() {
        return Err(Error::bad_argument("there is no such role"));
    }
    if let Some(flaw) = flaw(role)? {
        let message = format!("role {:?} cannot be limited: it {flaw}", role.name());
        return Err(Error::bad_argument(message)
            .hint("Limit a login that is a member of policy_pep and of nothing more."));
    }
    let is_change = login_limits::find(role)?.as_deref() != Some(principal_id);
    login_limits::upsert(role, principal_id)?;
    let details = json_text!({ role: role.name(), principal_id: principal_id });
    audit::administration_if(is_change, "limit_login", details).map(drop)
}

fn lift_login_limit(role: Role) -> Result<bool> {
    login_limits::check_unlimited()?;
    let name = role.exists().then(|| role.name());
    let was_limited = login_limits::remove(role)?;
    // Even without a row here, it may have freed a role whose database is gone.
    audit::administration("lift_login_limit", json_text!({ role: name }))?;
    Ok(was_limited)
}

/// A dump of one database leaves out a role's settings, so a restored row marks its role again.
fn mark_limited_login(trigger: Trigger<'_>) -> Result<Proceed> {
    let role: Role = trigger.new_row()?.get(0)?;
    if role.exists() {
        login_limits::mark(role)?;
    }
    Ok(Proceed)
}

/// Why a limit on the role would hold nobody.
fn flaw(role: Role) -> Result<Option<String>> {
    let flaw = sql::query_first(
        "SELECT CASE
             WHEN rolsuper THEN 'is or can become a superuser'
             WHEN rolcreaterole THEN 'can make itself another login'
             WHEN rolname = 'policy_admin' THEN 'is a member of policy_admin'
             WHEN oid = $1::oid AND NOT rolcanlogin AND EXISTS (SELECT FROM pg_auth_members WHERE roleid = $1::oid)
                 THEN 'is a group, whose members log in as themselves'
         END FROM pg_roles WHERE pg_has_role($1::oid, oid, 'MEMBER') ORDER BY 1 LIMIT 1",
        &[&role],
        |row| row.get::<Option<String>>(0),
    )?;
    Ok(flaw.flatten())
}

/// Only the extension's owner may call it, and only `init` reads the notes.
fn record_set_up(principal_id: &str, notes: &str) -> Result<()> {
    let principal_id = limits::id("principal_id", principal_id)?;
    let changed = sql::execute(
        "INSERT INTO pg_policy.set_ups AS old (principal_id, notes) VALUES ($1, $2::jsonb)
         ON CONFLICT (principal_id) DO UPDATE SET notes = excluded.notes WHERE old.notes <> excluded.notes",
        &[&principal_id, &notes],
    );
    let details = json_text!({ principal_id: principal_id });
    audit::administration_if(changed > 0, "record_set_up", details).map(drop)
}
