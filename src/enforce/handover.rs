//! A PEP that runs statements as a bound role has had each decided already. It hands that decision
//! over, so that the statement is not held or charged a second time.

use std::cell::RefCell;
use std::rc::Rc;

use uuid::Uuid;

use super::governed::{Governed, Subject};
use super::scope;
use crate::decide::Statement;
use crate::error::Result;
use crate::inspect::{Effects, Inspection};
use crate::pg::{self, tree};
use crate::store::bindings::{self, Standing};

const SETTING: &str = "pg_policy.decision";

thread_local! {
    /// Taken over in this transaction, and not yet run.
    static WAITING: RefCell<Vec<Rc<Governed>>> = const { RefCell::new(Vec::new()) };
}

/// Makes an inspection fit to be shown to this session.
pub fn mark_if_bound(sql: &str, inspection: &mut Inspection) -> Result<()> {
    let Standing::Bound { binding, .. } = bindings::of_session()? else {
        return Ok(());
    };
    inspection.bound = true;
    if inspection.read_only || inspection.rows.is_none() {
        return Ok(());
    }
    // An estimate tells of a table's contents just as a plan does.
    let mut explained = inspection.clone().explained();
    explained.complete();
    explained.database.clone_from(&inspection.database);
    let attributes = binding.attributes.clone();
    let explain = Statement::new(
        &binding.principal_id,
        None,
        attributes,
        sql.into(),
        explained,
    );
    let decision = explain.simulate()?;
    // Nothing is recorded here, so an approval would serve again and again.
    if decision.allowed && decision.request.is_none() {
        return Ok(());
    }
    inspection.seal_rows()
}

pub fn is_offer(statement: tree::Statement<'_>) -> bool {
    matches!(statement.shape(), tree::Shape::Set { name: Some(name) } if name.eq_ignore_ascii_case(SETTING))
}

/// Takes up the decision that the SET names. Any other value changes nothing.
pub fn accept(offer: tree::Statement<'_>) -> Result<()> {
    let Some(log_id) = offer
        .value_set()
        .and_then(|id| Uuid::try_parse(id.trim()).ok())
    else {
        return Ok(());
    };
    let effects = Effects::current()?;
    if let Some(statement) = Statement::take_over(log_id)? {
        WAITING
            .with_borrow_mut(|waiting| waiting.push(Governed::allowed(statement, None, effects)));
        pg::inform(&format!(
            "pg_policy governs the next statement under decision {log_id}"
        ));
    }
    Ok(())
}

/// The decision that was handed over for this statement, if any. It goes on waiting.
pub fn find(subject: &Subject) -> Result<Option<Rc<Governed>>> {
    for governed in WAITING.with_borrow(Vec::clone) {
        if governed.was_decided_for(subject)? {
            return Ok(Some(governed));
        }
    }
    Ok(None)
}

/// Likewise, but no other statement will get it.
pub fn claim(subject: &Subject) -> Result<Option<Rc<Governed>>> {
    Ok(find(subject)?.inspect(|claimed| {
        WAITING.with_borrow_mut(|waiting| waiting.retain(|other| !Rc::ptr_eq(other, claimed)));
    }))
}

/// Gives back the charges of those that a committing transaction never ran.
pub fn withdraw_unused() -> Result<()> {
    WAITING
        .take()
        .iter()
        .try_for_each(|unused| unused.withdraw())
}

/// Those left after an abort failed before they could start, as on a missing privilege.
pub fn end_transaction() {
    // `exit` destroys thread-locals.
    let unused = WAITING.try_with(RefCell::take).unwrap_or_default();
    unused.iter().for_each(scope::forget_failed);
}
