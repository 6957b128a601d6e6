//! Names the one rule that a decision is reported under.

/// The `risk` pack's rules, in the order in which they take the name.
const PRECEDENCE: [&str; 7] = [
    "unclassified_action",
    "irreversible_systemic_prod",
    "irreversible_broad_prod",
    "session_delete_budget",
    "cumulative_budget",
    "read_only_internal",
    "default_allow",
];

/// Takes the names of the policies that decided. `NAME.suffix` stands for the pack's rule `NAME`;
/// any other policy keeps its whole name.
pub fn rule(deciding: &[&str]) -> Option<String> {
    let decided = |rule: &&str| {
        let mut stems = deciding.iter().filter_map(|name| name.split('.').next());
        stems.any(|stem| stem == *rule)
    };
    let name = PRECEDENCE
        .into_iter()
        .find(decided)
        .or(deciding.first().copied())?;
    Some(format!("reeflex.policy/{name}"))
}
