//! One receiver's deliveries: what it has had, what is tried again, and when it must be left alone.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use futures_util::{StreamExt, stream};
use reqwest::header::RETRY_AFTER;
use reqwest::{Response, StatusCode, Url};
use tokio::sync::watch;

use super::channel::Channel;
use super::standard::Signer;
use super::{Notice, Webhooks, teams};
use crate::metrics;
use crate::policy::Policy;
use crate::retry_after::{self, Respite};

const FIRST_WAIT: Duration = Duration::from_secs(1);
const LONGEST_WAIT: Duration = Duration::from_secs(300);
/// Slack takes one message a second on a webhook.
const CHAT_PACE: Duration = Duration::from_secs(1);
/// How many times its number of attempts at once a receiver gets between two looks at what is pending.
const TURNS_PER_ROUND: usize = 8;

pub enum Form {
    Standard(Signer),
    Chat(Channel),
}

pub struct Receiver {
    /// What the log calls a delivery to it.
    name: String,
    pub url: Url,
    pub form: Form,
    respite: Respite,
    is_gone: AtomicBool,
}

#[derive(Clone, Copy)]
enum Delivery {
    Due { failures: u32, at: Instant },
    Done,
}

impl Receiver {
    pub fn new(name: String, url: Url, form: Form) -> Self {
        Self {
            name,
            url,
            form,
            respite: Respite::default(),
            is_gone: AtomicBool::new(false),
        }
    }

    /// Ends when the receiver says that it is gone.
    pub(super) async fn deliver(
        &self,
        all: &Webhooks,
        policy: &Policy,
        mut pending: watch::Receiver<Arc<Vec<Notice>>>,
    ) {
        let at_once = if matches!(self.form, Form::Chat(_)) {
            1
        } else {
            8
        };
        let (mut deliveries, mut has_more) = (HashMap::new(), false);
        while !self.is_gone.load(Ordering::Relaxed) && (has_more || pending.changed().await.is_ok())
        {
            let notices = Arc::clone(&pending.borrow_and_update());
            let mut due = due(&notices, &mut deliveries);
            let is_backlog = due.len() > TURNS_PER_ROUND * at_once;
            due.truncate(TURNS_PER_ROUND * at_once);
            let attempts = due
                .into_iter()
                .map(|(failures, notice)| self.attempt(all, policy, notice, failures));
            let ends: Vec<_> = stream::iter(Vec::from_iter(attempts))
                .buffer_unordered(at_once)
                .collect()
                .await;
            has_more = is_backlog && ends.iter().any(|(_, end)| matches!(end, Delivery::Done));
            deliveries.extend(ends);
        }
        if self.is_gone.load(Ordering::Relaxed) {
            tracing::error!(
                "{} got 410 Gone, so no more is sent there; correct its URL, and restart",
                self.name
            );
        }
    }

    async fn attempt(
        &self,
        all: &Webhooks,
        policy: &Policy,
        notice: &Notice,
        failures: u32,
    ) -> (String, Delivery) {
        let id = notice.request_id.clone();
        let left = self.respite.left();
        if left.is_some() || self.is_gone.load(Ordering::Relaxed) {
            let at = Instant::now() + left.unwrap_or_default();
            return (id, Delivery::Due { failures, at });
        }
        let Err(cause) = self.send(all, policy, notice).await else {
            return (id, Delivery::Done);
        };
        metrics::announcement("failed");
        let now = Instant::now();
        let wait = (FIRST_WAIT * 2_u32.saturating_pow(failures)).min(LONGEST_WAIT);
        let at = now + wait.max(self.respite.left().unwrap_or_default());
        if !self.is_gone.load(Ordering::Relaxed) {
            let seconds = (at - now).as_secs_f64().ceil();
            tracing::warn!(
                "{} for request {id} failed, and is tried again in {seconds} s: {cause}",
                self.name
            );
        }
        let failures = failures + 1;
        (id, Delivery::Due { failures, at })
    }

    /// Also succeeds if the request is not for this receiver.
    async fn send(&self, all: &Webhooks, policy: &Policy, notice: &Notice) -> Result<(), String> {
        let (headers, body) = match &self.form {
            Form::Standard(signer) => signer.sign(notice, &all.link(&notice.request_id)),
            Form::Chat(channel) => match channel.body(all, policy, &notice.request_id).await {
                Ok(Some(body)) => (Vec::new(), body.to_string()),
                Ok(None) => return Ok(()),
                Err(error) => return Err(error.to_string()),
            },
        };
        let outcome = match all.post(&self.url, &headers, body).await {
            Ok(response) => self.heed(response).await,
            Err(error) => Err(format!("{error:#}")),
        };
        if outcome.is_ok() {
            metrics::announcement("delivered");
        }
        if let Form::Chat(_) = self.form {
            tokio::time::sleep(CHAT_PACE).await;
        }
        outcome
    }

    async fn heed(&self, mut response: Response) -> Result<(), String> {
        let start = match self.form {
            Form::Chat(_) => response.chunk().await.ok().flatten().unwrap_or_default(),
            Form::Standard(_) => Default::default(),
        };
        let text = str::from_utf8(&start).unwrap_or_default().trim();
        let status = teams::status_in(text).unwrap_or(response.status());
        if status.is_success() {
            return Ok(());
        }
        self.is_gone
            .fetch_or(status == StatusCode::GONE, Ordering::Relaxed);
        let header = response.headers().get(RETRY_AFTER);
        if let Some(wait) = header.and_then(|it| retry_after::parse(it.to_str().ok()?)) {
            self.respite.extend(wait);
        }
        // Slack names the cause in one word, such as `no_service`.
        let is_word = text.len() < 64 && text.bytes().all(|it| matches!(it, b'a'..=b'z' | b'_'));
        let cause = format!(
            "the receiver answered {status} {}",
            if is_word { text } else { "" }
        );
        Err(cause.trim_end().to_owned())
    }
}

/// Forgets what is no longer pending, and returns what is due, each with its failures so far.
fn due<'a>(
    pending: &'a [Notice],
    deliveries: &mut HashMap<String, Delivery>,
) -> Vec<(u32, &'a Notice)> {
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
    due
}
