//! The sequences that a statement turns out to have used. A plan names most of them, but not one
//! whose name is worked out as it runs, nor one that a function or a trigger draws on.

use std::cell::{Cell, RefCell};
use std::collections::BTreeSet;

use crate::error::Result;
use crate::pg::catalog::{Function, Relation};

thread_local! {
    /// The transaction has set up a function that takes a sequence.
    static MAY_BE_USED: Cell<bool> = const { Cell::new(false) };
    /// The sequences that the transaction's earlier statements were allowed.
    static ALLOWED: RefCell<BTreeSet<Relation>> = const { RefCell::new(BTreeSet::new()) };
}

pub fn note(function: Function) {
    if function.takes_sequence() {
        MAY_BE_USED.set(true);
    }
}

/// Passes `judge` the sequences that no earlier statement was allowed.
pub fn judge_used(judge: impl FnOnce(&[Relation]) -> Result<()>) -> Result<()> {
    if !MAY_BE_USED.get() {
        return Ok(());
    }
    let mut used = Relation::used_sequences();
    ALLOWED.with_borrow(|allowed| used.retain(|sequence| !allowed.contains(sequence)));
    judge(&used)?;
    ALLOWED.with_borrow_mut(|allowed| allowed.extend(used));
    Ok(())
}

pub fn end_transaction() {
    MAY_BE_USED.set(false);
    // `exit` destroys thread-locals.
    let _ = ALLOWED.try_with(RefCell::take);
}
