//! Tells a receiver of each pending request, in the Standard Webhooks format.
//!
//! It polls, since LISTEN neither passes a transaction pooler nor outlives a connection. What is
//! pending is the queue, so nothing has to be stored, and no decision waits for a delivery.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant, SystemTime};

use anyhow::{Context, Result, ensure};
use base64::Engine;
use base64::engine::general_purpose::{STANDARD, STANDARD_NO_PAD};
use futures_util::{StreamExt, stream};
use reqwest::Url;
use ring::hmac;
use serde::Deserialize;
use serde_json::json;

use crate::config::HttpOptions;
use crate::policy::Policy;
use crate::shutdown::STOPPING;

const SHORTEST_SECRET: usize = 24;
const POLL_TIME: Duration = Duration::from_secs(1);
const ANSWER_TIME: Duration = Duration::from_secs(10);
const LONGEST_WAIT: Duration = Duration::from_secs(300);
const AT_ONCE: usize = 8;
/// The most deliveries between two looks at what is pending.
const PER_ROUND: usize = 64;

pub struct Webhook {
    url: Url,
    key: hmac::Key,
    client: reqwest::Client,
    gateway_url: String,
}

#[derive(Deserialize)]
struct Notice {
    request_id: String,
    kind: String,
    created_at: String,
    expires_at: String,
}

#[derive(Clone, Copy)]
enum Delivery {
    Due { failures: u32, at: Instant },
    Done,
}

impl Webhook {
    /// No error quotes the URL, which is often a secret itself.
    pub fn new(options: &HttpOptions, own_url: String) -> Result<Option<Self>> {
        let Some(url) = &options.webhook_url else {
            return Ok(None);
        };
        let url = Url::parse(url.trim())
            .ok()
            .filter(|url| ["http", "https"].contains(&url.scheme()))
            .context("--webhook-url is not an http or https URL")?;
        let secret = options.webhook_secret.as_deref().context(
            "--webhook-url needs a secret; set PG_POLICY_WEBHOOK_SECRET, or webhook_secret in the config file",
        )?;
        let secret = secret.trim().trim_start_matches("whsec_");
        let secret = STANDARD_NO_PAD
            .decode(secret.trim_end_matches('='))
            .unwrap_or_default();
        ensure!(
            secret.len() >= SHORTEST_SECRET,
            "the webhook's secret is not {SHORTEST_SECRET} or more bytes in base64; make one with: openssl rand -base64 32"
        );
        crate::tls::provider();
        let client = reqwest::Client::builder()
            .redirect(reqwest::redirect::Policy::none())
            .timeout(ANSWER_TIME)
            .user_agent(concat!("pg-policy/", env!("CARGO_PKG_VERSION")));
        let gateway_url = options.public_url.as_deref().unwrap_or(&own_url);
        Ok(Some(Self {
            url,
            key: hmac::Key::new(hmac::HMAC_SHA256, &secret),
            client: client.build()?,
            gateway_url: gateway_url.trim().trim_end_matches('/').to_owned(),
        }))
    }

    pub fn start(self, policy: Arc<Policy>) {
        tokio::spawn(STOPPING.run_until_cancelled(self.watch(policy)));
    }

    async fn watch(self, policy: Arc<Policy>) {
        let (mut deliveries, mut was_reachable) = (HashMap::new(), true);
        loop {
            let pending = policy.ask("SELECT pg_policy.pending_notices()", &[]).await;
            if let (Err(error), true) = (&pending, was_reachable) {
                tracing::warn!("the webhook cannot look for requests, and keeps trying: {error}");
            }
            was_reachable = pending.is_ok();
            let has_more = match pending {
                Ok(pending) => self.deliver_due(pending, &mut deliveries).await,
                Err(_) => false,
            };
            if !has_more {
                tokio::time::sleep(POLL_TIME).await;
            }
        }
    }

    /// Returns whether to go on at once.
    async fn deliver_due(
        &self,
        pending: Vec<Notice>,
        deliveries: &mut HashMap<String, Delivery>,
    ) -> bool {
        let (earlier, now, mut due) = (std::mem::take(deliveries), Instant::now(), Vec::new());
        for notice in pending {
            let new = Delivery::Due {
                failures: 0,
                at: now,
            };
            let delivery = earlier.get(&notice.request_id).copied().unwrap_or(new);
            deliveries.insert(notice.request_id.clone(), delivery);
            match delivery {
                Delivery::Due { failures, at } if at <= now => due.push((failures, notice)),
                _ => {}
            }
        }
        // Retries must not keep a new request waiting.
        due.sort_by_key(|(failures, _)| *failures);
        let is_backlog = due.len() > PER_ROUND;
        due.truncate(PER_ROUND);
        let attempts = stream::iter(due).map(|(failures, notice)| self.attempt(notice, failures));
        let ends: Vec<_> = attempts.buffer_unordered(AT_ONCE).collect().await;
        let is_heard = ends.iter().any(|(_, end)| matches!(end, Delivery::Done));
        deliveries.extend(ends);
        is_backlog && is_heard
    }

    async fn attempt(&self, notice: Notice, failures: u32) -> (String, Delivery) {
        let cause = match self.send(&notice).await {
            Ok(status) if status.is_success() => return (notice.request_id, Delivery::Done),
            Ok(status) => format!("the receiver answered {status}"),
            Err(error) => format!("{:#}", anyhow::Error::from(error.without_url())),
        };
        let wait = (POLL_TIME * 2_u32.saturating_pow(failures)).min(LONGEST_WAIT);
        tracing::warn!(
            "the webhook for request {} failed, and is tried again in {} s: {cause}",
            notice.request_id,
            wait.as_secs()
        );
        let (failures, at) = (failures + 1, Instant::now() + wait);
        (notice.request_id, Delivery::Due { failures, at })
    }

    async fn send(&self, notice: &Notice) -> reqwest::Result<reqwest::StatusCode> {
        let id = &notice.request_id;
        let body = json!({
            "type": "request.created",
            "timestamp": notice.created_at,
            "data": {
                "request_id": id,
                "kind": notice.kind,
                "expires_at": notice.expires_at,
                "url": format!("{}/ui/requests/{id}", self.gateway_url),
            },
        })
        .to_string();
        let sent_at = SystemTime::UNIX_EPOCH
            .elapsed()
            .unwrap_or_default()
            .as_secs();
        let signature = hmac::sign(&self.key, format!("{id}.{sent_at}.{body}").as_bytes());
        let request = (self.client.post(self.url.clone()))
            .header("content-type", "application/json")
            .header("webhook-id", id)
            .header("webhook-timestamp", sent_at)
            .header(
                "webhook-signature",
                format!("v1,{}", STANDARD.encode(signature)),
            );
        Ok(request.body(body).send().await?.status())
    }
}
