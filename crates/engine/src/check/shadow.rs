//! Finds a permit or a hold that a forbid without conditions leaves nothing of.

use apl::{Effect, Part, Pattern, Policy, Role, Scope};

use super::Warn;
use crate::rule::Rule;
use crate::{Entity, PolicySet, Request};

/// No policy's text can hold this, so a pattern matches it only with a wildcard. An id with it in
/// the place of each `*` thus stands for all the ids that the `*` could make.
const ANYTHING: &str = "\0";

pub(super) struct Forbids(PolicySet);

impl Forbids {
    pub fn among(policies: &[Policy]) -> Self {
        let forbids = policies
            .iter()
            .zip(1..)
            .filter(|(policy, _)| policy.effect == Effect::Forbid && policy.clauses.is_empty());
        Self(PolicySet::new(forbids.map(|(policy, number)| {
            let name = policy
                .name
                .as_deref()
                .map_or(format!("#{number}"), apl::literal);
            (name, 0, policy.clone())
        })))
    }

    pub fn check(&self, policy: &Policy, warn: Warn<'_>) {
        if !matches!(policy.effect, Effect::Permit | Effect::RequireApproval) {
            return;
        }
        let scopes = policy
            .scopes
            .each_ref()
            .map(|scope| stand_ins(scope.as_ref()));
        let [principal, action, resource] = scopes
            .each_ref()
            .map(|(kind, ids)| Entity { kind, id: &ids[0] });
        let request = Request {
            principal,
            action,
            resource,
            session: None,
        };
        let covers_all = |forbid: &&Rule| {
            // Compiling gives a clause to a rule on one of the gateway's own tools.
            forbid.clauses.is_empty()
                && Role::ALL
                    .into_iter()
                    .zip(&scopes)
                    .all(|(role, (kind, ids))| {
                        ids.iter()
                            .all(|id| forbid.covers_entity(role, Entity { kind, id }))
                    })
        };
        if let Some(forbid) = self.0.in_scope(&request, || {}).find(covers_all) {
            warn(
                Part::Heading,
                format!("this policy can never take effect: policy {} forbids all that it covers", forbid.name),
                "a forbid always wins, whatever its place or priority; narrow its scope, or give it an `unless`".into(),
            );
        }
    }
}

/// A type and ids that another scope covers only if it covers all of this one.
fn stand_ins(scope: Option<&Scope>) -> (&str, Vec<String>) {
    let Some(scope) = scope else {
        return (ANYTHING, vec![ANYTHING.into()]);
    };
    let ids = scope
        .ids
        .iter()
        .map(|pattern: &Pattern| pattern.parts().join(ANYTHING));
    (scope.kind.as_deref().unwrap_or(ANYTHING), ids.collect())
}
