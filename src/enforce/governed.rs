//! One statement of a bound role, from its decision to its outcome.

use std::cell::{Cell, RefCell};
use std::collections::BTreeSet;
use std::rc::Rc;
use std::time::Duration;

use model::{Obstacle, Stop};

use super::actor::{self, Subject};
use super::recording::Recording;
use super::restraints::Restraints;
use super::results::Results;
use super::time_limit::TimeLimit;
use super::{dry_run, explanation, last_decision, list, reach, rollbacks, scope, sequences};
use crate::decide::{Decision, Progress, Reach, Statement};
use crate::error::{Error, Result};
use crate::inspect::{Effects, Inspection};
use crate::limits;
use crate::pg::catalog::{self, Function, Relation};
use crate::pg::copied_so_far;
use crate::pg::hooks::{self, Interruption, RowFate};
use crate::pg::tree::{self, Access};
use crate::store::bindings::Binding;
use crate::store::rules::Rules;

pub struct Governed {
    statement: RefCell<Statement>,
    pub effects: Effects,
    /// What nested queries have used and been allowed, so that a loop pays only once.
    seen: RefCell<BTreeSet<Access>>,
    called: RefCell<BTreeSet<Function>>,
    recording: RefCell<Recording>,
    restraints: RefCell<Restraints>,
    /// The server is running it, as opposed to its client holding it open as a cursor.
    is_running: Cell<bool>,
    /// It is looked at again once it has written more rows than this.
    next_look: Cell<i64>,
    /// The statement has done something since it was last decided on its count.
    is_unsettled: Cell<bool>,
    /// It is a procedure that has committed on its way.
    has_committed: Cell<bool>,
    /// Kept, because a handler may have caught it.
    refusal: RefCell<Option<Error>>,
    has_failed: Cell<bool>,
    pub results: Results,
    pub time_limit: TimeLimit,
}

impl Governed {
    /// Decides the statement, and fails unless it is allowed.
    pub fn admit(
        binding: &Binding,
        mut subject: Subject,
        effects: Effects,
        mut progress: Progress,
    ) -> Result<Rc<Self>> {
        explanation::forbid_statements()?;
        if let Some(whole) = list::take_in(&mut subject, &mut progress)? {
            return Ok(whole);
        }
        let (text, inspection) = (&subject.text, &mut subject.inspection);
        if progress.reach.runs_code {
            for function in scope::called_by_code() {
                inspection.absorb(Inspection::of_call(function, &effects));
                progress.reach = progress.reach.and(reach::of_function(function, &effects));
            }
        }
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
        progress.reach = progress.reach.and(reach::of_operations(inspection));
        last_decision::forget();
        let mut statement = actor::statement(binding, subject, progress)?;
        let mut decision = statement.evaluate()?;
        let (results, timeout) = (Results::default(), decision.cap("timeout_ms"));
        results.obey(&decision);
        let verdict = verdict(&mut decision, &statement);
        last_decision::set(decision);
        verdict?;
        hide_unreadable_rows(&statement)?;
        let mut restraints = Restraints::default();
        restraints.set(statement.limits()?);
        // A write that outgrows its approval goes on for a while, in the hope of a real count.
        let approved = statement
            .approval()
            .and_then(|approval| approval.row_ceiling);
        let kept = Rules::current()?.settings.change_max_rows;
        Ok(list::note_admitted(Self {
            is_unsettled: Cell::new(!statement.inspection.read_only),
            next_look: Cell::new(kept.max(approved.unwrap_or(0).saturating_mul(2))),
            statement: RefCell::new(statement),
            effects,
            seen: RefCell::default(),
            called: RefCell::default(),
            recording: RefCell::default(),
            restraints: RefCell::new(restraints),
            is_running: Cell::new(false),
            has_committed: Cell::new(false),
            refusal: RefCell::default(),
            has_failed: Cell::new(false),
            results,
            time_limit: TimeLimit::new(timeout.map(Duration::from_millis)),
        }))
    }

    pub fn read<T>(&self, read: impl FnOnce(&Statement) -> T) -> T {
        read(&self.statement.borrow())
    }

    pub fn inspect<T>(&self, read: impl FnOnce(&Inspection) -> T) -> T {
        self.read(|statement| read(&statement.inspection))
    }

    /// The server starts on it, or goes on with it.
    pub fn resume(&self) {
        self.is_running.set(true);
        self.watch();
    }

    /// Uses no catalog, and cannot fail.
    pub fn pause(&self) {
        self.is_running.set(false);
        if let (Ok(mut restraints), Ok(mut recording)) = (
            self.restraints.try_borrow_mut(),
            self.recording.try_borrow_mut(),
        ) {
            restraints.lift();
            recording.recorder.pause();
        }
    }

    fn watch(&self) {
        let (is_write, is_copy) = self.inspect(|it| (!it.read_only, it.statement_type == "COPY"));
        if self.is_running.get() && is_write {
            self.recording.borrow_mut().recorder.start();
            self.restraints.borrow_mut().apply(is_copy);
        }
    }

    /// False if its nested queries have already been allowed this.
    pub fn is_new(&self, access: &Access) -> bool {
        self.seen.borrow_mut().insert(access.clone())
    }

    pub fn is_new_call(&self, function: Function) -> bool {
        self.called.borrow_mut().insert(function)
    }

    /// Adds what nested code is about to do, and fails unless the whole is still allowed.
    pub fn extend(&self, more: Inspection) -> Result<()> {
        self.extend_reaching(more, Reach::default())
    }

    pub fn extend_reaching(&self, more: Inspection, reach: Reach) -> Result<()> {
        self.check_may_go_on()?;
        let mut statement = self.statement.borrow_mut();
        let known = statement.progress.reach;
        statement.progress.reach = known.and(reach).and(reach::of_operations(&more));
        // A query becomes a call once the code that it runs has an effect.
        let is_call = known.runs_code && !more.read_only && !hooks::is_in_trigger();
        let is_new_call = is_call && statement.inspection.become_call();
        let new = statement.glanceable(&more);
        if !statement.inspection.extend(more) && !is_new_call && statement.progress.reach == known {
            return Ok(());
        }
        statement.needs_no_policy = false;
        self.is_unsettled
            .set(self.is_unsettled.get() || !statement.inspection.read_only);
        let is_narrowed = !is_new_call && new.is_some_and(|new| statement.narrow_to(&new));
        drop(statement);
        if is_narrowed && self.glance()? {
            return Ok(());
        }
        self.obey(|| self.statement.borrow_mut().reconsider())?;
        self.read(hide_unreadable_rows)
    }

    /// False if the narrowed statement needs a full look after all.
    fn glance(&self) -> Result<bool> {
        self.begin_look();
        let outcome = self.statement.borrow_mut().glance();
        let outcome = outcome.and_then(|is_same| {
            if is_same {
                self.read(hide_unreadable_rows)?;
                self.restrain()?;
            }
            Ok(is_same)
        });
        self.statement.borrow_mut().widen();
        self.refusal.replace(outcome.clone().err());
        outcome
    }

    /// Fails if that takes it past its rehearsal's limits.
    pub fn count(&self, statement_type: &str, relation: Relation, rows: u64) -> Result<()> {
        let mut recording = self.recording.borrow_mut();
        recording.count(statement_type, relation, rows);
        self.is_unsettled.set(true);
        let (rows, is_due) = (recording.rows, recording.rows > self.next_look.get());
        let counts = is_due.then(|| recording.counts.clone());
        drop(recording);
        if self.restraints.borrow().is_time_up() {
            return Err(self.stop(Stop::Timeout));
        }
        let Some(counts) = counts else {
            // After a procedure's commit, the clock starts with its next write.
            self.watch();
            return Ok(());
        };
        self.next_look.set(rows.saturating_mul(2));
        self.check_may_go_on()?;
        self.note_obstacle(Some(Obstacle::TooLarge));
        self.obey(|| self.statement.borrow_mut().look_midway(counts))
    }

    pub fn count_named(&self, statement_type: &str, relation: &str, rows: u64) {
        let mut recording = self.recording.borrow_mut();
        recording.count_named(statement_type, relation.to_owned(), rows);
        self.is_unsettled.set(true);
    }

    pub fn needs_settling(&self) -> bool {
        self.is_unsettled.get() || self.refusal.borrow().is_some()
    }

    /// Whether a commit on its way would make something stand that has yet to be decided.
    pub fn has_undecided_work(&self) -> bool {
        self.has_written()
            || self.restraints.borrow().is_muted()
            || self.read(|it| it.progress.is_dry_run)
    }

    /// Whether its client may learn nothing from it.
    pub fn is_muted(&self) -> bool {
        self.restraints.borrow().is_muted()
    }

    pub fn has_written(&self) -> bool {
        !self.recording.borrow().counts.is_empty()
    }

    pub fn note_commit(&self) {
        self.has_committed.set(true);
    }

    /// Decides it on the rows that it has written so far, and fails unless it is still allowed.
    /// Those rows are then kept as its change.
    pub fn settle(&self) -> Result<()> {
        self.check_may_go_on()?;
        if !self.is_unsettled.get() {
            return Ok(());
        }
        sequences::judge_used(|used| {
            self.extend(self.inspect(|found| found.on_sequences(used.iter().copied())))
        })?;
        self.is_unsettled.set(false);
        self.obey(|| self.decide_on_rows())?;
        let mut restraints = self.restraints.borrow_mut();
        restraints.lift();
        restraints.restart_clock();
        Ok(())
    }

    fn decide_on_rows(&self) -> Result<Decision> {
        let (rules, mut recording) = (Rules::current()?, self.recording.borrow_mut());
        recording.forget_rolled_back();
        let (settings, counts) = (&rules.settings, recording.counts.clone());
        self.note_obstacle(
            (recording.rows > settings.change_max_rows).then_some(Obstacle::TooLarge),
        );
        let (is_dry_run, known) = self.read(|it| (it.progress.is_dry_run, it.obstacle()));
        let is_kept = self.read(|statement| recording.is_kept(statement, settings));
        let origin = self.read(|statement| statement.origin(recording.is_first_piece()))?;
        let early = match is_dry_run || is_kept {
            true => None,
            false => (self.statement.borrow_mut()).settle_without_rows(counts.clone())?,
        };
        // Row security runs meanwhile, and may ask whose statement this is.
        if early.is_none() {
            self.note_obstacle(recording.capture(&origin, known, settings)?);
        }
        let statement = &mut *self.statement.borrow_mut();
        let mut decision = match early {
            Some(decision) => decision,
            None => statement.settle_with_rows(counts, &mut recording.recorder.rows)?,
        };
        if is_dry_run {
            let rows = std::mem::take(&mut recording.recorder.rows);
            dry_run::describe(&mut decision, statement, Some(rows))?;
        } else if decision.allowed {
            if statement.is_refunded() {
                rollbacks::note(statement.rollback(self.has_committed.get()));
            }
            // The change takes the place of the rehearsal, and a rollback brings that back.
            statement
                .approval()
                .and_then(|it| it.rehearsal())
                .inspect(|rows| rows.erase());
            if is_kept {
                recording.keep(statement, origin);
            }
            if actor::is_tool_call() && statement.is_change() {
                let obstacle = statement
                    .obstacle()
                    .or((!is_kept).then_some(Obstacle::NotKept));
                decision.add("obstacle", &obstacle);
            }
        }
        Ok(decision)
    }

    fn note_obstacle(&self, obstacle: Option<Obstacle>) {
        self.statement.borrow_mut().progress.note_obstacle(obstacle);
    }

    /// Whether the server's pending error is the end of its rehearsal. Uses no catalog.
    pub fn stop_for(&self, interruption: Interruption) -> Option<Stop> {
        let restraints = self.restraints.borrow();
        // Even our own refusal comes with a context, which quotes the SQL that code has put together.
        let is_open = self.refusal.borrow().is_none() || restraints.is_muted();
        let is_free = is_open && self.statement.try_borrow_mut().is_ok();
        restraints.stop_for(interruption).filter(|_| is_free)
    }

    /// Holds it, and returns the error that says so.
    pub fn stop(&self, stop: Stop) -> Error {
        let held = self.check_may_go_on().and_then(|()| {
            // A view's rows are counted where its trigger writes them.
            if let Some((table, rows)) = copied_so_far().filter(|it| !it.0.is_view()) {
                self.recording.borrow_mut().count("INSERT", table, rows);
            }
            self.obey(|| self.statement.borrow_mut().stop(stop))
        });
        // The mode has changed since it began.
        held.err()
            .unwrap_or_else(|| Error::refused(stop.reason()).hint("Send it again."))
    }

    /// Denies it whatever the policies say, and returns the error that says so.
    pub fn refuse(&self, reason: String) -> Error {
        let denied = self.check_may_go_on().and_then(|()| {
            self.statement.borrow_mut().refusal = Some(reason.clone());
            self.obey(|| self.statement.borrow_mut().reconsider())
        });
        denied.err().unwrap_or_else(|| Error::refused(reason))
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

    pub fn count_result(&self, bytes: &dyn Fn() -> u64) -> Result<RowFate> {
        match self.restraints.borrow().is_muted() {
            true => Ok(RowFate::Skip),
            false => self.results.count(bytes, self.inspect(|it| it.read_only)),
        }
    }

    /// Fails if it has been refused or its time is up, since its code may have caught that error.
    pub fn check_may_go_on(&self) -> Result<()> {
        self.refusal.borrow().clone().map_or(Ok(()), Err)?;
        self.time_limit.check()
    }

    /// A look that fails or is cancelled has allowed nothing either, whoever catches the error.
    fn begin_look(&self) {
        self.refusal
            .replace(Some(Error::refused("the statement could not be decided")));
        self.restraints.borrow_mut().lift_for_look();
        self.statement.borrow_mut().progress.rows_so_far = self.recording.borrow().rows;
    }

    fn restrain(&self) -> Result<()> {
        let limits = self.read(Statement::limits)?;
        self.restraints.borrow_mut().set(limits);
        self.watch();
        Ok(())
    }

    fn obey(&self, decide: impl FnOnce() -> Result<Decision>) -> Result<()> {
        self.begin_look();
        let outcome = decide().and_then(|mut decision| {
            self.results.obey(&decision);
            let verdict = self.read(|statement| verdict(&mut decision, statement));
            last_decision::revise(decision);
            verdict?;
            self.restrain()
        });
        self.refusal.replace(outcome.clone().err());
        outcome
    }
}

/// Fails unless the statement may go on.
fn verdict(decision: &mut Decision, statement: &Statement) -> Result<()> {
    if statement.progress.is_dry_run && !(decision.allowed && statement.may_run_dry()?) {
        if !statement.is_measured() {
            dry_run::describe(decision, statement, None)?;
        }
        return Err(dry_run::end());
    }
    if decision.is_held() {
        rollbacks::note_hold();
    }
    decision.enforce()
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
