//! The data role's privileges. Each is granted once: one that was given and is not held has been
//! revoked, and stays so.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use anyhow::{Result, ensure};
use serde::Deserialize;

use super::Options;
use super::installer::Installer;
use super::notes::{Noted, Notes};

const NAMES_AT_A_TIME: usize = 1000;

type Privileges = BTreeSet<String>;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Deserialize)]
#[serde(rename_all = "UPPERCASE")]
enum Kind {
    Schema,
    Table,
    Sequence,
}

impl Kind {
    fn keyword(self) -> &'static str {
        match self {
            Self::Schema => "SCHEMA",
            Self::Table => "TABLE",
            Self::Sequence => "SEQUENCE",
        }
    }

    fn wanted(self, writes: bool) -> Privileges {
        privileges(match (self, writes) {
            (Self::Schema, _) | (Self::Sequence, true) => &["USAGE"],
            (Self::Table, true) => &["SELECT", "INSERT", "UPDATE", "DELETE"],
            (Self::Table, false) => &["SELECT"],
            (Self::Sequence, false) => &[],
        })
    }

    fn writes(self) -> Privileges {
        privileges(match self {
            Self::Schema => &[],
            Self::Table => &["INSERT", "UPDATE", "DELETE", "TRUNCATE"],
            Self::Sequence => &["USAGE", "UPDATE"],
        })
    }
}

fn privileges(names: &[&str]) -> Privileges {
    names.iter().map(|&name| name.to_owned()).collect()
}

#[derive(Deserialize)]
struct Object {
    oid: u32,
    kind: Kind,
    /// The object's name, as SQL reads it.
    name: String,
    schema: String,
    held: Privileges,
    writes_columns: bool,
    /// It is a view that shows rows which row security hides in its tables.
    skips_row_security: bool,
    /// The object's partitions, children, views and sequences.
    dependents: Vec<u32>,
    was_never_granted: bool,
    #[serde(skip)]
    given: Privileges,
}

#[derive(Default)]
pub(super) struct Granted {
    /// Those on which the role had nothing before.
    pub new_tables: Vec<String>,
    /// Those that are not granted, because they skip row security.
    pub closed_views: Vec<String>,
    /// Those that skip it too, and were granted earlier.
    pub open_views: Vec<String>,
    /// The privileges that were asked for, and stay revoked.
    pub left_out: Vec<String>,
}

pub(super) struct Grants {
    objects: Vec<Object>,
    role: String,
}

impl Grants {
    /// `role` is quoted.
    pub async fn read(installer: &mut Installer<'_>, role: String) -> Result<Self> {
        let query = include_str!("objects.sql");
        let rows = installer.run_with(query, &[&role]).await?.rows;
        let objects = rows.iter().flatten().flatten();
        Ok(Self {
            objects: objects
                .map(|object| serde_json::from_str(object))
                .collect::<Result<_, _>>()?,
            role,
        })
    }

    pub fn apply_notes(&mut self, notes: &Notes) {
        let key = |oid: u32, name: &str| match notes.oids_hold {
            true => (oid, String::new()),
            false => (0, name.to_owned()),
        };
        let noted = notes.given.iter();
        let mut noted: HashMap<_, _> = noted
            .map(|(noted, given)| (key(noted.oid, &noted.name), given))
            .collect();
        for object in &mut self.objects {
            let given = noted.remove(&key(object.oid, &object.name));
            let given = given.or_else(|| notes.revoked.get(&object.name));
            object.given = given.cloned().unwrap_or_default();
        }
        // A name that has gone may belong to a revoked table that now looks new.
        if !notes.oids_hold && !noted.is_empty() {
            let unknown = self.objects.iter_mut().filter(|it| it.given.is_empty());
            unknown
                .filter(|object| object.held.is_empty())
                .for_each(|object| object.given = object.kind.wanted(false));
        }
    }

    /// Where an earlier run left no notes on the role, whatever may have been revoked counts as given.
    pub fn assume_given(&mut self, options: &Options) {
        let has_writes = |object: &Object| !object.held.is_disjoint(&object.kind.writes());
        let wrote = self
            .objects
            .iter()
            .any(|it| it.writes_columns || has_writes(it));
        let used = self.objects.iter().filter(|it| !it.held.is_empty());
        let mut schemas: HashSet<_> = used.map(|object| object.schema.clone()).collect();
        schemas.extend(options.schema.iter().cloned());
        for object in &mut self.objects {
            if schemas.contains(&object.schema) && !object.was_never_granted {
                object.given = object.kind.wanted(wrote);
            }
        }
    }

    /// Grants and revokes as `options` ask.
    pub async fn apply(
        self,
        installer: &mut Installer<'_>,
        options: &Options,
        notes: &mut Notes,
    ) -> Result<Granted> {
        for schema in &options.schema {
            ensure!(
                !schema.starts_with("pg_") && schema != "information_schema",
                "schema {schema:?} is the system's; name one that holds your tables"
            );
            ensure!(
                self.objects.iter().any(|object| object.schema == *schema),
                "schema {schema:?} does not exist; create it, or name another with --schema"
            );
        }
        let closed = self.closed();
        let is_closed = |object: &Object, privilege: &str| {
            let mut causes = [privilege, "SELECT"].into_iter();
            object.kind != Kind::Schema
                && causes.any(|it| closed.contains(&(object.oid, it.into())))
        };
        let (mut commands, mut report) = (BTreeMap::<_, Vec<_>>::new(), Granted::default());
        notes.given.clear();
        for object in &self.objects {
            let (kind, name) = (object.kind, &object.name);
            let mut given = &object.given | &object.held;
            notes.revoked.remove(name);
            let revoked = &object.given - &object.held;
            if !revoked.is_empty() {
                notes.revoked.insert(name.clone(), revoked);
            }
            let is_wanted = options.schema.contains(&object.schema);
            if is_wanted && object.skips_row_security {
                match object.held.is_empty() {
                    true => report.closed_views.push(name.clone()),
                    false => report.open_views.push(name.clone()),
                }
            }
            if is_wanted && !object.skips_row_security {
                let lacking = &kind.wanted(options.allow_writes) - &object.held;
                let (refused, granted): (Privileges, Privileges) = (lacking.into_iter())
                    .partition(|it| given.contains(it) || is_closed(object, it));
                if !refused.is_empty() {
                    report
                        .left_out
                        .push(format!("{} on {name}", list(&refused)));
                }
                // A new partition stays closed once it is detached.
                if given.is_empty() {
                    given.extend(refused);
                }
                if kind == Kind::Table && object.held.is_empty() && !granted.is_empty() {
                    report.new_tables.push(name.clone());
                }
                if !granted.is_empty() {
                    let command = ("GRANT", list(&granted), kind, "TO");
                    commands.entry(command).or_default().push(name.as_str());
                    given.extend(granted);
                }
            }
            let writes = &object.held & &kind.writes();
            if !options.allow_writes && (object.writes_columns || !writes.is_empty()) {
                let command = ("REVOKE", list(&kind.writes()), kind, "FROM");
                commands.entry(command).or_default().push(name.as_str());
                given = &given - &writes;
            }
            if !given.is_empty() {
                let (oid, name) = (object.oid, name.clone());
                notes.given.push((Noted { oid, name }, given));
            }
        }
        for ((verb, privileges, kind, preposition), names) in commands {
            for names in names.chunks(NAMES_AT_A_TIME) {
                let (kind, names, role) = (kind.keyword(), names.join(", "), &self.role);
                let command = format!("{verb} {privileges} ON {kind} {names} {preposition} {role}");
                installer.run(&command).await?;
            }
        }
        Ok(report)
    }

    /// Each revoked privilege, on its relation and on all that lead to the same rows.
    fn closed(&self) -> HashSet<(u32, String)> {
        let relations = self.objects.iter().filter(|it| it.kind != Kind::Schema);
        let by_oid: HashMap<_, _> = relations.map(|object| (object.oid, object)).collect();
        let mut waiting = Vec::new();
        for object in by_oid.values() {
            let revoked = object.given.difference(&object.held);
            waiting.extend(revoked.map(|privilege| (object.oid, privilege.clone())));
        }
        let mut closed = HashSet::new();
        while let Some((oid, privilege)) = waiting.pop() {
            if closed.insert((oid, privilege.clone()))
                && let Some(object) = by_oid.get(&oid)
            {
                waiting.extend(object.dependents.iter().map(|&it| (it, privilege.clone())));
            }
        }
        closed
    }
}

fn list(privileges: &Privileges) -> String {
    Vec::from_iter(privileges.iter().map(String::as_str)).join(", ")
}
