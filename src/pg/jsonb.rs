//! Owned jsonb to and from other forms, which takes the server's parser.

use pgrx::pg_sys;
use serde::{Deserialize, Deserializer, Serialize, Serializer, ser};

use super::datum::{parse, varlena_bytes};
use crate::json::{JsonText, JsonbBuf, canonical};

impl From<JsonText> for JsonbBuf {
    fn from(text: JsonText) -> Self {
        // SAFETY: the datum was just made as jsonb.
        Self::new(unsafe { varlena_bytes(parse(pg_sys::JSONBOID, &text.0)) })
    }
}

/// In JSON it is its canonical text. Between processes it travels as it is.
impl Serialize for JsonbBuf {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        if !out.is_human_readable() {
            return out.serialize_bytes(self.bytes());
        }
        canonical::stored(self)
            .map_err(ser::Error::custom)?
            .serialize(out)
    }
}

impl<'de> Deserialize<'de> for JsonbBuf {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        if !input.is_human_readable() {
            return <&[u8]>::deserialize(input).map(Self::new);
        }
        JsonText::deserialize(input).map(Self::from)
    }
}
