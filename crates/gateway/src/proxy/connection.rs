//! A connection to an upstream of either protocol generation.

use std::sync::Arc;

use anyhow::{Result, anyhow, bail};
use rmcp::model::{
    ClientCapabilities, ClientConfig, ClientRequest, CustomRequest, Implementation,
    ProtocolVersion, SubscriptionFilter,
};
use rmcp::service::{
    ClientInitializeError, ClientLifecycleMode, ClientServiceExt, NotificationContext,
    RunningService, ServiceError,
};
use rmcp::transport::async_rw::AsyncRwTransport;
use rmcp::transport::streamable_http_client::{
    StreamableHttpClientTransport, StreamableHttpClientTransportConfig,
};
use rmcp::{ClientHandler, Peer, RoleClient};
use serde_json::{Value, json};
use tokio::sync::Notify;

use super::child::Child;
use super::config::Endpoint;
use super::progress::Router;
use super::rate_limit::RateLimited;

/// The limit on one message. A result must be read whole to be redacted, before it is capped.
pub const MESSAGE_BYTES: usize = 64 << 20;
const TOOLS: usize = 1000;
const CALLS_AT_ONCE: usize = 256;

pub type Service = RunningService<RoleClient, UpstreamClient>;

/// This client declares no capability, so a server cannot sample the model, ask the user or list roots.
pub struct UpstreamClient {
    tools_changed: Arc<Notify>,
}

impl ClientHandler for UpstreamClient {
    fn get_info(&self) -> ClientConfig {
        ClientConfig::new(
            ClientCapabilities::default(),
            Implementation::new("pg-policy", env!("CARGO_PKG_VERSION")),
        )
        .with_protocol_version(ProtocolVersion::V_2025_11_25)
    }

    async fn on_tool_list_changed(&self, _: NotificationContext<RoleClient>) {
        self.tools_changed.notify_one();
    }
}

/// The handshake is tried first: most servers need it, and some of those die on an unknown method.
/// Any process that is started is left in `child`.
pub async fn connect(
    endpoint: &Endpoint,
    child: &mut Option<Child>,
    tools_changed: &Arc<Notify>,
) -> Result<Service> {
    let refusal = match open(
        endpoint,
        ClientLifecycleMode::Initialize,
        child,
        tools_changed,
    )
    .await?
    {
        Ok(service) => return Ok(service),
        Err(
            ClientInitializeError::ConnectionClosed(_)
            | ClientInitializeError::TransportError { .. },
        ) if child.is_some() => {
            bail!("it ended at once")
        }
        Err(refusal) => refusal,
    };
    if let ClientInitializeError::TransportError { error, .. } = &refusal
        && let Some(limited) = RateLimited::of(error)
    {
        bail!(limited);
    }
    let stateless = ClientLifecycleMode::Discover {
        preferred_versions: vec![ProtocolVersion::V_2026_07_28],
    };
    let service = open(endpoint, stateless, child, tools_changed)
        .await?
        .map_err(|_| match refusal {
            ClientInitializeError::TransportError { error, .. } => {
                anyhow::Error::from_boxed(error.error)
            }
            other => anyhow!(other),
        })?;
    tokio::spawn(listen(service.peer().clone(), Arc::clone(tools_changed)));
    Ok(service)
}

async fn open(
    endpoint: &Endpoint,
    lifecycle: ClientLifecycleMode,
    child: &mut Option<Child>,
    tools_changed: &Arc<Notify>,
) -> Result<Result<Service, ClientInitializeError>> {
    let listener = UpstreamClient {
        tools_changed: Arc::clone(tools_changed),
    };
    Ok(match endpoint {
        Endpoint::Program(program) => {
            let (process, output, input) = Child::spawn(program)?;
            *child = Some(process);
            let transport =
                AsyncRwTransport::new_client(output, input).with_max_line_length(MESSAGE_BYTES);
            listener
                .serve_with_lifecycle(Router::new(transport), lifecycle)
                .await
        }
        Endpoint::Http { url, headers } => {
            let client = crate::tls::client().build()?;
            let config = StreamableHttpClientTransportConfig::with_uri(url.as_str())
                .custom_headers(headers.clone())
                .max_concurrent_requests(CALLS_AT_ONCE)
                .max_sse_event_size(MESSAGE_BYTES)
                .max_json_response_size(MESSAGE_BYTES);
            let transport = StreamableHttpClientTransport::with_client(client, config);
            listener
                .serve_with_lifecycle(Router::new(transport).ending_on_stray_error(), lifecycle)
                .await
        }
    })
}

/// A stateless server announces changes only to those who subscribe.
async fn listen(peer: Peer<RoleClient>, tools_changed: Arc<Notify>) {
    if let Ok(mut subscription) = peer
        .listen(SubscriptionFilter::builder().tools_list_changed().build())
        .await
    {
        while let Ok(Some(_)) = subscription.next().await {
            tools_changed.notify_one();
        }
    }
}

/// Reads every page as plain JSON, so that one malformed tool does not spoil the rest.
pub async fn list_tools(peer: &Peer<RoleClient>) -> Result<Vec<Value>> {
    let (mut tools, mut parameters) = (Vec::new(), json!({}));
    if peer
        .peer_info()
        .is_some_and(|server| server.capabilities.tools.is_none())
    {
        return Ok(tools);
    }
    for _ in 0..TOOLS {
        // An empty cursor is a cursor, but some servers send it for none. Given it back, those
        // start again or refuse it.
        let may_be_past_end = parameters["cursor"] == "";
        let request =
            ClientRequest::CustomRequest(CustomRequest::new("tools/list", Some(parameters)));
        let mut page = match peer.send_request(request).await {
            Err(ServiceError::McpError(_)) if may_be_past_end => return Ok(tools),
            page => json!(page?),
        };
        let Some(Value::Array(more)) = page.get_mut("tools").map(Value::take) else {
            bail!("its answer to tools/list has no list of tools");
        };
        let is_known = |tool: &Value| {
            tools
                .iter()
                .any(|known: &Value| known["name"] == tool["name"])
        };
        if may_be_past_end && more.first().map_or(page["nextCursor"] == "", is_known) {
            return Ok(tools);
        }
        tools.extend(more);
        match page["nextCursor"].as_str() {
            _ if tools.len() > TOOLS => break,
            None => return Ok(tools),
            Some(cursor) => parameters = json!({ "cursor": cursor }),
        }
    }
    bail!("it lists more than {TOOLS} tools or pages")
}
