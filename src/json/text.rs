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

/// Builds a flat object from values of any serialisable type.
macro_rules! json_text {
    ({ $($key:ident: $value:expr),* $(,)? }) => {{
        use serde::ser::{SerializeMap, Serializer};
        let mut writer = serde_json::Serializer::new(Vec::new());
        let mut object = writer.serialize_map(None).expect("a Vec takes any write");
        $(object.serialize_entry(stringify!($key), &$value).expect("our types have only string keys");)*
        object.end().expect("a Vec takes any write");
        $crate::json::JsonText(String::from_utf8(writer.into_inner()).expect("JSON is UTF-8"))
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
