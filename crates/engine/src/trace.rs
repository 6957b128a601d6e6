//! How each clause of a policy came out, for a person who asks why.

use serde::Serialize;

use crate::Facts;
use crate::evaluator::Evaluator;
use crate::rule::Rule;
use crate::unknown::{Known, all};

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Trace {
    pub policy: String,
    pub effect: &'static str,
    pub applies: bool,
    pub result: Truth,
    pub clauses: Vec<ClauseTrace>,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct ClauseTrace {
    /// As written.
    pub clause: String,
    /// An `unless` has held when its condition is false: it lets the policy apply.
    pub result: Truth,
    /// The path whose value is to blame for an unknown result.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub unknown: Option<String>,
    /// What made the result unknown, in words.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub because: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Truth {
    Held,
    Failed,
    Unknown,
}

impl Truth {
    fn of(truth: Known<'_, bool>) -> Self {
        match truth {
            Ok(true) => Self::Held,
            Ok(false) => Self::Failed,
            Err(_) => Self::Unknown,
        }
    }
}

impl Trace {
    /// Works out every clause, even after one has failed.
    pub(crate) fn of<'p, 'a>(
        rule: &'p Rule,
        evaluator: &Evaluator<'_, 'p, 'a, impl Facts<'a>>,
    ) -> Self {
        let truths: Vec<_> = evaluator.with_budgets(rule, || {
            rule.clauses
                .iter()
                .map(|clause| evaluator.meets(rule, clause))
                .collect()
        });
        let holds = all(truths.iter().copied());
        let clauses = rule
            .clauses
            .iter()
            .zip(truths)
            .map(|(clause, truth)| ClauseTrace {
                clause: clause.text.to_string(),
                result: Truth::of(truth),
                unknown: truth
                    .err()
                    .and_then(|unknown| unknown.path)
                    .map(ToString::to_string),
                because: truth.err().map(|unknown| unknown.to_string()),
            });
        Self {
            policy: rule.name.to_string(),
            effect: rule.effect.as_str(),
            applies: rule.applies(holds),
            result: Truth::of(holds),
            clauses: clauses.collect(),
        }
    }
}
