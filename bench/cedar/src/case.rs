//! What both sides are given, and what they answer.

use std::collections::BTreeSet;

use serde_json::Value;

/// A policy, or a part of one, in both languages.
#[derive(Clone, Debug, Default)]
pub struct Twin {
    pub apl: String,
    pub cedar: String,
}

#[derive(Debug)]
pub struct Entity {
    pub kind: &'static str,
    pub id: String,
    /// The same wherever this entity appears.
    pub attributes: Value,
}

#[derive(Debug)]
pub struct Call {
    /// The principal, the action and the resource.
    pub entities: [Entity; 3],
    pub context: Value,
}

#[derive(Debug, PartialEq)]
pub struct Answer {
    pub allowed: bool,
    /// The positions of the policies that determined it.
    pub policies: BTreeSet<usize>,
}
