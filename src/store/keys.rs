//! What tokens are signed and verified with: our own secrets, and identity providers' keys.

use std::rc::Rc;

use token::{Issuer, SigningKey};

use crate::error::{Error, Result};
use crate::json::JsonText;
use crate::pg::{Cached, Table, Timestamp, sql};

thread_local! {
    static SIGNING_KEYS: Cached<Vec<SigningKey>> = Cached::new(&[Table(c"signing_keys")]);
    static ISSUERS: Cached<Vec<Issuer>> = Cached::new(&[Table(c"issuers")]);
}

/// Newest first.
pub fn signing_keys() -> Result<Rc<Vec<SigningKey>>> {
    let query = "SELECT kid, secret FROM pg_policy.signing_keys ORDER BY created_at DESC, kid DESC";
    let load = || {
        sql::query(query, &[], |row| {
            Ok(SigningKey {
                kid: row.get(0)?,
                secret: row.get(1)?,
            })
        })
    };
    SIGNING_KEYS.with(|cache| cache.get(load))
}

pub fn signing_key_ages() -> Result<Vec<(String, Timestamp)>> {
    let query =
        "SELECT kid, created_at FROM pg_policy.signing_keys ORDER BY created_at DESC, kid DESC";
    sql::query(query, &[], |row| Ok((row.get(0)?, row.get(1)?)))
}

pub fn add_signing_key(kid: &str, secret: &str) {
    sql::execute(
        "INSERT INTO pg_policy.signing_keys (kid, created_at, secret) VALUES ($1, clock_timestamp(), $2)",
        &[&kid, &secret],
    );
}

/// False if there was none.
pub fn remove_signing_key(kid: &str) -> bool {
    sql::execute("DELETE FROM pg_policy.signing_keys WHERE kid = $1", &[&kid]) > 0
}

pub fn issuers() -> Result<Rc<Vec<Issuer>>> {
    let load = || {
        sql::query(
            "SELECT issuer, audience, jwks::text FROM pg_policy.issuers",
            &[],
            |row| {
                Issuer::new(row.get(0)?, row.get(1)?, row.get(2)?).map_err(|cause| {
                    Error::corrupt(format!("a stored issuer cannot be used: {cause}"))
                })
            },
        )
    };
    ISSUERS.with(|cache| cache.get(load))
}

pub fn upsert_issuer(issuer: &str, audience: &str, jwks: &JsonText) {
    sql::execute(
        "INSERT INTO pg_policy.issuers (issuer, audience, jwks) VALUES ($1, $2, $3)
         ON CONFLICT (issuer) DO UPDATE SET audience = excluded.audience, jwks = excluded.jwks",
        &[&issuer, &audience, jwks],
    );
}

/// False if there was none.
pub fn remove_issuer(issuer: &str) -> bool {
    sql::execute(
        "DELETE FROM pg_policy.issuers WHERE issuer = $1",
        &[&issuer],
    ) > 0
}
