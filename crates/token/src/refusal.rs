//! Why a token was refused. No text quotes the token, so all are safe to log.

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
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
    #[error("token is tied to its sender, which cannot be checked here")]
    TiedToSender,
    #[error("token has no \"{0}\" claim")]
    MissingClaim(&'static str),
    #[error("token has an invalid \"{0}\" claim")]
    InvalidClaim(&'static str),
    #[error("token has a claim that cannot be stored")]
    Unstorable,
    /// This and the next are about a claim that the issuer's options name.
    #[error("token has no \"{0}\" claim")]
    MissingNamedClaim(String),
    #[error("token has an invalid \"{0}\" claim")]
    InvalidNamedClaim(String),
    #[error("token has an email address that is not verified")]
    UnverifiedEmail,
    #[error("token leaves out the user's groups")]
    GroupsLeftOut,
    #[error("token names a user of another issuer")]
    AnothersUser,
    #[error("issuer is not set up for signing in to the console")]
    NoConsole,
    #[error("ID token is not meant for the console")]
    NotForConsole,
    #[error("ID token is from another sign-in")]
    WrongNonce,
    #[error("token's issuer has changed since the sign-in")]
    IssuerChanged,
}

impl Refusal {
    /// What to do about it, as a sentence.
    pub fn hint(&self) -> &'static str {
        match self {
            Self::TooLong => "Have the issuer put fewer claims in the token.",
            Self::Malformed => "Pass a token, not an API key: issue_token exchanges a key for one.",
            Self::CriticalHeader => "Sign the token without a \"crit\" header.",
            Self::UnknownIssuer => "Register the exact \"iss\" of the token with add_issuer.",
            Self::UnknownKey => {
                "Get a new token. If an issuer has changed its keys, call add_issuer again, or set its option \"refreshed_by\"."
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
            Self::TiedToSender => {
                "Have the issuer give this client bearer tokens, without DPoP or a bound certificate."
            }
            Self::MissingClaim(_) => "Have the issuer add the claim.",
            Self::InvalidClaim("exp" | "nbf") => "A time is a number of seconds since 1970.",
            Self::InvalidClaim("scopes") => "Scopes are an array of strings.",
            Self::InvalidClaim("rate_limit_rpm") => "A rate limit is a positive integer.",
            Self::InvalidClaim("context") => "A context is a JSON object.",
            Self::InvalidClaim(_) => "The claim must be a non-blank string of at most 1 KiB.",
            Self::MissingNamedClaim(_) => {
                "Have the issuer add the claim, or name another in add_issuer's options."
            }
            Self::InvalidNamedClaim(_) => {
                "A user is a string of at most 1 KiB. Audiences, scopes and groups are a string or a list of them."
            }
            Self::UnverifiedEmail => "Verify the address with the provider.",
            Self::GroupsLeftOut => {
                "The user is in too many. Have the provider send only the groups that are assigned to this application."
            }
            Self::AnothersUser => "Give this issuer a \"user_prefix\" too.",
            Self::NoConsole => "Give add_issuer the option \"console\".",
            Self::NotForConsole => "Its \"aud\" must be the issuer's option \"console.client_id\".",
            Self::WrongNonce | Self::IssuerChanged => "Sign in again.",
            Self::Unstorable => {
                "Leave out NUL characters, lone surrogates, huge exponents and very deep nesting."
            }
        }
    }
}
