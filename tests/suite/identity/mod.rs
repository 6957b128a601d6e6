//! Keys, tokens and the four tools.
