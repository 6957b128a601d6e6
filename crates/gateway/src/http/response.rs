//! Errors as HTTP responses.

use axum::Json;
use axum::http::{HeaderValue, StatusCode, header};
use axum::response::{IntoResponse, Response};

use crate::error::{self, Error};

pub fn status_of(error: &Error) -> StatusCode {
    match &*error.sqlstate {
        error::UNAUTHENTICATED => StatusCode::UNAUTHORIZED,
        error::REFUSED => StatusCode::FORBIDDEN,
        error::NOT_FOUND => StatusCode::NOT_FOUND,
        error::RATE_LIMITED => StatusCode::TOO_MANY_REQUESTS,
        "42601" => StatusCode::BAD_REQUEST,
        state => match state.get(..2) {
            Some("22") => StatusCode::BAD_REQUEST,
            Some("54") => StatusCode::PAYLOAD_TOO_LARGE,
            // The call could not be decided or recorded just now.
            Some("08" | "25" | "40" | "53" | "55" | "57" | "58") => StatusCode::SERVICE_UNAVAILABLE,
            _ => StatusCode::INTERNAL_SERVER_ERROR,
        },
    }
}

impl IntoResponse for Error {
    fn into_response(self) -> Response {
        let mut response = (status_of(&self), Json(&self)).into_response();
        if response.status() == StatusCode::INTERNAL_SERVER_ERROR {
            tracing::error!(
                "a call failed with SQLSTATE {}; see the database's log",
                self.sqlstate
            );
        }
        let headers = response.headers_mut();
        headers.extend(
            self.retry_after
                .map(|seconds| (header::RETRY_AFTER, seconds.into())),
        );
        if self.is(error::UNAUTHENTICATED) {
            headers.insert(
                header::WWW_AUTHENTICATE,
                HeaderValue::from_static(r#"Bearer realm="pg-policy""#),
            );
        }
        response
    }
}
