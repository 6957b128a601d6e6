//! What to do at each of the server's hooks.

use std::rc::Rc;

use super::governed::{Governed, Subject};
use super::scope::{self, Frame, Scope};
use super::step::{Part, Tally, Work};
use super::{exempt, handover, pins};
use crate::error::{Error, Result};
use crate::inspect::{Effects, Inspection};
use crate::pg::catalog::{Function, Relation};
use crate::pg::hooks::{self, Query, Running, Starting, Utility, Warden, Watched};
use crate::pg::process;
use crate::pg::tree::{Action, Shape};
use crate::store::bindings::{self, Binding, Standing};

pub struct Enforcer;

impl Warden for Enforcer {
    fn is_off_duty(&self) -> bool {
        scope::is_idle() && pins::are_none() && bindings::is_known_free()
    }

    /// Pins come before the first statement is even parsed.
    fn connected(&self) -> Result<()> {
        standing().map(drop)
    }

    fn query_starting(&self) -> Result<Option<Box<dyn Starting>>> {
        if let Some(owner) = scope::owner() {
            owner.check_not_refused()?;
            let scope = Scope::enter(Frame::Running(Rc::clone(&owner)));
            return Ok(Some(Box::new(Nested {
                owner,
                _scope: scope,
            })));
        }
        // The deferred check of a foreign key, for a write that was not governed.
        if hooks::is_in_foreign_key() && hooks::is_in_trigger() {
            return Ok(None);
        }
        let Some(binding) = governing()? else {
            return Ok(None);
        };
        Ok(Some(Box::new(Own {
            binding,
            scope: Scope::enter(Frame::Starting(Default::default())),
        })))
    }

    fn utility(&self, utility: &Utility<'_>) -> Result<Option<Box<dyn Running>>> {
        let statement = utility.statement;
        if matches!(
            statement.shape(),
            Shape::Transaction {
                is_two_phase: false,
                ..
            }
        ) {
            return Ok(None);
        }
        let inspect = || Inspection::of_utility(statement, &utility.script());
        let (governed, part, tally) = if let Some(owner) = scope::owner() {
            if exempt::is_routine(statement, true) {
                return Ok(None);
            }
            let inspection = inspect()?;
            let tally = Tally::of(statement, &inspection);
            scope::keep_for_commit(&owner);
            owner.extend(inspection)?;
            (owner, Part::Nested, tally)
        } else {
            let is_routine = match standing()? {
                Standing::Free => true,
                Standing::Bound { .. } if handover::is_offer(statement) => {
                    return handover::accept(statement).map(|()| None);
                }
                Standing::Bound { is_login, .. } => exempt::is_routine(statement, is_login),
                // A pooler that has put such a role on must be able to take it off.
                Standing::BoundElsewhere { is_login } => {
                    !is_login && exempt::is_routine(statement, false)
                }
            };
            let Some(binding) = (if is_routine { None } else { governing()? }) else {
                return Ok(None);
            };
            let inspection = inspect()?;
            let tally = Tally::of(statement, &inspection);
            let subject = Subject {
                text: utility.text(),
                parameters: utility.parameters(),
                inspection,
                needs_no_policy: false,
            };
            (
                admit(&binding, subject, Effects::current()?)?,
                Part::Own,
                tally,
            )
        };
        Ok(Some(
            Work {
                governed,
                part,
                is_serial: true,
                ends_with_each_run: true,
            }
            .begin(true, tally),
        ))
    }

    fn function(&self, function: Function) -> Result<()> {
        if scope::note_function(function) {
            return Ok(());
        }
        // A trigger is its table's owner's code, and what it reads and writes is seen anyway.
        if hooks::is_in_trigger() {
            return Ok(());
        }
        match scope::running() {
            Some(owner) if is_hidden_effect(&owner, function) || exempt::is_telling(function) => {
                owner.extend(Inspection::of_call(function, &owner.effects))
            }
            Some(_) => Ok(()),
            None => call_outside_any_statement(function),
        }
    }

    fn wrote(&self, action: Action, relation: Relation, rows: u64) {
        scope::running()
            .expect("a counted write runs in a scope")
            .count(action.as_str(), relation, rows);
    }

    fn committing(&self) -> Result<()> {
        scope::settle_all()?;
        handover::withdraw_unused()
    }

    fn transaction_ended(&self) {
        handover::end_transaction();
        scope::end_transaction();
    }
}

fn standing() -> Result<Standing> {
    let standing = bindings::of_session()?;
    // A worker has its leader's settings, and may change none.
    if !process::is_parallel_worker() {
        pins::apply(match &standing {
            Standing::Bound { binding, .. } => Some(binding),
            _ => None,
        });
    }
    Ok(standing)
}

/// The binding that governs a new statement.
fn governing() -> Result<Option<Rc<Binding>>> {
    match standing()? {
        Standing::Free => Ok(None),
        _ if process::is_parallel_worker() => Err(Error::refused(
            "a bound role cannot run SQL in a parallel worker",
        )
        .hint("Mark the function that does so PARALLEL UNSAFE.")),
        Standing::Bound { binding, .. } => Ok(Some(binding)),
        Standing::BoundElsewhere { .. } => Err(Error::refused(
            "this role is bound by pg_policy, but not in this database",
        )
        .hint("Connect to the database where it is bound, or have it bound here too.")),
    }
}

/// Decides a new statement, unless a PEP has. Then only what its plan adds is left to judge.
fn admit(binding: &Binding, mut subject: Subject, effects: Effects) -> Result<Rc<Governed>> {
    subject.inspection.complete();
    let Some(governed) = handover::claim(&subject)? else {
        return Governed::admit(binding, subject, effects);
    };
    governed.extend(subject.inspection.without_estimate())?;
    Ok(governed)
}

/// Whether a function that nested code calls has an effect that the statement was not judged on.
fn is_hidden_effect(owner: &Governed, function: Function) -> bool {
    owner.effects.of(function)
        && owner.inspect(|found| match &*found.statement_type {
            _ if found.read_only => true,
            "CALL" | "DO" => false,
            // What another's function writes is counted, and defaults draw on sequences.
            _ => function.is_built_in() && function.name() != "nextval",
        })
}

/// As in the arguments of EXECUTE, a domain's check, or the function-call protocol.
fn call_outside_any_statement(function: Function) -> Result<()> {
    let Standing::Bound { binding, .. } = bindings::of_session()? else {
        return governing().map(drop);
    };
    if process::is_parallel_worker() {
        return Ok(());
    }
    let effects = Effects::current()?;
    if !effects.of(function) && !exempt::is_telling(function) {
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
    match handover::find(&subject)? {
        Some(governed) => governed.extend(subject.inspection),
        None => Governed::admit(&binding, subject, effects).map(drop),
    }
}

/// A query that is a statement of its own.
struct Own {
    binding: Rc<Binding>,
    scope: Scope,
}

impl Starting for Own {
    fn started(self: Box<Self>, query: &Query<'_>) -> Result<Option<Rc<dyn Watched>>> {
        let Self { binding, scope } = *self;
        let (mut usage, writes) = query.usage(scope.take_functions());
        drop(scope);
        let effects = Effects::current()?;
        // What a function does in another process could not be added to the statement.
        let is_serial = usage
            .functions
            .iter()
            .any(|&function| !function.is_built_in() || effects.of(function));
        let is_look_up = exempt::is_look_up(&usage, query);
        if is_look_up {
            // It is volatile, but changes nothing, and any SQL that it sets off is judged as nested.
            usage
                .functions
                .retain(|&function| !exempt::is_inspection(function));
        }
        let mut inspection = Inspection::of_plan(&usage, &writes, &effects);
        if query.is_only_explained() {
            inspection = inspection.explained();
        } else if query.creates_table() {
            inspection.add_creation();
        }
        if query.can_run_again() && !inspection.read_only {
            inspection.error = Some(
                "a cursor that can scroll would repeat its effects; declare it NO SCROLL".into(),
            );
        }
        let governed = match scope::latest().filter(|_| query.continues_statement()) {
            Some(latest) => {
                latest
                    .extend(inspection)
                    .inspect_err(|_| scope::forget_failed(&latest))?;
                latest
            }
            None => {
                let needs_no_policy = inspection.read_only && is_look_up;
                let subject = Subject {
                    text: query.text(),
                    parameters: query.parameters(),
                    inspection,
                    needs_no_policy,
                };
                admit(&binding, subject, effects)?
            }
        };
        Ok(Some(Rc::new(Work {
            governed,
            part: Part::Own,
            is_serial,
            ends_with_each_run: query.is_select(),
        })))
    }
}

/// A query that runs on behalf of another statement.
struct Nested {
    owner: Rc<Governed>,
    _scope: Scope,
}

impl Starting for Nested {
    fn started(self: Box<Self>, query: &Query<'_>) -> Result<Option<Rc<dyn Watched>>> {
        let governed = Rc::clone(&self.owner);
        drop(self);
        let (mut usage, writes) = query.usage([]);
        // A foreign key's check shows nobody the row that it finds.
        let is_foreign_key = hooks::is_in_foreign_key() && !scope::is_under_foreign_key();
        usage.accesses.retain(|access| {
            (access.action.is_write() || !is_foreign_key) && !exempt::is_harmless_catalog(access)
        });
        // What was only explained has not been allowed to run.
        if !query.is_only_explained() {
            usage.accesses.retain(|access| governed.is_new(access));
        }
        // Its rows will be counted, so they are not estimated.
        let mut found = Inspection::of_accesses(&usage, &writes);
        if query.is_only_explained() {
            found = found.explained();
        } else if query.creates_table() {
            found.add_creation();
        }
        scope::keep_for_commit(&governed);
        governed.extend(found)?;
        Ok(Some(Rc::new(Work {
            governed,
            part: Part::Nested,
            is_serial: true,
            ends_with_each_run: query.is_select(),
        })))
    }
}
