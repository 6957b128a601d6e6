//! Finds the real names that a written one is a slip for, without comparing it with them all.
//!
//! A slip changes the separators, or one word. It never changes a number or a short tag, so
//! `orders_2025` is not one for `orders_2024`, nor `orders_eu` for `orders_us`.

use std::collections::{BTreeSet, HashMap};
use std::hash::BuildHasher;

use foldhash::fast::FixedState;

use super::Severity;
use crate::names;

/// The server cuts a longer name short.
const NAME_BYTES: usize = 63;

#[derive(Default)]
pub(super) struct Lexicon {
    names: Vec<String>,
    /// By [`stem`], without separators.
    by_letters: HashMap<String, Vec<usize>>,
    /// By the rest of the name, and the word's own digits.
    by_surroundings: HashMap<u64, Vec<Word>>,
}

struct Word {
    name: usize,
    text: Box<str>,
    letters: u32,
}

impl Lexicon {
    pub fn new<'n>(names: impl IntoIterator<Item = &'n String>) -> Self {
        let mut lexicon = Self::default();
        for (position, name) in names.into_iter().enumerate() {
            lexicon.names.push(name.clone());
            let same_letters = lexicon.by_letters.entry(joined(name));
            same_letters.or_default().push(position);
            for (key, word) in words(name) {
                lexicon.by_surroundings.entry(key).or_default().push(Word {
                    name: position,
                    text: word.into(),
                    letters: letters(word),
                });
            }
        }
        lexicon
    }

    /// The nearest comes first.
    pub fn near(&self, written: &str) -> Vec<&str> {
        let written = &written[..written.floor_char_boundary(NAME_BYTES)];
        let same_letters = self.by_letters.get(&joined(written));
        let mut found: BTreeSet<_> = same_letters.into_iter().flatten().copied().collect();
        for (key, word) in words(written) {
            let own = letters(word);
            let others = self.by_surroundings.get(&key).into_iter().flatten();
            let near = others.filter(|other| {
                (other.letters ^ own).count_ones() <= 4
                    && other.text.len().abs_diff(word.len()) <= 3
                    && is_slip(word, &other.text)
            });
            found.extend(near.map(|other| other.name));
        }
        let mut found: Vec<_> = found.into_iter().map(|it| &*self.names[it]).collect();
        found.sort_by_cached_key(|name| (strsim::osa_distance(written, name), *name));
        found
    }
}

fn words(name: &str) -> impl Iterator<Item = (u64, &str)> {
    let mut start = 0;
    name.split('_').map(move |word| {
        let digits: Vec<_> = word.bytes().filter(u8::is_ascii_digit).collect();
        let surroundings = (&name[..start], digits, &name[start + word.len()..]);
        start += word.len() + 1;
        (FixedState::default().hash_one(surroundings), word)
    })
}

fn joined(name: &str) -> String {
    let is_between_digits = |at: usize| {
        name[..at].ends_with(char::is_numeric) && name[at + 1..].starts_with(char::is_numeric)
    };
    let kept = name
        .char_indices()
        .filter(|&(at, c)| !matches!(c, '_' | '-') || is_between_digits(at));
    stem(&kept.map(|(_, c)| c).collect::<String>())
}

/// The same for a word's singular and its plural.
fn stem(word: &str) -> String {
    match word.strip_suffix("ies") {
        Some(start) => format!("{start}y"),
        None if word.len() > 3 => word.trim_end_matches(['s', 'e']).into(),
        None => word.into(),
    }
}

/// A bit for each letter. Two edits change four at most.
fn letters(word: &str) -> u32 {
    word.bytes().fold(0, |bits, byte| bits | 1 << (byte % 32))
}

pub(super) fn has_same_letters(one: &str, other: &str) -> bool {
    one.chars().collect::<BTreeSet<_>>() == other.chars().collect()
}

/// How sure it is that a near miss is a slip, for names that callers choose freely. Another letter
/// or another ending often makes another name, as in `reader` and `leader`, or `dan` and `dana`.
pub(super) fn severity(written: &str, real: &str) -> Severity {
    let [one, other] = [written, real].map(|name| names::squashed(name).collect::<String>());
    let is_sure = one == other
        || strsim::osa_distance(&one, &other) == 1
            && !(one.starts_with(&other) || other.starts_with(&one))
            && (one.len() != other.len() || has_same_letters(&one, &other));
    if is_sure {
        Severity::Mistake
    } else {
        Severity::Absent
    }
}

/// The shorter a word, the more honest neighbours it has, such as `name` and `game`.
fn is_slip(written: &str, real: &str) -> bool {
    let [one, other] = [written, real].map(|word| word.chars().count());
    let distance = strsim::osa_distance(written, real);
    let is_near = match one.max(other) {
        ..3 => false,
        3 => distance <= 1 && has_same_letters(written, real),
        4 => distance <= 1 && (one != other || has_same_letters(written, real)),
        5..9 => distance <= 1,
        _ => distance <= 2,
    };
    is_near || one > 3 && stem(written) == stem(real)
}
