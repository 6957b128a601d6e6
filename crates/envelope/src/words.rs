//! Splits an identifier into words, whichever convention it is written in.

/// The words of `GetObject`, `get_object`, `HTTPDelete` or `s3:get-object`, in their own case.
pub(crate) fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| !c.is_alphabetic())
        .flat_map(|mut run| {
            std::iter::from_fn(move || {
                let (word, rest) = run.split_at(first_word_length(run));
                run = rest;
                (!word.is_empty()).then_some(word)
            })
        })
}

/// A word ends before a capital that follows a small letter, or that a small letter follows.
fn first_word_length(letters: &str) -> usize {
    let bytes = letters.as_bytes();
    let starts_word = |&at: &usize| {
        bytes[at].is_ascii_uppercase()
            && (!bytes[at - 1].is_ascii_uppercase()
                || bytes.get(at + 1).is_some_and(u8::is_ascii_lowercase))
    };
    (1..bytes.len()).find(starts_word).unwrap_or(bytes.len())
}

/// Whether `word`, in any case, is in a list that spaces separate.
pub(crate) fn is_among(word: &str, list: &str) -> bool {
    list.split(' ').any(|each| each.eq_ignore_ascii_case(word))
}
