//! Whether a function's new name would take it out from under a rule.

use apl::Policy;

use super::mentions::{self, Subject};
use crate::names;

/// The first pair of names, before and after, of which the policy covers only the former. Each name
/// has its schema.
pub fn lost_function<'n>(
    policy: &Policy,
    renamed: &'n [(String, String)],
    checkpoint: impl Fn(),
) -> Option<&'n (String, String)> {
    let mentions = mentions::of(policy);
    let functions = mentions.iter().filter(|it| it.subject == Subject::Function);
    let patterns = Vec::from_iter(functions.map(|it| names::sql_pattern(&it.written)));
    let covers = |name| {
        checkpoint();
        let name = names::sql(name);
        patterns.iter().any(|it| names::matches_sql(it, &name))
    };
    (renamed.iter()).find(|(before, after)| covers(before) && !covers(after))
}
