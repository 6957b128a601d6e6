//! What is worth keeping of the text between two tokens.

use crate::lexer::BYTE_ORDER_MARK;

#[derive(Default)]
pub(super) struct Gap<'s> {
    /// A comment on the line of the token before.
    pub trailing: Option<&'s str>,
    /// Those on lines of their own.
    pub comments: Vec<Comment<'s>>,
    pub has_break: bool,
    /// An empty line comes right before the next token.
    pub ends_blank: bool,
}

pub(super) struct Comment<'s> {
    pub text: &'s str,
    pub follows_blank: bool,
    pub is_indented: bool,
}

impl<'s> Gap<'s> {
    pub fn read(text: &'s str, follows_token: bool) -> Self {
        let mut gap = Self::default();
        let lines = text
            .split("\r\n")
            .flat_map(|part| part.split(['\n', '\r', '\u{c}']));
        let mut last_is_empty = false;
        for (number, line) in lines.enumerate() {
            gap.has_break |= number > 0;
            gap.ends_blank |= last_is_empty;
            let is_own_line = number > 0 || !follows_token;
            let text = line.find('#').map(|start| line[start..].trim_end());
            last_is_empty = is_own_line && text.is_none();
            match text {
                Some(text) if is_own_line => gap.comments.push(Comment {
                    text,
                    follows_blank: std::mem::take(&mut gap.ends_blank),
                    is_indented: !line.trim_start_matches(BYTE_ORDER_MARK).starts_with('#'),
                }),
                Some(_) => gap.trailing = text,
                None => {}
            }
        }
        gap
    }

    pub fn has_comment(&self) -> bool {
        self.trailing.is_some() || !self.comments.is_empty()
    }

    pub fn has_blank(&self) -> bool {
        self.ends_blank || self.comments.iter().any(|comment| comment.follows_blank)
    }
}
