//! The agents, databases and functions that are known here, and the slips in a policy's names for them.

use std::cell::OnceCell;
use std::collections::{BTreeMap, BTreeSet};

use apl::{Pattern, Policy, Role, Scope};

use super::lexicon::{self, Lexicon};
use super::mentions::{self, Mention, Subject};
use super::types::OWN_TYPE;
use super::{Severity, Suspicion, shown};
use crate::names;

const FUNCTION_TYPES: [&str; 5] = ["function", "functions", "procedure", "routine", "func"];

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Listing {
    /// Those that are bound to a role, or have a key.
    Agents,
    BoundAgents,
    Databases,
    Functions,
}

impl Listing {
    pub const ALL: [Self; 4] = [
        Self::Agents,
        Self::BoundAgents,
        Self::Databases,
        Self::Functions,
    ];

    /// It has one column, of names.
    pub fn query(self) -> &'static str {
        match self {
            Self::Agents => {
                "SELECT principal_id FROM pg_policy.bindings
                 UNION SELECT user_id FROM pg_policy.api_keys
                 WHERE revoked_at IS NULL AND scopes && '{read,write,admin}'"
            }
            Self::BoundAgents => "SELECT principal_id FROM pg_policy.bindings",
            Self::Databases => "SELECT datname::text FROM pg_catalog.pg_database",
            Self::Functions => "SELECT DISTINCT proname::text FROM pg_catalog.pg_proc",
        }
    }

    /// Whether a database without the extension has it too.
    pub fn is_the_servers(self) -> bool {
        matches!(self, Self::Databases | Self::Functions)
    }

    pub fn needed_by(policy: &Policy) -> BTreeSet<Self> {
        let mut needed: BTreeSet<_> = mentions::of(policy).iter().filter_map(Self::of).collect();
        if other_principals(policy).is_some() {
            needed.extend([Self::Agents, Self::BoundAgents]);
        }
        needed.extend(function_scope(policy).map(|_| Self::Functions));
        needed
    }

    fn of(mention: &Mention) -> Option<Self> {
        match mention.subject {
            Subject::Agent => Some(Self::Agents),
            Subject::Database => Some(Self::Databases),
            Subject::Function => Some(Self::Functions),
            _ => None,
        }
    }
}

#[derive(Default)]
pub struct Directory(BTreeMap<Listing, Names>);

#[derive(Default)]
struct Names {
    /// The real spellings of each name, under the one that [`names::sql`] gives it.
    spellings: BTreeMap<String, Vec<String>>,
    lexicon: OnceCell<Lexicon>,
}

impl Directory {
    pub fn has(&self, listing: Listing) -> bool {
        self.0.contains_key(&listing)
    }

    pub fn add(&mut self, listing: Listing, found: Vec<String>) {
        let known = self.0.entry(listing).or_default();
        known.lexicon.take();
        for name in found {
            let folded = names::sql(&name).into_owned();
            known.spellings.entry(folded).or_default().push(name);
        }
    }

    pub(super) fn suspicions(&self, policy: &Policy, checkpoint: &dyn Fn()) -> Vec<Suspicion> {
        let mentions = mentions::of(policy);
        let found = mentions.iter().filter_map(|mention| {
            checkpoint();
            self.suspicion(mention, &mentions)
        });
        let types = [
            self.agent_under_other_type(policy),
            self.function_as_resource(policy),
        ];
        found.chain(types.into_iter().flatten()).collect()
    }

    /// The real names that the pattern matches in some spelling.
    fn matching(&self, listing: Listing, written: &Pattern) -> Vec<&str> {
        let Some(known) = self.0.get(&listing) else {
            return Vec::new();
        };
        let mut pattern = names::sql_pattern(written).into_owned();
        if listing == Listing::Functions {
            let text = pattern.parts().join("*");
            pattern = Pattern::from_value(text.rsplit('.').next().unwrap_or(&text));
        }
        let start = pattern.parts()[0];
        let is_glob = matches!(pattern, Pattern::Glob { .. });
        let from_start = known.spellings.range(start.to_owned()..);
        let candidates =
            from_start.take_while(|(name, _)| *name == start || is_glob && name.starts_with(start));
        let found = candidates.filter(|(name, _)| pattern.matches(name));
        found
            .flat_map(|(_, real)| real)
            .map(String::as_str)
            .collect()
    }

    fn suspicion(&self, mention: &Mention, all: &[Mention]) -> Option<Suspicion> {
        let listing = Listing::of(mention)?;
        let (known, written) = (self.0.get(&listing)?, mention.text());
        let matching = self.matching(listing, &mention.written);
        // Of these names, only a principal's is read exactly.
        let covers = |real: &&str| listing != Listing::Agents || mention.written.matches(real);
        if matching.iter().any(covers) {
            return None;
        }
        let (noun, otherwise) = match listing {
            Listing::Databases => ("database", "if this is a future or remote database"),
            Listing::Functions => ("function", "if this is a future or remote function"),
            _ => ("agent", "if this is another agent"),
        };
        let folded = names::sql(&written);
        let name = match listing {
            Listing::Functions => folded.rsplit('.').next()?,
            _ => &folded,
        };
        let guess = matching
            .first()
            .map(|&real| (real, Severity::Mistake))
            .or_else(|| {
                let lexicon = known
                    .lexicon
                    .get_or_init(|| Lexicon::new(known.spellings.keys()));
                let near = *lexicon.near(name).first().filter(|_| !name.contains('*'))?;
                Some((&*known.spellings[near][0], lexicon::severity(name, near)))
            });
        let message = format!("{noun} {} matches nothing here", shown(&written));
        let (fix, severity) = match guess {
            Some((real, _))
                if all
                    .iter()
                    .any(|it| it.subject == mention.subject && it.written.matches(real)) =>
            {
                return None;
            }
            Some((real, severity)) => (
                format!("did you mean {}? Write that", shown(real)),
                severity,
            ),
            None if listing == Listing::Databases => {
                ("correct or remove it".into(), Severity::Absent)
            }
            // Callers and tokens name agents of their own, and a rule may list functions in case they come.
            None => return None,
        };
        Some(Suspicion::mistake(&written, message, &fix, otherwise).graded(severity))
    }

    /// A person may have a key and be a caller's `user` too, but a bound role is always an agent.
    fn agent_under_other_type(&self, policy: &Policy) -> Option<Suspicion> {
        let (kind, scope) = other_principals(policy)?;
        let named = |listing| {
            let mut exact = scope
                .ids
                .iter()
                .filter(|id| matches!(id, Pattern::Exact(_)));
            exact.find_map(|id| {
                self.matching(listing, id)
                    .into_iter()
                    .find(|real| id.matches(real))
            })
        };
        let (name, severity) = match named(Listing::BoundAgents) {
            Some(name) => (name, Severity::Mistake),
            None => (named(Listing::Agents)?, Severity::Absent),
        };
        let message = format!(
            "principal {} has the type `agent` here, not `{kind}`",
            shown(name)
        );
        Some(
            Suspicion::mistake(kind, message, "did you mean `agent`? Write that", OWN_TYPE)
                .graded(severity),
        )
    }

    fn function_as_resource(&self, policy: &Policy) -> Option<Suspicion> {
        let (kind, scope) = function_scope(policy)?;
        // A caller's `function "*"` is no sign of SQL.
        let ids = scope.ids.iter().filter(|id| !id.matches_everything());
        let mut bare =
            ids.map(|id| id.map_parts(|part| part.split('(').next().unwrap_or(part).into()));
        let name = bare.find_map(|id| self.matching(Listing::Functions, &id).first().copied())?;
        let message = format!("SQL is never decided on a resource of type `{kind}`");
        let condition = format!("context.functions contains {}", shown(name));
        let fix = format!("leave the resource out, and add `when {{ {condition} }}`");
        Some(Suspicion::mistake(kind, message, &fix, OWN_TYPE))
    }
}

fn typed_scope(policy: &Policy, role: Role) -> Option<(&str, &Scope)> {
    let scope = policy.scopes[role as usize].as_ref();
    let scope = scope.filter(|_| policy.effect.restricts())?;
    Some((scope.kind.as_deref()?, scope))
}

fn other_principals(policy: &Policy) -> Option<(&str, &Scope)> {
    typed_scope(policy, Role::Principal).filter(|(_, scope)| !scope.admits_type("agent"))
}

fn function_scope(policy: &Policy) -> Option<(&str, &Scope)> {
    typed_scope(policy, Role::Resource).filter(|(kind, _)| names::is_one_of(kind, &FUNCTION_TYPES))
}
