//! The OpenID AuthZEN Authorization API 1.0.

mod evaluation;
mod request;
mod search;

use axum::Json;
use axum::extract::State;
use axum::http::HeaderMap;
use serde_json::{Value, json};

pub use evaluation::{evaluation, evaluations};
pub use search::search;

use super::AppState;

pub async fn configuration(State(app): AppState, headers: HeaderMap) -> Json<Value> {
    let url = app.site.url(&headers);
    let endpoint = |path| format!("{url}/access/v1/{path}");
    Json(json!({
        "policy_decision_point": url,
        "access_evaluation_endpoint": endpoint("evaluation"),
        "access_evaluations_endpoint": endpoint("evaluations"),
        "search_subject_endpoint": endpoint("search/subject"),
        "search_resource_endpoint": endpoint("search/resource"),
        "search_action_endpoint": endpoint("search/action"),
    }))
}
