//! Finds a fact's name that is nearly right, and a value that the fact never has.
//!
//! A key in brackets, as in `context["verb"]`, is the author's own, and is left alone.

use std::collections::BTreeSet;

use apl::{Comparison, Effect, Expr, Field, Part, Pattern, Policy, Role, facts, literal};

use super::Warn;

pub(super) fn check(policy: &Policy, warn: Warn<'_>) {
    let keys = policy
        .paths()
        .into_iter()
        .filter_map(|path| match &path.field {
            Field::Context(key) => Some(("context", &**key)),
            Field::Attribute(role, key) => Some((role.as_str(), &**key)),
            _ => None,
        });
    for (root, key) in keys.collect::<BTreeSet<_>>() {
        let known = match root {
            "context" => [&facts::INSPECTED[..], &facts::OTHERS].concat(),
            "resource" => vec!["id", "type", "columns"],
            _ => vec!["id", "type"],
        };
        if let Some(meant) = resembled(key, &known) {
            warn(
                Part::Key { root, key },
                format!("`{root}.{key}` looks like a misspelling of `{root}.{meant}`"),
                format!(
                    "write `{root}.{meant}`; if the key is your own, write `{root}[\"{key}\"]`"
                ),
            );
        }
    }
    check_tables(policy, warn);
    for expression in policy.expressions() {
        expression.walk(&mut |part| {
            check_values(part, warn);
            true
        });
    }
}

/// SQL is decided on `schema.table`, so such a rule would let it through without a word. A permit
/// fails where it is seen, and may be for a PEP's own names.
fn check_tables(policy: &Policy, warn: Warn<'_>) {
    let Some(scope) = &policy.scopes[Role::Resource as usize] else {
        return;
    };
    let is_table = |kind: &str| kind.eq_ignore_ascii_case("table");
    if policy.effect == Effect::Permit || !scope.kind.as_deref().is_some_and(is_table) {
        return;
    }
    let bare = scope.ids.iter().find_map(|id| match id {
        Pattern::Exact(name) if !name.contains('.') => Some(name),
        _ => None,
    });
    if let Some(name) = bare
        && !scope.covers("table", &format!("public.{name}"))
    {
        warn(
            Part::Heading,
            format!(
                "table {} has no schema, so it matches no SQL statement",
                shown(name)
            ),
            format!(
                "write {}, or {} for any schema; if a caller sends the bare name, list both",
                shown(&format!("public.{name}")),
                shown(&format!("*.{name}"))
            ),
        );
    }
}

fn check_values(expr: &Expr, warn: Warn<'_>) {
    let root = "context";
    match expr {
        Expr::Compare(Comparison::Equal | Comparison::NotEqual | Comparison::In, operands) => {
            let Some(key) = operands.iter().find_map(fact) else {
                return;
            };
            let values = operands.iter().flat_map(|operand| match operand {
                Expr::List(items) => items,
                one => std::slice::from_ref(one),
            });
            for value in values {
                if let Expr::Text(text) = value
                    && let Some(hint) = correction(key, text)
                {
                    let message = format!("`context.{key}` is never {}", shown(text));
                    warn(Part::Value { root, key, text }, message, hint);
                }
            }
        }
        Expr::Like(subject, pattern) => {
            if let Some(key) = fact(subject)
                && let Some(hint) = pattern_correction(key, pattern)
            {
                let text = &pattern.parts().join("*");
                let message = format!("`context.{key}` is never like {}", shown(text));
                warn(Part::Value { root, key, text }, message, hint);
            }
        }
        _ => {}
    }
}

fn fact(expr: &Expr) -> Option<&str> {
    match expr {
        Expr::Path(path) if path.keys.is_empty() => match &path.field {
            Field::Context(key) => Some(key),
            _ => None,
        },
        _ => None,
    }
}

/// What to write instead, unless the fact can have this value.
fn correction(key: &str, text: &str) -> Option<String> {
    let write = |meant: &str| format!("write {}", shown(meant));
    match key {
        "statement_type" => {
            let tidy = text.trim().to_ascii_uppercase();
            let usual = [
                &facts::EVERYDAY_STATEMENT_TYPES[..],
                &facts::RARER_STATEMENT_TYPES,
            ]
            .concat();
            let first = tidy.split(' ').next().filter(|first| usual.contains(first));
            let meant = first.or_else(|| resembled(&tidy, &usual)).unwrap_or(&tidy);
            (meant != text).then(|| {
                format!(
                    "{}: a statement's type is one keyword, in upper case",
                    write(meant)
                )
            })
        }
        "environment" => {
            let lower = text.to_ascii_lowercase();
            let is_short_for = |known: &&str| {
                matches!(
                    (&*lower, *known),
                    ("prod", "production") | ("stage", "staging") | ("development", "dev")
                )
            };
            let meant = facts::ENVIRONMENTS.into_iter().find(is_short_for);
            let meant = meant.or_else(|| resembled(text, &facts::ENVIRONMENTS))?;
            Some(format!(
                "{}; if callers send a name of their own, write `context[\"environment\"]`",
                write(meant)
            ))
        }
        _ => {
            let values = values_of(key).filter(|values| !values.contains(&text))?;
            Some(resembled(text, values).map_or_else(|| listing(values), write))
        }
    }
}

fn pattern_correction(key: &str, pattern: &Pattern) -> Option<String> {
    if key == "statement_type" {
        let has_lower_case = pattern
            .parts()
            .concat()
            .contains(|c: char| c.is_ascii_lowercase());
        return has_lower_case.then(|| "write it in upper case".into());
    }
    let values = values_of(key)?;
    (!values.iter().any(|value| pattern.matches(value))).then(|| listing(values))
}

fn values_of(key: &str) -> Option<&'static [&'static str]> {
    facts::VALUES
        .iter()
        .find(|(own, _)| *own == key)
        .map(|(_, values)| *values)
}

fn listing(values: &[&str]) -> String {
    format!("use one of: {}", values.join(", "))
}

fn shown(text: &str) -> String {
    literal(&text.chars().take(40).collect::<String>())
}

/// The known word that this is a slip for. Short words have many honest neighbours, such as `map`
/// and `max`, so there only a swap, a double or a plural counts.
fn resembled<'k>(word: &str, known: &[&'k str]) -> Option<&'k str> {
    if known.contains(&word) || word.len() > 64 {
        return None;
    }
    let plain = |word: &str| word.trim().replace('_', "").to_ascii_lowercase();
    let letters = |word: &str| word.trim_end_matches('s').chars().collect::<BTreeSet<_>>();
    let word = plain(word);
    let close = known.iter().filter_map(|&choice| {
        let meant = plain(choice);
        let distance = strsim::osa_distance(&word, &meant);
        let is_close = match meant.len() {
            ..5 => distance <= 1 && letters(&word) == letters(&meant),
            5..10 => distance <= 1,
            _ => distance <= 2,
        };
        is_close.then_some((distance, choice))
    });
    close.min().map(|(_, choice)| choice)
}
