//! Where Slack sends a click on a button. The gateway only carries it: the extension checks the
//! signature, with a secret that the gateway does not have.

use std::net::SocketAddr;

use axum::body::Body;
use axum::extract::{ConnectInfo, State};
use axum::http::HeaderMap;
use axum::response::Response;
use pgclient::error::{Error, UNAUTHENTICATED};
use sha2::{Digest, Sha256};

use super::AppState;
use super::extract::read_body;
use super::response::respond;
use crate::shutdown;

/// A click carries the whole message, in two layers of escapes.
const CLICK_BYTES: usize = 128 << 10;

pub async fn take_click(
    State(app): AppState,
    ConnectInfo(peer): ConnectInfo<SocketAddr>,
    headers: HeaderMap,
    body: Body,
) -> Result<(), Response> {
    let unsigned = || {
        let error = Error::new(UNAUTHENTICATED, "the request is not signed as Slack's are");
        respond(error.hint("Only a Slack app's interactivity calls this route."))
    };
    let header = |name| headers.get(name).and_then(|value| value.to_str().ok());
    let signed = header("x-slack-request-timestamp").zip(header("x-slack-signature"));
    let (sent_at, signature) = signed.ok_or_else(unsigned)?;
    let body = read_body(body, CLICK_BYTES).await?;
    let body = str::from_utf8(&body).ok().filter(|it| !it.contains('\0'));
    let parameters = [
        Some(sent_at),
        Some(signature),
        Some(body.ok_or_else(unsigned)?),
    ];
    let sql = "SELECT coalesce(pg_policy.slack_vote($1, $2, $3), 'null')";
    let vote = app.gateway.policy.ask::<Option<_>>(sql, &parameters);
    let digest = Sha256::digest(format!("slack {signature}")).into();
    let click = app.throttle.check(peer.ip(), digest, vote).await;
    // Slack shows the voter only that something failed.
    if let Some(error) = click.as_ref().err().filter(|it| it.is(UNAUTHENTICATED)) {
        tracing::warn!("a click from Slack was refused: {error}");
    }
    // Slack waits 3 seconds for this answer, so the reply goes afterwards.
    if let Some(click) = click.map_err(respond)? {
        shutdown::WORK.spawn(async move { app.webhooks.reply(click).await });
    }
    Ok(())
}
