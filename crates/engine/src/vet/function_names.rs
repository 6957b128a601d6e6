//! Whether a function's new name would take it out from under a rule.

use apl::Policy;

use super::mentions::{self, Subject};
use crate::names;

/// Both names have their schema.
pub fn loses_function(policy: &Policy, before: &str, after: &str) -> bool {
    let mut mentions = mentions::of(policy);
    mentions.retain(|it| it.subject == Subject::Function);
    let covers = |name| {
        let name = names::sql(name);
        (mentions.iter()).any(|it| names::matches_sql(&names::sql_pattern(&it.written), &name))
    };
    covers(before) && !covers(after)
}
