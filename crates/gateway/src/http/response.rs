//! Errors as HTTP responses.

use axum::Json;
use axum::http::{HeaderValue, StatusCode, header};
use axum::response::{IntoResponse, Response};
use pgclient::error::{self, Error};

pub fn status_of(error: &Error) -> StatusCode {
    match &*error.sqlstate {
        error::UNAUTHENTICATED => StatusCode::UNAUTHORIZED,
        error::REFUSED => StatusCode::FORBIDDEN,
        error::NOT_FOUND => StatusCode::NOT_FOUND,
        error::RATE_LIMITED => StatusCode::TOO_MANY_REQUESTS,
        error::SYNTAX => StatusCode::BAD_REQUEST,
        state => match state.get(..2) {
            Some("22") => StatusCode::BAD_REQUEST,
            Some("54") => StatusCode::PAYLOAD_TOO_LARGE,
            // The call could not be decided or recorded just now.
            Some("08" | "25" | "40" | "53" | "55" | "57" | "58") => StatusCode::SERVICE_UNAVAILABLE,
            _ => StatusCode::INTERNAL_SERVER_ERROR,
        },
    }
}

/// What a route's handler returns.
pub type Routed<T> = Result<T, HttpError>;

pub struct HttpError(Error);

impl From<Error> for HttpError {
    fn from(error: Error) -> Self {
        Self(error)
    }
}

impl IntoResponse for HttpError {
    fn into_response(self) -> Response {
        respond(self.0)
    }
}

pub fn respond(error: Error) -> Response {
    let mut response = (status_of(&error), Json(&error)).into_response();
    if response.status() == StatusCode::INTERNAL_SERVER_ERROR {
        tracing::error!(
            "a call failed with SQLSTATE {}; see the database's log",
            error.sqlstate
        );
    }
    let headers = response.headers_mut();
    headers.extend(
        error
            .retry_after
            .map(|seconds| (header::RETRY_AFTER, seconds.into())),
    );
    if error.is(error::UNAUTHENTICATED) {
        headers.insert(
            header::WWW_AUTHENTICATE,
            HeaderValue::from_static(r#"Bearer realm="pg-policy""#),
        );
    }
    response
}
