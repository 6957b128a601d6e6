//! The one text of a JSON value that is hashed: no spaces, keys in byte order, numbers as jsonb
//! prints them, and only the escapes that JSON requires.

use engine::Json;

use super::{JsonText, Jsonb, JsonbBuf};
use crate::error::{Error, Result};
use crate::limits;

/// serde_json cannot pass on an object that starts with this key. Which key is first depends on who
/// prints the object, so one that got in could make a request or a row of the log unreadable.
const RESERVED_KEY: &str = "$serde_json::private::RawValue";

/// The canonical text of an argument that must be an object within the limits on input.
pub fn object(argument: &str, value: Jsonb<'_>) -> Result<JsonText> {
    if !matches!(value, Jsonb::Object(_)) {
        return Err(
            Error::bad_argument(format!("{argument} is not a JSON object"))
                .hint(r#"Pass an object, such as '{"tenant_id": "acme"}'."#),
        );
    }
    text(argument, value, limits::NESTING, limits::INPUT_BYTES)
}

/// The canonical text of a value of our own, which may wrap input that is at the limits.
pub fn stored(value: &JsonbBuf) -> Result<JsonText> {
    text(
        "value",
        value.root(),
        2 * limits::NESTING,
        limits::ARGUMENT_BYTES,
    )
}

/// The canonical text, if it fits the given depth and size.
pub fn text(argument: &str, value: Jsonb<'_>, depth: usize, bytes: usize) -> Result<JsonText> {
    let mut writer = Writer {
        argument,
        bytes,
        out: Vec::with_capacity(512),
    };
    writer.value(value, depth)?;
    String::from_utf8(writer.out).map(JsonText).map_err(|_| {
        Error::bad_argument(format!("{argument} is not valid UTF-8"))
            .hint("Send UTF-8 text, with client_encoding set to match.")
    })
}

struct Writer<'a> {
    argument: &'a str,
    bytes: usize,
    out: Vec<u8>,
}

impl Writer<'_> {
    fn value(&mut self, value: Jsonb<'_>, depth: usize) -> Result<()> {
        match value {
            Jsonb::Null => self.out.extend(b"null"),
            Jsonb::Bool(true) => self.out.extend(b"true"),
            Jsonb::Bool(false) => self.out.extend(b"false"),
            Jsonb::Number(number) => number.write(&mut self.out),
            Jsonb::Text(text) => self.string(text)?,
            Jsonb::Array(_) | Jsonb::Object(_) if depth == 0 => return Err(self.too_deep()),
            Jsonb::Array(_) => {
                self.out.push(b'[');
                for (index, item) in value.items().enumerate() {
                    self.out.extend((index > 0).then_some(b','));
                    self.value(item, depth - 1)?;
                }
                self.out.push(b']');
            }
            Jsonb::Object(object) => {
                self.make_room(object.count())?;
                let mut members: Vec<_> = value.members().collect();
                members.sort_unstable_by_key(|&(key, _)| key);
                self.out.push(b'{');
                for (index, (key, member)) in members.into_iter().enumerate() {
                    self.out.extend((index > 0).then_some(b','));
                    if key.starts_with(RESERVED_KEY.as_bytes()) {
                        return Err(self.reserved());
                    }
                    self.string(key)?;
                    self.out.push(b':');
                    self.value(member, depth - 1)?;
                }
                self.out.push(b'}');
            }
        }
        self.make_room(0)
    }

    fn string(&mut self, text: &[u8]) -> Result<()> {
        self.make_room(text.len())?;
        if text
            .iter()
            .all(|&byte| byte >= b' ' && byte != b'"' && byte != b'\\')
        {
            self.out.push(b'"');
            self.out.extend_from_slice(text);
            self.out.push(b'"');
            return Ok(());
        }
        match str::from_utf8(text) {
            Ok(text) => serde_json::to_writer(&mut self.out, text).expect("a Vec takes any write"),
            // Left as it is, for the check on the whole text to name.
            Err(_) => self.out.push(0xFF),
        }
        Ok(())
    }

    fn make_room(&self, more: usize) -> Result<()> {
        if self.out.len() + more > self.bytes {
            return Err(limits::too_large(self.argument, self.bytes));
        }
        Ok(())
    }

    fn reserved(&self) -> Error {
        let argument = self.argument;
        Error::bad_argument(format!("{argument} has the reserved key {RESERVED_KEY}"))
            .hint("Rename the key, or send that part as a string.")
    }

    fn too_deep(&self) -> Error {
        let (argument, limit) = (self.argument, limits::NESTING);
        Error::past_limit(format!("{argument} is nested more than {limit} deep"))
            .hint("Flatten it, or send the deep part as a string.")
    }
}
