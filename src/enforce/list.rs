//! A list of statements that is decided, held, approved and undone as one.
//!
//! Each statement meets the hooks as if the client had sent it. The first is admitted under the
//! whole list's text, the others are added to it, and its rows are settled once, at the end.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::rc::Rc;
use std::time::Duration;

use serde::Deserialize;

use super::actor::{self, Subject};
use super::governed::Governed;
use super::scope::{self, Frame, Scope};
use super::step::{Execution, Part, Tally};
use super::tool::Tool;
use super::{admission, last_decision};
use crate::decide::Progress;
use crate::error::{Error, Result};
use crate::inspect::Inspection;
use crate::limits;
use crate::pg::client_sql::{self, Outcome, Room};
use crate::pg::tree::{self, Script, Shape, Statement};
use crate::pg::{Muted, hooks, with_scratch_memory};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Item {
    statement: String,
    #[serde(default)]
    parameters: Vec<Option<String>>,
}

#[derive(Default)]
struct List {
    /// The statements as one script, whose parameters are numbered throughout.
    text: String,
    parameters: Vec<Option<String>>,
    /// The DDL among them, by position. It is not rehearsed, so the first look has to know of it.
    foreseen: BTreeMap<usize, Inspection>,
    position: usize,
    governed: Option<Rc<Governed>>,
}

thread_local! {
    static LIST: RefCell<Option<List>> = const { RefCell::new(None) };
}

pub fn run_as_one(items: &[Item], mut room: Room) -> Result<Vec<Outcome>> {
    check_caller()?;
    // The server's errors quote the text.
    hooks::keep_errors_from_log(actor::is_tool_call());
    let running = Running::begin(List::of(items)?);
    let mut outcomes = Vec::new();
    for (position, item) in items.iter().enumerate() {
        LIST.with_borrow_mut(|list| list.iter_mut().for_each(|it| it.position = position));
        let reword = |error| reword(error, position);
        let outcome = client_sql::run(&item.statement, &item.parameters, &mut room, reword);
        outcomes.push(outcome?);
    }
    let governed = running.end().ok_or_else(|| {
        Error::bad_argument("the list has only settings, which would end with it")
            .hint("Add the statements that they are for.")
    })?;
    let execution = Execution {
        governed,
        part: Part::Own,
        is_serial: true,
        ends_with_each_run: true,
    };
    execution.begin(true, Tally::None).end(0)?;
    Ok(outcomes)
}

fn check_caller() -> Result<()> {
    if admission::governing()?.is_none() {
        return Err(Error::refused("run_as_one needs a bound role").hint("Use BEGIN and COMMIT."));
    }
    if !scope::is_outside_statements() || !hooks::is_sending_to_client() {
        return Err(
            Error::refused("run_as_one cannot be called inside a statement")
                .hint("Send it by itself, as SELECT pg_policy.run_as_one($1)."),
        );
    }
    // Another tool's action could otherwise cover all that follows its first statement.
    if !actor::is_tool_or_none(&Tool::Transaction) {
        return Err(Error::refused("this tool takes one statement")
            .hint("Send a list to postgresql_transaction."));
    }
    Ok(())
}

/// What to raise for a statement that has failed. `None` passes the server's own error on.
fn reword(error: Error, position: usize) -> Option<Error> {
    let governed = governed();
    if let Some(refusal) = governed.as_ref().and_then(|it| it.check_may_go_on().err()) {
        return Some(refusal);
    }
    hooks::keep_errors_from_log(actor::is_tool_call() && !error.is_refusal());
    // Planning runs functions, whose errors can quote what only an approval lets the client read.
    let error = match governed.is_some_and(|it| it.is_muted()) {
        true if !error.is_interruption() => {
            Error::refused("it failed, and its error is not shown before approval")
                .hint("Check that statement by itself, with a dry run.")
        }
        _ if error.is_refusal() => return None,
        _ => error,
    };
    Some(within(error, position))
}

fn within(error: Error, position: usize) -> Error {
    error.within(format_args!("statement {}", position + 1))
}

impl List {
    fn of(items: &[Item]) -> Result<Self> {
        let most = limits::BATCH_REQUESTS;
        if !(1..=most).contains(&items.len()) {
            return Err(Error::bad_argument("statements is empty or too long")
                .hint(format!("Pass 1 to {most} statements.")));
        }
        let mut list = Self::default();
        for (position, item) in items.iter().enumerate() {
            with_scratch_memory(|| list.add(position, item)).map_err(|it| within(it, position))?;
        }
        Ok(list)
    }

    fn add(&mut self, position: usize, item: &Item) -> Result<()> {
        let script = Script::parse(&item.statement)?;
        let [statement] = Vec::from_iter(script.statements())[..] else {
            return Err(Error::bad_argument("the text is not exactly one statement")
                .hint("Give each statement a place of its own in the list."));
        };
        check_kind(statement)?;
        if statement.ddl().is_some() {
            let found = Inspection::of_utility(statement, &script)?;
            self.foreseen
                .extend(found.resolved.then_some((position, found)));
        }
        let offset = match item.parameters.is_empty() {
            true => 0,
            false => self.parameters.len(),
        };
        if position > 0 {
            self.text.push('\n');
        }
        self.text += &tree::as_part_of_script(item.statement.trim(), offset)?;
        self.parameters.extend_from_slice(&item.parameters);
        Ok(())
    }
}

fn check_kind(statement: Statement<'_>) -> Result<()> {
    let hint = match statement.shape() {
        Shape::Transaction { .. } => "Leave it out: the list is one transaction already.",
        Shape::Prepare { .. } | Shape::Execute { .. } | Shape::Declare(_) => {
            "Put the query itself in the list."
        }
        Shape::Copy(_) => "Use SELECT or INSERT.",
        _ if statement.runs_alone() => "It cannot run in a transaction, so send it by itself.",
        _ => return Ok(()),
    };
    let message = format!("this {} cannot be part of a list", statement.tag());
    Err(Error::bad_argument(message).hint(hint))
}

/// The list, for as long as its statements run.
struct Running {
    /// What is planned between them runs outside the rehearsal's own restraints.
    _muted: Muted,
    _scope: Scope,
}

impl Running {
    fn begin(list: List) -> Self {
        LIST.set(Some(list));
        last_decision::forget();
        Self {
            _muted: Muted::begin(),
            _scope: Scope::enter(Frame::List),
        }
    }

    fn end(self) -> Option<Rc<Governed>> {
        LIST.take()?.governed
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        if let Some(failed) = LIST.take().and_then(|list| list.governed) {
            scope::forget_failed(&failed);
        }
    }
}

pub fn is_running() -> bool {
    LIST.with_borrow(Option::is_some)
}

pub fn is_running_as(statement: &Rc<Governed>) -> bool {
    governed().is_some_and(|it| Rc::ptr_eq(&it, statement))
}

/// A later statement's tables may have brought a `timeout_ms` that the first did not have.
pub fn timeout() -> Option<Duration> {
    is_running().then(last_decision::timeout).flatten()
}

pub fn governed() -> Option<Rc<Governed>> {
    LIST.with_borrow(|list| list.as_ref()?.governed.clone())
}

/// Adds a statement to the list that is running, and returns the whole. The list's first statement
/// is made to stand for the whole instead, and is yet to be admitted.
pub fn take_in(subject: &mut Subject, progress: &mut Progress) -> Result<Option<Rc<Governed>>> {
    let whole = LIST.with_borrow_mut(|list| {
        let (list, inspection) = (list.as_mut()?, &mut subject.inspection);
        inspection.complete();
        // A table that was missing then had no rows to count.
        let foreseen = list.foreseen.remove(&list.position);
        let was_foreseen = foreseen.is_some_and(|it| it.rows != Some(0));
        if list.governed.is_none() {
            // A lock, a setting or a temporary table lasts for the statements that follow.
            inspection.transient = None;
            for later in list.foreseen.values() {
                inspection.absorb(later.clone());
            }
            subject.text.clone_from(&list.text);
            subject.parameters.clone_from(&list.parameters);
            (subject.needs_no_policy, progress.is_list) = (false, true);
        } else if was_foreseen {
            inspection.rows = inspection.rows.map(|_| 0);
        }
        list.governed.clone()
    });
    if let Some(whole) = &whole {
        whole.extend_reaching(std::mem::take(&mut subject.inspection), progress.reach)?;
    }
    Ok(whole)
}

pub fn note_admitted(statement: Governed) -> Rc<Governed> {
    let statement = Rc::new(statement);
    LIST.with_borrow_mut(|list| {
        if let Some(list) = list {
            list.governed = Some(Rc::clone(&statement));
        }
    });
    statement
}
