//! Holds what the clients were told against what the database has.

use std::collections::{HashMap, HashSet};

use super::POT_SIZE;
use super::clients::{Job, hash_of_write};
use super::tally::{Event, Tally};
use crate::harness::*;

/// A broken promise, with the name of the call, the pot or the request.
#[derive(Debug, PartialEq)]
pub enum Breach {
    /// By its position in the tally.
    Lost(usize),
    Repeated(String),
    WrittenWithoutRecord(String),
    Overspent(String),
    RefusedWithinBudget(String),
    UsedTwice(String),
    UsedWithoutApproval(String),
    WrongAnswer(String),
    BrokenChain,
}

struct Row {
    log_id: String,
    decision: String,
    tool: String,
    /// The pot, or the request.
    subject: String,
}

/// What one snapshot of the database holds.
struct Stored {
    /// The log's decisions, by the call's name or hash.
    decisions: HashMap<String, Vec<Row>>,
    approved: HashSet<String>,
    entries: HashSet<String>,
    is_chained: bool,
}

pub fn breaches(db: &Db, tally: &Tally) -> Vec<Breach> {
    let stored = Stored::read(db);
    let mut breaches = Vec::from_iter((!stored.is_chained).then_some(Breach::BrokenChain));
    breaches.extend(in_records(&stored, tally));
    breaches.extend(in_budgets(&stored, tally));
    breaches.extend(in_approvals(&stored));
    let wrong = tally.answers().filter(|answer| match answer.job {
        Job::Spend | Job::UseApproval => false,
        job => answer.is_allowed() == (job == Job::AskInVain),
    });
    breaches.extend(wrong.map(|answer| Breach::WrongAnswer(answer.name.clone())));
    breaches
}

fn in_records(stored: &Stored, tally: &Tally) -> Vec<Breach> {
    let is_kept = |event: &Event| match event {
        Event::Decided(answer) => stored
            .rows(&answer.name)
            .any(|row| row.log_id == answer.log_id && row.decision == answer.decision),
        Event::Approved(request) => stored.approved.contains(request),
        Event::Wrote(name) => stored.entries.contains(name),
        Event::Failed(_) => true,
    };
    let lost = tally.since(0).enumerate();
    let lost = lost.filter(|(_, event)| !is_kept(event));
    let repeated = stored.decisions.iter().filter(|(_, rows)| rows.len() > 1);
    let unrecorded = stored.entries.iter().filter(|name| {
        let mut rows = stored.rows(&hash_of_write(name));
        !rows.any(|row| row.decision == "allow")
    });
    lost.map(|(position, _)| Breach::Lost(position))
        .chain(repeated.map(|(name, _)| Breach::Repeated(name.clone())))
        .chain(unrecorded.cloned().map(Breach::WrittenWithoutRecord))
        .collect()
}

/// The log has every answer that is not reported as lost, and those that nobody heard too.
fn in_budgets(stored: &Stored, tally: &Tally) -> Vec<Breach> {
    let spent = stored.allowed("spend");
    let overspent = spent.iter().filter(|(_, calls)| **calls > POT_SIZE);
    let refusals = tally.answers();
    let refused_early = refusals
        .filter(|answer| answer.job == Job::Spend && !answer.is_allowed())
        .filter_map(|answer| answer.subject.clone())
        .filter(|pot| spent.get(pot).is_none_or(|&calls| calls < POT_SIZE));
    overspent
        .map(|(pot, _)| Breach::Overspent(pot.clone()))
        .chain(refused_early.map(Breach::RefusedWithinBudget))
        .collect()
}

fn in_approvals(stored: &Stored) -> Vec<Breach> {
    let breach = |(request, uses)| match uses {
        2.. => Some(Breach::UsedTwice(request)),
        _ if !stored.approved.contains(&request) => Some(Breach::UsedWithoutApproval(request)),
        _ => None,
    };
    let uses = stored.allowed("refund").into_iter();
    uses.filter_map(breach).collect()
}

impl Stored {
    fn read(db: &Db) -> Self {
        let mut superuser = db.superuser();
        superuser.run("BEGIN ISOLATION LEVEL REPEATABLE READ");
        let mut decisions = HashMap::<_, Vec<_>>::new();
        let query = "SELECT coalesce(session_id, input_hash), log_id::text, decision, tool_name,
                            coalesce(details ->> 'request_id', details ->> 'resource_id')
                     FROM pg_policy.audit_logs WHERE kind = 'decision'";
        for row in superuser.client.query(query, &[]).unwrap() {
            decisions.entry(row.get(0)).or_default().push(Row {
                log_id: row.get(1),
                decision: row.get(2),
                tool: row.get(3),
                subject: row.get(4),
            });
        }
        let approved =
            "SELECT request_id::text FROM pg_policy.access_requests WHERE status = 'approved'";
        Self {
            decisions,
            approved: HashSet::from_iter(superuser.column(approved)),
            entries: HashSet::from_iter(superuser.column("SELECT name FROM entries")),
            is_chained: superuser.json("pg_policy.verify_audit()")["ok"] == true,
        }
    }

    fn rows(&self, name: &str) -> impl Iterator<Item = &Row> + use<'_> {
        self.decisions.get(name).into_iter().flatten()
    }

    /// How many calls of a tool were allowed, by pot or by request.
    fn allowed(&self, tool: &str) -> HashMap<String, usize> {
        let mut counts = HashMap::new();
        for row in self.decisions.values().flatten() {
            if row.tool == tool && row.decision == "allow" {
                *counts.entry(row.subject.clone()).or_default() += 1;
            }
        }
        counts
    }
}
