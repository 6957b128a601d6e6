//! Requests for a person's approval.

use std::collections::BTreeMap;

use serde::Deserialize;

use crate::Operation;
use crate::words::words;

words! {
    RequestKind {
        /// One call waits.
        Hold = "hold",
        /// An agent asks for a tool.
        Tool = "tool",
        /// A proxied tool's definition has changed.
        Definition = "definition",
    }
}

words! {
    RequestStatus { Pending = "pending", Approved = "approved", Denied = "denied" }
}

/// What an approver is told of a held statement.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Impact {
    pub rows: Option<u64>,
    /// This is `None` unless the request is for a statement.
    pub measured: Option<bool>,
    pub rows_by_table: Option<BTreeMap<String, Option<u64>>>,
    pub operations: Vec<Operation>,
}
