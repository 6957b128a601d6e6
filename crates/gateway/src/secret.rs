//! Making secrets, and keeping them out of messages.

use clap::error::{ContextKind, ContextValue};

/// 192 bits from the operating system, in hex.
pub fn random() -> String {
    let mut bytes = [0; 24];
    getrandom::fill(&mut bytes).expect("the operating system supplies random numbers");
    hex::encode(bytes)
}

/// clap quotes an argument that it cannot place, which may be a connection string or a key.
pub fn hide_in(mut error: clap::Error) -> clap::Error {
    use ContextKind::{InvalidArg, InvalidSubcommand, InvalidValue};
    for kind in [InvalidArg, InvalidSubcommand, InvalidValue] {
        let quoted = error.get(kind).map(ToString::to_string).unwrap_or_default();
        if quoted.contains("://") || quoted.to_lowercase().contains("password") {
            error.insert(kind, ContextValue::String("(a connection string)".into()));
        } else if quoted.contains("pgp_") {
            error.insert(kind, ContextValue::String("(a key)".into()));
        }
    }
    error
}
