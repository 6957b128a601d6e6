//! Bound roles, and which of them this session is.
//!
//! A binding has two halves. The row says whose policies apply, in this database. The role's
//! `session_preload_libraries` loads the hooks, in every database, and the role cannot undo it.

use std::cell::OnceCell;
use std::rc::Rc;

use super::preload;
use super::vetting::{self, Obstacle};
use crate::error::{Error, Result};
use crate::json::{JsonText, JsonbBuf};
use crate::pg::catalog::Relation;
use crate::pg::role::Role;
use crate::pg::{Cached, CachedMap, Catalog, Order, Table, hooks, sql};

const BINDINGS: Table = Table(c"bindings");
const BY_ROLE: Table = Table(c"bindings_pkey");

pub struct Binding {
    pub principal_id: String,
    pub attributes: JsonbBuf,
    pub settings: Vec<(String, String)>,
    /// The bound role, or the login that inherits from it.
    pub holder: Role,
    way_out: OnceCell<Option<Obstacle>>,
}

impl Binding {
    /// Whether an object with this owner may be of the role's own making.
    pub fn controls(&self, owner: Option<Role>) -> bool {
        owner.is_none_or(|owner| self.holder.is_member_of(owner))
    }

    /// Fails if the role has been given a way round its binding since it was bound.
    pub fn check_holds(&self) -> Result<()> {
        let way_out = match self.way_out.get() {
            Some(known) => known,
            None => {
                let found = vetting::way_out(self.holder)?;
                self.way_out.get_or_init(|| found)
            }
        };
        way_out.clone().map_or(Ok(()), |obstacle| {
            Err(obstacle.into_error(Error::refused, "this role is bound, but cannot be governed"))
        })
    }
}

#[derive(Clone)]
pub enum BindingStatus {
    Free,
    /// `is_login` when the connection was made as that role, and has not merely switched to it.
    Bound {
        binding: Rc<Binding>,
        is_login: bool,
    },
    /// The role has the hooks, but this database has no row for it.
    BoundElsewhere {
        is_login: bool,
    },
}

thread_local! {
    static CACHE: CachedMap<[Role; 3], BindingStatus> = Cached::new(&[BINDINGS]).depending_on(Catalog::Roles);
}

/// Whether the session is known to be free, without a look at any table.
pub fn is_known_free() -> bool {
    let known = CACHE.with(|cache| cache.peek_at(&Role::of_session()));
    matches!(known, Some(BindingStatus::Free))
}

/// Takes no snapshot of the transaction's, and works where the extension is absent.
pub fn of_session() -> Result<BindingStatus> {
    let roles = Role::of_session();
    CACHE.with(|cache| cache.get_at(roles, || of_roles(roles)))
}

fn of_roles(roles: [Role; 3]) -> Result<BindingStatus> {
    let mut status = BindingStatus::Free;
    // The login comes first, so that no SET ROLE frees it.
    for role in roles {
        status = match find(role)? {
            Some(binding) => BindingStatus::Bound {
                binding: Rc::new(binding),
                is_login: role == roles[0],
            },
            None if !role.is_superuser() && preload::is_set(role) => {
                BindingStatus::BoundElsewhere {
                    is_login: role == roles[0],
                }
            }
            None => continue,
        };
        break;
    }
    if matches!(status, BindingStatus::Free)
        && let Some(binding) = inherited_by(roles[1])?
    {
        status = BindingStatus::Bound {
            binding: Rc::new(binding),
            is_login: false,
        };
    }
    Ok(status)
}

/// Whatever it has been granted since, a bound role has no say over what governs it.
pub fn refuse_if_bound() -> Result<()> {
    match of_session()? {
        BindingStatus::Free => Ok(()),
        _ => Err(
            Error::refused("a bound role cannot administer pg_policy or resolve requests")
                .hint("Ask a person."),
        ),
    }
}

/// Without the extension, a bound role would be locked out or else free with all its grants.
pub fn refuse_drop(table: Relation) -> Result<()> {
    if !table.is(BINDINGS) {
        return Ok(());
    }
    let names: Vec<_> = roles()?
        .iter()
        .map(|role| format!("{:?}", role.name()))
        .collect();
    if names.is_empty() {
        return Ok(());
    }
    Err(Error::new(
        pgrx::PgSqlErrorCode::ERRCODE_DEPENDENT_OBJECTS_STILL_EXIST,
        "cannot drop pg_policy while roles are bound",
    )
    .detail(format!("These are bound: {}.", names.join(", ")))
    .hint("Revoke what they must not keep, and then run: SELECT pg_policy.unbind_role(role) FROM pg_policy.bindings"))
}

/// The row of a role that was dropped holds only its number, and is left out.
fn roles() -> Result<Vec<Role>> {
    let mut roles = BINDINGS.scan(|row| row.get::<Role>(0))?;
    roles.retain(|role| role.exists());
    Ok(roles)
}

/// The binding of the role whose privileges this login has. Only a preloaded server can govern
/// such a login from its first statement.
fn inherited_by(login: Role) -> Result<Option<Binding>> {
    if !hooks::are_preloaded() || !BY_ROLE.exists() || login.is_superuser() {
        return Ok(None);
    }
    let mut groups = roles()?;
    groups.retain(|&role| login.inherits_from(role));
    let Some(mut binding) = groups.first().copied().map(find).transpose()?.flatten() else {
        return Ok(None);
    };
    binding.holder = login;
    if groups.len() > 1 {
        binding.way_out = OnceCell::from(Some(Obstacle {
            cause: "it inherits from several bound roles".into(),
            fix: "Choose one with SET ROLE, or bind the login itself.".into(),
        }));
    }
    Ok(Some(binding))
}

fn find(role: Role) -> Result<Option<Binding>> {
    // `pg_upgrade` makes the table some time before its index.
    if !BY_ROLE.exists() {
        return Ok(None);
    }
    BINDINGS.find(BY_ROLE, &[&role.oid()], Order::First, |row| {
        let settings: JsonbBuf = row.get(3)?;
        let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
        let settings = settings
            .root()
            .members()
            .map(|(name, value)| (text(name), value.as_str().unwrap_or_default().to_owned()));
        Ok(Binding {
            principal_id: row.get(1)?,
            attributes: row.get(2)?,
            settings: settings.collect(),
            holder: role,
            way_out: OnceCell::new(),
        })
    })
}

/// The table's trigger does the other half.
pub fn upsert(role: Role, principal_id: &str, attributes: &JsonText, settings: &JsonText) {
    sql::execute(
        "INSERT INTO pg_policy.bindings (role, principal_id, attributes, settings) VALUES ($1, $2, $3, $4)
         ON CONFLICT (role) DO UPDATE
         SET principal_id = excluded.principal_id, attributes = excluded.attributes, settings = excluded.settings",
        &[&role, &principal_id, attributes, settings],
    );
}

/// False if it was not bound here.
pub fn remove(role: Role) -> Result<bool> {
    let was_bound = sql::execute("DELETE FROM pg_policy.bindings WHERE role = $1", &[&role]) > 0;
    if role.exists() {
        preload::remove(role)?;
    }
    Ok(was_bound)
}

/// The keys of the attributes that any binding of this principal has.
pub fn attribute_keys(principal_id: &str) -> Result<Vec<String>> {
    sql::query(
        "SELECT jsonb_object_keys(attributes) FROM pg_policy.bindings WHERE principal_id = $1",
        &[&principal_id],
        |row| row.get(0),
    )
}
