//! Decides whether a token is good, and whom it speaks for. Revocation is the caller's business.

use jsonwebtoken::{Algorithm, DecodingKey};
use serde::Serialize;
use serde_json::value::{RawValue, to_raw_value};

use crate::claims::Claims;
use crate::compact::{Compact, Verifier};
use crate::storable::is_storable;
use crate::{Issuer, OWN_ISSUER, Refusal, Scope, Scopes, SigningKey};

/// Claims that only a holder of our own secret may set.
const OWN_CLAIMS: [&str; 3] = ["key_id", "context", "rate_limit_rpm"];

#[derive(Clone, Debug)]
pub struct Verified {
    /// [`OWN_ISSUER`] for every token signed with a [`SigningKey`].
    pub issuer: String,
    pub user_id: String,
    pub scopes: Scopes,
    pub jti: Option<String>,
    /// The `sid` claim, if it can serve as an id.
    pub session_id: Option<String>,
    pub key_id: Option<String>,
    pub rate_limit_rpm: Option<i32>,
    /// A JSON object.
    pub context: Option<String>,
    /// A JSON object that `jsonb` accepts. For an issuer's token, `user_id` and `scopes` are
    /// filled in, and `key_id`, `context` and `rate_limit_rpm` are taken out.
    pub claims: String,
}

/// `now` is in seconds since 1970. Whitespace and a "Bearer " prefix around `token` are ignored.
pub fn verify(
    token: &str,
    signing: &[SigningKey],
    issuers: &[Issuer],
    now: i64,
) -> Result<Verified, Refusal> {
    let token = Compact::parse(token)?;
    let claims = Claims::parse(&token.payload)?;
    let issuer = find_issuer(&claims, issuers)?;
    match issuer {
        Some(issuer) => token.check_signature(issuer.keys_for(&token))?,
        None => token.check_signature(own_keys_for(&token, signing))?,
    }
    if !is_storable(&token.payload) {
        return Err(Refusal::Unstorable);
    }
    check_audience(&claims, issuer)?;
    check_period(&claims, now)?;
    match issuer {
        Some(issuer) => issuers_identity(claims, issuer),
        None => own_identity(&claims),
    }
}

/// `None` stands for ourselves. The claim is not yet verified: it only picks the keys to try.
fn find_issuer<'a>(claims: &Claims, issuers: &'a [Issuer]) -> Result<Option<&'a Issuer>, Refusal> {
    match claims.get::<String>("iss")?.as_deref() {
        None | Some(OWN_ISSUER) => Ok(None),
        Some(name) => {
            let issuer = issuers.iter().find(|issuer| issuer.name == name);
            issuer.map(Some).ok_or(Refusal::UnknownIssuer)
        }
    }
}

fn own_keys_for(token: &Compact, signing: &[SigningKey]) -> impl Iterator<Item = Verifier> {
    signing
        .iter()
        .filter(|key| token.may_be_from(Some(&key.kid)))
        .filter_map(|key| DecodingKey::from_secret(key.secret.as_bytes()).ok())
        .map(|key| Verifier {
            algorithm: Algorithm::HS256,
            key,
        })
}

fn check_audience(claims: &Claims, issuer: Option<&Issuer>) -> Result<(), Refusal> {
    let expected = issuer.map_or(OWN_ISSUER, |issuer| &issuer.audience);
    match claims.strings("aud").map_err(|_| Refusal::WrongAudience)? {
        Some(audiences) if audiences.iter().any(|audience| audience == expected) => Ok(()),
        Some(_) => Err(Refusal::WrongAudience),
        // An issuer's keys also sign tokens for other services; our secret does not.
        None if issuer.is_some() => Err(Refusal::MissingClaim("aud")),
        None => Ok(()),
    }
}

fn check_period(claims: &Claims, now: i64) -> Result<(), Refusal> {
    let now = now as f64;
    let expires: f64 = claims.get("exp")?.ok_or(Refusal::MissingClaim("exp"))?;
    // The time comes in whole seconds, so a fraction would otherwise be leeway.
    if now >= expires.floor() {
        return Err(Refusal::Expired);
    }
    match claims.get::<f64>("nbf")? {
        Some(starts) if now < starts => Err(Refusal::NotYetValid),
        _ => Ok(()),
    }
}

fn own_identity(claims: &Claims) -> Result<Verified, Refusal> {
    let scopes: Vec<String> = claims.get("scopes")?.unwrap_or_default();
    let context = claims.get_if::<Box<RawValue>>("context", |json| json.get().starts_with('{'))?;
    Ok(Verified {
        issuer: OWN_ISSUER.to_owned(),
        user_id: claims.required_id("user_id")?,
        scopes: scopes
            .iter()
            .filter_map(|name| Scope::parse(name))
            .collect(),
        jti: claims.id("jti")?,
        session_id: claims.id("sid").unwrap_or_default(),
        key_id: claims.id("key_id")?,
        rate_limit_rpm: claims.get_if("rate_limit_rpm", |&rpm: &i32| rpm > 0)?,
        context: context.map(|json| json.get().to_owned()),
        claims: claims.to_json(),
    })
}

fn issuers_identity(claims: Claims, issuer: &Issuer) -> Result<Verified, Refusal> {
    let user_id = claims.required_id("sub")?;
    let lists = claims.strings("scope")?.unwrap_or_default();
    let names = lists.iter().flat_map(|list| list.split(' '));
    // OAuth scopes are case-sensitive: a provider's "Admin" is not our "admin".
    let exactly = |name| Scope::ALL.into_iter().find(|scope| scope.as_str() == name);
    let scopes: Scopes = names.filter_map(exactly).collect();

    let user_id_json = raw(&user_id);
    let scopes_json = raw(&scopes.iter().map(Scope::as_str).collect::<Vec<_>>());
    let mut claims = claims;
    claims.set("user_id", &user_id_json);
    claims.set("scopes", &scopes_json);
    for name in OWN_CLAIMS {
        claims.remove(name);
    }
    Ok(Verified {
        issuer: issuer.name.clone(),
        user_id,
        scopes,
        jti: claims.id("jti")?,
        session_id: claims.id("sid").unwrap_or_default(),
        key_id: None,
        rate_limit_rpm: None,
        context: None,
        claims: claims.to_json(),
    })
}

fn raw(strings: &impl Serialize) -> Box<RawValue> {
    to_raw_value(strings).expect("strings are JSON")
}
