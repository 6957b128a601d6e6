//! Searches for the subjects, resources or actions with which a request would be allowed.

use axum::extract::{Path, State};
use axum::{Extension, Json};
use pgclient::error::{Error, NOT_FOUND};
use serde::Deserialize;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::request::{Part, read_call};
use crate::http::AppState;
use crate::http::extract::JsonBody;
use crate::http::response::Routed;
use crate::json;
use crate::policy::{Credential, Scope};

const PAGE_ROWS: u64 = 1000;

#[derive(Deserialize)]
struct Found {
    ids: Vec<String>,
    next_cursor: Option<String>,
}

pub async fn search(
    State(app): AppState,
    Extension(credential): Extension<Credential>,
    Path(what): Path<String>,
    JsonBody(request): JsonBody,
) -> Routed<Json<Value>> {
    let (sought, what) = match &*what {
        "subject" => (Part::Subject, "principal"),
        "action" => (Part::Action, "action"),
        "resource" => (Part::Resource, "resource"),
        _ => {
            return Err(Error::new(NOT_FOUND, "there is no such search")
                .hint("Search for a subject, a resource or an action.")
                .into());
        }
    };
    let mut call = read_call(&request, Some(sought))?;
    let page = request.optional_object("page")?.unwrap_or_default();
    let limit = page
        .optional("limit", "a whole number")?
        .filter(|&limit| limit > 0)
        .map_or(PAGE_ROWS, |limit: u64| limit.min(PAGE_ROWS));
    let token: Option<String> = page.optional("token", "a string")?;

    let policy = &app.gateway.policy;
    call.made_by(&policy.admit(&credential, Scope::Pep, 1).await?);
    let call_text = json::text(&call);
    // A page's token starts with this, so that it serves only the search that it came from.
    let seal = hex::encode(&Sha256::digest(&call_text)[..8]);
    let cursor = token.filter(|token| !token.is_empty()).map(|token| {
        let cursor = token
            .strip_prefix(&seal)
            .and_then(|cursor| String::from_utf8(hex::decode(cursor).ok()?).ok());
        cursor.ok_or_else(|| {
            Error::bad_argument("page.token is not from this search")
                .hint("Change nothing but the token between pages.")
        })
    });
    let (limit, cursor) = (limit.to_string(), cursor.transpose()?);
    let parameters = [
        Some(what),
        Some(&call_text),
        Some(&limit),
        cursor.as_deref(),
    ];
    let found: Found = policy
        .ask("SELECT pg_policy.search($1, $2, $3, $4)", &parameters)
        .await?;

    let result = |id: &String| match sought {
        Part::Subject => json!({ "type": call.principal_type, "id": id }),
        Part::Resource => json!({ "type": call.resource_type, "id": id }),
        Part::Action => json!({ "name": id }),
    };
    let next_token = found
        .next_cursor
        .map(|cursor| seal + &hex::encode(cursor))
        .unwrap_or_default();
    Ok(Json(json!({
        "page": { "next_token": next_token, "count": found.ids.len() },
        "results": Value::from_iter(found.ids.iter().map(result)),
    })))
}
