//! A SQL statement, and what it holds once it has been allowed.

use std::collections::BTreeMap;

use model::Counts;
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use crate::inspect::Inspection;
use crate::json::{JsonText, JsonbBuf};
use crate::store::budgets::Charged;
use crate::store::requests::Request;

const DEFAULT_ACTION: &str = "execute_sql";

#[derive(Serialize, Deserialize)]
pub struct Statement {
    pub principal_id: String,
    pub action_id: String,
    pub session_id: Option<String>,
    pub context: JsonbBuf,
    pub text: String,
    pub parameters: Vec<Option<String>>,
    pub inspection: Inspection,
    /// The server itself must meet the obligations.
    pub is_bound: bool,
    /// Its PEP is to count its rows and call `settle`.
    pub is_settled_by_pep: bool,
    /// A bound role's look at the catalog.
    pub needs_no_policy: bool,
    /// Why its PEP will not run it in any case.
    pub refusal: Option<String>,
    /// This refusal counts only once the statement turns out to be more than a read.
    pub refusal_of_writes: Option<String>,
    /// The second look sets this.
    pub counts: Option<Counts>,
    /// What its names resolved to at first. Under another search path it is another statement,
    /// but what it turns out to touch later does not make it one.
    pub(super) relations_hash: String,
    pub(super) allowance: Option<Allowance>,
}

/// What an allowed statement holds.
#[derive(Serialize, Deserialize)]
pub(super) struct Allowance {
    pub log_id: Uuid,
    pub input_hash: Option<String>,
    pub db_role: String,
    pub charged: Charged,
    pub approval: Option<Approval>,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub(super) struct Approval {
    pub request_id: Uuid,
    pub row_ceiling: Option<i64>,
}

impl From<&Request> for Approval {
    fn from(hold: &Request) -> Self {
        Self {
            request_id: hold.request_id,
            row_ceiling: hold.row_ceiling,
        }
    }
}

impl Statement {
    pub fn new(
        principal_id: &str,
        session_id: Option<&str>,
        context: JsonbBuf,
        text: String,
        inspection: Inspection,
    ) -> Self {
        let operations = inspection
            .operations
            .iter()
            .map(|operation| (&operation.statement_type, &operation.relation));
        Self {
            principal_id: principal_id.to_owned(),
            action_id: DEFAULT_ACTION.into(),
            session_id: session_id.map(str::to_owned),
            context,
            text,
            parameters: Vec::new(),
            is_bound: false,
            is_settled_by_pep: false,
            needs_no_policy: false,
            refusal: None,
            refusal_of_writes: None,
            relations_hash: JsonText::of(&operations.collect::<Vec<_>>()).sha256(),
            inspection,
            counts: None,
            allowance: None,
        }
    }

    pub(super) fn size(&self) -> judge::Size {
        judge::Size {
            is_read_only: self.inspection.read_only,
            rows: self.inspection.rows,
            is_counted: self.counts.is_some(),
            has_uncounted_rows: self.inspection.least_rows.is_some(),
        }
    }

    /// The approval that the statement used at its first look still serves, up to its ceiling.
    pub(super) fn is_still_approved(&self) -> bool {
        let approval = self.allowance.as_ref().and_then(|it| it.approval);
        approval.is_some_and(|approval| self.size().is_within(approval.row_ceiling))
    }

    /// Stops an approval that has no ceiling from covering any more than it already has.
    pub fn close_approval(&mut self) {
        if let Some(approval) = self.allowance.as_mut().and_then(|it| it.approval.as_mut()) {
            let rows = self.inspection.rows.unwrap_or(0);
            approval.row_ceiling.get_or_insert(rows.max(1));
        }
    }

    pub(super) fn rows_by_table(&self) -> Option<BTreeMap<&str, Option<i64>>> {
        let total =
            |by_type: &BTreeMap<_, i64>| by_type.values().copied().fold(0, i64::saturating_add);
        Some(
            self.counts
                .as_ref()?
                .iter()
                .map(|(relation, by_type)| {
                    let is_counted = !self.inspection.uncounted.contains(relation);
                    (relation.as_str(), is_counted.then(|| total(by_type)))
                })
                .collect(),
        )
    }
}
