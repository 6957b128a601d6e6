//! A server that answers 429 is busy, not down. It keeps its connection, and is left alone for a time.

use std::fmt;
use std::time::Duration;

use rmcp::service::ServiceError;
use rmcp::transport::DynamicTransportError;
use rmcp::transport::streamable_http_client::StreamableHttpError;

use crate::retry_after;

const DEFAULT_WAIT: Duration = Duration::from_secs(1);

/// A 429, with how long it asks us to wait.
#[derive(Clone, Copy, Debug)]
pub struct RateLimited(pub Duration);

impl RateLimited {
    pub fn of(error: &DynamicTransportError) -> Option<Self> {
        match error.error.downcast_ref()? {
            StreamableHttpError::<reqwest::Error>::HttpStatus(refusal) if refusal.status == 429 => {
                let wait = refusal.retry_after.as_deref().and_then(retry_after::parse);
                Some(Self(wait.unwrap_or(DEFAULT_WAIT)))
            }
            _ => None,
        }
    }

    pub fn behind(error: &anyhow::Error) -> Option<Self> {
        match error.downcast_ref() {
            Some(ServiceError::TransportSend(error)) => Self::of(error),
            _ => error.downcast_ref().copied(),
        }
    }
}

impl fmt::Display for RateLimited {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("it is limiting the rate of requests")
    }
}

impl std::error::Error for RateLimited {}
