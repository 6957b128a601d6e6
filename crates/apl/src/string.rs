//! The escapes of a string literal: JSON's, and `\*`.

use std::fmt::Write;

use crate::Pattern;
use crate::diagnostic::{Mistake, Parsed};
use crate::lexer::Token;
use crate::pattern::Piece;

pub(crate) fn text(token: Token<'_>) -> Parsed<String> {
    if !token.body().contains(['\\', '\0']) {
        return Ok(token.body().to_owned());
    }
    pieces(token)
        .map(|piece| match piece? {
            Piece::Char(c) => Ok(c),
            Piece::Wildcard => Ok('*'),
        })
        .collect()
}

pub(crate) fn pattern(token: Token<'_>) -> Parsed<Pattern> {
    if !token.body().contains(['\\', '\0', '*']) {
        return Ok(Pattern::Exact(token.body().into()));
    }
    let mut mistake = None;
    let good = pieces(token).map_while(|piece| piece.map_err(|bad| mistake = Some(bad)).ok());
    let pattern = Pattern::from_pieces(good);
    mistake.map_or(Ok(pattern), Err)
}

/// The literal that reads back as `text`. It has no character that a reader could not see.
pub fn literal(text: &str) -> String {
    let mut literal = String::from('"');
    for c in text.chars() {
        match c {
            '"' | '\\' => literal.extend(['\\', c]),
            // The standard library knows which characters do not print.
            _ if c != '\'' && c.escape_debug().len() > 1 => {
                for unit in c.encode_utf16(&mut [0; 2]) {
                    _ = write!(literal, "\\u{unit:04x}");
                }
            }
            _ => literal.push(c),
        }
    }
    literal + "\""
}

/// The pattern that matches `text` alone.
pub fn literal_pattern(text: &str) -> String {
    literal(text).replace('*', "\\*")
}

fn pieces(token: Token<'_>) -> impl Iterator<Item = Parsed<Piece>> {
    let mut rest = token.body();
    let closing_quote = token.span().end - 1;
    std::iter::from_fn(move || {
        let start = closing_quote - rest.len();
        let read = match take_char(&mut rest)? {
            '*' => return Some(Ok(Piece::Wildcard)),
            '\\' => escape(&mut rest),
            other => Some(other),
        };
        let span = start..closing_quote - rest.len();
        Some(match read {
            Some('\0') => Err(Mistake::new(
                span,
                "a string cannot hold a null character",
                "remove it: Postgres text has no way to store one",
            )),
            Some(c) => Ok(Piece::Char(c)),
            None => Err(Mistake::new(
                span,
                "invalid escape",
                r#"write \\ for a backslash; the other escapes are \" \* \/ \b \f \n \r \t and \uXXXX"#,
            )),
        })
    })
}

fn escape(rest: &mut &str) -> Option<char> {
    match take_char(rest)? {
        same @ ('"' | '\\' | '/' | '*') => Some(same),
        'b' => Some('\u{8}'),
        'f' => Some('\u{c}'),
        'n' => Some('\n'),
        'r' => Some('\r'),
        't' => Some('\t'),
        'u' => {
            let first = take_code_unit(rest)?;
            char::from_u32(first.into()).or_else(|| {
                *rest = rest.strip_prefix("\\u")?;
                char::decode_utf16([first, take_code_unit(rest)?])
                    .next()?
                    .ok()
            })
        }
        _ => None,
    }
}

fn take_code_unit(rest: &mut &str) -> Option<u16> {
    (0..4).try_fold(0, |unit, _| {
        Some(unit << 4 | take_char(rest)?.to_digit(16)? as u16)
    })
}

fn take_char(rest: &mut &str) -> Option<char> {
    let first = rest.chars().next()?;
    *rest = &rest[first.len_utf8()..];
    Some(first)
}
