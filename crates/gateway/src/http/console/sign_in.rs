//! Trading an API key for a session, and ending one.

use std::net::SocketAddr;

use axum::Extension;
use axum::body::Body;
use axum::extract::{ConnectInfo, State};
use axum::http::{HeaderMap, Uri};
use axum::response::{IntoResponse, Response};
use maud::html;
use pgclient::error::{Error, PAST_LIMIT, REFUSED, Result, UNAUTHENTICATED};
use serde::de::IgnoredAny;

use super::fields::Fields;
use super::frame::{self, PageResult};
use super::session::{self, ConsoleStatus, ConsoleUrl, SESSION_COOKIE, SignedIn};
use crate::http::extract::read_body;
use crate::http::response::status_of;
use crate::http::{App, AppState};
use crate::policy::Credential;
use crate::secret;

/// Ties the form to a browser that has no session yet.
const VISITOR_COOKIE: &str = "pg_policy_visitor";
const SESSION_SECONDS: u64 = 8 * 3600;
const FORM_BYTES: usize = 16 << 10;
/// A browser silently drops a cookie that is much longer.
const TOKEN_BYTES: usize = 4000;

pub async fn show(State(app): AppState, headers: HeaderMap, uri: Uri) -> Response {
    let place = ConsoleUrl::of(&app, &headers);
    let fields = Fields::parse(uri.query().unwrap_or_default().as_bytes());
    // A link from another site arrives without its Strict cookie, and one from this page with it.
    if (headers.get("sec-fetch-site")).is_some_and(|site| site == "cross-site") {
        let page = format!("{}{}", place.root, next_page(&fields));
        let head = html! { meta http-equiv="refresh" content={ "0; url=" (page) }; };
        let body = html! { main { a href=(page) { "Go on to the console" } } };
        return frame::document(&place, "Console", head, body);
    }
    form(&place, &headers, &fields, None)
}

pub async fn sign_in(
    State(app): AppState,
    ConnectInfo(peer): ConnectInfo<SocketAddr>,
    headers: HeaderMap,
    body: Body,
) -> Result<Response, Response> {
    let place = ConsoleUrl::of(&app, &headers);
    let fields = Fields::parse(&read_body(body, FORM_BYTES).await?);
    let token = async {
        session::check_form(&headers, &fields, place.cookie(&headers, VISITOR_COOKIE))?;
        token_for(&app, peer, fields.get("api_key").unwrap_or_default()).await
    };
    let token = (token.await).map_err(|error| {
        (
            status_of(&error),
            form(&place, &headers, &fields, Some(&error)),
        )
            .into_response()
    })?;
    let cookie = place.set_cookie(SESSION_COOKIE, &token, SESSION_SECONDS);
    Ok((cookie, place.redirect(next_page(&fields))).into_response())
}

pub async fn sign_out(Extension(person): SignedIn) -> PageResult {
    let sql = "SELECT to_json(pg_policy.sign_out($1))";
    person.ask::<IgnoredAny>(sql, &[]).await?;
    let cookie = person.place.set_cookie(SESSION_COOKIE, "", 0);
    Ok((cookie, person.place.redirect("sign-in")).into_response())
}

async fn token_for(app: &App, peer: SocketAddr, api_key: &str) -> Result<String> {
    let policy = &app.gateway.policy;
    let issue = async {
        let sql = "SELECT pg_policy.issue_token($1, $2) -> 'access_token'";
        let lifetime = format!("{SESSION_SECONDS} seconds");
        let token: String = policy.ask(sql, &[Some(api_key), Some(&lifetime)]).await?;
        ConsoleStatus::ask(policy, &Credential::Token(token.as_str().into()), None).await?;
        Ok(token)
    };
    let digest = Credential::ApiKey(api_key.into()).digest();
    match app.throttle.check(peer.ip(), digest, issue).await {
        Err(error) if error.is(UNAUTHENTICATED) => {
            Err(error.hint("Check that you have pasted all of it."))
        }
        Err(error) if error.is(REFUSED) => {
            Err(Error::new(REFUSED, "this key cannot use the console")
                .hint("Use one with scope approve or admin."))
        }
        Ok(token) if token.len() > TOKEN_BYTES => Err(Error::new(
            PAST_LIMIT,
            "this key's context is too large for a cookie",
        )
        .hint("Use a key with less context.")),
        outcome => outcome,
    }
}

/// The page is put after the console's root, so it cannot lead to another site.
fn next_page(fields: &Fields) -> &str {
    let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || b"/?&=%+*-_.".contains(&byte);
    (fields.get("next"))
        .filter(|page| page.bytes().all(is_plain) && !page.contains(".."))
        .unwrap_or_default()
}

fn form(
    place: &ConsoleUrl,
    headers: &HeaderMap,
    fields: &Fields,
    error: Option<&Error>,
) -> Response {
    let visitor =
        (place.cookie(headers, VISITOR_COOKIE)).map_or_else(secret::random, str::to_owned);
    let body = html! {
        main.sign-in {
            form.card method="post" action="sign-in" {
                h1.brand { img src="icon.svg" alt="" width="28" height="28"; "pg_policy" }
                p.quiet { "Approve what your agents ask for, and see what they did." }
                @if let Some(error) = error { (frame::alert(error)) }
                input type="hidden" name="form_token" value=(session::form_token(&visitor));
                input type="hidden" name="next" value=(next_page(fields));
                label {
                    "API key"
                    input type="password" name="api_key" autocomplete="current-password" required autofocus;
                }
                button.primary { "Sign in" }
                p.quiet.small { "The key needs scope " code { "approve" } " or " code { "admin" } ". It is not stored." }
            }
        }
    };
    let cookie = place.set_cookie(VISITOR_COOKIE, &visitor, SESSION_SECONDS);
    (cookie, frame::document(place, "Sign in", html! {}, body)).into_response()
}
