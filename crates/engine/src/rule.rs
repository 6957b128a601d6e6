//! A policy in the form that the engine keeps.

use apl::{Clause, Effect, Policy, Role, Scope};

use crate::counter::Meter;
use crate::unknown::{Known, is_withheld};
use crate::{Entity, Obligation, Request, Verdict};

#[derive(Debug)]
pub(crate) struct Rule {
    pub name: Box<str>,
    pub priority: i32,
    pub effect: Effect,
    pub scopes: [Option<Scope>; 3],
    pub clauses: Box<[Clause]>,
    pub meters: Box<[Meter]>,
    pub reason: Option<String>,
    pub obligations: Box<[Obligation]>,
}

impl Rule {
    pub fn compile(name: String, priority: i32, policy: Policy) -> Self {
        Self {
            meters: policy
                .budgets
                .into_iter()
                .map(|budget| Meter::new(&name, budget))
                .collect(),
            obligations: policy.obligations.iter().map(Obligation::compile).collect(),
            name: name.into(),
            priority,
            effect: policy.effect,
            scopes: policy.scopes,
            clauses: policy.clauses,
            reason: policy.reason,
        }
    }

    /// The order in which rules are reported.
    pub fn rank(&self) -> (i32, &str) {
        (self.priority, &self.name)
    }

    pub fn covers(&self, role: Role, request: &Request<'_>) -> bool {
        self.covers_entity(role, request.entity(role))
    }

    pub fn covers_entity(&self, role: Role, entity: Entity<'_>) -> bool {
        self.scopes[role as usize]
            .as_ref()
            .is_none_or(|scope| scope.covers(entity.kind, entity.id))
    }

    /// Unknown fails closed: a rule that restricts applies, and any other does not. What is
    /// withheld is left open, so that rule is kept.
    pub fn applies(&self, holds: Known<'_, bool>) -> bool {
        holds
            .unwrap_or_else(|_| self.effect.verdict() > Some(Verdict::Allow) || is_withheld(&holds))
    }
}
