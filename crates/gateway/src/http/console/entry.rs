//! A row of the audit log.

use chrono::{DateTime, Utc};
use maud::{Markup, html};
use serde::Deserialize;
use serde::de::DeserializeOwned;

use super::text;
use crate::json;

#[derive(Deserialize)]
pub struct Entry {
    pub seq: i64,
    pub log_id: String,
    pub created_at: DateTime<Utc>,
    pub kind: String,
    pub user_id: Option<String>,
    pub tool_name: Option<String>,
    pub session_id: Option<String>,
    pub db_role: String,
    pub input_hash: Option<String>,
    pub decision: Option<String>,
    pub verdict: Option<String>,
    pub mode: Option<String>,
    pub status: Option<String>,
    pub reasons: Vec<String>,
    pub policy_version: Option<i64>,
    pub details: json::Object,
    pub row_hash: String,
}

impl Entry {
    pub fn detail<T: DeserializeOwned>(&self, name: &str) -> Option<T> {
        serde_json::from_str(self.details.get(name)?.get()).ok()
    }

    pub fn resource(&self) -> Option<String> {
        self.detail("resource_id").filter(|id| id != "*")
    }

    pub fn result(&self) -> Markup {
        let word = [&self.status, &self.verdict, &self.decision]
            .into_iter()
            .flatten()
            .next();
        html! {
            (text::badge(word.unwrap_or(&self.kind)))
            @if self.verdict.is_some() && self.verdict != self.decision { " " span.quiet.small { "not enforced" } }
        }
    }
}
