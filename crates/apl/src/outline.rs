//! A document's tokens, with the part that the parser found each to play.

use crate::lexer::{Kind, Token};
use crate::mark::Mark;
use crate::{Diagnostic, Document, parser};

#[derive(Clone, Copy)]
pub(crate) struct Marked<'s> {
    pub token: Token<'s>,
    pub mark: Option<Mark>,
    /// The space and comments before it.
    pub gap: &'s str,
}

/// The last token is the end of the text.
pub(crate) fn outline(source: &str) -> Result<(Document, Vec<Marked<'_>>), Diagnostic> {
    let (document, marks) = parser::parse_marking(source).map_err(|bad| bad.locate(source))?;
    let mut marks = marks.into_iter().peekable();
    let (mut tokens, mut end) = (Vec::new(), 0);
    loop {
        let token = Token::scan(source, end);
        tokens.push(Marked {
            token,
            mark: marks
                .next_if(|mark| mark.0 == token.start)
                .map(|mark| mark.1),
            gap: &source[end..token.start],
        });
        if token.kind == Kind::End {
            return Ok((document, tokens));
        }
        end = token.span().end;
    }
}
