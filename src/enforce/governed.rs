//! One statement of a bound role, from its decision to its outcome.

use std::cell::{Cell, RefCell};
use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;
use std::time::Duration;

use model::Counts;

use super::actor::{self, Subject};
use super::{last_decision, sequences};
use crate::decide::{Decision, Statement};
use crate::error::{Error, Result};
use crate::inspect::{Effects, Inspection};
use crate::limits;
use crate::pg::catalog::{self, Relation};
use crate::pg::hooks::{self, RowFate};
use crate::pg::tree::{self, Access};
use crate::store::bindings::Binding;

pub struct Governed {
    statement: RefCell<Statement>,
    pub effects: Effects,
    /// What nested queries have used and been allowed, so that a loop pays only once.
    seen: RefCell<BTreeSet<Access>>,
    counts: RefCell<Counts>,
    names: RefCell<BTreeMap<Relation, String>>,
    /// The statement has done something since it was last decided on its count.
    is_unsettled: Cell<bool>,
    /// Kept, because a handler may have caught it.
    refusal: RefCell<Option<Error>>,
    has_failed: Cell<bool>,
    max_rows: Cell<Option<u64>>,
    result_rows: Cell<u64>,
    pub timeout: Option<Duration>,
}

impl Governed {
    /// Decides the statement, and fails unless it is allowed.
    pub fn admit(binding: &Binding, mut subject: Subject, effects: Effects) -> Result<Rc<Self>> {
        let (text, inspection) = (&subject.text, &mut subject.inspection);
        inspection.complete();
        inspection.statements = 1;
        inspection.database = catalog::database_name();
        inspection.fingerprint = match tree::fingerprint(text) {
            Err(error) if error.is_interruption() => return Err(error),
            scanned => scanned.ok(),
        };
        // Denied rather than failed, so that log_only still lets it through.
        if text.len() > limits::INPUT_BYTES {
            inspection.error = Some(limits::too_large("its text", limits::INPUT_BYTES).to_string());
        }
        last_decision::forget();
        let mut statement = actor::statement(binding, subject)?;
        let decision = statement.evaluate()?;
        let (verdict, max_rows, timeout) = (
            decision.enforce(),
            decision.cap("max_rows"),
            decision.cap("timeout_ms"),
        );
        last_decision::set(decision);
        verdict?;
        hide_unreadable_rows(&statement)?;
        Ok(Rc::new(Self {
            is_unsettled: Cell::new(!statement.inspection.read_only),
            statement: RefCell::new(statement),
            effects,
            seen: RefCell::default(),
            counts: RefCell::default(),
            names: RefCell::default(),
            refusal: RefCell::default(),
            has_failed: Cell::new(false),
            max_rows: Cell::new(max_rows),
            result_rows: Cell::new(0),
            timeout: timeout.map(Duration::from_millis),
        }))
    }

    pub fn read<T>(&self, read: impl FnOnce(&Statement) -> T) -> T {
        read(&self.statement.borrow())
    }

    pub fn inspect<T>(&self, read: impl FnOnce(&Inspection) -> T) -> T {
        self.read(|statement| read(&statement.inspection))
    }

    /// False if its nested queries have already been allowed this.
    pub fn is_new(&self, access: &Access) -> bool {
        self.seen.borrow_mut().insert(access.clone())
    }

    /// Adds what nested code is about to do, and fails unless the whole is still allowed.
    pub fn extend(&self, more: Inspection) -> Result<()> {
        self.check_not_refused()?;
        let mut statement = self.statement.borrow_mut();
        if !statement.inspection.extend(more) {
            return Ok(());
        }
        statement.needs_no_policy = false;
        self.is_unsettled
            .set(self.is_unsettled.get() || !statement.inspection.read_only);
        self.obey(|| statement.reconsider())?;
        hide_unreadable_rows(&statement)
    }

    pub fn count(&self, statement_type: &str, relation: Relation, rows: u64) {
        // Named now, since the table may be dropped before the statement ends.
        let mut names = self.names.borrow_mut();
        let name = names
            .entry(relation)
            .or_insert_with(|| relation.qualified_name().unwrap_or_default());
        self.count_named(statement_type, name, rows);
    }

    pub fn count_named(&self, statement_type: &str, relation: &str, rows: u64) {
        let mut counts = self.counts.borrow_mut();
        let total = counts
            .entry(relation.to_owned())
            .or_default()
            .entry(statement_type.to_owned())
            .or_default();
        *total = total.saturating_add_unsigned(rows);
        self.is_unsettled.set(true);
    }

    pub fn needs_settling(&self) -> bool {
        self.is_unsettled.get() || self.refusal.borrow().is_some()
    }

    /// For when it is given deferred work, which another statement may have set off.
    pub fn close_approval(&self) {
        self.statement.borrow_mut().close_approval();
    }

    pub fn has_written(&self) -> bool {
        !self.counts.borrow().is_empty()
    }

    /// Decides it on the rows that it has written so far, and fails unless it is still allowed.
    pub fn settle(&self) -> Result<()> {
        self.check_not_refused()?;
        if !self.is_unsettled.get() {
            return Ok(());
        }
        sequences::judge_used(|used| {
            self.extend(self.inspect(|found| found.on_sequences(used.iter().copied())))
        })?;
        self.is_unsettled.set(false);
        self.obey(|| {
            self.statement
                .borrow_mut()
                .settle(self.counts.borrow().clone())
        })
    }

    /// Records that it has failed for a reason other than ours, and gives back its charge.
    pub fn abandon(&self) {
        // A refusal has its outcome already, and so has a decision that was cut short.
        if self.refusal.borrow().is_none()
            && !self.has_failed.replace(true)
            && let Ok(statement) = self.statement.try_borrow()
        {
            statement.record_failure();
        }
    }

    pub fn has_row_cap(&self) -> bool {
        self.max_rows.get().is_some()
    }

    /// Past `max_rows` a result fails, since a driver would hide a cut. The gateway reports one.
    pub fn count_result(&self) -> Result<RowFate> {
        self.result_rows.set(self.result_rows.get() + 1);
        let Some(cap) = self
            .max_rows
            .get()
            .filter(|&cap| self.result_rows.get() > cap)
        else {
            return Ok(RowFate::Send);
        };
        if !actor::is_tool_call() {
            return Err(Error::past_limit(format!(
                "the result has more rows than policy allows: max_rows is {cap}"
            ))
            .hint(format!("Aggregate, or add LIMIT {cap}.")));
        }
        last_decision::mark_truncated();
        Ok(match self.inspect(|found| found.read_only) {
            true => RowFate::Stop,
            false => RowFate::Skip,
        })
    }

    pub fn check_not_refused(&self) -> Result<()> {
        self.refusal.borrow().clone().map_or(Ok(()), Err)
    }

    /// A look that fails or is cancelled has allowed nothing either, whoever catches the error.
    fn obey(&self, decide: impl FnOnce() -> Result<Decision>) -> Result<()> {
        self.refusal
            .replace(Some(Error::refused("the statement could not be decided")));
        let outcome = decide().and_then(|decision| {
            self.max_rows.set(
                self.max_rows
                    .get()
                    .into_iter()
                    .chain(decision.cap("max_rows"))
                    .min(),
            );
            let verdict = decision.enforce();
            last_decision::revise(decision);
            verdict
        });
        self.refusal.replace(outcome.clone().err());
        outcome
    }
}

/// This is worked out beforehand, because nothing can be decided while an error is pending. It
/// lasts for the transaction, since a deferred constraint fails only at its end.
fn hide_unreadable_rows(statement: &Statement) -> Result<()> {
    if !statement.inspection.read_only
        && !hooks::are_failing_rows_hidden()
        && !statement.may_read_its_targets()?
    {
        hooks::hide_failing_rows(true);
    }
    Ok(())
}
