//! A client's call of a proxied tool, and its answer.

use rmcp::ErrorData;
use rmcp::model::{CallToolResult, JsonObject};
use tokio_util::sync::CancellationToken;

use super::progress;
use crate::data::Data;
use crate::policy::Credential;

pub struct Request<'a> {
    pub credential: &'a Credential,
    pub name: &'a str,
    pub arguments: JsonObject,
    pub traceparent: Option<&'a str>,
    pub progress: Option<progress::Sink>,
    pub cancel: &'a CancellationToken,
    /// The database in which a tool's SQL is inspected.
    pub data: Option<&'a Data>,
}

/// What the upstream answered.
pub type Forwarded = Result<CallToolResult, ErrorData>;
