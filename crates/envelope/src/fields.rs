//! Takes typed fields out of one of an envelope's objects.

use engine::{Json, View};

use crate::BadEnvelope;

/// One of the envelope's top-level objects. One that is left out has no fields.
#[derive(Clone, Copy)]
pub(crate) struct Section<J> {
    name: &'static str,
    object: Option<J>,
}

impl<'a, J: Json<'a>> Section<J> {
    pub fn of(envelope: J, name: &'static str) -> Result<Self, BadEnvelope> {
        let object = envelope.member(name);
        let is_object = |json: J| match json.view() {
            View::Object | View::Null => true,
            // PHP writes an empty object as `[]`.
            View::List => json.items().next().is_none(),
            _ => false,
        };
        if object.is_none_or(is_object) {
            return Ok(Self { name, object });
        }
        Err(BadEnvelope {
            message: format!("the envelope's {name} must be an object"),
            hint: format!("Send \"{name}\": {{...}}."),
        })
    }

    /// A field that is left out reads as null.
    pub fn value(self, key: &str) -> View<'a> {
        let member = self.object.and_then(|object| object.member(key));
        member.map_or(View::Null, Json::view)
    }

    /// `None` for anything but a string with something in it.
    pub fn text(self, key: &str) -> Option<&'a str> {
        match self.value(key) {
            View::Text(text) if !text.trim().is_empty() => Some(text),
            _ => None,
        }
    }

    /// For a field that a policy may select on: taking another type as absent would evade it.
    pub fn optional(self, key: &str) -> Result<Option<&'a str>, BadEnvelope> {
        match self.value(key) {
            View::Null | View::Text(_) => Ok(self.text(key)),
            _ => Err(self.bad(key, "a string", "Put it in quotes, or leave it out.")),
        }
    }

    pub fn required(self, key: &str, hint: &str) -> Result<&'a str, BadEnvelope> {
        self.text(key)
            .ok_or_else(|| self.bad(key, "a string that is not empty", hint))
    }

    pub fn bad(self, key: &str, expected: &str, hint: &str) -> BadEnvelope {
        BadEnvelope {
            message: format!("the envelope's {}.{key} must be {expected}", self.name),
            hint: hint.to_owned(),
        }
    }
}
