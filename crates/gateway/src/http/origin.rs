//! Keeps web pages out unless they are invited: by their `Origin`, and by the `Host` that a page
//! sends once its own name has been pointed at loopback.

use std::net::IpAddr;

use anyhow::{Context, Result};
use axum::extract::Request;
use axum::http::uri::Authority;
use axum::http::{HeaderMap, HeaderValue, Method, StatusCode, Uri, header};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use pgclient::error::{Error, REFUSED};

use super::listener::Listener;
use super::response::respond;
use crate::config::HttpOptions;

pub struct Site {
    scheme: &'static str,
    public_url: Option<String>,
    public_host: Option<String>,
    origins: Vec<String>,
    is_loopback: bool,
}

impl Site {
    pub fn new(options: &HttpOptions, listener: &Listener) -> Result<Self> {
        let parse = |url: &String| {
            origin_of(url)
                .with_context(|| format!("{url:?} is not a URL such as https://example.com"))
        };
        let public_url = options
            .public_url
            .as_ref()
            .map(|url| url.trim().trim_end_matches('/').to_owned());
        Ok(Self {
            scheme: listener.scheme(),
            origins: options
                .allow_origin
                .iter()
                .chain(&public_url)
                .map(parse)
                .collect::<Result<_>>()?,
            public_host: public_url
                .as_ref()
                .and_then(|url| Some(url.parse::<Uri>().ok()?.host()?.to_owned())),
            public_url,
            is_loopback: listener.address.ip().is_loopback(),
        })
    }

    /// Where a client reaches the gateway.
    pub fn url(&self, headers: &HeaderMap) -> String {
        let own = || {
            format!(
                "{}://{}",
                self.scheme,
                host(headers)
                    .as_ref()
                    .map_or("localhost", Authority::as_str)
            )
        };
        self.public_url.clone().unwrap_or_else(own)
    }

    pub async fn guard(&self, request: Request, next: Next) -> Response {
        let headers = request.headers();
        let is_own_host = host(headers).is_some_and(|host| self.is_own(host.host()));
        if self.is_loopback && !is_own_host && headers.contains_key(header::HOST) {
            return respond(
                Error::new(REFUSED, "the Host is not this gateway's")
                    .hint("Behind a proxy, start the gateway with --public-url."),
            );
        }
        let Some(sent) = headers.get(header::ORIGIN).cloned() else {
            return next.run(request).await;
        };
        let is_allowed = |origin| {
            self.origins.contains(&origin)
                || is_own_host && origin_of(&self.url(headers)) == Some(origin)
        };
        if !sent
            .to_str()
            .ok()
            .and_then(origin_of)
            .is_some_and(is_allowed)
        {
            return respond(
                Error::new(REFUSED, "the Origin is not allowed")
                    .hint("Start the gateway with --allow-origin."),
            );
        }
        let mut response = match request.method() {
            &Method::OPTIONS => preflight(headers),
            _ => next.run(request).await,
        };
        let exposed =
            HeaderValue::from_static("mcp-session-id, retry-after, www-authenticate, x-request-id");
        response.headers_mut().extend([
            (header::ACCESS_CONTROL_ALLOW_ORIGIN, sent),
            (header::ACCESS_CONTROL_EXPOSE_HEADERS, exposed),
        ]);
        response
    }

    /// Any other name could be an attacker's.
    fn is_own(&self, host: &str) -> bool {
        let mut names = self.public_host.as_deref().into_iter().chain(["localhost"]);
        names.any(|name| name.eq_ignore_ascii_case(host))
            || host.trim_matches(['[', ']']).parse::<IpAddr>().is_ok()
    }
}

fn host(headers: &HeaderMap) -> Option<Authority> {
    Authority::try_from(headers.get(header::HOST)?.as_bytes()).ok()
}

/// A URL's origin in one spelling: lower case, and with its port.
fn origin_of(url: &str) -> Option<String> {
    let url: Uri = url.trim().to_ascii_lowercase().parse().ok()?;
    let scheme = url.scheme_str()?;
    let port = url
        .port_u16()
        .unwrap_or(if scheme == "https" { 443 } else { 80 });
    Some(format!("{scheme}://{}:{port}", url.host()?))
}

fn preflight(request: &HeaderMap) -> Response {
    let mut response = (
        StatusCode::NO_CONTENT,
        [(header::ACCESS_CONTROL_ALLOW_METHODS, "GET, POST, DELETE")],
    )
        .into_response();
    let asked = request.get(header::ACCESS_CONTROL_REQUEST_HEADERS).cloned();
    response
        .headers_mut()
        .extend(asked.map(|names| (header::ACCESS_CONTROL_ALLOW_HEADERS, names)));
    response
}
