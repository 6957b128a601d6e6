//! A SQL statement's two decisions: on its estimate, and again on the rows that it really changed.

use model::Counts;

use super::failure::{Failure, Look, Unfinished};
use super::statement::{Allowance, Approval};
use super::{AGENT, Call, Decider, Decision, Ledger, Statement, TOOL, durability};
use crate::audit::{Kind, Record};
use crate::error::Result;
use crate::inspect::Inspection;
use crate::json::json_text;
use crate::pg::Timestamp;
use crate::store::budgets::Charged;

impl Statement {
    /// The first look.
    pub fn evaluate(&mut self) -> Result<Decision> {
        let decider = Decider::new(Ledger::for_principals([&*self.principal_id]))?;
        let decided_at = Timestamp::now();
        let (mut decision, record) = decider.decide_for_record(&self.call()?)?;
        if decision.allowed {
            decider.ledger.charge(&decision.charges, record.log_id);
            self.allowance = Some(Allowance {
                log_id: record.log_id,
                input_hash: record.input_hash.clone(),
                db_role: record.db_role.clone(),
                charged: Charged::new(record.log_id, decided_at, &decision.charges),
                approval: decision.approved_hold().map(Approval::from),
            });
        }
        decider.ledger.record(record, &mut decision);
        let reservation = self.store_unsettled()?;
        let unfinished = self.begin(Look::First);
        decider.ledger.commit(durability(&decider.rules.settings))?;
        reservation.keep();
        unfinished.finish();
        Ok(decision)
    }

    /// What the first look would answer, with nothing recorded or spent.
    pub fn simulate(&self) -> Result<Decision> {
        super::simulate(&self.call()?)
    }

    /// Whether its principal could read every column of each table that it changes.
    pub fn may_read_its_targets(&self) -> Result<bool> {
        self.may_read(self.inspection.reading_its_targets())
    }

    /// Whether it could read any row that an error of this write may quote, where no hook watches
    /// the write. One of unknown size may reach any table, through a trigger or a function.
    pub fn may_read_failing_rows(&self) -> Result<bool> {
        match self.inspection.rows {
            Some(_) => self.may_read_its_targets(),
            None => self.may_read(self.inspection.reading_anything()),
        }
    }

    fn may_read(&self, inspection: Inspection) -> Result<bool> {
        let mut reading = Self::new(
            &self.principal_id,
            self.session_id.as_deref(),
            self.context.clone(),
            String::new(),
            inspection,
        );
        reading.action_id.clone_from(&self.action_id);
        let decider = Decider::new(Ledger::for_simulation())?;
        decider.permits(&decider.facts(&reading.call()?))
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
        let decider = Decider::new(Ledger::for_simulation().without(&self.allowance().charged))?;
        let decision = decider.decide(&decider.facts(&self.call()?))?;
        if decision.allowed && decision.approved_hold().is_none() {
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
        let allowance = self.allowance();
        Failure {
            decision_id: allowance.log_id,
            principal_id: self.principal_id.clone(),
            action_id: self.action_id.clone(),
            session_id: self.session_id.clone(),
            input_hash: allowance.input_hash.clone(),
            db_role: allowance.db_role.clone(),
            refund: self.counts.is_none().then(|| allowance.charged.clone()),
        }
    }

    fn begin(&self, look: Look) -> Unfinished {
        let is_allowed_write = self.allowance.is_some() && !self.inspection.read_only;
        Unfinished::begin(look, is_allowed_write.then(|| self.failure()))
    }

    fn allowance(&self) -> &Allowance {
        self.allowance.as_ref().expect("the statement was allowed")
    }

    /// Rows that were settled earlier may outlive a refusal, as a procedure's or a cursor's do,
    /// so their charge stays.
    fn look_again(&mut self, was_settled: bool, unfinished: Unfinished) -> Result<Decision> {
        let charges_at_floor = self.charges_at_floor()?;
        let earlier = self.allowance();
        let decider =
            Decider::new(Ledger::for_principals([&*self.principal_id]).without(&earlier.charged))?;
        let (mut decision, record) = decider.decide_for_record(&self.call()?)?;
        let charges = charges_at_floor.as_ref().unwrap_or(&decision.charges);
        let charged = match decision.allowed {
            true => decider.ledger.replace(&earlier.charged, charges),
            false if was_settled => earlier.charged.clone(),
            false => decider.ledger.replace(&earlier.charged, &[]),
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
        decider.ledger.record(outcome, &mut decision);
        unfinished.also_refund(&charged);
        decider.ledger.commit(durability(&decider.rules.settings))?;
        unfinished.finish();
        if let Some(allowance) = &mut self.allowance {
            allowance.charged = charged;
            allowance.approval = decision
                .approved_hold()
                .map(Approval::from)
                .or(allowance.approval);
        }
        Ok(decision)
    }

    /// A write that could not be counted in full is charged for the rows that are certain.
    fn charges_at_floor(&mut self) -> Result<Option<Vec<engine::Charge>>> {
        if self.inspection.least_rows.is_none() {
            return Ok(None);
        }
        let decider = Decider::new(Ledger::for_simulation().without(&self.allowance().charged))?;
        self.inspection.rows = self.inspection.least_rows;
        let decision = self
            .call()
            .and_then(|call| decider.decide(&decider.facts(&call)));
        self.inspection.rows = None;
        Ok(Some(decision?.ruling.charges))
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
