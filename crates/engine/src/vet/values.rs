//! Finds a value that a fact never has.

use std::collections::BTreeSet;

use apl::{Comparison, Expr, Field, Pattern, Policy, facts, literal};

use super::{Severity, Suspicion};

/// A key in brackets, as in `context["verb"]`, is the author's own. `is_dotted` tells them apart.
pub(super) fn suspicions(policy: &Policy, is_dotted: &dyn Fn(&str) -> bool) -> Vec<Suspicion> {
    let mut suspects = Vec::new();
    for expression in policy.expressions() {
        expression.walk(&mut |part| {
            for (key, text) in compared_values(part) {
                suspects.extend(correction(key, text).map(|fix| (key, "", text.to_owned(), fix)));
            }
            if let Expr::Like(subject, pattern) = part
                && let Some(key) = fact(subject)
                && let Some(fix) = pattern_correction(key, pattern)
            {
                suspects.push((key, "like ", pattern.parts().join("*"), fix));
            }
            true
        });
    }
    let mut dotted: BTreeSet<_> = suspects.iter().map(|(key, ..)| *key).collect();
    dotted.retain(|key| is_dotted(key));
    let suspicion = |(key, like, text, fix): (&str, &str, String, String)| {
        // Even a caller's own statement type is put in upper case.
        let is_impossible = key == "statement_type" && has_lower_case(&text);
        (is_impossible || dotted.contains(key)).then(|| Suspicion {
            severity: Severity::Mistake,
            message: format!("`context.{key}` is never {like}{}", shown(&text)),
            hint: if is_impossible {
                fix
            } else {
                format!("{fix}; if callers send values of their own, write `context[\"{key}\"]`")
            },
            written: text,
        })
    };
    suspects.into_iter().filter_map(suspicion).collect()
}

/// Each string that a comparison sets against a context key, with that key.
pub(crate) fn compared_values(expr: &Expr) -> Vec<(&str, &str)> {
    let Expr::Compare(Comparison::Equal | Comparison::NotEqual | Comparison::In, operands) = expr
    else {
        return Vec::new();
    };
    let Some(key) = operands.iter().find_map(fact) else {
        return Vec::new();
    };
    let texts = operands.iter().flat_map(Expr::texts);
    texts.map(|text| (key, text)).collect()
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
    let values = values_of(key).filter(|values| !values.contains(&text))?;
    let write = |meant| format!("write {}", shown(meant));
    if key != "statement_type" {
        return Some(resembled(text, values).map_or_else(|| listing(values), write));
    }
    let tidy = text.trim().to_ascii_uppercase();
    let first = tidy.split([' ', '_']).next();
    let meant = first.filter(|first| values.contains(first));
    Some(match meant.or_else(|| resembled(&tidy, values)) {
        Some(meant) => format!(
            "{}: a statement's type is one keyword, in upper case",
            write(meant)
        ),
        None => listing(values),
    })
}

fn pattern_correction(key: &str, pattern: &Pattern) -> Option<String> {
    let values = values_of(key)?;
    if key == "statement_type" && has_lower_case(&pattern.parts().concat()) {
        return Some("write it in upper case".into());
    }
    (!values.iter().any(|value| pattern.matches(value))).then(|| listing(values))
}

fn has_lower_case(text: &str) -> bool {
    text.contains(|c: char| c.is_ascii_lowercase())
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

pub(crate) fn shown(text: &str) -> String {
    literal(&text.chars().take(140).collect::<String>())
}

/// The known word that this is a slip for. Short words have many honest neighbours, such as `map`
/// and `max`, so there only a swap, a double or a plural counts.
pub(crate) fn resembled<'k>(word: &str, known: &[&'k str]) -> Option<&'k str> {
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
