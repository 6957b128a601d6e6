//! What an enforcement point reports of a write that it was allowed to run.

use std::collections::BTreeMap;

use model::Stop;
use uuid::Uuid;

use crate::audit::{self, Durability};
use crate::decide::{Decision, Statement};
use crate::error::{Error, Result};
use crate::inspect::{Observed, Reported};
use crate::json::{JsonText, Jsonb, JsonbBuf, canonical, json_text};
use crate::pg::call::export;
use crate::{enforce, limits};

export!(settle, stop_rehearsal, settle_failure);

fn settle(log_id: Uuid, rows_by_table: Jsonb<'_>) -> Result<JsonbBuf> {
    let malformed = || {
        Error::bad_argument("rows_by_table is not an object of row counts")
            .hint(r#"Pass '{"public.orders": 12}', or '{"public.orders": {"DELETE": 12}}'."#)
    };
    let given: BTreeMap<String, Reported> =
        serde_json::from_str(&canonical::object("rows_by_table", rows_by_table)?.0)
            .map_err(|_| malformed())?;
    let given: BTreeMap<_, Observed> = given
        .into_iter()
        .map(|(relation, reported)| (relation, reported.into()))
        .collect();
    for (relation, observed) in &given {
        for name in observed.parents().iter().chain([relation]) {
            limits::id("a table's name", name)?;
        }
        if !observed.has_only_write_types() {
            return Err(malformed());
        }
    }
    if given.len() > limits::BATCH_REQUESTS {
        return Err(Error::past_limit(format!(
            "rows_by_table has more than {} tables",
            limits::BATCH_REQUESTS
        ))
        .hint("Count partitions under their parent."));
    }

    // Taken up only now, so that a mistake in the counts does not use up the one chance.
    let mut statement = Statement::take_unsettled(log_id)?;
    let counts = statement.inspection.observe(&given);
    let mut decision = statement.settle(counts)?;
    decision.add("rows", &statement.inspection.rows);
    settled(decision, &statement)
}

fn stop_rehearsal(log_id: Uuid, cause: &str) -> Result<JsonbBuf> {
    let stop = Stop::parse(cause).filter(|&stop| stop != Stop::TooLarge);
    let stop = stop.ok_or_else(|| {
        Error::bad_argument("cause is not known")
            .hint("Pass 'rehearsal_timeout', 'lock', 'outside_effect' or 'error'.")
    })?;
    let mut statement = Statement::take_unsettled(log_id)?;
    settled(statement.stop_at_estimate(stop)?, &statement)
}

fn settled(mut decision: Decision, statement: &Statement) -> Result<JsonbBuf> {
    if statement.progress.is_dry_run {
        enforce::describe_dry_run(&mut decision, statement, None)?;
    }
    Ok(decision.to_jsonb())
}

fn settle_failure(log_id: Uuid, status: Option<&str>) -> Result<JsonText> {
    let status = audit::status(status.unwrap_or("error"))?;
    let entry = audit::failure(log_id, status)?;
    let outcome_id = entry.records[0].log_id;
    audit::commit(entry, Durability::Durable)?;
    Ok(json_text!({ log_id: outcome_id }))
}
