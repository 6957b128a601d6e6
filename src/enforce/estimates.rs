//! An estimate tells of a table's contents just as a plan does, so a bound role sees one only if
//! it may EXPLAIN the statement.

use super::actor;
use super::actor::Subject;
use crate::error::Result;
use crate::inspect::Inspection;
use crate::store::bindings::{self, BindingStatus};

pub fn hide_estimate_if_bound(sql: &str, inspection: &mut Inspection) -> Result<()> {
    let BindingStatus::Bound { binding, .. } = bindings::of_session()? else {
        return Ok(());
    };
    if inspection.read_only || inspection.rows.is_none() {
        return Ok(());
    }
    let mut explained = inspection.clone().explained();
    explained.complete();
    explained.database.clone_from(&inspection.database);
    let subject = Subject {
        text: sql.into(),
        parameters: Vec::new(),
        inspection: explained,
        needs_no_policy: false,
    };
    let decision = actor::unrecorded_statement(&binding, subject).simulate()?;
    // Nothing is recorded here, so an approval would serve again and again.
    if !decision.allowed || decision.request.is_some() {
        inspection.forget_rows();
    }
    Ok(())
}
