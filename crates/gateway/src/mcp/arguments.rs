//! A built-in tool's arguments. Errors name the argument, and never quote its value.

use pgclient::error::{Error, Result};
use rmcp::model::{JsonObject, Tool};
use serde_json::Value;

pub struct Arguments(JsonObject);

impl Arguments {
    /// An argument that the tool does not have is an error: to ignore a `dry_run` would be worse.
    pub fn check(given: JsonObject, tool: &Tool) -> Result<Self> {
        let known = tool.input_schema["properties"]
            .as_object()
            .expect("a schema lists its properties");
        if given.keys().any(|name| !known.contains_key(name)) {
            let names = known
                .keys()
                .map(String::as_str)
                .collect::<Vec<_>>()
                .join(", ");
            return Err(Error::bad_argument(format!(
                "{} was given an argument that it does not have",
                tool.name
            ))
            .hint(format!("Its arguments are {names}.")));
        }
        Ok(Self(given))
    }

    pub fn text(&self, name: &str) -> Result<&str> {
        self.optional_text(name)?.ok_or_else(|| {
            Error::bad_argument(format!("{name} is missing"))
                .hint(format!("Pass {name} as a string."))
        })
    }

    pub fn optional_text(&self, name: &str) -> Result<Option<&str>> {
        self.read(name, "a string", Value::as_str)
    }

    /// Models also send numbers as strings, and as `10.0`.
    pub fn optional_count(&self, name: &str) -> Result<Option<usize>> {
        self.read(name, "a whole number from 1 up", |value| {
            let number = value
                .as_f64()
                .or_else(|| value.as_str()?.trim().parse().ok())?;
            (number >= 1.0 && number.fract() == 0.0).then_some(number.min(i32::MAX.into()) as usize)
        })
    }

    fn read<'a, T>(
        &'a self,
        name: &str,
        kind: &str,
        read: impl Fn(&'a Value) -> Option<T>,
    ) -> Result<Option<T>> {
        let given = self.0.get(name).filter(|value| !value.is_null());
        let wrong = || {
            Error::bad_argument(format!("{name} is not {kind}"))
                .hint("See the tool's input schema.")
        };
        given.map(|value| read(value).ok_or_else(wrong)).transpose()
    }
}
