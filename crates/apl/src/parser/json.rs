//! Reads JSON literals, which may hold comments and trailing commas like the rest of a document.

use std::collections::BTreeMap;

use super::Parser;
use crate::diagnostic::{Mistake, Parsed, excerpt};
use crate::lexer::Kind;
use crate::mark::Mark;
use crate::{Json, MAX_CONTAINERS, Numeral};

/// Which numbers a literal may hold.
#[derive(Clone, Copy)]
pub(super) enum Numbers {
    Exact,
    /// A test must be able to send whatever a caller can.
    Any,
}

impl Parser<'_> {
    pub(super) fn json(&mut self, numbers: Numbers) -> Parsed<Json> {
        if self.at("{") {
            self.object(numbers).map(Json::Object)
        } else if self.at("[") {
            self.count_container()?;
            self.nested(|parser| parser.items("]", |parser| parser.json(numbers)))
                .map(Json::List)
        } else if self.token.kind == Kind::String {
            self.string("a string").map(Json::Text)
        } else if self.token.kind == Kind::Number || self.at("-") {
            self.json_number(numbers)
        } else if let Some(truth) = self.boolean() {
            Ok(Json::Bool(truth))
        } else if self.eat("null") {
            Ok(Json::Null)
        } else {
            let hint = "write a string, a number, true, false, null, a list or an object";
            Err(self.misspelt("a value", &["true", "false", "null"], hint))
        }
    }

    pub(super) fn object(&mut self, numbers: Numbers) -> Parsed<BTreeMap<String, Json>> {
        if !self.at("{") {
            return Err(self.expected("an object", r#"write it as in { "rows": 3 }"#));
        }
        self.count_container()?;
        let mut members = BTreeMap::new();
        let member = |parser: &mut Self| {
            let token = parser.token;
            let key = parser.string("a key")?;
            if members.contains_key(&key) {
                let message = format!("duplicate key {}", excerpt(&key));
                return Err(Mistake::new(token.span(), message, "keep one of the two"));
            }
            parser.expect(":", "put a colon between a key and its value")?;
            members.insert(key, parser.json(numbers)?);
            Ok(())
        };
        self.nested(|parser| parser.items("}", member))?;
        Ok(members)
    }

    fn count_container(&mut self) -> Parsed<()> {
        self.containers += 1;
        if self.containers <= MAX_CONTAINERS {
            return Ok(());
        }
        let message = format!("document has more than {MAX_CONTAINERS} JSON objects and lists");
        Err(Mistake::new(self.token.span(), message, "split it into several sets").past_limit())
    }

    fn json_number(&mut self, numbers: Numbers) -> Parsed<Json> {
        if self.at("-") {
            self.mark(Mark::Sign);
        }
        let negative = self.eat("-");
        if self.token.kind != Kind::Number {
            return Err(self.expected("a number", "put digits after the minus sign"));
        }
        let size = match numbers {
            Numbers::Exact => Some(self.number()?),
            Numbers::Any => Numeral::read(self.advance().text).exact(),
        };
        Ok(Json::Number(size.map(|size| {
            if negative { (-size).normalize() } else { size }
        })))
    }
}
