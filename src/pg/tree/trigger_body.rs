//! A PL/pgSQL trigger that does nothing but assign to its new row.

use std::ffi::CStr;

use super::tokens::scan;
use super::{Mentions, Script};
use crate::pg::catalog::{Function, is_built_in_type};
use crate::pg::{c_string, report, with_scratch_memory};

struct Word {
    /// As it stands in the source, in lower case.
    spelling: String,
    /// Of an identifier, without quotes.
    name: String,
    start: usize,
}

/// The columns that the body assigns, if it holds only `NEW.column := ...`, `IF` and `RETURN`, and
/// its expressions use no table and only built-ins without effects.
pub(super) fn assigned_columns(
    body: &str,
    has_effects: &dyn Fn(Function) -> bool,
) -> Option<Vec<String>> {
    with_scratch_memory(|| {
        let words = words_of(&c_string(body))?;
        let is_harmless = |words: &[Word], after: &Word| {
            let text = words.first().and_then(|it| body.get(it.start..after.start));
            text.is_some_and(|text| is_harmless(text, has_effects))
        };
        let mut columns = Vec::new();
        for mut rest in words.split_inclusive(|word| word.spelling == ";") {
            while let Some(first) = rest.first() {
                rest = match &*first.spelling {
                    "begin" | "else" => &rest[1..],
                    "if" | "elsif" | "elseif" => {
                        let then = end_of_condition(rest)?;
                        is_harmless(&rest[1..then], &rest[then]).then_some(&rest[then + 1..])?
                    }
                    _ => break,
                };
            }
            let spellings: Vec<_> = rest.iter().map(|word| &*word.spelling).collect();
            match spellings[..] {
                ["end"] | ["end" | "null", ";"] | ["end", "if", ";"] => {}
                ["return", "new" | "old" | "null", ";"] => {}
                ["new", ".", _, ":=" | "=", .., ";"] => {
                    let (end, value) = rest[4..].split_last()?;
                    is_harmless(value, end).then(|| columns.push(rest[2].name.clone()))?;
                }
                _ => return None,
            }
        }
        Some(columns)
    })
}

/// PL/pgSQL splits its text with this same scanner.
fn words_of(body: &CStr) -> Option<Vec<Word>> {
    let mut words = Vec::new();
    let scanned = report::catch(|| {
        scan(body, |token| {
            words.push(Word {
                spelling: String::from_utf8_lossy(token.spelling).to_ascii_lowercase(),
                name: String::from_utf8_lossy(token.text).into_owned(),
                start: token.start,
            })
        });
        Ok(())
    });
    match scanned {
        Err(error) if error.is_interruption() => report::raise(error),
        scanned => scanned.ok().map(|()| words),
    }
}

/// The first THEN outside all brackets.
fn end_of_condition(words: &[Word]) -> Option<usize> {
    let mut depth = 0_isize;
    words.iter().position(|word| {
        match &*word.spelling {
            "(" | "[" => depth += 1,
            ")" | "]" => depth -= 1,
            _ => {}
        }
        depth == 0 && word.spelling == "then"
    })
}

fn is_harmless(expression: &str, has_effects: &dyn Fn(Function) -> bool) -> bool {
    let script = match Script::parse(&format!("SELECT {expression}")) {
        Ok(script) => script,
        Err(error) if error.is_interruption() => report::raise(error),
        Err(_) => return false,
    };
    let mut statements = script.statements();
    // `CASE x WHEN` compares without a sign.
    let compares = expression.to_ascii_lowercase().contains("case");
    statements.all(|statement| {
        let mut found = statement.mentions();
        found.operators.extend(compares.then(|| vec!["=".into()]));
        uses_only_built_ins(found, has_effects)
    })
}

/// The trigger's search path is not ours, so a name counts with its meanings in every schema.
fn uses_only_built_ins(found: Mentions, has_effects: &dyn Fn(Function) -> bool) -> bool {
    // An extension such as citext adds immutable overloads to the built-in names.
    let is_pure = |function: Function| !function.may_read_tables() && !has_effects(function);
    let last = |name: &Vec<String>| name.last().cloned().unwrap_or_default();
    let functions = (found.functions.iter()).map(|name| Function::in_any_schema(&last(name)));
    let operators = (found.operators.iter()).map(|name| Function::behind_any_operator(&last(name)));
    let mut fields = (found.fields.iter()).flat_map(|name| Function::in_any_schema(name));
    found.actions.is_empty()
        && found.relations.is_empty()
        && (found.types.iter()).all(|name| is_built_in_type(name) == Some(true))
        && functions.chain(operators).all(|meanings| {
            meanings.iter().any(|it| it.is_built_in()) && meanings.into_iter().all(is_pure)
        })
        && fields.all(|it| it.is_built_in() || !it.takes_arguments() || is_pure(it))
}
