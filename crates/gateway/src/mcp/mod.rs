//! The MCP server, the same over stdio and HTTP and in both protocol generations.

mod arguments;
mod built_in;
mod stdio;

use std::sync::Arc;

use rmcp::model::{
    CacheScope, CallToolRequestParams, CallToolResponse, CallToolResult, Implementation,
    ListToolsResult, PaginatedRequestParams, ServerCapabilities, ServerConfig,
};
use rmcp::service::RequestContext;
use rmcp::{ErrorData, RoleServer, ServerHandler};
use serde_json::json;
use tokio_util::sync::CancellationToken;

use built_in::BuiltIn;
pub use stdio::{Launch, serve_stdio};

use crate::error::Error;
use crate::gateway::Gateway;
use crate::policy::Credential;
use crate::{metrics, shutdown};

const INSTRUCTIONS: &str = "Every call is decided by policy and recorded. A refusal lists its reasons: \
    act on them, and do not look for a way round. If decision is require_approval, nothing has changed; \
    give the user the request_id, and repeat exactly the same call once a person has approved it.";

#[derive(Clone)]
pub struct Server {
    gateway: Arc<Gateway>,
    /// Over HTTP each request brings its own.
    client: Option<Client>,
}

/// Who sent a request.
#[derive(Clone)]
pub struct Client {
    pub credential: Credential,
    pub cancel: CancellationToken,
}

impl Server {
    pub fn new(gateway: Arc<Gateway>, client: Option<Client>) -> Self {
        Self { gateway, client }
    }

    fn client<'a>(
        &'a self,
        context: &'a RequestContext<RoleServer>,
    ) -> Result<&'a Client, ErrorData> {
        let over_http = || {
            context
                .extensions
                .get::<axum::http::request::Parts>()?
                .extensions
                .get()
        };
        self.client
            .as_ref()
            .or_else(over_http)
            .ok_or_else(|| ErrorData::internal_error("the request has no caller", None))
    }
}

impl ServerHandler for Server {
    fn get_info(&self) -> ServerConfig {
        ServerConfig::new(ServerCapabilities::builder().enable_tools().build())
            .with_server_info(Implementation::new("pg-policy", env!("CARGO_PKG_VERSION")))
            .with_instructions(INSTRUCTIONS)
    }

    async fn list_tools(
        &self,
        _: Option<PaginatedRequestParams>,
        context: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        let policy = &self.gateway.policy;
        let caller = policy.identify(&self.client(&context)?.credential).await?;
        let offered: Vec<_> = BuiltIn::offered(&self.gateway)
            .filter(|tool| caller.has(tool.scope()))
            .collect();
        let actions: Vec<_> = offered.iter().filter_map(|tool| tool.action()).collect();
        let callable = policy.callable(&caller, &actions).await?;
        let is_callable = |tool: &BuiltIn| {
            tool.action()
                .is_none_or(|action| callable.iter().any(|known| known == action))
        };
        let tools = offered
            .into_iter()
            .filter(is_callable)
            .map(|tool| tool.definition().clone());
        Ok(ListToolsResult::with_all_items(tools.collect()).with_cache_scope(CacheScope::Private))
    }

    async fn call_tool(
        &self,
        request: CallToolRequestParams,
        context: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        let client = self.client(&context)?;
        let Some(tool) = BuiltIn::offered(&self.gateway).find(|tool| tool.name() == request.name)
        else {
            let hint = match &*request.name {
                "postgresql_execute" if self.gateway.data.is_some() => {
                    "the gateway was started without --allow-writes"
                }
                _ => "see tools/list",
            };
            return Err(ErrorData::invalid_params(
                format!("there is no such tool; {hint}"),
                None,
            ));
        };
        let cancel = client.cancel.child_token();
        let call = tool.call(
            &self.gateway,
            &client.credential,
            request.arguments.unwrap_or_default(),
            &cancel,
        );
        // A call is told to stop, and never dropped, so that it can record its outcome.
        let relay_cancellation = async {
            context.ct.cancelled().await;
            cancel.cancel();
            std::future::pending().await
        };
        let outcome = tokio::select! {
            outcome = shutdown::WORK.track_future(call) => outcome,
            never = relay_cancellation => never,
        };
        metrics::tool_call(
            tool.name(),
            outcome
                .as_ref()
                .map_or_else(|failure| failure.status(), |_| "success"),
        );
        Ok(match outcome {
            Ok(result) => CallToolResult::structured(result),
            Err(failure) => CallToolResult::structured_error(json!(failure)),
        }
        .into())
    }
}

impl From<Error> for ErrorData {
    fn from(error: Error) -> Self {
        Self::internal_error(error.message.clone(), Some(json!(error)))
    }
}
