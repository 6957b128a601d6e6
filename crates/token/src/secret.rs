//! Random secrets, and the hash by which an API key is stored.

use std::fmt;

use sha2::{Digest, Sha256};

/// An HS256 key: the secret's UTF-8 bytes, so that any JWT library can share it as a string.
#[derive(Clone)]
pub struct SigningKey {
    pub kid: String,
    pub secret: String,
}

impl fmt::Debug for SigningKey {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut fields = formatter.debug_struct("SigningKey");
        fields.field("kid", &self.kid).finish_non_exhaustive()
    }
}

/// SHA-256 in lower-case hex. A key is random and long, so it needs no salt and no stretching.
pub fn hash_key(text: &str) -> String {
    hex::encode(Sha256::digest(text))
}

/// The prefix lets a gateway tell a key from a token, and a secret scanner find one.
pub fn new_api_key() -> String {
    format!("pgp_{}", new_secret())
}

/// 256 bits from the operating system, in hex. No state is kept that a fork could copy.
///
/// # Panics
/// If the operating system has no random numbers to give.
pub fn new_secret() -> String {
    let mut bytes = [0; 32];
    getrandom::fill(&mut bytes).expect("the operating system supplies random numbers");
    hex::encode(bytes)
}
