//! Sending an allowed call to its upstream, and telling whether it may have run there.

use std::io;
use std::time::Duration;

use pgclient::error::{
    CANCELLED, Error, PAST_LIMIT, RATE_LIMITED, REFUSED, UNAVAILABLE, UNSUPPORTED,
};
use rmcp::model::{
    CallToolRequest, CallToolRequestParams, ClientRequest, GetExtensions, RequestMetaObject,
    ServerResult,
};
use rmcp::service::{PeerRequestOptions, ServiceError};
use rmcp::transport::DynamicTransportError;
use rmcp::transport::streamable_http_client::StreamableHttpError;
use rmcp::{Peer, RoleClient};

use super::rate_limit::RateLimited;
use super::upstream::Upstream;
use super::{Forwarded, Request};
use crate::policy::Failure;
use crate::shutdown;

/// The failure of a call that certainly did not run, and so costs its caller nothing.
pub struct NeverRan(pub Failure);

/// Of the request's `_meta`, which policy has not seen, only the trace goes on.
pub async fn forward(
    upstream: &Upstream,
    peer: &Peer<RoleClient>,
    tool: &str,
    timeout: Duration,
    request: Request<'_>,
) -> Result<Result<Forwarded, Error>, NeverRan> {
    if request.cancel.is_cancelled() {
        return Err(NeverRan(Error::cancelled().into()));
    }
    let parameters = CallToolRequestParams::new(tool.to_owned()).with_arguments(request.arguments);
    let mut call = ClientRequest::CallToolRequest(CallToolRequest::new(parameters));
    request
        .progress
        .map(|listener| call.extensions_mut().insert(listener));
    let mut meta = RequestMetaObject::new();
    request
        .traceparent
        .inspect(|trace| meta.set_traceparent(*trace));
    let lost = || {
        upstream.relist.notify_one();
        unavailable(upstream)
            .hint("The call may or may not have taken effect: check before you repeat it.")
    };
    let unsent = || {
        upstream.relist.notify_one();
        NeverRan(not_sent(upstream))
    };
    let mut handle = peer
        .send_cancellable_request(call, PeerRequestOptions::no_options().with_meta(meta))
        .await
        .map_err(|_| unsent())?;
    let stopped = tokio::select! {
        answer = &mut handle.rx => return Ok(match answer {
            Ok(Ok(ServerResult::CallToolResult(result))) => Ok(Ok(result)),
            Ok(Ok(ServerResult::InputRequiredResult(_))) => Err(Error::new(REFUSED, "the server asked for more input, which the gateway does not pass on")),
            Ok(Err(ServiceError::McpError(error))) => {
                // The server may have refused the session, and not the call.
                upstream.relist.notify_one();
                Ok(Err(error))
            }
            Ok(Err(ServiceError::ResponseTooLarge { .. })) => Err(Error::new(PAST_LIMIT, "the call ran, but its result is too large to read").hint("Ask for less.")),
            Ok(Ok(_) | Err(ServiceError::ResponseDecode { .. })) => Err(Error::new(UNSUPPORTED, "the server's answer is not a tool's result")),
            Ok(Err(ServiceError::TransportSend(error))) => match RateLimited::of(&error) {
                Some(limited) => {
                    upstream.respite.extend(limited.0);
                    return Err(NeverRan(rate_limited(upstream, limited.0)));
                }
                None if was_turned_away(&error) => return Err(unsent()),
                None => Err(lost()),
            },
            Ok(Err(_)) | Err(_) => Err(lost()),
        }),
        () = request.cancel.cancelled() => Error::cancelled(),
        () = tokio::time::sleep(timeout) => {
            upstream.relist.notify_one();
            Error::new(CANCELLED, format!("the call was cancelled after its timeout of {timeout:?}"))
        }
    };
    // A server that has stopped reading must not hold up the answer.
    shutdown::WORK.spawn(tokio::time::timeout(
        Duration::from_secs(1),
        handle.cancel(None),
    ));
    Ok(Err(stopped))
}

/// Whether sending failed before the server could have begun the call.
fn was_turned_away(error: &DynamicTransportError) -> bool {
    use StreamableHttpError::{
        AuthRequired, Client, InsufficientScope, ReinitializationFailed, SessionExpired,
    };
    match error.error.downcast_ref() {
        Some(Client::<reqwest::Error>(error)) => error.is_connect(),
        Some(
            AuthRequired(_) | InsufficientScope(_) | SessionExpired | ReinitializationFailed(_),
        ) => true,
        Some(_) => false,
        // A program's input would not take the whole line.
        None => error.error.is::<io::Error>(),
    }
}

pub fn rate_limited(upstream: &Upstream, wait: Duration) -> Failure {
    let message = format!(
        "server {} is limiting the rate of calls",
        upstream.server.name
    );
    let seconds = (wait.as_secs_f64().ceil() as u64).max(1);
    Error::new(RATE_LIMITED, message)
        .hint(format!("The call did not run. Try again in {seconds} s."))
        .retry_after(seconds)
        .into()
}

pub fn not_sent(upstream: &Upstream) -> Failure {
    unavailable(upstream)
        .hint("The call did not run. Try again shortly.")
        .into()
}

fn unavailable(upstream: &Upstream) -> Error {
    Error::new(
        UNAVAILABLE,
        format!("server {} is not available", upstream.server.name),
    )
}
