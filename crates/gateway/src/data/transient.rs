//! Statements whose effect would end with the call, and so would report success and do nothing.

use serde::Deserialize;

/// The inspection's `transient`.
#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Transient {
    Transaction,
    Setting,
    Prepared,
    Cursor,
    Listen,
    Lock,
    Temporary,
}

impl Transient {
    pub fn refusal(self) -> &'static str {
        match self {
            Self::Transaction => {
                "each call is a transaction of its own, and earlier calls are already committed; \
                 to make several changes together, send them as one statement, with WITH"
            }
            Self::Setting => {
                "a setting would end with this call; qualify names with their schema, and convert \
                 values in the statement, or ask an administrator to set it on the data role"
            }
            Self::Prepared => {
                "a prepared statement would end with this call; send the statement itself, with its values written in"
            }
            Self::Cursor => {
                "a cursor would end with this call; send the query itself, and page with ORDER BY, WHERE and LIMIT"
            }
            Self::Listen => {
                "listening would end with this call; query the table again when you need news"
            }
            Self::Lock => {
                "a lock would end with this call; read without it, and put what must still hold in the WHERE of the write"
            }
            Self::Temporary => {
                "a temporary object would end with this call; use WITH in the statement that needs it"
            }
        }
    }
}
