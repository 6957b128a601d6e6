//! Asks the policies about a call, and gives the judge their answers and the stored state.

use std::rc::Rc;

use engine::Charge;
use judge::{Answer, Combined, State};
use model::{FixedBy, Verdict};
use uuid::Uuid;

use super::question::Question;
use super::{Call, Decision, Facts, Ledger, Statement, grants, holds, masks, record};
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
        let has_masks = self.rules.policies.has_masks();
        let unmaskable = statement.filter(|_| has_masks).map(Statement::mask_refusal);
        let unmaskable = unmaskable.transpose()?.flatten();
        let is_look_up = statement.is_some_and(|statement| statement.needs_no_policy);
        let questions = match is_look_up {
            true => Vec::new(),
            false => Question::all(facts),
        };
        let call = judge::Call {
            unmaskable: unmaskable.as_deref(),
            is_bound: statement.is_some_and(|statement| statement.is_bound),
            is_look_up,
            look_up_timeout_ms: is_look_up.then(|| self.timeout_ms(facts)).flatten(),
            refusal: facts.call.refusal,
            parse_error: statement.and_then(|statement| statement.inspection.error.as_deref()),
            claims_approval: facts.call.claim.is_some(),
            hold: statement.and_then(Statement::hold),
        };
        let (combined, mut stored) = (
            self.ask(&questions),
            Stored::new(&self.rules, facts, &questions),
        );
        if combined.outcome.has_hold() {
            stored.cause = holds::Cause {
                policies: combined.outcome.deciding().map(str::to_owned).collect(),
                quorum: combined.outcome.quorum(),
                is_over_budget: call.hold.is_none() && combined.outcome.is_held_by_budgets(),
            };
        }
        let mut ruling = judge::decide(&combined, call, self.settings(facts), &mut stored)?;
        match statement {
            Some(statement) if statement.progress.is_dry_run => {
                ruling.charges.clear();
                ruling.fixed_by.get_or_insert(FixedBy::DryRun);
            }
            // Otherwise one approved fix would hold every small write that follows it.
            Some(statement) if stored.is_approved && !statement.inspection.read_only => {
                let others = stored.charges_besides(&ruling.deciding).unwrap_or_default();
                ruling
                    .charges
                    .retain(|it| others.iter().any(|other| other.counter == it.counter));
                ruling.charges.extend(stored.standing_charge);
            }
            _ => {}
        }
        let masked = match statement {
            Some(statement) => Vec::from_iter(statement.inspection.masking.columns.iter().cloned()),
            None => masks::all_masked(&combined.outcome.masks(), facts.call.request.resource.id),
        };
        Ok(Decision {
            ruling,
            masked,
            log_id: None,
            policy_version: self.rules.version,
            request: stored.hold,
            grant: stored.grant,
            is_truncated: false,
            extras: Vec::new(),
        })
    }

    /// The one obligation that also binds a look-up, which no policy decides.
    fn timeout_ms(&self, facts: &Facts<'_>) -> Option<u64> {
        let policies = &self.rules.policies;
        let questions = policies.has_timeouts().then(|| Question::all(facts))?;
        let of = |it: &Question<'_>| policies.timeout_ms(&it.request, &it);
        questions.iter().flatten().filter_map(of).min()
    }

    /// What the policies alone say, with no approval asked for.
    pub fn verdict(&self, facts: &Facts<'_>) -> Result<Verdict> {
        let questions = Question::all(facts);
        let mut stored = Stored::new(&self.rules, facts, &questions);
        judge::verdict(&self.ask(&questions), self.settings(facts), &mut stored)
    }

    /// Whether a rule asks for approval, whatever the others say.
    pub fn may_hold(&self, facts: &Facts<'_>) -> bool {
        self.rules.is_enforced_for(facts.call.request.principal.id)
            && (Question::all(facts).iter().flatten()).any(|it| it.has_hold(&self.rules.policies))
    }

    /// One with the same rules that spends nothing, and so waits for nobody.
    pub fn for_simulation(&self) -> Self {
        Self {
            rules: Rc::clone(&self.rules),
            ledger: self.ledger.simulated(),
        }
    }

    fn ask(&self, questions: &[Vec<Question<'_>>]) -> Combined<'_> {
        let ask = |question: &Question<'_>| question.ask(&self.rules.policies);
        judge::combine(questions.iter().map(|names| names.iter().map(ask)))
    }

    pub fn settings(&self, facts: &Facts<'_>) -> judge::Settings {
        self.rules.settings_of(facts.call.request.principal.id)
    }
}

/// Reads the tables for the judge, and notes which requests it has found there.
struct Stored<'a, 'f, 'q> {
    rules: &'a Rules,
    facts: &'a Facts<'f>,
    questions: &'a [Vec<Question<'q>>],
    grant: Option<Uuid>,
    hold: Option<Request>,
    cause: holds::Cause,
    standing_charge: Option<Charge>,
    is_approved: bool,
}

impl<'a, 'f, 'q> Stored<'a, 'f, 'q> {
    fn new(rules: &'a Rules, facts: &'a Facts<'f>, questions: &'a [Vec<Question<'q>>]) -> Self {
        Self {
            rules,
            facts,
            questions,
            grant: None,
            hold: None,
            cause: holds::Cause::default(),
            standing_charge: None,
            is_approved: false,
        }
    }

    /// What the call adds to the budgets of all policies but these.
    fn charges_besides(&self, waived: &[String]) -> Result<Vec<Charge>, String> {
        let mut charges = Vec::new();
        for question in self.questions.iter().flatten() {
            let more = self
                .rules
                .policies
                .charges_besides(waived, &question.request, &question);
            charges.extend(more.map_err(|unchargeable| unchargeable.reason)?);
        }
        Ok(charges)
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
        self.charges_besides(&[])
    }

    fn answer(&mut self, reasons: &[String]) -> Result<Answer> {
        let reply = holds::answer(self.facts, reasons, self.rules, &self.cause)?;
        (self.hold, self.standing_charge) = (reply.hold, reply.charge);
        self.is_approved = matches!(reply.answer, Answer::Approved);
        Ok(reply.answer)
    }

    fn false_claim(&mut self) -> Result<Option<String>> {
        Ok(holds::false_claim(self.facts, &self.cause)?.map(str::to_owned))
    }

    fn unpermitted(&self, operation: usize) -> String {
        let question = &self.questions[operation][0];
        let fix = match question.operation.and_then(|it| it.unknown) {
            Some(model::Unknown::Schema) => "; name each table with its schema",
            Some(model::Unknown::Relation) => {
                "; the statement could reach any, as one that reads the samples in pg_stats does"
            }
            None => "",
        };
        let subject = subject(question);
        format!("no policy permits {subject}, and the default is to deny{fix}")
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
        Some(operation) if operation.unknown == Some(model::Unknown::Relation) => {
            format!("{} on every table", operation.statement_type)
        }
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
