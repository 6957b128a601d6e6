//! Turns a mistake at some bytes into what a person needs: line, column and underlined source.

use std::ops::Range;

use annotate_snippets::{AnnotationKind, Group, Level, Renderer, Snippet};

use crate::lexer::BYTE_ORDER_MARK;

/// Characters shown on either side of a mistake's start. A line may be megabytes long.
const REACH: usize = 60;
/// Characters of source that a message may quote.
const EXCERPT: usize = 40;

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{message} at line {line}, column {column}")]
pub struct Diagnostic {
    /// One lowercase line.
    pub message: String,
    pub hint: String,
    /// From 1.
    pub line: usize,
    /// From 1, in characters.
    pub column: usize,
    /// The source line with the mistake underlined, as plain text of bounded size.
    pub snippet: String,
    /// The text may be well formed, but is too large or too deep.
    pub past_limit: bool,
}

pub(crate) type Parsed<T> = Result<T, Mistake>;

/// A diagnostic that is not yet located: lines are counted only once parsing has failed.
pub(crate) struct Mistake {
    span: Range<usize>,
    message: Box<str>,
    hint: Box<str>,
    pub past_limit: bool,
}

impl Mistake {
    pub fn new(
        span: Range<usize>,
        message: impl Into<Box<str>>,
        hint: impl Into<Box<str>>,
    ) -> Self {
        Self {
            span,
            message: message.into(),
            hint: hint.into(),
            past_limit: false,
        }
    }

    pub fn past_limit(self) -> Self {
        Self {
            past_limit: true,
            ..self
        }
    }

    pub fn locate(self, source: &str) -> Diagnostic {
        let (before, after) = source.split_at(self.span.start);
        let line = 1 + before.matches(['\n', '\r']).count() - before.matches("\r\n").count();
        let lead = before.rsplit(['\n', '\r']).next().unwrap_or_default();
        let lead = lead.trim_start_matches(BYTE_ORDER_MARK);
        let tail = after.split(['\n', '\r']).next().unwrap_or_default();
        Diagnostic {
            message: self.message.into(),
            hint: self.hint.into(),
            line,
            column: 1 + lead.chars().count(),
            snippet: underline(line, lead, tail, self.span.len()),
            past_limit: self.past_limit,
        }
    }
}

/// Renders the line `lead` + `tail` with the first `length` bytes of `tail` underlined.
fn underline(line: usize, lead: &str, tail: &str, length: usize) -> String {
    let mut shown = match lead.char_indices().nth_back(REACH) {
        Some((cut, _)) => format!("...{}", &lead[cut..]),
        None => lead.to_owned(),
    };
    let kept = first_chars(tail, REACH);
    let span = shown.len()..shown.len() + length.min(kept.len());
    shown.push_str(kept);
    if kept.len() < tail.len() {
        shown.push_str("...");
    }
    let snippet = Snippet::source(&shown)
        .line_start(line)
        .annotation(AnnotationKind::Primary.span(span));
    // Wide enough that the renderer never cuts the line again, even if it is all tabs.
    Renderer::plain()
        .term_width(10 * REACH)
        .render(&[Group::with_level(Level::ERROR).element(snippet)])
}

/// Source text in backticks, fit for a one-line message.
pub(crate) fn excerpt(text: &str) -> String {
    let kept = first_chars(text, EXCERPT);
    let ellipsis = if kept.len() < text.len() { "..." } else { "" };
    format!("`{}{ellipsis}`", kept.replace(char::is_control, " "))
}

fn first_chars(text: &str, count: usize) -> &str {
    text.char_indices()
        .nth(count)
        .map_or(text, |(cut, _)| &text[..cut])
}

/// The choice that `word` is most likely a misspelling of.
pub(crate) fn closest<'c>(word: &str, choices: &[&'c str]) -> Option<&'c str> {
    let word = first_chars(word, EXCERPT).to_ascii_lowercase();
    choices
        .iter()
        .map(|&choice| (strsim::osa_distance(&word, choice), choice))
        .filter(|(distance, choice)| (1..=choice.len().div_ceil(4)).contains(distance))
        .min_by_key(|(distance, _)| *distance)
        .map(|(_, choice)| choice)
}
