//! What a statement has touched beyond what was foreseen, in the form that `settle` takes.

use model::ANY_RELATION;
use pgclient::error::{Error, Result};
use pgclient::{Reply, Session, Step};
use serde::{Deserialize, Serialize};

use super::counting::Change;
use super::enforced::Allowed;
use super::inspection::Parts;
use super::reach::Start;
use super::written::Entries;
use super::{Data, NO_JIT, SET_SAFE_PATH};
use crate::json;
use crate::policy::Failure;

const TOUCHED: &str = concat!(include_str!("code.sql"), include_str!("touched.sql"));

/// A statement's own result, which must not be shown until `touched` is allowed.
pub struct Observed {
    pub result: Result<Reply>,
    pub touched: json::Object,
}

/// The parameter of `touched.sql`. The numbers are oids.
#[derive(Default, Serialize)]
struct Seen<'a> {
    read: Vec<u32>,
    scanned: Vec<u32>,
    written: Vec<u32>,
    sequences: Vec<u32>,
    targets: Vec<&'a str>,
    #[serde(flatten)]
    start: Start<'a>,
    has_failed: bool,
    has_lost_locks: bool,
}

#[derive(Deserialize)]
struct Completed {
    has_unknown: bool,
    relations: Vec<Relation>,
}

#[derive(Deserialize)]
struct Relation {
    name: String,
    role: Role,
    parents: Vec<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "lowercase")]
enum Role {
    Read,
    Written,
    Sequence,
}

impl Observed {
    /// Adds what was read to the `entries` of what was written, and names their parents.
    pub(super) async fn complete(
        session: &mut Session,
        allowed: &Allowed<'_>,
        result: Result<Reply>,
        changes: &[Change<'_>],
        mut entries: Entries,
    ) -> Result<Self> {
        let is_written = |change: &&Change<'_>| {
            change.kind != 'S' && change.is_written() || entries.contains_key(change.name)
        };
        let mut seen = Seen {
            written: changes.iter().filter(is_written).map(|it| it.oid).collect(),
            has_failed: result.is_err(),
            ..Seen::default()
        };
        seen.add_reads(changes, allowed);
        if !seen.is_empty() {
            let parameter = json::text(&seen);
            let parameters = [Some(&*parameter)];
            let complete = Step::new(TOUCHED).with(&parameters);
            let completed = session.run(&[SET_SAFE_PATH, NO_JIT, complete]).await?[2].json()?;
            add_completed(&mut entries, completed, allowed.inspection);
        }
        let touched = entries
            .into_iter()
            .map(|(name, entry)| (name, json::raw(&entry)))
            .collect();
        Ok(Self { result, touched })
    }
}

fn add_completed(entries: &mut Entries, completed: Completed, inspection: &Parts) {
    let (read, listed) = (inspection.relations_read(), inspection.relations());
    for relation in completed.relations {
        let name = relation.name;
        let entry = match relation.role {
            Role::Written => match entries.get_mut(&name) {
                Some(entry) => entry,
                None => continue,
            },
            Role::Read if !read.contains(&*name) => {
                let entry = entries.entry(name).or_default();
                entry.read = true;
                entry
            }
            Role::Sequence if !listed.contains(&*name) => {
                let entry = entries.entry(name).or_default();
                entry.sequence = true;
                entry
            }
            _ => continue,
        };
        entry.parents = Some(relation.parents);
    }
    if completed.has_unknown && !read.contains(ANY_RELATION) {
        entries.entry(ANY_RELATION.into()).or_default().read = true;
    }
}

impl Data {
    /// What to report of a statement that failed after it had read more than was foreseen.
    pub(super) async fn settle_error(
        &self,
        allowed: &Allowed<'_>,
        error: Error,
        touched: &json::Object,
    ) -> Failure {
        match self.policy.settle(allowed.decision, touched).await {
            // It was charged nothing, and has its outcome already.
            Ok(settled) if settled.allowed && allowed.is_dry_run => error.into(),
            Ok(settled) => {
                let failure = settled.terms().err().unwrap_or(error.into());
                let (decision, status) = (allowed.decision, failure.status());
                match (settled.allowed, allowed.inspection.read_only) {
                    (true, true) => self.policy.log_outcome(decision, status).await,
                    (true, false) => self.policy.settle_failure(decision, status).await,
                    (false, _) => {}
                }
                failure
            }
            Err(error) => error.into(),
        }
    }
}

impl<'a> Seen<'a> {
    fn add_reads(&mut self, changes: &[Change<'_>], allowed: &Allowed<'a>) {
        let inspection = allowed.inspection;
        let (read, listed) = (inspection.relations_read(), inspection.relations());
        // An EXPLAIN of any relation at all has been allowed, and it locks what it plans.
        if inspection.statement_type == "EXPLAIN" && read.contains(ANY_RELATION) {
            return;
        }
        for change in changes.iter().filter(|it| !read.contains(it.name)) {
            // A write through a view has no count of its own, yet a rule on the view must cover it.
            let is_new_view = change.kind == 'v' && !listed.contains(change.name);
            if change.has_lock("AccessShareLock") || is_new_view {
                self.read.push(change.oid);
            } else if change.kind == 'S' && change.is_written() {
                self.sequences.push(change.oid);
            } else if change.is_scanned {
                self.scanned.push(change.oid);
            }
        }
        self.has_lost_locks = changes.iter().any(Change::has_lost_its_lock);
        self.start = Start::of(allowed);
        // A trigger may fail before its table's counters have moved.
        if self.has_failed && !inspection.read_only {
            self.targets = listed.into_iter().collect();
        }
    }

    fn is_empty(&self) -> bool {
        [&self.read, &self.scanned, &self.written, &self.sequences]
            .iter()
            .all(|oids| oids.is_empty())
            && self.targets.is_empty()
            && self.start.functions.is_empty()
            && self.start.code.is_none()
    }
}
