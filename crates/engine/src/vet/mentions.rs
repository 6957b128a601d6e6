//! The names of tables, schemas and columns that a policy relies on to stop a call.
//!
//! A misspelt name elsewhere stops too much, which its author soon sees.

use apl::{Comparison, Effect, Expr, Field, Pattern, Policy, Role};

use crate::direction::Direction;
use crate::names::{self, RELATION_TYPES};

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Subject {
    Table,
    /// A resource of no stated type, which may not be SQL's at all.
    Resource,
    Schema,
    Column,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Place {
    Scope,
    Clause,
    /// The resource scope does not limit what a budget counts.
    Budget,
}

pub(super) struct Mention {
    pub subject: Subject,
    pub place: Place,
    pub written: Pattern,
}

pub(super) fn of(policy: &Policy) -> Vec<Mention> {
    let mut mentions = Vec::new();
    if policy.effect == Effect::Guide {
        return mentions;
    }
    let scope = policy.scopes[Role::Resource as usize].as_ref();
    let subject = match scope.and_then(|scope| scope.kind.as_deref()) {
        None => Some(Subject::Resource),
        Some(kind) if names::is_one_of(kind, &["schema"]) => Some(Subject::Schema),
        Some(kind) if names::is_one_of(kind, &["table"]) => Some(Subject::Table),
        Some(kind) => names::is_one_of(kind, &RELATION_TYPES).then_some(Subject::Table),
    };
    if let Some(subject) = subject {
        let ids = scope.iter().flat_map(|scope| &scope.ids);
        let ids = ids.filter(|id| policy.effect.restricts() && !id.matches_everything());
        mentions.extend(ids.map(|id| Mention {
            subject,
            place: Place::Scope,
            written: id.clone(),
        }));
        let id = match subject {
            Subject::Table => Subject::Table,
            _ => Subject::Resource,
        };
        for clause in &policy.clauses {
            Direction::of(policy.effect).walk(&clause.condition, &mut |part, direction| {
                mentions.extend(compared(part, direction, id, Place::Clause));
            });
        }
    }
    for (budget, direction) in policy.budgets.iter().zip(Direction::of_budgets(policy)) {
        direction.walk(&budget.condition, &mut |part, direction| {
            mentions.extend(compared(part, direction, Subject::Resource, Place::Budget));
        });
    }
    mentions
}

/// `id` is what `resource.id` names.
fn compared(expr: &Expr, direction: Direction, id: Subject, place: Place) -> Vec<Mention> {
    let subject_of = |operand: &Expr| match operand {
        Expr::Path(path) if path.keys.is_empty() => match &path.field {
            Field::Id(Role::Resource) => Some(id),
            Field::Attribute(Role::Resource, key) if &**key == "columns" => Some(Subject::Column),
            _ => None,
        },
        _ => None,
    };
    let harmless = match expr {
        Expr::Compare(Comparison::NotEqual, _) => Direction::Stricter,
        _ => Direction::Looser,
    };
    let mention = |subject, written| Mention {
        subject,
        place,
        written,
    };
    match expr {
        _ if direction == harmless => Vec::new(),
        Expr::Like(operand, pattern) => (subject_of(operand).into_iter())
            .map(|subject| mention(subject, (**pattern).clone()))
            .collect(),
        Expr::Compare(_, operands) => {
            let Some(subject) = operands.iter().find_map(subject_of) else {
                return Vec::new();
            };
            let texts = operands.iter().flat_map(Expr::texts);
            let exact = |text: &str| mention(subject, Pattern::Exact(text.into()));
            texts.map(exact).collect()
        }
        _ => Vec::new(),
    }
}
