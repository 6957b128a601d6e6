//! What a statement has touched beyond what was foreseen, in the form that `settle` takes.

use std::collections::{BTreeMap, HashSet};
use std::ops::Not;

use pgclient::error::{Error, Result};
use pgclient::{Reply, Session, Step};
use serde::{Deserialize, Serialize};

use super::counting::{Change, Snapshot};
use super::enforced::Allowed;
use super::inspection::Parts;
use super::{Data, NO_JIT, PIN_PATH};
use crate::json;
use crate::policy::Failure;

/// Set before a statement, so that its counters can still be read if it fails.
pub const SAVEPOINT: Step = Step::new("SAVEPOINT statement");
/// A parallel worker has locks and counters of its own.
pub const NO_WORKERS: Step = Step::new("SET LOCAL max_parallel_workers_per_gather = 0");

const ANY_RELATION: &str = "*";
/// The commands whose tag ends in a count of the rows that they wrote.
const COUNTING_COMMANDS: [&str; 5] = ["INSERT", "UPDATE", "DELETE", "MERGE", "COPY"];

/// A statement's own result, which must not be shown until `touched` is allowed.
pub struct Observed {
    pub result: Result<Reply>,
    pub touched: json::Object,
}

#[derive(Default, Serialize)]
struct Entry {
    #[serde(flatten)]
    by_type: BTreeMap<&'static str, u64>,
    /// Of a type that the extension works out.
    #[serde(skip_serializing_if = "Option::is_none")]
    rows: Option<u64>,
    #[serde(skip_serializing_if = "Not::not")]
    at_least: bool,
    #[serde(skip_serializing_if = "Not::not")]
    read: bool,
    #[serde(skip_serializing_if = "Not::not")]
    altered: bool,
    #[serde(skip_serializing_if = "Not::not")]
    sequence: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    parents: Option<Vec<String>>,
}

type Entries = BTreeMap<String, Entry>;

/// The parameter of `touched.sql`. The numbers are oids.
#[derive(Default, Serialize)]
struct Seen<'a> {
    read: Vec<u32>,
    scanned: Vec<u32>,
    written: Vec<u32>,
    sequences: Vec<u32>,
    targets: Vec<&'a str>,
    functions: Vec<&'a str>,
    code: Option<&'a str>,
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

impl Data {
    /// `attempt` is the statement's reply with a later snapshot, or its error.
    pub(super) async fn observe(
        &self,
        session: &mut Session,
        allowed: &Allowed<'_>,
        before: &Snapshot,
        attempt: Result<(Reply, Snapshot)>,
    ) -> Result<Observed> {
        let (result, after) = match attempt {
            Ok((reply, after)) => (Ok(reply), after),
            // An error can quote what a function has read.
            Err(error)
                if self.is_managed() && session.is_in_transaction() && !session.is_busy() =>
            {
                let undo = [Step::new("ROLLBACK TO statement")];
                (Err(error), Snapshot::take_after(session, &undo).await?.1)
            }
            Err(error) => return Err(error),
        };
        let (inspection, changes) = (allowed.inspection, after.changes_since(before));
        let mut entries = Entries::new();
        if let (Ok(reply), false) = (&result, inspection.read_only) {
            add_writes(&mut entries, &changes, inspection);
            add_own_count(&mut entries, reply, inspection);
            if inspection.may_run_hidden_ddl() && after.has_dropped_since(before) {
                entries.entry(ANY_RELATION.into()).or_default().at_least = true;
            }
        }
        let is_written = |change: &&Change<'_>| {
            change.kind != 'S' && change.is_written() || entries.contains_key(change.name)
        };
        let mut seen = Seen {
            written: changes.iter().filter(is_written).map(|it| it.oid).collect(),
            has_failed: result.is_err(),
            ..Seen::default()
        };
        // A bound role's reads have been judged by its server, column by column.
        if self.is_managed() {
            seen.add_reads(&changes, allowed);
        }
        if !seen.is_empty() {
            let parameter = json::text(&seen);
            let parameters = [Some(&*parameter)];
            let complete = Step::new(include_str!("touched.sql")).with(&parameters);
            let completed = session.run(&[PIN_PATH, NO_JIT, complete]).await?[2].json()?;
            self.add_completed(&mut entries, completed, inspection);
        }
        let touched = entries
            .into_iter()
            .map(|(name, entry)| (name, json::raw(&entry)))
            .collect();
        Ok(Observed { result, touched })
    }

    fn add_completed(&self, entries: &mut Entries, completed: Completed, inspection: &Parts) {
        let (read, listed) = (inspection.relations_read(), inspection.relations());
        for relation in completed.relations {
            let name = relation.name;
            let entry = match relation.role {
                Role::Written => match entries.get_mut(&name) {
                    Some(entry) => entry,
                    None => continue,
                },
                Role::Read if self.is_managed() && !read.contains(&*name) => {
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
        if self.is_managed() && completed.has_unknown && !read.contains(ANY_RELATION) {
            entries.entry(ANY_RELATION.into()).or_default().read = true;
        }
    }

    /// What to report of a statement that failed after it had read more than was foreseen.
    pub(super) async fn settle_error(
        &self,
        allowed: &Allowed<'_>,
        error: Error,
        touched: &json::Object,
    ) -> Failure {
        match self.policy.settle(allowed.decision, touched).await {
            Ok(settled) => {
                let failure = settled.terms().err().unwrap_or(error.into());
                if settled.allowed {
                    self.policy
                        .log_outcome(allowed.decision, failure.status())
                        .await;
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
        let functions = inspection.functions.iter().map(String::as_str);
        self.functions = functions
            .filter(|name| !name.starts_with("pg_catalog."))
            .collect();
        self.code = matches!(&*inspection.statement_type, "DO" | "CALL").then_some(allowed.sql);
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
            && self.functions.is_empty()
            && self.code.is_none()
    }
}

fn add_writes(entries: &mut Entries, changes: &[Change<'_>], inspection: &Parts) {
    for change in changes {
        let mut entry = Entry {
            by_type: change.rows.clone(),
            // Nothing here counts what a foreign server writes.
            at_least: change.kind == 'f' && change.is_written(),
            ..Entry::default()
        };
        // A TRUNCATE was judged on bare names, without their partitions and parents.
        let may_truncate =
            inspection.may_run_hidden_ddl() || inspection.statement_type == "TRUNCATE";
        if may_truncate && !change.is_new {
            match change.replaced_rows {
                // TRUNCATE ... RESTART IDENTITY gives the table's own sequences new files too.
                Some(_) if change.kind == 'S' && inspection.statement_type == "TRUNCATE" => {}
                Some(rows) => {
                    entry.by_type.insert("TRUNCATE", rows.max(1).unsigned_abs());
                    entry.at_least |= rows <= 0;
                }
                None => entry.altered = change.has_lock("AccessExclusiveLock"),
            }
        }
        if !entry.by_type.is_empty() || entry.at_least || entry.altered {
            entries.insert(change.name.to_owned(), entry);
        }
    }
}

/// The command's own count is a floor, as for a foreign table or a view with a trigger.
fn add_own_count(entries: &mut Entries, reply: &Reply, inspection: &Parts) {
    let (command, reported) = match (reply.command(), &*inspection.statement_type) {
        // Nothing counts the rows that these remove, so the estimate stands.
        (_, command @ ("TRUNCATE" | "DROP")) => (command, inspection.rows),
        ((command, reported), _) if COUNTING_COMMANDS.contains(&command) => (command, reported),
        _ => return,
    };
    let own: HashSet<_> = inspection.relations_of(&[command]);
    let counted: u64 = entries
        .values()
        .flat_map(|entry| entry.by_type.values())
        .sum();
    let uncounted = |name: &&str| entries.get(*name).is_some_and(|entry| entry.at_least);
    let foreign = own.iter().copied().filter(uncounted).min();
    // Rows that triggers wrote elsewhere do not stand in for those of a foreign table.
    let counted = match foreign {
        Some(_) => own
            .iter()
            .filter_map(|name| entries.get(*name))
            .flat_map(|entry| entry.by_type.values())
            .sum(),
        None => counted,
    };
    let missing = reported.unwrap_or(0).saturating_sub(counted);
    if let Some(target) = foreign.or(own.iter().copied().min())
        && missing > 0
    {
        entries.entry(target.to_owned()).or_default().rows = Some(missing);
    }
}
