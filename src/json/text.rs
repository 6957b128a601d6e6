//! JSON as text, the form in which results and details are built.

use serde::{Deserialize, Deserializer, Serialize, Serializer, ser};
use serde_json::value::RawValue;
use sha2::{Digest, Sha256};

/// Inside other JSON it stands as it is, so that no number passes through a double.
#[derive(Clone)]
pub struct JsonText(pub String);

impl JsonText {
    pub fn of(value: &impl Serialize) -> Self {
        Self(serde_json::to_string(value).expect("our types have only string keys"))
    }

    /// In lower-case hex.
    pub fn sha256(&self) -> String {
        format!("{:x}", Sha256::digest(&self.0))
    }
}

/// A flat object, written member by member. Its keys need no escapes.
pub struct ObjectText(Vec<u8>);

impl ObjectText {
    pub fn with_room(bytes: usize) -> Self {
        let mut text = Vec::with_capacity(bytes);
        text.push(b'{');
        Self(text)
    }

    pub fn member(&mut self, key: &'static str, value: &impl Serialize) {
        self.key(key);
        serde_json::to_writer(&mut self.0, value).expect("our types have only string keys");
    }

    /// Spares `value` the second parse that serde would give it.
    pub fn raw_member(&mut self, key: &'static str, value: &JsonText) {
        self.key(key);
        self.0.extend_from_slice(value.0.as_bytes());
    }

    fn key(&mut self, key: &str) {
        if self.0.len() > 1 {
            self.0.push(b',');
        }
        self.0.push(b'"');
        self.0.extend_from_slice(key.as_bytes());
        self.0.extend_from_slice(b"\":");
    }

    pub fn finish(mut self) -> JsonText {
        self.0.push(b'}');
        JsonText(String::from_utf8(self.0).expect("JSON is UTF-8"))
    }
}

/// Builds a flat object from values of any serialisable type.
macro_rules! json_text {
    ({ $($key:ident: $value:expr),+ $(,)? }) => {{
        let mut object = $crate::json::ObjectText::with_room(128);
        $(object.member(stringify!($key), &$value);)+
        object.finish()
    }};
}
pub(crate) use json_text;

impl Serialize for JsonText {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        serde_json::from_str::<&RawValue>(&self.0)
            .map_err(ser::Error::custom)?
            .serialize(out)
    }
}

impl<'de> Deserialize<'de> for JsonText {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        Box::<RawValue>::deserialize(input).map(|raw| Self(raw.get().to_owned()))
    }
}
