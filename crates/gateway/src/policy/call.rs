//! A request for a decision.

use serde::Serialize;

use super::Caller;
use crate::json;

/// Serialises as an item of `evaluate_batch`, or as the request of `search`.
#[derive(Default, Serialize)]
pub struct Call {
    pub principal_type: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub principal_id: Option<String>,
    pub action_type: &'static str,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub action_id: Option<String>,
    pub resource_type: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub resource_id: Option<String>,
    pub context: json::Object,
    pub session_id: Option<String>,
    /// Why the gateway will not run the call, whatever the policies say.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub refusal: Option<&'static str>,
}

impl Call {
    pub const TOOL: &str = "tool";

    /// The caller's own call of a tool.
    pub fn of(caller: &Caller, action: &str, context: json::Object) -> Self {
        Self {
            principal_type: "agent".into(),
            principal_id: Some(caller.user_id.clone()),
            action_type: Self::TOOL,
            action_id: Some(action.into()),
            context,
            session_id: caller.session_id.clone(),
            ..Self::default()
        }
    }
}
