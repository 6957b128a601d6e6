//! Reads JSON in whatever form the caller already has it.

use apl::Numeral;
use rust_decimal::Decimal;
use serde_json::Value;

/// A borrowed JSON value.
pub trait Json<'a>: Copy {
    fn view(self) -> View<'a>;

    /// `None` unless this is an object with that key.
    fn member(self, key: &str) -> Option<Self>;

    /// Empty unless this is a list.
    fn items(self) -> impl Iterator<Item = Self>;
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum View<'a> {
    Null,
    Bool(bool),
    /// `None` when it does not fit exactly, which makes it unknown.
    Number(Option<Decimal>),
    Text(&'a str),
    List,
    Object,
}

impl<'a> Json<'a> for &'a Value {
    fn view(self) -> View<'a> {
        match self {
            Value::Null => View::Null,
            Value::Bool(truth) => View::Bool(*truth),
            Value::Number(number) => View::Number(match number.as_i64() {
                Some(integer) => Some(integer.into()),
                // A float prints as the shortest text that reads back as it: 0.1 stays 0.1.
                None => Numeral::read(&number.to_string()).exact(),
            }),
            Value::String(text) => View::Text(text),
            Value::Array(_) => View::List,
            Value::Object(_) => View::Object,
        }
    }

    fn member(self, key: &str) -> Option<Self> {
        self.get(key)
    }

    fn items(self) -> impl Iterator<Item = Self> {
        self.as_array().into_iter().flatten()
    }
}

impl<'a> Json<'a> for &'a apl::Json {
    fn view(self) -> View<'a> {
        match self {
            apl::Json::Null => View::Null,
            apl::Json::Bool(truth) => View::Bool(*truth),
            apl::Json::Number(number) => View::Number(*number),
            apl::Json::Text(text) => View::Text(text),
            apl::Json::List(_) => View::List,
            apl::Json::Object(_) => View::Object,
        }
    }

    fn member(self, key: &str) -> Option<Self> {
        match self {
            apl::Json::Object(members) => members.get(key),
            _ => None,
        }
    }

    fn items(self) -> impl Iterator<Item = Self> {
        match self {
            apl::Json::List(items) => items.iter(),
            _ => [].iter(),
        }
    }
}
