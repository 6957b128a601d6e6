//! Cuts text into tokens. It never fails: what is not a token is a stray, for the parser to report.

use std::ops::Range;

use winnow::ascii::digit1;
use winnow::combinator::{alt, dispatch, opt, peek, repeat};
use winnow::error::EmptyError;
use winnow::prelude::*;
use winnow::token::{any, none_of, one_of, take_till, take_while};

pub(crate) type Scan<T> = Result<T, EmptyError>;

pub(crate) const BYTE_ORDER_MARK: char = '\u{feff}';

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Kind {
    Word,
    Number,
    /// In double quotes, which are part of its text. Escapes are not yet checked.
    String,
    /// In single quotes: an interval, or a mistake.
    Quoted,
    Symbol,
    Stray,
    End,
}

#[derive(Clone, Copy)]
pub(crate) struct Token<'s> {
    pub kind: Kind,
    pub text: &'s str,
    pub start: usize,
}

impl<'s> Token<'s> {
    /// The first token at or after `offset`.
    pub fn scan(source: &'s str, offset: usize) -> Self {
        let mut rest = &source[offset..];
        while blank(&mut rest).is_ok() {}
        let start = source.len() - rest.len();
        let (kind, text) = token
            .with_taken()
            .parse_next(&mut rest)
            .unwrap_or((Kind::End, ""));
        Self { kind, text, start }
    }

    pub fn span(&self) -> Range<usize> {
        self.start..self.start + self.text.len()
    }

    /// What a `String` or `Quoted` has between its quotes.
    pub fn body(&self) -> &'s str {
        &self.text[1..self.text.len() - 1]
    }
}

/// Whether it can be written bare, as a type or after a dot.
pub fn is_word(text: &str) -> bool {
    text.starts_with(|c: char| !c.is_ascii_digit()) && text.chars().all(is_word_char)
}

fn is_word_char(c: char) -> bool {
    c.is_ascii_alphanumeric() || c == '_'
}

/// Whatever an editor may show as a new line ends a comment, so no clause can hide in one.
fn is_line_break(c: char) -> bool {
    matches!(
        c,
        '\n' | '\r' | '\u{b}' | '\u{c}' | '\u{85}' | '\u{2028}' | '\u{2029}'
    )
}

fn blank(input: &mut &str) -> Scan<()> {
    alt((
        take_while(1.., |c: char| {
            c.is_ascii_whitespace() || c == BYTE_ORDER_MARK
        })
        .void(),
        ('#', take_till(0.., is_line_break)).void(),
    ))
    .parse_next(input)
}

/// Fails only at the end of the text.
fn token(input: &mut &str) -> Scan<Kind> {
    dispatch! { peek(any);
        'a'..='z' | 'A'..='Z' | '_' => take_while(1.., is_word_char).value(Kind::Word),
        '0'..='9' => number,
        '"' => string,
        '\'' => quoted,
        '{' | '}' | '[' | ']' | '(' | ')' | ',' | ':' | '.' | '+' | '*' => any.value(Kind::Symbol),
        _ => operator,
    }
    .parse_next(input)
}

fn number(input: &mut &str) -> Scan<Kind> {
    let exponent = (one_of(['e', 'E']), opt(one_of(['+', '-'])), digit1);
    (digit1, opt(('.', digit1)), opt(exponent)).parse_next(input)?;
    let suffix = take_while(0.., is_word_char).parse_next(input)?;
    Ok(if suffix.is_empty() {
        Kind::Number
    } else {
        Kind::Stray
    })
}

fn string(input: &mut &str) -> Scan<Kind> {
    let plain = take_till(1.., ['"', '\\', '\n', '\r']).void();
    let escape = ('\\', none_of(['\n', '\r'])).void();
    ('"', repeat(0.., alt((plain, escape))), opt('"'))
        .map(|(_, (), closed)| closed.map_or(Kind::Stray, |_| Kind::String))
        .parse_next(input)
}

fn quoted(input: &mut &str) -> Scan<Kind> {
    ('\'', take_till(0.., ['\'', '\n', '\r']), opt('\''))
        .map(|(_, _, closed)| closed.map_or(Kind::Stray, |_| Kind::Quoted))
        .parse_next(input)
}

fn operator(input: &mut &str) -> Scan<Kind> {
    alt((
        alt(("===", "!==", "<>", "=>", "=<")).value(Kind::Stray),
        alt(("==", "!=", "<=", ">=", "<", ">")).value(Kind::Symbol),
        alt(("&&", "||", "--", "//", "/*")).value(Kind::Stray),
        one_of(['-', '/']).value(Kind::Symbol),
        any.value(Kind::Stray),
    ))
    .parse_next(input)
}
