//! Why a token was refused. The texts are fixed, so they are safe to log.

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Refusal {
    #[error("token is longer than 16 KiB")]
    TooLong,
    #[error("token is not a well-formed JWT")]
    Malformed,
    #[error("token has a critical header extension")]
    CriticalHeader,
    #[error("token is from an unknown issuer")]
    UnknownIssuer,
    #[error("token is signed with an unknown key")]
    UnknownKey,
    #[error("token is not signed with its key's algorithm")]
    WrongAlgorithm,
    #[error("token has a wrong signature")]
    WrongSignature,
    #[error("token is not meant for this audience")]
    WrongAudience,
    #[error("token has expired")]
    Expired,
    #[error("token is not valid yet")]
    NotYetValid,
    #[error("token has no \"{0}\" claim")]
    MissingClaim(&'static str),
    #[error("token has an invalid \"{0}\" claim")]
    InvalidClaim(&'static str),
    #[error("token has a claim that cannot be stored")]
    Unstorable,
}

impl Refusal {
    /// What to do about it, as a sentence.
    pub fn hint(self) -> &'static str {
        match self {
            Self::TooLong => "Have the issuer put fewer claims in the token.",
            Self::Malformed => "Pass a token, not an API key: issue_token exchanges a key for one.",
            Self::CriticalHeader => "Sign the token without a \"crit\" header.",
            Self::UnknownIssuer => "Register the exact \"iss\" of the token with add_issuer.",
            Self::UnknownKey => {
                "Get a new token. If an issuer has changed its keys, call add_issuer again."
            }
            Self::WrongAlgorithm => {
                "Signing keys use HS256, and an issuer's keys RS256, ES256 or EdDSA."
            }
            Self::WrongSignature => "Check that the token is complete and is for this database.",
            Self::WrongAudience => {
                "\"aud\" must be the audience given to add_issuer, or \"pg_policy\" with HS256."
            }
            Self::Expired => "Get a new token.",
            Self::NotYetValid => "Compare the issuer's clock with the database server's.",
            Self::MissingClaim(_) => "Have the issuer add the claim.",
            Self::InvalidClaim("exp" | "nbf") => "A time is a number of seconds since 1970.",
            Self::InvalidClaim("scopes") => "Scopes are an array of strings.",
            Self::InvalidClaim("scope") => "Scopes are one string, separated by spaces.",
            Self::InvalidClaim("rate_limit_rpm") => "A rate limit is a positive integer.",
            Self::InvalidClaim("context") => "A context is a JSON object.",
            Self::InvalidClaim(_) => "The claim must be a non-blank string of at most 1 KiB.",
            Self::Unstorable => {
                "Leave out NUL characters, lone surrogates, huge exponents and very deep nesting."
            }
        }
    }
}
