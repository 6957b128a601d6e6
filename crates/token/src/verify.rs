//! Decides whether a token is good, and whom it speaks for. Revocation is the caller's business.

use jsonwebtoken::{Algorithm, DecodingKey};
use serde_json::value::RawValue;

use crate::claims::{Claims, raw};
use crate::compact::{Compact, Verifier};
use crate::storable::is_storable;
use crate::{CLOCK_SKEW_SECONDS, Issuer, OWN_ISSUER, Refusal, Scope, Scopes, SigningKey, mapping};

/// Claims that only a holder of our own secret may set.
const OWN_CLAIMS: [&str; 4] = ["key_id", "issuer_seal", "context", "rate_limit_rpm"];

#[derive(Clone, Debug)]
pub struct Verified {
    /// [`OWN_ISSUER`] for every token signed with a [`SigningKey`].
    pub issuer: String,
    /// The outside issuer that vouches for the user: the token's own, or that of a session's sign-in.
    pub provider: Option<String>,
    pub user_id: String,
    pub scopes: Scopes,
    pub jti: Option<String>,
    /// The `sid` claim, if it can serve as an id.
    pub session_id: Option<String>,
    pub key_id: Option<String>,
    pub rate_limit_rpm: Option<i32>,
    /// A JSON object.
    pub context: Option<String>,
    /// A JSON object that `jsonb` accepts. For an issuer's token, `user_id`, `scopes` and `context`
    /// are what its options make them, and our other claims are taken out.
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
        Some(issuer) => _ = token.check_signature(issuer.keys_for(&token))?,
        None => _ = token.check_signature(own_keys_for(&token, signing))?,
    }
    if !is_storable(&token.payload) {
        return Err(Refusal::Unstorable);
    }
    match issuer {
        Some(issuer) => issuers_identity(claims, issuer, issuers, now),
        None => own_identity(&claims, issuers, now),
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

/// `skew` is how many seconds the clock of the token's maker may be off.
pub(crate) fn check_period(claims: &Claims, now: i64, skew: i64) -> Result<(), Refusal> {
    let (now, skew) = (now as f64, skew as f64);
    let expires: f64 = claims.get("exp")?.ok_or(Refusal::MissingClaim("exp"))?;
    // The time comes in whole seconds, so a fraction would otherwise be leeway.
    if now - skew >= expires.floor() {
        return Err(Refusal::Expired);
    }
    match claims.get::<f64>("nbf")? {
        Some(starts) if now + skew < starts => Err(Refusal::NotYetValid),
        _ => Ok(()),
    }
}

fn own_identity(claims: &Claims, issuers: &[Issuer], now: i64) -> Result<Verified, Refusal> {
    // Our secret signs for no other service, so a token need not name its audience.
    let audiences = claims.strings("aud").map_err(|_| Refusal::WrongAudience)?;
    if audiences.is_some_and(|all| !all.iter().any(|audience| audience == OWN_ISSUER)) {
        return Err(Refusal::WrongAudience);
    }
    check_period(claims, now, 0)?;
    let seal = claims.id("issuer_seal")?;
    let sealer = |seal: String| issuers.iter().find(|issuer| issuer.has_seal(&seal));
    let provider = seal.map(|seal| sealer(seal).ok_or(Refusal::IssuerChanged));
    let provider = provider.transpose()?.map(|issuer| issuer.name.clone());
    let scopes: Vec<String> = claims.get("scopes")?.unwrap_or_default();
    let context = claims.get_if::<Box<RawValue>>("context", |json| json.get().starts_with('{'))?;
    Ok(Verified {
        issuer: OWN_ISSUER.to_owned(),
        provider,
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

fn issuers_identity(
    claims: Claims,
    issuer: &Issuer,
    issuers: &[Issuer],
    now: i64,
) -> Result<Verified, Refusal> {
    let options = &issuer.options;
    check_audience(&claims, issuer)?;
    check_period(&claims, now, CLOCK_SKEW_SECONDS)?;
    // Its issuer counts on a proof of the sender's key (RFC 7800), which a database never sees.
    if claims.find("cnf").is_some() {
        return Err(Refusal::TiedToSender);
    }
    let user_id = mapping::user_id(&claims, issuer, issuers)?;
    let scopes = mapping::scopes(&claims, options)?;
    let context = mapping::context(&claims, options)?;

    let user_id_json = raw(&user_id);
    let scopes_json = raw(&scopes.iter().map(Scope::as_str).collect::<Vec<_>>());
    let mut claims = claims;
    for name in OWN_CLAIMS {
        claims.remove(name);
    }
    claims.set("user_id", &user_id_json);
    claims.set("scopes", &scopes_json);
    if let Some(context) = &context {
        claims.set("context", context);
    }
    Ok(Verified {
        issuer: issuer.name.clone(),
        provider: Some(issuer.name.clone()),
        user_id,
        scopes,
        // Entra ID calls it "uti".
        jti: (claims.id("jti")?).or(claims.id("uti").unwrap_or_default()),
        session_id: claims.id("sid").unwrap_or_default(),
        key_id: None,
        rate_limit_rpm: options.rate_limit_rpm,
        context: context.as_ref().map(|json| json.get().to_owned()),
        claims: claims.to_json(),
    })
}

/// An issuer's keys also sign tokens for other services.
fn check_audience(claims: &Claims, issuer: &Issuer) -> Result<(), Refusal> {
    let name = &issuer.options.audience_claim;
    if claims.find(name).is_none() {
        return Err(Refusal::MissingNamedClaim(name.clone()));
    }
    let is_ours = |audience: &String| {
        *audience == issuer.audience || issuer.options.other_audiences.contains(audience)
    };
    match mapping::strings(claims, name, false) {
        Ok(audiences) if audiences.iter().any(is_ours) => Ok(()),
        _ => Err(Refusal::WrongAudience),
    }
}
