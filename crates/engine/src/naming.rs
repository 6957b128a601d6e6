//! Matches scopes against a resource whose name is only partly known.

use apl::{Pattern, Role};

use crate::rule::Rule;
use crate::unknown::{Known, Problem, Unknown, any};
use crate::{Entity, names};

/// How much of a resource's name is known.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Naming {
    Whole,
    /// The id is a bare table name. It may be in any schema, and a schema's name has no dot.
    WithoutSchema,
    /// The id means nothing: the resource may be any of its type.
    Nothing,
    /// It had a name, which these facts do not give.
    Withheld,
}

impl Naming {
    /// True if `rule` covers the resource whatever its name turns out to be, false if it cannot.
    pub(crate) fn covers(self, rule: &Rule, resource: Entity<'_>) -> Known<'static, bool> {
        let Some(scope) = &rule.scopes[Role::Resource as usize] else {
            return Ok(true);
        };
        if rule.goes_by_database(resource) {
            return Ok(true);
        }
        let ids = scope
            .ids
            .iter()
            .filter(|_| scope.admits_type(resource.kind));
        let name = names::sql(resource.id);
        let tables = rule.tables.iter().filter(|_| resource.is("table"));
        let widely = tables.map(|table| match self {
            Self::WithoutSchema if names::matches_sql(table, &name) => Ok(true),
            _ => self.matches(table, &name),
        });
        any(ids.map(|id| self.matches(id, resource.id)).chain(widely))
    }

    /// Why whatever depends on the whole name is unknown; `None` if nothing is.
    pub(crate) fn problem(self) -> Option<Problem> {
        match self {
            Self::Whole => None,
            Self::WithoutSchema => Some(Problem::Unqualified),
            Self::Nothing => Some(Problem::Unnamed),
            Self::Withheld => Some(Problem::NameWithheld),
        }
    }

    fn matches(self, pattern: &Pattern, id: &str) -> Known<'static, bool> {
        let open_at_start = matches!(pattern, Pattern::Glob { prefix, .. } if prefix.is_empty());
        let problem = match self {
            Self::Whole => return Ok(pattern.matches(id)),
            Self::WithoutSchema if open_at_start && pattern.matches(&format!(".{id}")) => {
                return Ok(true);
            }
            Self::WithoutSchema if !matches_in_some_schema(pattern, id) => return Ok(false),
            Self::WithoutSchema => Problem::Unqualified,
            // Of the globs, only a lone `*` matches the empty text.
            Self::Nothing | Self::Withheld if open_at_start && pattern.matches("") => {
                return Ok(true);
            }
            Self::Nothing => Problem::Unnamed,
            Self::Withheld => Problem::NameWithheld,
        };
        Err(Unknown {
            path: None,
            problem,
        })
    }
}

/// A schema can be named to fit any text without a dot, so only the rest of the pattern matters.
/// The dot that ends the schema is the pattern's own first, or lies in the last `*` before that.
fn matches_in_some_schema(pattern: &Pattern, table: &str) -> bool {
    let parts = pattern.parts();
    let dotted = parts.iter().position(|part| part.contains('.'));
    let at = dotted.unwrap_or(parts.len() - 1);
    let after_own_dot = parts[at]
        .split_once('.')
        .is_some_and(|(_, rest)| joined(rest, &parts[at + 1..]).matches(table));
    after_own_dot || (at > 0 && joined("", &parts[at..]).matches(table))
}

/// The pattern with a `*` before each of `rest`.
fn joined(first: &str, rest: &[&str]) -> Pattern {
    match rest {
        [] => Pattern::Exact(first.into()),
        [inner @ .., suffix] => Pattern::Glob {
            prefix: first.into(),
            inner: inner.iter().map(|&part| part.into()).collect(),
            suffix: (*suffix).into(),
        },
    }
}
