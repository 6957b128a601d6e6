//! An HTTP client for which every status is an answer.

use std::time::Duration;

use serde_json::Value;
use ureq::Agent;
use ureq::http::{HeaderMap, HeaderName, Request};
use ureq::tls::{Certificate, TlsConfig};

/// Turns a hang into a failure.
const TIMEOUT: Duration = Duration::from_secs(60);

#[derive(Clone)]
pub struct Http {
    agent: Agent,
    url: String,
    headers: HeaderMap,
}

#[derive(Debug)]
pub struct Answer {
    pub status: u16,
    pub headers: HeaderMap,
    pub text: String,
}

impl Http {
    pub fn new(url: &str) -> Self {
        let http = Self {
            agent: agent(TlsConfig::default()),
            url: url.to_owned(),
            headers: HeaderMap::new(),
        };
        http.with("Content-Type", "application/json")
            .with("Accept", "application/json, text/event-stream")
    }

    /// A client that also sends this header, in place of any of that name.
    pub fn with(&self, name: &str, value: &str) -> Self {
        let mut http = self.clone();
        let name: HeaderName = name.parse().unwrap();
        http.headers.insert(name, value.parse().unwrap());
        http
    }

    /// A client that trusts only the authority with this PEM certificate.
    pub fn trusting(&self, authority: &[u8]) -> Self {
        let roots = [Certificate::from_pem(authority).unwrap()];
        Self {
            agent: agent(TlsConfig::builder().root_certs(roots.into()).build()),
            ..self.clone()
        }
    }

    #[track_caller]
    pub fn get(&self, path: &str) -> Answer {
        self.send("GET", path, "").unwrap()
    }

    /// `body` is a JSON value, or text to send as it is.
    #[track_caller]
    pub fn post(&self, path: &str, body: impl ToString) -> Answer {
        self.send("POST", path, &body.to_string()).unwrap()
    }

    pub fn send(&self, method: &str, path: &str, body: &str) -> Result<Answer, ureq::Error> {
        let request = Request::builder().method(method);
        let mut request = request.uri(format!("{}{path}", self.url)).body(body)?;
        *request.headers_mut() = self.headers.clone();
        let (head, mut body) = self.agent.run(request)?.into_parts();
        Ok(Answer {
            status: head.status.as_u16(),
            headers: head.headers,
            text: body.read_to_string()?,
        })
    }
}

#[allow(deprecated)] // ring builds in seconds, and is what the gateway has
fn agent(tls: TlsConfig) -> Agent {
    // It fails only if another test has done so already.
    _ = rustls::crypto::ring::default_provider().install_default();
    let config = Agent::config_builder()
        .http_status_as_error(false)
        .allow_non_standard_methods(true)
        .max_redirects(0)
        .proxy(None)
        .timeout_global(Some(TIMEOUT))
        .tls_config(tls);
    config.build().into()
}

impl Answer {
    /// The JSON body of an answer that must have this status.
    #[track_caller]
    pub fn json(&self, status: u16) -> Value {
        assert_eq!(self.status, status, "{:.2000}", self.text);
        serde_json::from_str(&self.text).expect(&self.text)
    }

    /// Empty if there is none.
    pub fn header(&self, name: &str) -> &str {
        let value = self.headers.get(name);
        value.map_or("", |value| value.to_str().unwrap())
    }
}
