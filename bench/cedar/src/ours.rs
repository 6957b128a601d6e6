//! The engine's side. A policy is named by its position.

use std::collections::HashMap;
use std::hint::black_box;
use std::time::Duration;

use engine::{CounterId, Entity, Facts, PolicySet, Request, Verdict};
use rust_decimal::Decimal;
use serde_json::Value;

use crate::case::{Answer, Call, Twin};

pub struct Ours(PolicySet);

impl Ours {
    pub fn new(policies: &[Twin]) -> Self {
        let policies = policies.iter().enumerate().map(|(position, twin)| {
            let parsed = apl::parse(&twin.apl);
            let mut document = parsed.unwrap_or_else(|error| panic!("{error} in {}", twin.apl));
            (position.to_string(), 0, document.policies.remove(0))
        });
        Self(PolicySet::new(policies))
    }

    /// Does what Cedar does for its response: the verdict, and a list of the policies behind it.
    pub fn decide(&self, call: &Prepared) -> (bool, usize) {
        let (allowed, names) = self.evaluate(call);
        (allowed, black_box(names).len())
    }

    pub fn answer(&self, call: &Prepared) -> Answer {
        let (allowed, names) = self.evaluate(call);
        let policies = names.iter().map(|name| name.parse().unwrap()).collect();
        Answer { allowed, policies }
    }

    pub fn in_scope(&self, call: &Prepared) -> Vec<String> {
        let traces = self.0.explain(&call.request, call);
        traces.into_iter().map(|trace| trace.policy).collect()
    }

    fn evaluate(&self, call: &Prepared) -> (bool, Vec<&str>) {
        let outcome = self.0.evaluate(&call.request, call);
        let allowed = outcome.verdict() == Some(Verdict::Allow);
        (allowed, outcome.deciding().collect())
    }
}

/// Attributes by type and id, in the standard hash map, as Cedar keeps its own.
pub struct Store<'c>(HashMap<(&'c str, &'c str), &'c Value>);

pub fn store(calls: &[Call]) -> Store<'_> {
    let entities = calls.iter().flat_map(|call| &call.entities);
    let entries = entities.map(|entity| ((entity.kind, &*entity.id), &entity.attributes));
    Store(entries.collect())
}

impl Store<'_> {
    pub fn prepare<'c>(&'c self, call: &'c Call) -> Prepared<'c> {
        let [principal, action, resource] = call.entities.each_ref().map(|entity| Entity {
            kind: entity.kind,
            id: &entity.id,
        });
        let request = Request {
            principal,
            action,
            resource,
            session: None,
        };
        Prepared {
            request,
            context: &call.context,
            store: self,
        }
    }
}

pub struct Prepared<'c> {
    request: Request<'c>,
    context: &'c Value,
    store: &'c Store<'c>,
}

impl<'c> Facts<'c> for Prepared<'c> {
    type Json = &'c Value;

    fn context(&self, key: &str) -> Option<&'c Value> {
        self.context.get(key)
    }

    fn stored(&self, entity: Entity<'_>, key: &str) -> Option<&'c Value> {
        let entities: &HashMap<(&str, &str), &'c Value> = &self.store.0;
        let attributes: &'c Value = entities.get(&(entity.kind, entity.id))?;
        attributes.get(key)
    }

    /// Cedar has no budgets, so no policy here has one.
    fn spent(&self, _: CounterId, _: Duration) -> Option<Decimal> {
        None
    }
}
