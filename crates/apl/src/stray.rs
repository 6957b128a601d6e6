//! Names what does not belong in a policy: habits from other languages, and what editors insert.

use crate::diagnostic::{Mistake, excerpt};
use crate::lexer::{Kind, Token};

/// `None` for a token that has its place somewhere in the language.
pub(crate) fn diagnose(token: Token<'_>) -> Option<Mistake> {
    if token.kind != Kind::Stray {
        return None;
    }
    let first = token.text.chars().next()?;
    let code = u32::from(first);
    let (message, hint) = match first {
        '"' | '\'' => (
            "string is not closed".into(),
            "end it with a matching quote on the same line",
        ),
        '0'..='9' => (
            format!("malformed number {}", excerpt(token.text)),
            "write digits only, as in 1500 or 0.25, without a unit or separators",
        ),
        '\u{2018}'..='\u{201f}' | '«' | '»' => (
            format!("curly quote `{first}`"),
            "use straight quotes: \" around a string, ' around an interval",
        ),
        '\u{a0}' | '\u{2007}' | '\u{202f}' => (
            "non-breaking space".into(),
            "replace it with an ordinary space",
        ),
        '\u{2010}'..='\u{2015}' | '\u{2212}' => (format!("typographic dash `{first}`"), "use `-`"),
        _ if is_invisible(first) => (
            format!("invisible character U+{code:04X}"),
            "delete it, or replace it with an ordinary space",
        ),
        _ => (
            format!("unexpected {}", excerpt(token.text)),
            replacement(token.text),
        ),
    };
    Some(Mistake::new(token.span(), message, hint))
}

fn is_invisible(c: char) -> bool {
    c.is_whitespace()
        || c.is_control()
        || matches!(c, '\u{ad}' | '\u{200b}'..='\u{200f}' | '\u{202a}'..='\u{202e}' | '\u{2060}'..='\u{2069}')
}

fn replacement(symbol: &str) -> &'static str {
    match symbol {
        "=" | "===" => "compare with `==`",
        "<>" | "!==" | "≠" => "write `!=`",
        "=>" | "≥" => "write `>=`",
        "=<" | "≤" => "write `<=`",
        "&&" | "&" => "write `and`",
        "||" | "|" => "write `or`",
        "!" => "write `not`",
        "--" | "//" | "/*" => "a comment starts with `#`",
        ";" => "remove it: clauses and policies need no terminator",
        _ => "remove it, or put it in a string, as in context[\"odd key\"]",
    }
}
