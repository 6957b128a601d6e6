//! A compiled, indexed set of policies, and the questions that it answers.

use std::cmp::Reverse;
use std::sync::OnceLock;

use apl::{Policy, Role};

use crate::counter::Meter;
use crate::evaluator::Evaluator;
use crate::outcome::Applied;
use crate::rule::Rule;
use crate::unknown::all;
use crate::{
    Charge, Distinctions, Facts, Layout, Naming, Outcome, PolicyTexts, Request, Trace, Unchargeable,
};

/// That of a policy which is stored without one.
pub const DEFAULT_PRIORITY: i32 = 100;

#[derive(Debug, Default)]
pub struct PolicySet {
    layout: Layout,
    /// By position. One that is not yet compiled is in `texts`.
    rules: Vec<OnceLock<Box<Rule>>>,
    texts: PolicyTexts,
    distinctions: OnceLock<Distinctions>,
}

impl FromIterator<(String, i32, Policy)> for PolicySet {
    fn from_iter<I: IntoIterator<Item = (String, i32, Policy)>>(policies: I) -> Self {
        Self::new(policies)
    }
}

impl PolicySet {
    /// Takes each policy with its name and priority.
    pub fn new(policies: impl IntoIterator<Item = (String, i32, Policy)>) -> Self {
        let mut rules: Vec<_> = policies
            .into_iter()
            .map(|(name, priority, policy)| Box::new(Rule::compile(name, priority, policy)))
            .enumerate()
            .collect();
        rules.sort_unstable_by(|(_, a), (_, b)| a.rank().cmp(&b.rank()));

        let mut set = Self::default();
        for (given_at, rule) in rules {
            set.layout.push(given_at, &rule);
            set.rules.push(rule.into());
        }
        set
    }

    /// Compiles each policy when a request first concerns it. `layout` is that of a set made from
    /// these same texts, which is also the proof that they all parse.
    pub fn deferred(texts: PolicyTexts, layout: Layout) -> Self {
        assert_eq!(texts.iter().len(), layout.order.len());
        Self {
            rules: layout.order.iter().map(|_| OnceLock::new()).collect(),
            layout,
            texts,
            distinctions: OnceLock::new(),
        }
    }

    pub fn layout(&self) -> &Layout {
        &self.layout
    }

    pub fn len(&self) -> usize {
        self.rules.len()
    }

    pub fn is_empty(&self) -> bool {
        self.rules.is_empty()
    }

    /// Whether any policy reads `statement.cost`, for which a text has to be planned.
    pub fn reads_cost(&self) -> bool {
        self.layout.reads_cost
    }

    pub fn has_timeouts(&self) -> bool {
        self.layout.has_timeouts
    }

    /// The first call compiles every policy. `checkpoint` is called for each, and may unwind.
    pub fn distinctions(&self, checkpoint: impl Fn()) -> &Distinctions {
        self.distinctions
            .get_or_init(|| Distinctions::of(self.all(checkpoint)))
    }

    /// Which policies apply.
    pub fn evaluate<'a>(&self, request: &Request<'a>, facts: &impl Facts<'a>) -> Outcome<'_> {
        let evaluator = Evaluator::new(request, facts);
        let applied = self
            .in_scope(request, || facts.checkpoint())
            .filter_map(|rule| {
                let holds = match rule.is_in_database(request.resource, facts) {
                    Ok(true) => evaluator.holds(rule),
                    Ok(false) => return None,
                    unknown => all([unknown, evaluator.holds(rule)]),
                };
                rule.applies(holds).then(|| Applied {
                    rule,
                    reason: evaluator.reason(rule),
                    unknown: holds.err(),
                })
            });
        Outcome {
            applied: applied.collect(),
        }
    }

    /// The smallest `timeout_ms` that applies. A rule with a budget is passed over, so none is read.
    pub fn timeout_ms<'p, 'a>(
        &'p self,
        request: &Request<'a>,
        facts: &impl Facts<'a>,
    ) -> Option<u64> {
        let evaluator = Evaluator::new(request, facts);
        let of_rule = |rule: &'p Rule| {
            let shortest = rule.timeout_ms()?;
            (rule.meters.is_empty() && applies(rule, request, facts, &evaluator))
                .then_some(shortest)
        };
        let rules = self.in_scope(request, || facts.checkpoint());
        rules.filter_map(of_rule).min()
    }

    /// Whether a `require_approval` applies. It stops at the first, and so may spare a budget's reading.
    pub fn has_hold<'a>(
        &self,
        request: &Request<'a>,
        naming: Naming,
        facts: &impl Facts<'a>,
    ) -> bool {
        if naming != Naming::Whole {
            return self
                .evaluate_partly_named(request, naming, facts)
                .has_hold();
        }
        let evaluator = Evaluator::new(request, facts);
        let holds = || {
            let rules = self.in_scope(request, || facts.checkpoint());
            rules.filter(|rule| rule.effect == apl::Effect::RequireApproval)
        };
        let applies = |rule| applies(rule, request, facts, &evaluator);
        holds().filter(|rule| rule.meters.is_empty()).any(applies)
            || holds().filter(|rule| !rule.meters.is_empty()).any(applies)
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
        let applied = self.all(|| facts.checkpoint()).filter_map(|rule| {
            if !rule.covers(Role::Principal, request) || !rule.covers(Role::Action, request) {
                return None;
            }
            let is_in_database = rule.is_in_database(request.resource, facts);
            let covers = all([naming.covers(rule, request.resource), is_in_database]);
            if !rule.applies(covers) {
                return None;
            }
            let holds = all([covers, evaluator.holds(rule)]);
            rule.applies(holds).then(|| Applied {
                rule,
                reason: evaluator.reason(rule),
                unknown: holds.err(),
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
            .filter(|rule| !matches!(rule.is_in_database(request.resource, facts), Ok(false)))
            .map(|rule| Trace::of(rule, &evaluator))
            .collect()
    }

    /// What the call adds if it is allowed: one charge for each counter, in the order of their ids.
    pub fn charges<'a>(
        &self,
        request: &Request<'a>,
        facts: &impl Facts<'a>,
    ) -> Result<Vec<Charge>, Unchargeable> {
        self.charges_besides(&[], request, facts)
    }

    /// Likewise, but for the budgets of the policies with these names.
    pub fn charges_besides<'a>(
        &self,
        waived: &[String],
        request: &Request<'a>,
        facts: &impl Facts<'a>,
    ) -> Result<Vec<Charge>, Unchargeable> {
        let evaluator = Evaluator::new(request, facts);
        let mut charges = Vec::new();
        let meters = self.meters_for(request, || facts.checkpoint());
        for (rule, meter) in meters.filter(|(rule, _)| waived.iter().all(|it| **it != *rule.name)) {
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
        let candidates = self.layout.meter_index.candidates(request).into_iter();
        candidates.filter_map(move |candidate| {
            let (position, within) = self.layout.meters[candidate];
            let rule = self.rule(position, &checkpoint);
            rule.covers(Role::Principal, request)
                .then(|| (rule, &rule.meters[within]))
        })
    }

    pub(crate) fn in_scope(
        &self,
        request: &Request<'_>,
        checkpoint: impl Fn(),
    ) -> impl Iterator<Item = &Rule> {
        let candidates = self.layout.rule_index.candidates(request).into_iter();
        candidates
            .map(move |position| self.rule(position, &checkpoint))
            .filter(|rule| Role::ALL.into_iter().all(|role| rule.covers(role, request)))
    }

    pub(crate) fn all(&self, checkpoint: impl Fn()) -> impl Iterator<Item = &Rule> {
        (0..self.len()).map(move |position| self.rule(position, &checkpoint))
    }

    pub(crate) fn rule(&self, position: usize, checkpoint: &impl Fn()) -> &Rule {
        checkpoint();
        self.rules[position].get_or_init(|| {
            let stored = self.texts.get(self.layout.order[position]);
            let policy = apl::parse_cancellable(stored.apl, checkpoint)
                .ok()
                .and_then(|mut document| document.policies.pop())
                .expect("a policy with a layout has been parsed before");
            Box::new(Rule::compile(stored.name.into(), stored.priority, policy))
        })
    }
}

/// For a rule whose scopes cover the request.
fn applies<'p, 'a, F: Facts<'a>>(
    rule: &'p Rule,
    request: &Request<'a>,
    facts: &F,
    evaluator: &Evaluator<'_, 'p, 'a, F>,
) -> bool {
    let is_here = rule.is_in_database(request.resource, facts);
    !matches!(is_here, Ok(false)) && rule.applies(all([is_here, evaluator.holds(rule)]))
}
