//! What to do at each of the server's hooks.

use model::{FixedBy, Stop};

use super::actor::Subject;
use super::admission::{binding_status, governing};
use super::governed::Governed;
use super::query::{Nested, Own};
use super::step::{Execution, Part, Tally};
use super::{
    activity, actor, exempt, fixed_settings, last_decision, login, masks, parallel, privileges,
    reach, rollbacks, scope, sequences, settings, sight, tenants, tool,
};
use crate::decide::Progress;
use crate::error::{Error, Result};
use crate::inspect::{Effects, Inspection};
use crate::pg::catalog::{Function, Relation, StoredData};
use crate::pg::hooks::{
    self, Dependencies, HookHandler, Interruption, Running, Starting, Unplanned, Utility,
};
use crate::pg::process;
use crate::pg::tree::{Access, Action, MaskFunction, Shape, Usage};
use crate::pg::xact::Savepoint;
use crate::store::bindings::{self, BindingStatus};

pub struct Enforcer;

impl HookHandler for Enforcer {
    fn has_nothing_to_watch(&self) -> bool {
        scope::is_idle() && fixed_settings::are_none() && bindings::is_known_free()
    }

    /// Fixed settings come before the first statement is even parsed.
    fn connected(&self) -> Result<()> {
        privileges::prepare();
        binding_status().map(drop)
    }

    fn logging_in(&self, function: Function) -> Result<()> {
        login::begin_trigger(function)
    }

    fn planning(&self, mut query: Unplanned) -> Result<Option<Dependencies>> {
        if matches!(bindings::of_session()?, BindingStatus::Free) {
            return Ok(None);
        }
        query.forget_unused_columns();
        masks::apply(query).map(Some)
    }

    fn query_starting(&self) -> Result<Option<Box<dyn Starting>>> {
        if let Some(owner) = scope::owner() {
            owner.check_may_go_on()?;
            return Ok(Some(Box::new(Nested::begin(owner))));
        }
        if let Some(check) = parallel::check_for_worker()? {
            return Ok(Some(Box::new(check)));
        }
        // The deferred check of a foreign key, for a write that was not governed.
        if hooks::is_in_foreign_key() && hooks::is_in_trigger() {
            return Ok(None);
        }
        let Some(binding) = governing()? else {
            return Ok(None);
        };
        Ok(Some(Box::new(Own::begin(binding))))
    }

    fn utility(&self, utility: &Utility<'_>) -> Result<Option<Box<dyn Running>>> {
        let statement = utility.statement;
        // EXPLAIN is decided as its query. A ROLLBACK may be the gateway's own, after an empty text.
        let is_tool_statement = actor::awaits_tool_statement()
            && !matches!(
                statement.shape(),
                Shape::Explain { .. }
                    | Shape::Transaction {
                        is_rollback: true,
                        ..
                    }
            );
        if !is_tool_statement
            && matches!(
                statement.shape(),
                Shape::Transaction {
                    is_two_phase: false,
                    ..
                }
            )
        {
            return Ok(None);
        }
        let inspect = || -> Result<_> {
            let mut inspection = Inspection::of_utility(statement, &utility.script())?;
            tenants::check_utility(statement, &inspection)?;
            inspection.masking = masks::of_utility(statement, &inspection)?;
            Ok(inspection)
        };
        let (governed, part, tally) = if let Some(owner) = scope::owner() {
            let reach = reach::where_it_runs(reach::of_utility(statement));
            if exempt::is_routine(statement, true) {
                return owner
                    .extend_reaching(Inspection::default(), reach)
                    .map(|()| None);
            }
            let mut inspection = inspect()?;
            // Code often clears the way for a temporary table. A real drop would be announced.
            if statement.tag() == "DROP TABLE" && inspection.names_only_missing_tables() {
                return owner.check_may_go_on().map(|()| None);
            }
            // A write locks in any case, so a LOCK in its code makes it no larger and no less reversible.
            if statement.tag() == "LOCK TABLE" && !owner.inspect(|found| found.read_only) {
                inspection = inspection.into_operations();
            }
            let tally = Tally::of(statement, &inspection);
            scope::keep_for_commit(&owner);
            owner.extend_reaching(inspection, reach)?;
            (owner, Part::Nested, tally)
        } else {
            if statement.tag() == "DISCARD ALL" {
                last_decision::forget();
            }
            let is_routine = match binding_status()? {
                BindingStatus::Free => true,
                _ if is_tool_statement => false,
                BindingStatus::Bound { is_login, .. } => exempt::is_routine(statement, is_login),
                // A pooler that has put such a role on must be able to take it off.
                BindingStatus::BoundElsewhere { is_login } => {
                    !is_login && exempt::is_routine(statement, false)
                }
            };
            let Some(binding) = (if is_routine { None } else { governing()? }) else {
                return Ok(None);
            };
            if is_tool_statement && statement.runs_alone() {
                tool::make_way()?;
            }
            let (mut inspection, effects) = (inspect()?, Effects::watched()?);
            if actor::is_tool_call() {
                inspection.note_transient(statement);
            }
            let tally = Tally::of(statement, &inspection);
            let subject = Subject {
                text: utility.text(),
                parameters: utility.parameters(),
                inspection,
                needs_no_policy: false,
            };
            (
                Governed::admit(
                    &binding,
                    subject,
                    effects,
                    reach::of_utility(statement).into(),
                )?,
                Part::Own,
                tally,
            )
        };
        Ok(Some(
            Execution {
                governed,
                part,
                is_serial: true,
                ends_with_each_run: true,
            }
            .begin(true, tally),
        ))
    }

    fn function(&self, function: Function) -> Result<()> {
        if MaskFunction::is_one(function) {
            return Ok(());
        }
        activity::guard(function)?;
        masks::admit_call(function)?;
        sequences::note(function);
        if settings::note(function) || scope::note_function(function) {
            return Ok(());
        }
        note_reach(function)?;
        if let Some(owner) = scope::running().filter(|owner| owner.effects.of(function))
            && owner.read(|it| it.progress.reach.runs_code)
            && !hooks::is_in_trigger()
        {
            scope::note_called_by_code(function);
        }
        // A trigger is its table's owner's code, and what it reads and writes is seen anyway.
        if hooks::is_in_trigger() {
            return Ok(());
        }
        match scope::running() {
            Some(owner) if is_hidden_effect(&owner, function) || exempt::exposes_data(function) => {
                owner.extend(Inspection::of_call(function, &owner.effects))
            }
            Some(_) => Ok(()),
            None => call_outside_any_statement(function),
        }
    }

    fn wrote(&self, action: Action, relation: Relation, rows: u64) -> Result<()> {
        scope::running()
            .expect("a counted write runs in a scope")
            .count(action.as_str(), relation, rows)
    }

    fn trigger_starting(&self, function: Function, table: Relation) -> Result<()> {
        note_reach(function)?;
        sight::begin_trigger(function, table)?;
        masks::admit_trigger()
    }

    fn trigger_ended(&self) {
        sight::end_triggers(hooks::trigger_depth());
    }

    fn trigger_changed(&self, access: Access) -> Result<()> {
        let Some(owner) = scope::running().filter(|owner| owner.is_new(&access)) else {
            return Ok(());
        };
        let usage = Usage {
            accesses: [access].into(),
            ..Usage::default()
        };
        owner.extend(Inspection::of_accesses(&usage, &[], &owner.effects))
    }

    fn dropping(&self, table: Relation) -> Result<()> {
        bindings::refuse_drop(table)
    }

    fn losing(&self, data: StoredData) -> Result<()> {
        add_if_unforeseen(|found| found.unforeseen_loss(data))
    }

    fn rewriting(&self, table: Relation) -> Result<()> {
        add_if_unforeseen(|found| found.unforeseen_rewrite(table))
    }

    fn committing(&self) -> Result<()> {
        scope::settle_all()
    }

    fn lacks_privilege(&self, message: String) {
        privileges::record_refusal(message, FixedBy::Privilege);
    }

    fn stop_for(&self, interruption: Interruption) -> Option<Stop> {
        scope::running()?.stop_for(interruption)
    }

    fn stop(&self, stop: Stop) -> Error {
        scope::running().expect("it has just been asked").stop(stop)
    }

    fn subtransaction_aborted(&self, savepoint: Savepoint) {
        rollbacks::roll_back_to(savepoint);
        scope::roll_back_to(savepoint);
        sight::end_triggers(hooks::trigger_depth() + 1);
    }

    fn transaction_ended(&self, has_committed: bool) {
        rollbacks::end_transaction(has_committed);
        actor::end_transaction();
        scope::end_transaction(has_committed);
        activity::end_transaction();
        sequences::end_transaction();
        login::end_transaction();
        sight::end_triggers(0);
    }
}

fn note_reach(function: Function) -> Result<()> {
    let Some(owner) = scope::owner().filter(|owner| owner.is_new_call(function)) else {
        return Ok(());
    };
    let reach = reach::where_it_runs(reach::of_function(function, &owner.effects));
    owner.extend_reaching(Inspection::default(), reach)
}

/// Decides the running statement again, if it is about to do more than it was decided on.
fn add_if_unforeseen(more: impl FnOnce(&Inspection) -> Option<Inspection>) -> Result<()> {
    let Some(owner) = scope::running() else {
        return Ok(());
    };
    owner.inspect(more).map_or(Ok(()), |it| owner.extend(it))
}

/// Whether a function that nested code calls has an effect that the statement was not judged on.
fn is_hidden_effect(owner: &Governed, function: Function) -> bool {
    owner.effects.of(function)
        && owner.inspect(|found| match &*found.statement_type {
            _ if found.read_only => true,
            _ if function.is_set_config() => true,
            "DO" => false,
            "CALL" if found.has_operation("CALL") => false,
            // What another's function writes is counted, and defaults draw on sequences.
            _ => function.is_built_in() && function.name() != "nextval",
        })
}

/// As in the arguments of EXECUTE, a domain's check, or the function-call protocol.
fn call_outside_any_statement(function: Function) -> Result<()> {
    let BindingStatus::Bound { binding, .. } = bindings::of_session()? else {
        return governing().map(drop);
    };
    if process::is_parallel_worker() || login::is_exempt() {
        return Ok(());
    }
    let effects = Effects::current()?;
    if !effects.of(function) && !exempt::exposes_data(function) {
        return Ok(());
    }
    let (mut inspection, text) = (
        Inspection::of_call(function, &effects),
        hooks::client_text(),
    );
    if text.is_none() {
        inspection.error = Some(
            "the function-call protocol hides its arguments; call the function with SELECT".into(),
        );
    }
    let subject = Subject {
        text: text.unwrap_or_default(),
        parameters: Vec::new(),
        inspection,
        needs_no_policy: false,
    };
    Governed::admit(&binding, subject, effects, Progress::default()).map(drop)
}
