//! The id of a key or a request, as an argument.

use std::ffi::OsStr;

use clap::builder::TypedValueParser;
use clap::error::ErrorKind;
use clap::{Arg, Command, Error};
use uuid::Uuid;

/// Unlike clap's own parsers it does not quote what it refuses, which may be the key itself.
#[derive(Clone)]
pub struct Id;

impl TypedValueParser for Id {
    type Value = String;

    fn parse_ref(&self, command: &Command, _: Option<&Arg>, text: &OsStr) -> Result<String, Error> {
        let id = Uuid::try_parse(text.to_string_lossy().trim());
        id.map(|id| id.to_string()).map_err(|_| {
            let message = "that is not an id; copy one from the first column of `list`";
            command.clone().error(ErrorKind::ValueValidation, message)
        })
    }
}
