//! A row of the audit log.

use chrono::{DateTime, Utc};
use maud::{Markup, html};
use serde::Deserialize;
use serde::de::DeserializeOwned;

use super::text;
use crate::json;

model::audit_row! {
    #[derive(Deserialize)]
    pub struct Entry<Id = String, Time = DateTime<Utc>, Verdict = String, Details = json::Object> {
        pub seq: i64,
        pub row_hash: String,
    }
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
