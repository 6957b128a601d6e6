//! Whether a binding would hold: the role cannot get round it, and nobody uses the role's
//! privileges in a process that lacks the hooks.

use crate::error::{Error, Result};
use crate::pg::role::Role;
use crate::pg::{hooks, sql};

const PRELOAD: &str = "Add pg_policy to shared_preload_libraries, and restart the server.";

/// What stands in the way of governing a role.
#[derive(Clone)]
pub struct Obstacle {
    /// A clause about the role, such as "it is a superuser".
    pub cause: String,
    pub fix: String,
}

impl Obstacle {
    pub fn into_error(self, error: fn(String) -> Error, outcome: &str) -> Error {
        error(format!("{outcome}: {}", self.cause)).hint(self.fix)
    }
}

/// What would let the role itself do something ungoverned.
pub fn way_out(role: Role) -> Result<Option<Obstacle>> {
    Ok(power(role)?.or(background_jobs()?))
}

/// That, or what would leave one of its members ungoverned.
pub fn obstacle(role: Role) -> Result<Option<Obstacle>> {
    if let Some(obstacle) = way_out(role)? {
        return Ok(Some(obstacle));
    }
    let (is_preloaded, is_group) = (hooks::are_preloaded(), !role.can_log_in());
    if is_group && !is_preloaded {
        return Ok(Some(Obstacle {
            cause: "it cannot log in, and its members' connections would not load pg_policy".into(),
            fix: format!("Bind each login instead. Or: {PRELOAD}"),
        }));
    }
    for member in unbound_members(role)? {
        let name = member.name();
        let obstacle = match (is_preloaded, member.inherits_from(role)) {
            // Such a member is governed when it switches to the role.
            (true, false) => None,
            (true, true) => power(member)?.map(|obstacle| Obstacle {
                cause: format!("login {name:?} is a member, and {}", obstacle.cause),
                ..obstacle
            }),
            (false, _) => Some(Obstacle {
                cause: format!(
                    "login {name:?} is a member, and would use its privileges ungoverned"
                ),
                fix: format!("Bind that login first, or revoke its membership. Or: {PRELOAD}"),
            }),
        };
        if obstacle.is_some() {
            return Ok(obstacle);
        }
    }
    Ok(None)
}

/// The logins that inherit from the role, or may switch to it.
fn unbound_members(role: Role) -> Result<Vec<Role>> {
    // From PostgreSQL 16 on, a role's creator is a member who can do neither.
    sql::query(
        "SELECT oid::regrole FROM pg_roles
         WHERE rolcanlogin AND NOT rolsuper AND oid <> $1::oid
           AND pg_has_role(oid, $1::oid, CASE WHEN current_setting('server_version_num')::int < 160000
                                              THEN 'MEMBER' ELSE 'USAGE, SET' END)
           AND oid NOT IN (SELECT role::oid FROM pg_policy.bindings)
         ORDER BY rolname",
        &[&role],
        |row| row.get(0),
    )
}

fn power(role: Role) -> Result<Option<Obstacle>> {
    // Any of these is only a SET ROLE away.
    let memberships = sql::query(
        "SELECT r.oid::regrole, CASE
             WHEN rolsuper THEN 'is a superuser'
             WHEN rolreplication THEN 'can replicate'
             WHEN rolcreaterole THEN 'can create roles'
             WHEN rolname IN ('policy_admin', 'policy_approver', 'policy_pep') THEN 'has a say in decisions'
             WHEN rolname = 'pg_execute_server_program' THEN 'can run programs on the server'
             WHEN rolname = 'pg_create_subscription' THEN 'can write through a subscription'
             WHEN rolbypassrls AND has_any_column_privilege(r.oid, 'pg_policy.signing_keys', 'SELECT')
                 THEN 'can read the signing keys'
             WHEN rolname IN ('pg_read_server_files', 'pg_write_server_files') OR EXISTS (
                 SELECT FROM pg_proc p
                 WHERE proname IN ('lo_export', 'lo_import', 'pg_read_binary_file', 'pg_read_file')
                   AND pronamespace = 'pg_catalog'::regnamespace AND has_function_privilege(r.oid, p.oid, 'EXECUTE'))
                 THEN 'can reach the server''s files'
         END
         FROM pg_roles r WHERE pg_has_role($1::oid, r.oid, 'MEMBER') ORDER BY r.oid <> $1::oid, r.oid",
        &[&role],
        |row| Ok((row.get::<Role>(0)?, row.get::<Option<String>>(1)?)),
    )?;
    Ok(memberships.into_iter().find_map(|(member_of, power)| {
        let may_unload = || member_of.may_set(c"session_preload_libraries");
        let power =
            power.or_else(|| may_unload().then(|| "may set session_preload_libraries".into()))?;
        Some(Obstacle {
            cause: if member_of == role {
                format!("it {power}")
            } else {
                format!("it is a member of {:?}, which {power}", member_of.name())
            },
            fix: "Take that away, or give the agent a login of its own with only the privileges that it needs.".into(),
        })
    }))
}

/// A background worker does not load a role's `session_preload_libraries`. The jobs may lie in
/// another database, so it cannot be told whether the role has any.
fn background_jobs() -> Result<Option<Obstacle>> {
    let query =
        "SELECT FROM (SELECT current_setting('cron.use_background_workers', true)) AS s (value)
                 WHERE value = 'on' AND current_setting('shared_preload_libraries') ~ 'pg_cron'";
    if hooks::are_preloaded() {
        return Ok(None);
    }
    sql::query_first(query, &[], |_| {
        Ok(Obstacle {
            cause:
                "pg_cron would run its jobs in background workers, which would not load pg_policy"
                    .into(),
            fix: PRELOAD.into(),
        })
    })
}
