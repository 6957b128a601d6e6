//! Announces each pending request to the webhook and to chat channels.
//!
//! It polls, since LISTEN neither passes a transaction pooler nor outlives a connection. What is
//! pending is the queue, so nothing has to be stored, and no decision waits for a delivery.

mod channel;
mod delivery;
mod message;
pub mod slack;
mod standard;
mod teams;

use std::sync::{Arc, OnceLock};
use std::time::Duration;

use anyhow::{Context, Result};
use reqwest::{Response, Url};
use serde::Deserialize;
use tokio::sync::watch;

use self::channel::{Channel, Format};
use self::delivery::{Form, Receiver};
use crate::config::HttpOptions;
use crate::policy::Policy;
use crate::shutdown::STOPPING;

const POLL_TIME: Duration = Duration::from_secs(1);
const ANSWER_TIME: Duration = Duration::from_secs(10);

pub struct Webhooks {
    receivers: Vec<Receiver>,
    /// It is made on first use, which a gateway with no receivers may never have.
    client: OnceLock<reqwest::Client>,
    gateway_url: String,
}

#[derive(Deserialize)]
struct Notice {
    request_id: String,
    kind: String,
    created_at: String,
    expires_at: String,
}

impl Webhooks {
    /// No error quotes a URL, which is often a secret itself.
    pub fn new(options: &HttpOptions, own_url: String) -> Result<Arc<Self>> {
        let mut receivers = Vec::new();
        if let Some(url) = &options.webhook_url {
            let url = parse_url(url, "--webhook-url")?;
            let secret = options
                .webhook_secret
                .as_deref()
                .filter(|it| !it.trim().is_empty());
            let form = match Format::of_webhook(&url, secret.is_some()) {
                Some(format) => Form::Chat(Channel::for_the_rest(format)),
                None => Form::Standard(standard::Signer::new(secret)?),
            };
            receivers.push(Receiver::new("the webhook".into(), url, form));
        }
        for (number, entry) in (1..).zip(&options.chat) {
            let name = format!("chat {number}");
            let url = parse_url(&entry.url.0, &format!("the url of {name}"))?;
            let channel =
                Channel::new(entry, &url).with_context(|| format!("cannot use {name}"))?;
            receivers.push(Receiver::new(
                format!("the message to {name}"),
                url,
                Form::Chat(channel),
            ));
        }
        let gateway_url = options.public_url.as_deref().unwrap_or(&own_url);
        let all = Self {
            receivers,
            client: OnceLock::new(),
            gateway_url: gateway_url.trim().trim_end_matches('/').to_owned(),
        };
        if !all.receivers.is_empty() {
            all.client()?;
        }
        Ok(Arc::new(all))
    }

    /// Each receiver has a task of its own, so that a slow one holds up no other.
    pub fn start(self: &Arc<Self>, policy: &Arc<Policy>) {
        let (sender, pending) = watch::channel(Arc::default());
        for place in 0..self.receivers.len() {
            let (all, policy, pending) = (Arc::clone(self), Arc::clone(policy), pending.clone());
            let deliver = async move { all.receivers[place].deliver(&all, &policy, pending).await };
            tokio::spawn(STOPPING.run_until_cancelled(deliver));
        }
        tokio::spawn(STOPPING.run_until_cancelled(poll(Arc::clone(policy), sender)));
    }

    fn link(&self, request_id: &str) -> String {
        format!("{}/ui/requests/{request_id}", self.gateway_url)
    }

    fn channels(&self) -> impl Iterator<Item = (&Url, &Channel)> {
        self.receivers.iter().filter_map(|it| match &it.form {
            Form::Chat(channel) => Some((&it.url, channel)),
            Form::Standard(_) => None,
        })
    }

    fn client(&self) -> reqwest::Result<&reqwest::Client> {
        if let Some(client) = self.client.get() {
            return Ok(client);
        }
        let client = crate::tls::client().timeout(ANSWER_TIME).build()?;
        Ok(self.client.get_or_init(|| client))
    }

    /// Posts JSON. No error quotes the URL.
    async fn post(&self, url: &Url, headers: &[(&str, String)], body: String) -> Result<Response> {
        let mut request = self.client()?.post(url.clone()).body(body);
        for (name, value) in headers {
            request = request.header(*name, value);
        }
        let response = request
            .header("content-type", "application/json")
            .send()
            .await;
        Ok(response.map_err(reqwest::Error::without_url)?)
    }
}

fn parse_url(text: &str, what: &str) -> Result<Url> {
    let url = Url::parse(text.trim()).ok();
    url.filter(|url| ["http", "https"].contains(&url.scheme()))
        .with_context(|| format!("{what} is not an http or https URL"))
}

async fn poll(policy: Arc<Policy>, sender: watch::Sender<Arc<Vec<Notice>>>) {
    let mut was_reachable = true;
    while !sender.is_closed() {
        let pending = policy.ask("SELECT pg_policy.pending_notices()", &[]).await;
        if let (Err(error), true) = (&pending, was_reachable) {
            tracing::warn!("the webhook cannot look for requests, and keeps trying: {error}");
        }
        was_reachable = pending.is_ok();
        if let Ok(pending) = pending {
            sender.send_replace(Arc::new(pending));
        }
        tokio::time::sleep(POLL_TIME).await;
    }
}
