//! A SQL statement's two decisions: on its estimate, and again on the rows that it really changed.

use serde::{Deserialize, Serialize};
use uuid::Uuid;

use super::failure::{Failure, Look, Unfinished};
use super::{AGENT, Call, Decision, Judge, Ledger, TOOL, durability};
use crate::audit::{Kind, Record};
use crate::error::Result;
use crate::inspect::{Counts, Inspection};
use crate::json::{JsonText, JsonbBuf, json_text};
use crate::pg::Timestamp;
use crate::store::budgets::Charged;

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
    /// It is the server itself that must meet the obligations.
    pub is_bound: bool,
    /// Its PEP is to count its rows and call `settle`.
    pub is_settled_by_pep: bool,
    /// A bound role's look at the catalog.
    pub needs_no_policy: bool,
    /// See [`Call::refusal`].
    pub refusal: Option<String>,
    /// Likewise, but only once it turns out to be more than a read.
    pub refusal_of_writes: Option<String>,
    /// Set by the second look.
    pub counts: Option<Counts>,
    /// What its names resolved to at first. Under another search path it is another statement,
    /// but what it turns out to touch later does not make it one.
    pub(super) relations_hash: String,
    pub(super) standing: Option<Standing>,
}

/// What an allowed statement holds.
#[derive(Serialize, Deserialize)]
pub(super) struct Standing {
    pub log_id: Uuid,
    input_hash: Option<String>,
    db_role: String,
    pub charged: Charged,
    pub approval: Option<Approval>,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub(super) struct Approval {
    pub request_id: Uuid,
    pub row_ceiling: Option<i64>,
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
            standing: None,
        }
    }

    /// The first look.
    pub fn evaluate(&mut self) -> Result<Decision> {
        let judge = Judge::new(Ledger::for_principals([&*self.principal_id]))?;
        let decided_at = Timestamp::now();
        let (mut decision, record) = judge.decide_for_record(&self.call()?)?;
        if decision.allowed {
            judge.ledger.charge(&decision.charges, record.log_id);
            self.standing = Some(Standing {
                log_id: record.log_id,
                input_hash: record.input_hash.clone(),
                db_role: record.db_role.clone(),
                charged: Charged::new(record.log_id, decided_at, &decision.charges),
                approval: decision.approval(),
            });
        }
        judge.ledger.record(record, &mut decision);
        let set_aside = self.set_aside()?;
        let unfinished = self.begin(Look::First);
        judge.ledger.commit(durability(&judge.rules.settings))?;
        set_aside.keep();
        unfinished.finish();
        Ok(decision)
    }

    /// What the first look would answer, with nothing recorded or spent.
    pub fn simulate(&self) -> Result<Decision> {
        super::simulate(&self.call()?)
    }

    /// Whether its principal could read every column of each table that it changes.
    pub fn may_read_its_targets(&self) -> Result<bool> {
        let mut reading = Self::new(
            &self.principal_id,
            self.session_id.as_deref(),
            self.context.clone(),
            String::new(),
            self.inspection.reading_its_targets(),
        );
        reading.action_id.clone_from(&self.action_id);
        let judge = Judge::new(Ledger::for_simulation())?;
        judge.permits(&judge.facts(&reading.call()?))
    }

    /// [`Statement::simulate`], with how each policy fared on each operation.
    pub fn explain(&self) -> Result<Decision> {
        super::explain(&self.call()?)
    }

    /// The second look, at a statement that the first allowed. What it is charged now replaces
    /// what it was charged before.
    pub fn settle(&mut self, counts: Counts) -> Result<Decision> {
        let unfinished = self.begin(Look::Later);
        self.inspection.measure(&counts);
        let was_settled = self.counts.replace(counts).is_some();
        self.look_again(was_settled, unfinished)
    }

    /// Decides it again because it is about to do more than was foreseen. That is recorded only if
    /// it changes the answer.
    pub fn reconsider(&mut self) -> Result<Decision> {
        let unfinished = self.begin(Look::Later);
        let judge = Judge::new(Ledger::for_simulation().without(&self.standing().charged))?;
        let decision = judge.decide(&judge.facts(&self.call()?))?;
        if decision.allowed && decision.approval().is_none() {
            unfinished.finish();
            return Ok(decision);
        }
        self.look_again(self.counts.is_some(), unfinished)
    }

    /// For a write that has failed with an error of its own, and whose transaction is about to abort.
    pub fn record_failure(&self) {
        if !self.inspection.read_only {
            self.failure().record_after_abort();
        }
    }

    fn failure(&self) -> Failure {
        let standing = self.standing();
        Failure {
            decision_id: standing.log_id,
            principal_id: self.principal_id.clone(),
            action_id: self.action_id.clone(),
            session_id: self.session_id.clone(),
            input_hash: standing.input_hash.clone(),
            db_role: standing.db_role.clone(),
            refund: self.counts.is_none().then(|| standing.charged.clone()),
        }
    }

    fn begin(&self, look: Look) -> Unfinished {
        let is_allowed_write = self.standing.is_some() && !self.inspection.read_only;
        Unfinished::begin(look, is_allowed_write.then(|| self.failure()))
    }

    fn standing(&self) -> &Standing {
        self.standing.as_ref().expect("the statement was allowed")
    }

    /// Rows that were settled earlier may outlive a refusal, as a procedure's or a cursor's do,
    /// so their charge stays.
    fn look_again(&mut self, was_settled: bool, unfinished: Unfinished) -> Result<Decision> {
        let charges_at_floor = self.charges_at_floor()?;
        let earlier = self.standing();
        let judge =
            Judge::new(Ledger::for_principals([&*self.principal_id]).without(&earlier.charged))?;
        let (mut decision, record) = judge.decide_for_record(&self.call()?)?;
        let charges = charges_at_floor.as_ref().unwrap_or(&decision.charges);
        let charged = match decision.allowed {
            true => judge.ledger.replace(&earlier.charged, charges),
            false if was_settled => earlier.charged.clone(),
            false => judge.ledger.replace(&earlier.charged, &[]),
        };
        let details = json_text!({
            decision_id: earlier.log_id,
            rows: self.inspection.rows,
            rows_at_least: self.inspection.least_rows,
            rows_by_table: self.rows_by_table(),
            request_id: decision.request.as_ref().map(|hold| hold.request_id).or(earlier.approval.map(|used| used.request_id)),
        });
        let outcome = Record {
            kind: Kind::Outcome.as_str().into(),
            status: Some(
                if decision.allowed {
                    "settled"
                } else {
                    "refused"
                }
                .into(),
            ),
            input_hash: earlier.input_hash.clone(),
            details: super::record::of_second_look(&details.into(), &record.details),
            ..record
        };
        judge.ledger.record(outcome, &mut decision);
        unfinished.also_refund(&charged);
        judge.ledger.commit(durability(&judge.rules.settings))?;
        unfinished.finish();
        if let Some(standing) = &mut self.standing {
            standing.charged = charged;
            standing.approval = decision.approval().or(standing.approval);
        }
        Ok(decision)
    }

    /// A write that could not be counted in full is charged for the rows that are certain.
    fn charges_at_floor(&mut self) -> Result<Option<Vec<engine::Charge>>> {
        if self.inspection.least_rows.is_none() {
            return Ok(None);
        }
        let judge = Judge::new(Ledger::for_simulation().without(&self.standing().charged))?;
        self.inspection.rows = self.inspection.least_rows;
        let decision = self
            .call()
            .and_then(|call| judge.decide(&judge.facts(&call)));
        self.inspection.rows = None;
        Ok(Some(decision?.charges))
    }

    /// For an approver. It holds no text, so it may stay in `access_requests`.
    pub(super) fn impact(&self) -> JsonText {
        json_text!({
            rows: self.inspection.rows,
            rows_at_least: self.inspection.least_rows,
            measured: self.counts.is_some(),
            rows_by_table: self.rows_by_table(),
            statement_type: self.inspection.statement_type,
            operations: super::record::operations(&self.inspection).build(),
        })
    }

    fn rows_by_table(&self) -> Option<std::collections::BTreeMap<&str, Option<i64>>> {
        let total = |by_type: &std::collections::BTreeMap<_, i64>| {
            by_type.values().copied().fold(0, i64::saturating_add)
        };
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

    fn call(&self) -> Result<Call<'_>> {
        // The audit row names one resource: that of the most dangerous operation.
        let first = self
            .inspection
            .operations
            .iter()
            .next()
            .filter(|operation| operation.has_resolved());
        let resource = match first.and_then(|operation| operation.relation.as_deref()) {
            Some(relation) => (Some("table"), Some(relation)),
            None => (Some("database"), Some(&*self.inspection.database)),
        };
        let mut call = Call::new(
            (AGENT, &self.principal_id),
            (TOOL, &self.action_id),
            resource,
            Some(self.context.root()),
            self.session_id.as_deref(),
        )?;
        call.statement = Some(self);
        let of_writes = self
            .refusal_of_writes
            .as_deref()
            .filter(|_| !self.inspection.read_only);
        call.refusal = self
            .refusal
            .as_deref()
            .or(of_writes)
            .or(self.inspection.refusal());
        Ok(call)
    }
}
