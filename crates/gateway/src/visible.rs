//! An agent's text, made safe to show: nothing in it can hide, reorder or drive a terminal.

use std::borrow::Cow;
use std::sync::LazyLock;

use regex::{Captures, Regex};

/// Controls, formatting, private and unassigned characters, whatever a font draws as nothing, and
/// every blank but the plain space. Also a pile of accents, which is drawn over other text.
static UNSEEN: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"\p{M}{5,}|[[\p{C}\p{Z}\p{Default_Ignorable_Code_Point}\u2800]--[ ]]")
        .expect("it is valid")
});

/// The text on one line, with each such character written as `⟨U+202E⟩`.
pub fn line(text: &str) -> Cow<'_, str> {
    replace(text, code_point)
}

/// The same, but tabs and line ends stay. A carriage return that ends no line is shown.
pub fn lines(text: &str) -> String {
    let text = text.replace("\r\n", "\n");
    let shown = replace(&text, |character| match character {
        '\n' | '\t' => character.into(),
        _ => code_point(character),
    });
    shown.into_owned()
}

/// The same JSON value, with each such character as an escape.
pub fn json(text: &str) -> Cow<'_, str> {
    replace(text, |character| match character {
        // JSON allows these only between tokens.
        '\n' | '\r' | '\t' => character.into(),
        _ => (character.encode_utf16(&mut [0; 2]).iter())
            .map(|unit| format!("\\u{unit:04x}"))
            .collect(),
    })
}

fn code_point(character: char) -> String {
    format!("⟨U+{:04X}⟩", u32::from(character))
}

fn replace(text: &str, show: impl Fn(char) -> String) -> Cow<'_, str> {
    if text.bytes().all(|byte| matches!(byte, b' '..=b'~')) {
        return text.into();
    }
    UNSEEN.replace_all(text, |found: &Captures<'_>| {
        found[0].chars().map(&show).collect::<String>()
    })
}

#[cfg(test)]
mod tests {
    use super::{json, line, lines};

    #[test]
    fn what_cannot_be_seen_is_named() {
        assert_eq!(
            line("\x1b[2J\u{9b}a\u{202e}\u{200b}\u{a0}\u{3164}\u{e0041}\n"),
            "⟨U+001B⟩[2J⟨U+009B⟩a⟨U+202E⟩⟨U+200B⟩⟨U+00A0⟩⟨U+3164⟩⟨U+E0041⟩⟨U+000A⟩"
        );
        assert_eq!(line("Zoë 注文 שלום 🙂"), "Zoë 注文 שלום 🙂");
    }

    #[test]
    fn a_pile_of_accents_is_named() {
        assert_eq!(line(&"\u{336}".repeat(5)), "⟨U+0336⟩".repeat(5));
        assert_eq!(line("e\u{323}\u{302} हिंदी"), "e\u{323}\u{302} हिंदी");
    }

    #[test]
    fn lines_keep_their_ends_but_not_a_lone_carriage_return() {
        assert_eq!(lines("a\r\n\tb\rc\n"), "a\n\tb⟨U+000D⟩c\n");
    }

    #[test]
    fn json_keeps_its_value() {
        let value = "é\u{7f}\u{202e}\u{e0041}\\";
        let text = serde_json::to_string(value).unwrap();
        assert_eq!(json(&text), r#""é\u007f\u202e\udb40\udc41\\""#);
        assert_eq!(serde_json::from_str::<String>(&json(&text)).unwrap(), value);
    }
}
