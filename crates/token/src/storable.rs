//! Finds the JSON that is valid but that Postgres's `jsonb` would refuse.

/// Room for a context of the deepest allowed kind.
const MAX_DEPTH: usize = 128;
/// With as many digits as fit in a token, this keeps a number within the range of `numeric`.
const MAX_EXPONENT: u32 = 1000;

/// `json` must be valid. It is read as text, since a parsed value would hide duplicate keys.
pub(crate) fn is_storable(json: &str) -> bool {
    let mut depth = 0_usize;
    let mut rest = json;
    while let Some(first) = rest.chars().next() {
        let (token, after) = rest.split_at(token_length(first, rest));
        let is_fine = match first {
            '"' => is_storable_string(token),
            '0'..='9' => is_storable_number(token),
            '[' | '{' => {
                depth += 1;
                depth <= MAX_DEPTH
            }
            ']' | '}' => {
                depth = depth.saturating_sub(1);
                true
            }
            _ => true,
        };
        if !is_fine {
            return false;
        }
        rest = after;
    }
    true
}

fn token_length(first: char, text: &str) -> usize {
    let length = match first {
        '"' => string_length(text),
        '0'..='9' => text.find(|c| !matches!(c, '0'..='9' | '.' | 'e' | 'E' | '+' | '-')),
        _ => Some(first.len_utf8()),
    };
    length.unwrap_or(text.len())
}

fn string_length(text: &str) -> Option<usize> {
    let mut bytes = text.bytes().enumerate().skip(1);
    loop {
        match bytes.next()? {
            (index, b'"') => return Some(index + 1),
            (_, b'\\') => drop(bytes.next()),
            _ => {}
        }
    }
}

/// Only an escape can spell a NUL or half a surrogate pair.
fn is_storable_string(literal: &str) -> bool {
    !literal.contains("\\u")
        || serde_json::from_str::<String>(literal).is_ok_and(|text| !text.contains('\0'))
}

fn is_storable_number(literal: &str) -> bool {
    literal.split_once(['e', 'E']).is_none_or(|(_, exponent)| {
        exponent
            .parse::<i32>()
            .is_ok_and(|exponent| exponent.unsigned_abs() <= MAX_EXPONENT)
    })
}
