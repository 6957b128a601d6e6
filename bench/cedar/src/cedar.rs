//! Cedar's side. A policy is named by its position.

use std::collections::BTreeMap;

use cedar_policy::{
    Authorizer, Context, Decision, Entities, EntityUid, Policy, PolicyId, PolicySet, Request,
};
use serde_json::{Value, json};

use crate::case::{Answer, Call, Entity, Twin};

pub struct Cedar {
    authorizer: Authorizer,
    policies: PolicySet,
}

impl Cedar {
    pub fn new(policies: &[Twin]) -> Self {
        Self::of(policies.iter().enumerate().map(|(position, twin)| {
            Policy::parse(Some(PolicyId::new(position.to_string())), &twin.cedar)
                .unwrap_or_else(|error| panic!("{error} in {}", twin.cedar))
        }))
    }

    pub fn only(&self, names: Vec<String>) -> Self {
        let ids = names.into_iter().map(PolicyId::new);
        Self::of(ids.map(|id| self.policies.policy(&id).unwrap().clone()))
    }

    fn of(policies: impl Iterator<Item = Policy>) -> Self {
        Self {
            authorizer: Authorizer::new(),
            policies: PolicySet::from_policies(policies).unwrap(),
        }
    }

    pub fn decide(&self, call: &Request, store: &Entities) -> (bool, usize) {
        let response = self.authorizer.is_authorized(call, &self.policies, store);
        let allowed = response.decision() == Decision::Allow;
        (allowed, response.diagnostics().reason().count())
    }

    /// # Panics
    /// If a policy fails: Cedar skips it where the engine fails closed, so they are not comparable.
    pub fn answer(&self, call: &Request, store: &Entities) -> Answer {
        let response = self.authorizer.is_authorized(call, &self.policies, store);
        if let Some(error) = response.diagnostics().errors().next() {
            panic!("{error}");
        }
        let ids = response.diagnostics().reason();
        Answer {
            allowed: response.decision() == Decision::Allow,
            policies: ids.map(|id| id.to_string().parse().unwrap()).collect(),
        }
    }
}

/// Cedar cannot match an id against a glob. So an entity also has its id as an attribute, and one
/// called `a.b` is in `schema::"a"`, which is how Cedar's users would say `"a.*"`.
pub fn store(calls: &[Call]) -> Entities {
    let entities = calls.iter().flat_map(|call| &call.entities);
    let distinct: BTreeMap<_, _> = entities.map(|each| ((each.kind, &each.id), each)).collect();
    let described = distinct.into_values().map(|entity| {
        let mut attributes = entity.attributes.clone();
        attributes["id"] = json!(entity.id);
        let schema = entity.id.split_once('.').filter(|_| entity.kind == "table");
        let parents = Vec::from_iter(schema.map(|(id, _)| json!({"type": "schema", "id": id})));
        json!({"uid": uid(entity), "attrs": attributes, "parents": parents})
    });
    Entities::from_json_value(described.collect(), None).unwrap()
}

pub fn prepare(call: &Call) -> Request {
    let uids = call.entities.each_ref().map(uid);
    let [principal, action, resource] = uids.map(|uid| EntityUid::from_json(uid).unwrap());
    let context = Context::from_json_value(call.context.clone(), None).unwrap();
    Request::new(principal, action, resource, context, None).unwrap()
}

/// The type of an action must end in `Action`.
pub fn type_name(kind: &str) -> String {
    match kind {
        "tool" | "rpc" | "api" => format!("{kind}::Action"),
        _ => kind.to_owned(),
    }
}

fn uid(entity: &Entity) -> Value {
    json!({"type": type_name(entity.kind), "id": entity.id})
}
