//! The steps from what the policies say to what the caller is told.

use std::rc::Rc;

use engine::{Charge, Combined, Verdict};

use super::question::Question;
use super::{Call, Decision, Facts, Ledger, grants, holds, record};
use crate::audit::Record;
use crate::error::Result;
use crate::pg::process;
use crate::store::rules::Rules;
use crate::store::settings::Mode;

pub struct Judge {
    pub rules: Rc<Rules>,
    pub ledger: Ledger,
}

impl Judge {
    pub fn new(ledger: Ledger) -> Result<Self> {
        Ok(Self {
            rules: Rules::current()?,
            ledger,
        })
    }

    pub fn facts<'a>(&'a self, call: &'a Call<'a>) -> Facts<'a> {
        Facts::new(call, &self.rules.settings, &self.ledger)
    }

    pub fn decide_for_record(&self, call: &Call<'_>) -> Result<(Decision, Record)> {
        let facts = self.facts(call);
        let decision = self.decide(&facts)?;
        let record = record::of(&facts, &decision, &self.rules.settings);
        Ok((decision, record))
    }

    pub fn decide(&self, facts: &Facts<'_>) -> Result<Decision> {
        let (settings, statement) = (&self.rules.settings, facts.call.statement);
        let needs_no_policy = statement.is_some_and(|statement| statement.needs_no_policy);
        let questions = if needs_no_policy {
            Vec::new()
        } else {
            Question::all(facts)
        };
        let mut decision = self.consult_policies(&questions)?;
        if statement.is_some_and(|statement| statement.is_bound)
            && let Some(unmet) = decision
                .obligations
                .iter()
                .find(|obligation| !obligation.is_met_by_server())
        {
            let reason = format!(
                "obligation {:?} cannot be met on a bound connection",
                unmet.kind
            );
            decision.overrule(Verdict::Deny, reason);
        }
        if let Some(refusal) = facts.call.refusal {
            decision.overrule(Verdict::Deny, refusal.into());
        }
        if let Some(error) = statement.and_then(|statement| statement.inspection.error.as_ref()) {
            decision.overrule(Verdict::Deny, "the statement cannot be read".into());
            decision.quotation = Some(error.clone());
        }
        if settings.is_frozen && !facts.is_read_only() {
            decision.freeze();
            return Ok(decision);
        }
        if facts.call.refusal.is_some() {
            return Ok(decision);
        }
        let is_enforced = settings.mode == Mode::Enforce;
        if decision.verdict != Verdict::Deny || !is_enforced {
            self.price(&questions, &mut decision);
        }
        // Last, so that an approval is used only by a call that nothing else stops.
        if is_enforced {
            holds::consult(facts, &mut decision, settings)?;
        }
        decision.apply_mode();
        Ok(decision)
    }

    /// Whether the policies alone let it through, with no approval asked for.
    pub fn permits(&self, facts: &Facts<'_>) -> Result<bool> {
        Ok(self.rules.settings.mode != Mode::Enforce
            || self.consult_policies(&Question::all(facts))?.verdict == Verdict::Allow)
    }

    fn consult_policies(&self, questions: &[Vec<Question<'_>>]) -> Result<Decision> {
        let ask = |question: &Question<'_>| question.ask(&self.rules.policies);
        let Combined {
            outcome,
            unanswered,
        } = engine::combine(questions.iter().map(|names| names.iter().map(ask)));
        let mut decision = Decision::new(&outcome, self.rules.version, self.rules.settings.mode);
        if let Some(operation) = unanswered
            && !self.rules.settings.allows_by_default
        {
            let question = &questions[operation][0];
            decision.grant = grants::find(question.request.principal, question.request.action)?
                .map(|grant| grant.request_id);
            if decision.grant.is_none() {
                decision.overrule(
                    Verdict::Deny,
                    format!(
                        "no policy permits {}, and the default is to deny",
                        subject(question)
                    ),
                );
            }
        }
        Ok(decision)
    }

    /// Works out what the call spends if it is allowed. One that cannot be charged is refused.
    fn price(&self, questions: &[Vec<Question<'_>>], decision: &mut Decision) {
        let mut charges: Vec<Charge> = Vec::new();
        for question in questions.iter().flatten() {
            match self.rules.policies.charges(&question.request, &question) {
                Ok(more) => charges.extend(more),
                Err(unchargeable) => return decision.overrule(Verdict::Deny, unchargeable.reason),
            }
        }
        engine::combine_charges(&mut charges);
        if !charges.is_empty() && process::is_standby() {
            let reason =
                "this call counts against a budget, which only the primary server can charge";
            return decision.overrule(Verdict::Deny, reason.into());
        }
        decision.charges = charges;
    }
}

fn subject(question: &Question<'_>) -> String {
    let (action, resource) = (question.request.action, question.request.resource);
    match question.operation {
        Some(operation) if !operation.has_resolved() => format!(
            "{} on a table whose name did not resolve",
            operation.statement_type
        ),
        Some(operation) => format!(
            "{} on {} {:?}",
            operation.statement_type, resource.kind, resource.id
        ),
        None => format!("this call of {} {:?}", action.kind, action.id),
    }
}
