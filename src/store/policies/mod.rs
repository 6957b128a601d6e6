//! The stored policies and their history.

mod masks;
mod vetting;

use std::collections::{HashMap, HashSet};
use std::time::Duration;

use crate::error::{Error, Result};
use crate::pg::lock::{self, Subject};
use crate::pg::{Cached, Row, Table, Timestamp, process, role, sql};

pub fn parse(text: &str) -> Result<apl::Document> {
    Ok(apl::parse_cancellable(
        text,
        &process::check_for_interrupts,
    )?)
}

pub fn parse_one(text: &str) -> Result<apl::Policy> {
    let [policy] = <[_; 1]>::try_from(parse(text)?.policies).map_err(|found| {
        Error::bad_policy(format!("expected one policy, found {}", found.len()))
            .hint("Start a policy with permit, forbid, require_approval, guide or mask. To store several, use load_policies.")
    })?;
    Ok(policy)
}

/// A row of `policies`, whose text is known to parse.
#[derive(PartialEq)]
pub struct Stored {
    pub name: String,
    pub set_name: Option<String>,
    pub apl: String,
    pub description: Option<String>,
    pub priority: i32,
    pub enabled: bool,
}

impl Stored {
    fn read(row: Row<'_>) -> Result<Self> {
        Ok(Self {
            name: row.get(0)?,
            set_name: row.get(1)?,
            apl: row.get(2)?,
            description: row.get(3)?,
            priority: row.get(4)?,
            enabled: row.get(5)?,
        })
    }
}

/// What a change did. If it did nothing, the version is the one there was before.
pub struct Revision {
    pub version: i64,
    pub stored: Vec<String>,
    pub dropped: Vec<String>,
}

impl Revision {
    pub fn is_empty(&self) -> bool {
        self.stored.is_empty() && self.dropped.is_empty()
    }
}

/// Stores one policy. If it is there already, it stays in its set.
pub fn upsert(mut policy: Stored) -> Result<Revision> {
    let old = lock_and_find(None, vec![policy.name.clone()])?.pop();
    policy.set_name = old.as_ref().and_then(|old| old.set_name.clone());
    vetting::check(&policy, old.as_ref())?;
    revise(
        if old.as_ref() == Some(&policy) {
            vec![]
        } else {
            vec![policy]
        },
        vec![],
    )
}

pub fn remove(name: &str) -> Result<Revision> {
    let old = lock_and_find(None, vec![name.to_owned()])?;
    revise(vec![], old.into_iter().map(|old| old.name).collect())
}

/// Makes `policies` the whole of a set.
pub fn replace_set(set_name: &str, policies: Vec<Stored>) -> Result<Revision> {
    let names: HashSet<_> = policies.iter().map(|policy| policy.name.clone()).collect();
    let old = lock_and_find(Some(set_name), names.iter().cloned().collect())?;
    if let Some(taken) = old
        .iter()
        .find(|old| old.set_name.as_deref() != Some(set_name))
    {
        let place = taken
            .set_name
            .as_ref()
            .map_or("outside any set".into(), |set| format!("in set {set:?}"));
        return Err(Error::bad_argument(format!(
            "a policy named {:?} already exists {place}",
            taken.name
        ))
        .hint("Rename one of the two, or remove the other first."));
    }
    replace(&old, policies, &names)
}

/// Puts `policies`, which have these names, in the place of `old`.
fn replace(old: &[Stored], mut policies: Vec<Stored>, names: &HashSet<String>) -> Result<Revision> {
    let dropped = old
        .iter()
        .map(|old| old.name.clone())
        .filter(|name| !names.contains(name))
        .collect();
    let old: HashMap<_, _> = old.iter().map(|old| (&old.name, old)).collect();
    policies.retain(|policy| old.get(&policy.name) != Some(&policy));
    for policy in &policies {
        vetting::check(policy, old.get(&policy.name).copied())?;
    }
    revise(policies, dropped)
}

/// Makes every policy what it was at `version`, in a new version. At 0 there were none.
pub fn restore(version: i64) -> Result<Revision> {
    lock::until_commit(Subject::Policies);
    let latest = latest_version()?;
    if !(0..=latest).contains(&version) {
        return Err(
            Error::bad_argument(format!("there is no policy version {version}")).hint(format!(
                "The versions are 0, which has no policies, to {latest}."
            )),
        );
    }
    let policies = sql::query(
        "SELECT * FROM (
             SELECT DISTINCT ON (name) name, set_name, apl, description, priority, enabled
             FROM pg_policy.policy_history WHERE version <= $1 ORDER BY name, version DESC
         ) AS last WHERE apl IS NOT NULL",
        &[&version],
        Stored::read,
    )?;
    let old = sql::query(
        "SELECT name, set_name, apl, description, priority, enabled FROM pg_policy.policies",
        &[],
        Stored::read,
    )?;
    for policy in &policies {
        parse_one(&policy.apl)
            .map_err(|error| error.within(format!("policy {:?}", policy.name)))?;
    }
    let names = policies.iter().map(|policy| policy.name.clone()).collect();
    replace(&old, policies, &names)
}

/// The versions of a policy that were replaced within the last `window`, the newest first.
pub fn earlier_versions(name: &str, window: Duration) -> Result<Vec<apl::Policy>> {
    // A change is dated from the start of its transaction, which may have committed much later.
    let since = Timestamp::now() - window - Duration::from_hours(24);
    let mut versions = Vec::new();
    sql::for_each(
        "SELECT apl FROM (
             SELECT version, apl, lead(changed_at) OVER (ORDER BY version) AS replaced_at
             FROM pg_policy.policy_history WHERE name = $1
         ) AS versions WHERE apl IS NOT NULL AND replaced_at > $2 ORDER BY version DESC",
        &[&name, &since],
        |row| parse_one(row.get(0)?).map(|version| versions.push(version)),
    )?;
    Ok(versions)
}

/// The longest window of any stored budget, enabled or not.
pub fn longest_window() -> Result<Duration> {
    thread_local! {
        static CACHE: Cached<Duration> = Cached::new(&[Table(c"policies")]);
    }
    let read = || {
        let mut longest = Duration::ZERO;
        let query = "SELECT apl FROM pg_policy.policies WHERE apl ILIKE '%temporal%'";
        sql::for_each(query, &[], |row| {
            // A policy that does not parse stops every call, and must not stop the clean-up too.
            let budgets = parse_one(row.get(0)?).into_iter().flat_map(|it| it.budgets);
            longest = budgets.fold(longest, |longest, budget| longest.max(budget.window));
            Ok(())
        })?;
        Ok(longest)
    };
    CACHE.with(|cache| cache.get(read)).map(|longest| *longest)
}

pub fn texts_of_set(set_name: &str) -> Result<Vec<String>> {
    let query = "SELECT apl FROM pg_policy.policies WHERE set_name = $1 ORDER BY name";
    sql::query(query, &[&set_name], |row| row.get(0))
}

pub fn set_exists(set_name: &str) -> Result<bool> {
    let query = "SELECT FROM pg_policy.policies WHERE set_name = $1 LIMIT 1";
    Ok(sql::query_first(query, &[&set_name], |_| Ok(()))?.is_some())
}

/// Changes take turns, so that versions have no gaps and follow the order of commits.
fn lock_and_find(set_name: Option<&str>, names: Vec<String>) -> Result<Vec<Stored>> {
    lock::until_commit(Subject::Policies);
    sql::query(
        "SELECT name, set_name, apl, description, priority, enabled FROM pg_policy.policies
         WHERE set_name = $1 OR name = ANY ($2)",
        &[&set_name, &names],
        Stored::read,
    )
}

fn latest_version() -> Result<i64> {
    let query = "SELECT max(version) FROM pg_policy.policy_history";
    let latest = sql::query_first(query, &[], |row| row.get::<Option<i64>>(0))?;
    Ok(latest.flatten().unwrap_or(0))
}

fn revise(policies: Vec<Stored>, dropped: Vec<String>) -> Result<Revision> {
    let stored = policies.iter().map(|policy| policy.name.clone()).collect();
    let mut revision = Revision {
        version: latest_version()?,
        stored,
        dropped,
    };
    if revision.is_empty() {
        return Ok(revision);
    }
    revision.version += 1;
    let touched = [revision.stored.as_slice(), &revision.dropped].concat();
    // This statement is also the one that invalidates the caches, and that READ ONLY refuses.
    sql::execute(
        "DELETE FROM pg_policy.policies WHERE name = ANY ($1)",
        &[&touched],
    );
    Table(c"policies").insert(|insert| {
        for new in &policies {
            insert(&[
                &new.name,
                &new.set_name,
                &new.apl,
                &new.description,
                &new.priority,
                &new.enabled,
            ]);
        }
    });
    sql::execute(
        "INSERT INTO pg_policy.policy_history
             (version, name, set_name, apl, description, priority, enabled, changed_at, changed_by)
         SELECT $1, name, set_name, apl, description, priority, enabled, now(), $3
         FROM unnest($2) AS touched (name) LEFT JOIN pg_policy.policies USING (name)",
        &[&revision.version, &touched, &role::current()],
    );
    Ok(revision)
}
