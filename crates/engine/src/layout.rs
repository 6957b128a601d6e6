//! Which policies a request may concern. Working that out takes parsing them all, but whoever is
//! given the result need parse only those that it names.

use apl::{Comparison, Expr, Field, Pattern, Role, Scope};
use model::{StatementFact, TimeFact};
use serde::{Deserialize, Serialize};

use crate::index::Index;
use crate::names;
use crate::rule::Rule;

/// A rule's position is its place by priority, and then by name.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Layout {
    /// For each position, the policy's place in the order in which they were given.
    pub(crate) order: Vec<usize>,
    pub(crate) rule_index: Index,
    /// Every budget, as its rule's position and its own within that rule.
    pub(crate) meters: Vec<(usize, usize)>,
    pub(crate) meter_index: Index,
    /// The position of every mask. They are indexed by resource alone.
    pub(crate) masks: Vec<usize>,
    pub(crate) mask_index: Index,
    pub(crate) masks_read_clock: bool,
    pub(crate) reads_cost: bool,
    pub(crate) has_timeouts: bool,
}

impl Layout {
    pub(crate) fn push(&mut self, given_at: usize, rule: &Rule) {
        let position = self.order.len();
        self.order.push(given_at);
        self.reads_cost |= rule.reads(&Field::Statement(StatementFact::Cost));
        self.has_timeouts |= rule.timeout_ms().is_some();
        let [principal, action, resource] = rule.scopes.each_ref().map(Option::as_ref);
        let wider = rule.wider_resource_scope();
        self.rule_index
            .push([principal, action, wider.as_ref().or(resource)]);
        if !rule.masks.is_empty() {
            self.masks.push(position);
            self.masks_read_clock |= TimeFact::ALL.iter().any(|&it| rule.reads(&Field::Now(it)));
            self.mask_index
                .push([None, None, wider.as_ref().or(resource)]);
        }
        // A budget's own condition says which calls it counts, not its rule's action or resource.
        for (within, meter) in rule.meters.iter().enumerate() {
            self.meters.push((position, within));
            self.meter_index.push([
                principal,
                implied_action(&meter.budget.condition).as_ref(),
                None,
            ]);
        }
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
    let named = Scope { kind: None, ids };
    let ids = [&*named.ids, &names::built_in_actions(&named)]
        .concat()
        .into();
    Some(Scope { ids, ..named })
}
