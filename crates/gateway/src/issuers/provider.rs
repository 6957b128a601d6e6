//! Requests to an identity provider: its discovery document, its keys and its token endpoint.

use std::net::IpAddr;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use reqwest::{Client, RequestBuilder, StatusCode, Url, header};
use serde::Deserialize;
use tokio::sync::OnceCell;

const ANSWER_TIME: Duration = Duration::from_secs(5);
const ANSWER_BYTES: usize = 256 << 10;

/// A provider, as its discovery document describes it.
#[derive(Deserialize)]
pub struct Provider {
    issuer: String,
    jwks_uri: String,
    #[serde(default)]
    authorization_endpoint: String,
    #[serde(default)]
    token_endpoint: String,
    #[serde(default)]
    token_endpoint_auth_methods_supported: Vec<String>,
    /// It names itself when it sends a browser back (RFC 9207).
    #[serde(default, rename = "authorization_response_iss_parameter_supported")]
    pub names_itself: bool,
}

/// An authorization code, and what proves that it is ours.
pub struct Redemption<'a> {
    pub code: &'a str,
    pub verifier: &'a str,
    pub redirect_uri: &'a str,
    pub client_id: &'a str,
    pub client_secret: Option<&'a str>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct TokenAnswer {
    id_token: Option<String>,
    error: String,
}

impl Provider {
    pub async fn discover(issuer: &str) -> Result<Self> {
        let base = issuer.trim_end_matches('/');
        let url = format!("{base}/.well-known/openid-configuration");
        let document = get(safe_url(&url, issuer)?).await?;
        let provider: Self = serde_json::from_slice(&document)
            .ok()
            .with_context(|| format!("{url} is not an OpenID discovery document"))?;
        ensure!(
            provider.issuer == issuer,
            "the provider calls itself {:?}; use exactly that as the issuer",
            String::from_iter(provider.issuer.chars().take(200))
        );
        Ok(provider)
    }

    /// The key set, which the extension checks.
    pub async fn keys(&self) -> Result<String> {
        let keys = get(safe_url(&self.jwks_uri, &self.issuer)?).await?;
        String::from_utf8(keys).context("the key set is not UTF-8")
    }

    pub fn authorization_url(&self, parameters: &[(&str, &str)]) -> Result<Url> {
        let mut url = safe_url(&self.authorization_endpoint, &self.issuer)?;
        url.query_pairs_mut().extend_pairs(parameters);
        Ok(url)
    }

    /// Returns the ID token, or else the provider's code for why it refuses.
    pub async fn redeem(&self, grant: Redemption<'_>) -> Result<Result<String, String>> {
        let mut request = (client().await?)
            .post(safe_url(&self.token_endpoint, &self.issuer)?)
            .header(header::CONTENT_TYPE, "application/x-www-form-urlencoded");
        let mut form = vec![
            ("grant_type", "authorization_code"),
            ("code", grant.code),
            ("code_verifier", grant.verifier),
            ("redirect_uri", grant.redirect_uri),
        ];
        // Providers disagree on how a secret is escaped in the header, and agree on a form's.
        let methods = &self.token_endpoint_auth_methods_supported;
        match grant.client_secret {
            Some(secret) if !methods.iter().any(|it| it == "client_secret_post") => {
                let escaped = |text| utf8_percent_encode(text, ESCAPED);
                request = request.basic_auth(escaped(grant.client_id), Some(escaped(secret)));
            }
            secret => {
                form.push(("client_id", grant.client_id));
                form.extend(secret.map(|secret| ("client_secret", secret)));
            }
        }
        let (status, body) = send(request.body(serde_urlencoded::to_string(form)?)).await?;
        let answer: TokenAnswer = serde_json::from_slice(&body).unwrap_or_default();
        match answer.id_token {
            Some(token) if status.is_success() => Ok(Ok(token)),
            _ if status.is_client_error() => Ok(Err(answer.error)),
            _ => bail!("the token endpoint answered {status}, without an ID token"),
        }
    }
}

const ESCAPED: &percent_encoding::AsciiSet =
    &(NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_'));

/// Keys and codes may travel in the clear only within this machine, and only if the issuer is on it.
pub fn safe_url(text: &str, issuer: &str) -> Result<Url> {
    let is_local = |url: &Url| {
        let host = url.host_str().unwrap_or_default().trim_matches(['[', ']']);
        url.scheme() == "http"
            && (host == "localhost" || host.parse().is_ok_and(|ip: IpAddr| ip.is_loopback()))
    };
    let is_issuer_local = Url::parse(issuer).is_ok_and(|url| is_local(&url));
    let url = Url::parse(text).ok();
    url.filter(|url| url.scheme() == "https" || is_issuer_local && is_local(url))
        .with_context(|| {
            let shown = String::from_iter(text.chars().take(200));
            format!("{shown:?} is not an https URL; only a provider on loopback may use http")
        })
}

async fn get(url: Url) -> Result<Vec<u8>> {
    let (status, body) = send(client().await?.get(url.clone())).await?;
    ensure!(status == StatusCode::OK, "{url} answered {status}");
    Ok(body)
}

async fn send(request: RequestBuilder) -> Result<(StatusCode, Vec<u8>)> {
    let request = request.header(header::ACCEPT, "application/json");
    let (mut response, mut body) = (request.send().await?, Vec::new());
    while let Some(chunk) = response.chunk().await? {
        body.extend_from_slice(&chunk);
        ensure!(body.len() <= ANSWER_BYTES, "the answer is over 256 KiB");
    }
    Ok((response.status(), body))
}

/// It is made at first use, so that a gateway without a provider needs no root certificates.
async fn client() -> Result<&'static Client> {
    static CLIENT: OnceCell<Client> = OnceCell::const_new();
    let build = async || crate::tls::client().timeout(ANSWER_TIME).build();
    Ok(CLIENT.get_or_try_init(build).await?)
}
