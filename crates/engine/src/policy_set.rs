//! A compiled, indexed set of policies, and the questions that it answers.

use std::cmp::Reverse;

use apl::{Comparison, Expr, Field, Pattern, Policy, Role, Scope};

use crate::counter::Meter;
use crate::evaluator::Evaluator;
use crate::index::Index;
use crate::outcome::Applied;
use crate::rule::Rule;
use crate::unknown::all;
use crate::{Charge, Facts, Naming, Outcome, Request, Trace, Unchargeable};

#[derive(Debug, Default)]
pub struct PolicySet {
    /// By priority, then by name.
    pub(crate) rules: Vec<Rule>,
    rule_index: Index,
    /// Every budget, as its rule's position and its own within that rule.
    meters: Vec<(usize, usize)>,
    meter_index: Index,
}

impl PolicySet {
    /// Takes each policy with its name and priority.
    pub fn new(policies: impl IntoIterator<Item = (String, i32, Policy)>) -> Self {
        let mut rules: Vec<_> = policies
            .into_iter()
            .map(|(name, priority, policy)| Rule::compile(name, priority, policy))
            .collect();
        rules.shrink_to_fit();
        rules.sort_unstable_by(|a, b| a.rank().cmp(&b.rank()));

        let mut set = Self::default();
        for (position, rule) in rules.iter().enumerate() {
            set.rule_index
                .push(rule.scopes.each_ref().map(Option::as_ref));
            // A budget's own condition says which calls it counts, not its rule's action or resource.
            let principal = rule.scopes[Role::Principal as usize].as_ref();
            for (within, meter) in rule.meters.iter().enumerate() {
                set.meters.push((position, within));
                set.meter_index.push([
                    principal,
                    implied_action(&meter.budget.condition).as_ref(),
                    None,
                ]);
            }
        }
        Self { rules, ..set }
    }

    pub fn len(&self) -> usize {
        self.rules.len()
    }

    pub fn is_empty(&self) -> bool {
        self.rules.is_empty()
    }

    /// Which policies apply.
    pub fn evaluate<'a>(&self, request: &Request<'a>, facts: &impl Facts<'a>) -> Outcome<'_> {
        let evaluator = Evaluator::new(request, facts);
        let applied = self
            .in_scope(request, || facts.checkpoint())
            .filter_map(|rule| {
                let holds = evaluator.holds(rule);
                rule.applies(holds).then_some(Applied {
                    rule,
                    doubt: holds.err(),
                })
            });
        Outcome {
            applied: applied.collect(),
        }
    }

    /// Which policies apply to a resource whose name is not all known. A scope that only some of
    /// its possible names would match is unknown, and fails closed like any condition.
    pub fn evaluate_partly_named<'a>(
        &self,
        request: &Request<'a>,
        naming: Naming,
        facts: &impl Facts<'a>,
    ) -> Outcome<'_> {
        if naming == Naming::Whole {
            return self.evaluate(request, facts);
        }
        let evaluator = Evaluator::new(request, facts).with_naming(naming);
        let applied = self.rules.iter().filter_map(|rule| {
            facts.checkpoint();
            if !rule.covers(Role::Principal, request) || !rule.covers(Role::Action, request) {
                return None;
            }
            let scope = rule.scopes[Role::Resource as usize].as_ref();
            let covers = scope.map_or(Ok(true), |scope| naming.covers(scope, request.resource));
            if !rule.applies(covers) {
                return None;
            }
            let holds = all([covers, evaluator.holds(rule)]);
            rule.applies(holds).then_some(Applied {
                rule,
                doubt: holds.err(),
            })
        });
        Outcome {
            applied: applied.collect(),
        }
    }

    /// How each policy in scope came out, clause by clause.
    pub fn explain<'a>(&self, request: &Request<'a>, facts: &impl Facts<'a>) -> Vec<Trace> {
        let evaluator = Evaluator::new(request, facts);
        self.in_scope(request, || facts.checkpoint())
            .map(|rule| Trace::of(rule, &evaluator))
            .collect()
    }

    /// What the call adds if it is allowed: one charge for each counter, in the order of their ids.
    pub fn charges<'a>(
        &self,
        request: &Request<'a>,
        facts: &impl Facts<'a>,
    ) -> Result<Vec<Charge>, Unchargeable> {
        let evaluator = Evaluator::new(request, facts);
        let mut charges = Vec::new();
        for (rule, meter) in self.meters_for(request, || facts.checkpoint()) {
            evaluator
                .charge(meter, &mut charges)
                .map_err(|unknown| Unchargeable {
                    policy: rule.name.to_string(),
                    reason: format!(
                        "the budget of policy \"{}\" cannot be charged, because {unknown}",
                        rule.name
                    ),
                })?;
        }
        charges.sort_unstable_by_key(|charge| (charge.counter, Reverse(charge.keep)));
        charges.dedup_by_key(|charge| charge.counter);
        Ok(charges)
    }

    /// The budgets that may count this call.
    pub(crate) fn meters_for<'p>(
        &'p self,
        request: &Request<'_>,
        checkpoint: impl Fn(),
    ) -> impl Iterator<Item = (&'p Rule, &'p Meter)> {
        let candidates = self.meter_index.candidates(request).into_iter();
        candidates.filter_map(move |candidate| {
            checkpoint();
            let (position, within) = self.meters[candidate];
            let rule = &self.rules[position];
            rule.covers(Role::Principal, request)
                .then(|| (rule, &rule.meters[within]))
        })
    }

    pub(crate) fn in_scope(
        &self,
        request: &Request<'_>,
        checkpoint: impl Fn(),
    ) -> impl Iterator<Item = &Rule> {
        let candidates = self.rule_index.candidates(request).into_iter();
        candidates
            .map(|position| &self.rules[position])
            .filter(move |rule| {
                checkpoint();
                Role::ALL.into_iter().all(|role| rule.covers(role, request))
            })
    }
}

/// The actions outside which `condition` cannot be true, when it names them outright.
fn implied_action(condition: &Expr) -> Option<Scope> {
    let is_action =
        |expr: &Expr| matches!(expr, Expr::Path(path) if path.field == Field::Id(Role::Action));
    let exact = |expr: &Expr| match expr {
        Expr::Text(id) => Some(Pattern::Exact(id.clone())),
        _ => None,
    };
    let ids = match condition {
        Expr::And(terms) => return terms.iter().find_map(implied_action),
        Expr::Like(subject, pattern) if is_action(subject) => [(**pattern).clone()].into(),
        Expr::Compare(comparison, operands) if is_action(&operands[0]) => {
            match (comparison, &operands[1]) {
                (Comparison::Equal, id) => [exact(id)?].into(),
                (Comparison::In, Expr::List(ids)) => {
                    ids.iter().map(exact).collect::<Option<_>>()?
                }
                _ => return None,
            }
        }
        _ => return None,
    };
    Some(Scope { kind: None, ids })
}
