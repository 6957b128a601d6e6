//! One upstream server: kept connected, with its tools listed and checked against their pins.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use rmcp::{Peer, RoleClient};
use serde::{Deserialize, Serialize};
use tokio::sync::{Mutex, Notify, watch};
use tokio::time::{Instant, sleep, timeout, timeout_at};

use super::child::Child;
use super::config::{Endpoint, Server};
use super::rate_limit::RateLimited;
use super::{Proxied, Shared, connection, definition};
use crate::retry_after::Respite;
use crate::{json, shutdown};

const FIRST_PAUSE: Duration = Duration::from_millis(250);
const LONGEST_PAUSE: Duration = Duration::from_secs(30);
/// `npx` may have to download the server first.
const CONNECTING_TIME: Duration = Duration::from_secs(120);
/// The least wait for a list. A server that takes one request at a time lists nothing during a call.
const LISTING_TIME: Duration = Duration::from_secs(10);
/// What a client's tool list waits for a fresh one, before it makes do with the last.
const FRESH_LIST_TIME: Duration = Duration::from_secs(2);
const RECHECK_INTERVAL: Duration = Duration::from_secs(5);

pub struct Upstream {
    pub server: Server,
    shared: Arc<Shared>,
    state: watch::Sender<State>,
    /// Asks for the server's tools to be listed again. If that fails, the server is connected anew.
    pub relist: Arc<Notify>,
    pub respite: Respite,
    /// The warnings given so far. The lock is held while listing, so that no older list replaces a newer.
    listing: Mutex<BTreeSet<String>>,
}

#[derive(Clone, Default)]
pub struct State {
    /// The first attempt to connect is over.
    has_started: bool,
    pub peer: Option<Peer<RoleClient>>,
    /// The tools, by the name that clients use. They stay listed while the server restarts.
    pub tools: Arc<BTreeMap<String, (Arc<Proxied>, Pin)>>,
}

/// What `pin_tools` says of a definition.
#[derive(Clone, Deserialize, Serialize)]
pub struct Pin {
    pub pinned: bool,
    pub request_id: Option<String>,
    pub status: Option<String>,
}

impl State {
    fn offered(&self) -> impl Iterator<Item = &Arc<Proxied>> {
        self.tools
            .values()
            .filter(|(_, pin)| pin.pinned)
            .map(|(tool, _)| tool)
    }
}

impl Upstream {
    pub fn start(server: Server, shared: Arc<Shared>) -> Arc<Self> {
        let upstream = Arc::new(Self {
            server,
            shared,
            state: Default::default(),
            relist: Arc::default(),
            respite: Respite::default(),
            listing: Mutex::default(),
        });
        shutdown::WORK.spawn(Arc::clone(&upstream).supervise());
        upstream
    }

    pub async fn tools(&self) -> Vec<Arc<Proxied>> {
        if self.state.borrow().has_started {
            self.refresh_briefly().await;
        } else {
            _ = timeout_at(
                self.shared.started_by,
                self.state.subscribe().wait_for(|state| state.has_started),
            )
            .await;
        }
        self.state.borrow().offered().cloned().collect()
    }

    /// The server's state once it is connected, or after a reasonable wait for that.
    pub async fn connected(&self) -> State {
        let mut states = self.state.subscribe();
        _ = timeout(
            self.server.timeout,
            states.wait_for(|state| state.has_started),
        )
        .await;
        _ = timeout(
            self.server.timeout.min(2 * FRESH_LIST_TIME),
            states.wait_for(|state| state.peer.is_some()),
        )
        .await;
        states.borrow().clone()
    }

    pub async fn refresh_briefly(&self) {
        let peer = self.state.borrow().peer.clone();
        if let Some(peer) = peer
            && !matches!(
                timeout(FRESH_LIST_TIME, self.refresh(&peer)).await,
                Ok(Ok(()))
            )
        {
            self.relist.notify_one();
        }
    }

    async fn supervise(self: Arc<Self>) {
        let mut pause = FIRST_PAUSE;
        loop {
            let (mut child, start) = (None, Instant::now());
            let ended = shutdown::ABORTING
                .run_until_cancelled(self.serve(&mut child))
                .await;
            let mut was_connected = false;
            self.state.send_modify(|state| {
                (state.has_started, was_connected) = (true, state.peer.take().is_some())
            });
            let stderr = match child {
                Some(child) => child.end().await,
                None => String::new(),
            };
            let Some(Err(cause)) = ended else {
                return;
            };
            if start.elapsed() > LONGEST_PAUSE && was_connected {
                pause = FIRST_PAUSE;
            }
            let wait = RateLimited::behind(&cause).map_or(pause, |limited| limited.0.max(pause));
            // Once a server has been given calls, what it writes may quote them.
            let said = if was_connected || stderr.is_empty() {
                String::new()
            } else {
                format!("; it wrote: {stderr}")
            };
            let report = self.for_log(&format!("{cause:#}{said}"));
            tracing::warn!(
                "server {} is down, and will be tried again in {wait:?}: {report}",
                self.server.name
            );
            if shutdown::ABORTING
                .run_until_cancelled(sleep(wait))
                .await
                .is_none()
            {
                return;
            }
            pause = LONGEST_PAUSE.min(pause * 2);
        }
    }

    /// Ends only when the connection does.
    async fn serve(&self, child: &mut Option<Child>) -> Result<std::convert::Infallible> {
        let connect = connection::connect(&self.server.endpoint, child, &self.relist);
        let service = timeout(CONNECTING_TIME, connect)
            .await
            .context("it does not answer")??;
        let peer = service.peer().clone();
        let _stop = CloseOnDrop(Some(service.cancellation_token()));
        let watch_tools = async {
            self.refresh(&peer).await?;
            self.state
                .send_modify(|state| (state.has_started, state.peer) = (true, Some(peer.clone())));
            tracing::info!(
                "server {} offers {} tools",
                self.server.name,
                self.state.borrow().tools.len()
            );
            loop {
                tokio::select! {
                    () = self.relist.notified() => {}
                    () = self.until_recheck() => {}
                }
                while let Err(error) = self.refresh(&peer).await {
                    let RateLimited(wait) = RateLimited::behind(&error).ok_or(error)?;
                    sleep(wait.max(FIRST_PAUSE)).await;
                }
                // A server that announces changes without end is not listed without end.
                sleep(FIRST_PAUSE).await;
            }
        };
        let exited = async {
            match child {
                Some(child) => child.exited().await,
                None => std::future::pending().await,
            }
        };
        tokio::select! {
            failure = watch_tools => failure,
            _ = service.waiting() => Err(anyhow!("it closed the connection")),
            () = exited => Err(anyhow!("its process ended")),
        }
    }

    /// Waits for as long as every tool is pinned. A client's listing may find one that is not.
    async fn until_recheck(&self) {
        let is_withholding = |state: &State| state.tools.values().any(|(_, pin)| !pin.pinned);
        _ = self.state.subscribe().wait_for(is_withholding).await;
        sleep(RECHECK_INTERVAL).await;
    }

    async fn refresh(&self, peer: &Peer<RoleClient>) -> Result<()> {
        let mut warnings = self.listing.lock().await;
        if let Some(wait) = self.respite.left() {
            return Err(RateLimited(wait).into());
        }
        let mut warn = |about: &str, what: &str| {
            let warning = self.for_log(&format!(
                "tool {about} of server {} {what}",
                self.server.name
            ));
            if warnings.len() < 10_000 && warnings.insert(warning.clone()) {
                tracing::warn!("{warning}");
            }
        };
        let listed = timeout(
            LISTING_TIME.max(self.server.timeout),
            connection::list_tools(peer),
        )
        .await
        .context("it does not list its tools")?;
        let listed = listed.inspect_err(|error| {
            if let Some(limited) = RateLimited::behind(error) {
                self.respite.extend(limited.0);
            }
        })?;
        let (mut usable, mut definitions) = (BTreeMap::new(), BTreeMap::new());
        for definition in listed {
            match Proxied::new(&self.server, definition.clone(), &self.shared.redactor) {
                Ok(tool) if !self.server.filter.admits(&tool.own_name) => {}
                Ok(tool) if usable.contains_key(&*tool.definition.name) => warn(
                    &tool.own_name,
                    "is listed twice, and only the first is offered",
                ),
                Ok(tool) => {
                    definitions.insert(
                        tool.own_name.clone(),
                        definition::pinned_members(definition),
                    );
                    usable.insert(tool.definition.name.to_string(), tool);
                }
                Err(fault) => warn(
                    definition["name"].as_str().unwrap_or("?"),
                    &format!("{fault}, and is not offered"),
                ),
            }
        }
        let parameters = [Some(&*self.server.name), Some(&json::text(&definitions))];
        let pins: Result<BTreeMap<String, Pin>, _> = self
            .shared
            .policy
            .ask("SELECT pg_policy.pin_tools($1, $2)", &parameters)
            .await;
        let pins = pins
            .inspect_err(|error| {
                warn(
                    "definitions",
                    &format!("cannot be checked, so all are withheld: {error}"),
                )
            })
            .unwrap_or_default();
        let tools = usable.into_iter().map(|(name, tool)| {
            let pin = pins.get(&tool.own_name).cloned().unwrap_or(Pin {
                pinned: false,
                request_id: None,
                status: None,
            });
            if let Some(id) = &pin.request_id {
                warn(
                    &tool.own_name,
                    &format!("has changed, and is withheld until request {id} is approved"),
                );
            }
            (name, (Arc::new(tool), pin))
        });
        self.replace_tools(tools.collect());
        Ok(())
    }

    fn replace_tools(&self, tools: BTreeMap<String, (Arc<Proxied>, Pin)>) {
        let before = self.state.borrow().clone();
        self.state
            .send_modify(|state| state.tools = Arc::new(tools));
        let definition = |tool: &Arc<Proxied>| tool.definition.clone();
        // During the start, a client that lists tools waits for this list, and so needs no notice.
        let is_news = before.has_started || Instant::now() > self.shared.started_by;
        if is_news
            && !before
                .offered()
                .map(definition)
                .eq(self.state.borrow().offered().map(definition))
        {
            self.shared.tools_changed.send_replace(());
        }
    }

    /// The text on one line, and without the server's URL or any secret.
    fn for_log(&self, text: &str) -> String {
        let text = match &self.server.endpoint {
            Endpoint::Http { url, .. } => text.replace(url.as_str(), "its url"),
            Endpoint::Program(_) => text.to_owned(),
        };
        self.shared
            .redactor
            .text(&text)
            .chars()
            .take(2000)
            .flat_map(char::escape_debug)
            .collect()
    }
}

/// Closes a connection that is given up. rmcp's `waiting` consumes the handle that would do so.
struct CloseOnDrop(Option<rmcp::service::RunningServiceCancellationToken>);

impl Drop for CloseOnDrop {
    fn drop(&mut self) {
        if let Some(token) = self.0.take() {
            token.cancel();
        }
    }
}
