//! Globs, in which `*` stands for any text.

use std::mem;

#[derive(Clone, Debug, PartialEq)]
pub enum Pattern {
    Exact(Box<str>),
    /// `prefix*inner*inner*suffix`. No inner part is empty.
    Glob {
        prefix: Box<str>,
        inner: Box<[Box<str>]>,
        suffix: Box<str>,
    },
}

/// One unit of a pattern's text, once escapes are read.
pub(crate) enum Piece {
    Char(char),
    Wildcard,
}

impl Pattern {
    /// Reads a pattern that arrives as data: `\*` is a star, `\\` a backslash.
    pub fn from_value(text: &str) -> Self {
        let mut chars = text.chars().peekable();
        Self::from_pieces(std::iter::from_fn(|| {
            Some(match chars.next()? {
                '*' => Piece::Wildcard,
                '\\' => Piece::Char(chars.next_if(|c| matches!(c, '*' | '\\')).unwrap_or('\\')),
                other => Piece::Char(other),
            })
        }))
    }

    pub(crate) fn from_pieces(pieces: impl Iterator<Item = Piece>) -> Self {
        let mut prefix = None;
        let mut inner = Vec::new();
        let mut part = String::new();
        for piece in pieces {
            match piece {
                Piece::Char(c) => part.push(c),
                Piece::Wildcard if prefix.is_none() => prefix = Some(mem::take(&mut part).into()),
                Piece::Wildcard if part.is_empty() => {}
                Piece::Wildcard => inner.push(mem::take(&mut part).into()),
            }
        }
        match prefix {
            None => Self::Exact(part.into()),
            Some(prefix) => Self::Glob {
                prefix,
                inner: inner.into(),
                suffix: part.into(),
            },
        }
    }

    /// Linear in time: the leftmost match of each part is always the best, so nothing backtracks.
    pub fn matches(&self, text: &str) -> bool {
        match self {
            Self::Exact(exact) => **exact == *text,
            Self::Glob {
                prefix,
                inner,
                suffix,
            } => text
                .strip_prefix(&**prefix)
                .and_then(|rest| rest.strip_suffix(&**suffix))
                .and_then(|middle| {
                    inner
                        .iter()
                        .try_fold(middle, |rest, part| Some(rest.split_once(&**part)?.1))
                })
                .is_some(),
        }
    }

    /// The texts between its wildcards.
    pub fn parts(&self) -> Vec<&str> {
        match self {
            Self::Exact(exact) => vec![exact],
            Self::Glob {
                prefix,
                inner,
                suffix,
            } => [prefix]
                .into_iter()
                .chain(inner)
                .chain([suffix])
                .map(|part| &**part)
                .collect(),
        }
    }

    /// Of the globs, only a lone `*` matches the empty text.
    pub fn matches_everything(&self) -> bool {
        matches!(self, Self::Glob { .. }) && self.matches("")
    }

    /// This pattern, then `text`, then a wildcard.
    pub fn then_any(&self, text: &str) -> Self {
        let parts = self.parts().into_iter().enumerate();
        let pieces = parts.flat_map(|(position, part)| {
            let wildcard = (position > 0).then_some(Piece::Wildcard);
            wildcard.into_iter().chain(part.chars().map(Piece::Char))
        });
        let end = text.chars().map(Piece::Char).chain([Piece::Wildcard]);
        Self::from_pieces(pieces.chain(end))
    }

    /// Rewrites each of the texts between its wildcards.
    pub fn map_parts(&self, rewrite: impl Fn(&str) -> String) -> Self {
        let new = |part: &str| -> Box<str> { rewrite(part).into() };
        match self {
            Self::Exact(exact) => Self::Exact(new(exact)),
            Self::Glob {
                prefix,
                inner,
                suffix,
            } => Self::Glob {
                prefix: new(prefix),
                inner: (inner.iter().map(|part| new(part)))
                    .filter(|part| !part.is_empty())
                    .collect(),
                suffix: new(suffix),
            },
        }
    }

    /// The length in bytes of the shortest text that matches.
    pub(crate) fn shortest_match(&self) -> usize {
        match self {
            Self::Exact(exact) => exact.len(),
            Self::Glob {
                prefix,
                inner,
                suffix,
            } => prefix.len() + inner.iter().map(|part| part.len()).sum::<usize>() + suffix.len(),
        }
    }
}
