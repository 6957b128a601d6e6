//! Binding a role to a principal.

use crate::error::{Error, Result};
use crate::json::{Jsonb, canonical, json_text};
use crate::pg::call::export;
use crate::pg::role::Role;
use crate::pg::trigger::{Proceed, Trigger};
use crate::pg::{Pin, sql};
use crate::store::bindings;
use crate::store::preload;
use crate::{audit, limits};

export!(bind_role, unbind_role, preload_for_binding);

const MOST_PINS: usize = 32;

fn bind_role(
    role: Role,
    principal_id: &str,
    attributes: Option<Jsonb<'_>>,
    settings: Option<Jsonb<'_>>,
) -> Result<()> {
    let principal_id = limits::id("principal_id", principal_id)?;
    let attributes = canonical::object("attributes", attributes.unwrap_or(Jsonb::EMPTY_OBJECT))?;
    let pins = settings.unwrap_or(Jsonb::EMPTY_OBJECT);
    let settings = canonical::object("settings", pins)?;
    if !role.exists() {
        return Err(Error::bad_argument("there is no such role"));
    }
    if let Some(power) = way_out(role)? {
        return Err(Error::bad_argument(format!(
            "role {:?} cannot be bound: it {power}",
            role.name()
        ))
        .hint("Give the agent a login of its own, with only the privileges that it needs."));
    }
    if pins.members().count() > MOST_PINS {
        return Err(Error::past_limit(format!(
            "settings has more than {MOST_PINS} keys"
        )));
    }
    for (name, value) in pins.members() {
        let name = limits::id(
            "a setting's name",
            str::from_utf8(name).expect("checked as canonical text"),
        )?;
        let value = value.as_str().ok_or_else(|| {
            Error::bad_argument(format!("the value of setting {name:?} is not a string"))
                .hint(r#"Pass '{"app.tenant_id": "42"}'."#)
        })?;
        Pin::check(name, value)?;
    }
    bindings::upsert(role, principal_id, &attributes, &settings);
    let details = json_text!({
        role: role.name(),
        principal_id: principal_id,
        attributes_hash: attributes.sha256(),
        settings_hash: settings.sha256(),
    });
    audit::administration("bind_role", details)
}

fn unbind_role(role: Role) -> Result<bool> {
    // Asked first, since a role that had unbound itself would pass later.
    bindings::refuse_if_bound()?;
    let name = role.exists().then(|| role.name());
    audit::administration_if(
        bindings::remove(role)?,
        "unbind_role",
        json_text!({ role: name }),
    )
}

/// The row trigger that gives a bound role the hooks. A dump of one database leaves out a role's
/// settings, so this is also what makes a restored binding bind.
fn preload_for_binding(trigger: Trigger<'_>) -> Result<Proceed> {
    let role: Role = trigger.new_row()?.get(0)?;
    // The row of a role that was dropped holds only its number.
    if role.exists() {
        preload::add(role)?;
    }
    Ok(Proceed)
}

/// What would let the role undo or sidestep its binding.
fn way_out(role: Role) -> Result<Option<String>> {
    // Any of these is only a SET ROLE away.
    let memberships = sql::query(
        "SELECT oid::regrole, rolsuper, rolreplication FROM pg_roles
         WHERE pg_has_role($1::oid, oid, 'MEMBER') ORDER BY oid <> $1::oid, oid",
        &[&role],
        |row| Ok((row.get::<Role>(0)?, row.get(1)?, row.get(2)?)),
    )?;
    Ok(memberships
        .into_iter()
        .find_map(|(member_of, is_superuser, can_replicate)| {
            let name = member_of.name();
            let power = match () {
                () if is_superuser => "is a superuser",
                () if can_replicate => "can replicate",
                () if member_of.may_set(c"session_preload_libraries") => {
                    "may set session_preload_libraries"
                }
                () if ["policy_admin", "policy_approver", "policy_pep"].contains(&&*name) => {
                    "has a say in decisions"
                }
                () => return None,
            };
            Some(if member_of == role {
                power.to_owned()
            } else {
                format!("is a member of {name:?}, which {power}")
            })
        }))
}
