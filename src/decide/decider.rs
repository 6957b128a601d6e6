//! Asks the policies about a call, and gives the judge their answers and the stored state.

use std::rc::Rc;

use engine::Charge;
use judge::{Answer, Combined, State};
use uuid::Uuid;

use super::question::Question;
use super::{Call, Decision, Facts, Ledger, grants, holds, record};
use crate::audit::Record;
use crate::error::{Error, Result};
use crate::pg::process;
use crate::store::requests::Request;
use crate::store::rules::Rules;

pub struct Decider {
    pub rules: Rc<Rules>,
    pub ledger: Ledger,
}

impl Decider {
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
        let statement = facts.call.statement;
        let call = judge::Call {
            is_bound: statement.is_some_and(|statement| statement.is_bound),
            is_look_up: statement.is_some_and(|statement| statement.needs_no_policy),
            refusal: facts.call.refusal,
            parse_error: statement.and_then(|statement| statement.inspection.error.as_deref()),
            claims_approval: facts.call.claim.is_some(),
        };
        let questions = if call.is_look_up {
            Vec::new()
        } else {
            Question::all(facts)
        };
        let mut stored = Stored::new(&self.rules, facts, &questions);
        Ok(Decision {
            ruling: judge::decide(&self.ask(&questions), call, self.settings(), &mut stored)?,
            log_id: None,
            policy_version: self.rules.version,
            request: stored.hold,
            grant: stored.grant,
            is_truncated: false,
            extras: Vec::new(),
        })
    }

    /// Whether the policies alone let the call through, with no approval asked for.
    pub fn permits(&self, facts: &Facts<'_>) -> Result<bool> {
        let questions = Question::all(facts);
        let mut stored = Stored::new(&self.rules, facts, &questions);
        judge::permits(&self.ask(&questions), self.settings(), &mut stored)
    }

    fn ask(&self, questions: &[Vec<Question<'_>>]) -> Combined<'_> {
        let ask = |question: &Question<'_>| question.ask(&self.rules.policies);
        judge::combine(questions.iter().map(|names| names.iter().map(ask)))
    }

    fn settings(&self) -> judge::Settings {
        let settings = &self.rules.settings;
        judge::Settings {
            mode: settings.mode,
            allows_by_default: settings.allows_by_default,
            is_frozen: settings.is_frozen,
        }
    }
}

/// Reads the tables for the judge, and notes which requests it has found there.
struct Stored<'a, 'f, 'q> {
    rules: &'a Rules,
    facts: &'a Facts<'f>,
    questions: &'a [Vec<Question<'q>>],
    grant: Option<Uuid>,
    hold: Option<Request>,
}

impl<'a, 'f, 'q> Stored<'a, 'f, 'q> {
    fn new(rules: &'a Rules, facts: &'a Facts<'f>, questions: &'a [Vec<Question<'q>>]) -> Self {
        Self {
            rules,
            facts,
            questions,
            grant: None,
            hold: None,
        }
    }
}

impl State for Stored<'_, '_, '_> {
    type Error = Error;

    fn has_grant(&mut self) -> Result<bool> {
        let request = &self.facts.call.request;
        self.grant = grants::find(request.principal, request.action)?.map(|it| it.request_id);
        Ok(self.grant.is_some())
    }

    fn charges(&mut self) -> Result<Vec<Charge>, String> {
        let mut charges = Vec::new();
        for question in self.questions.iter().flatten() {
            let more = self.rules.policies.charges(&question.request, &question);
            charges.extend(more.map_err(|unchargeable| unchargeable.reason)?);
        }
        Ok(charges)
    }

    fn answer(&mut self, reasons: &[String]) -> Result<Answer> {
        let answer;
        (answer, self.hold) = holds::answer(self.facts, reasons, &self.rules.settings)?;
        Ok(answer)
    }

    fn false_claim(&mut self) -> Result<Option<String>> {
        Ok(holds::false_claim(self.facts)?.map(str::to_owned))
    }

    fn unpermitted(&self, operation: usize) -> String {
        let subject = subject(&self.questions[operation][0]);
        format!("no policy permits {subject}, and the default is to deny")
    }

    fn is_read_only(&self) -> bool {
        self.facts.is_read_only()
    }

    fn is_standby(&self) -> bool {
        process::is_standby()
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
