//! The words in which a statement's danger is told. In each, the worst comes last.

use serde::{Deserialize, Serialize};

macro_rules! axis {
    ($name:ident { $($variant:ident = $word:literal),+ }) => {
        #[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
        pub enum $name {
            #[default]
            $(#[serde(rename = $word)] $variant),+
        }

        impl $name {
            pub fn as_str(self) -> &'static str {
                match self {
                    $(Self::$variant => $word),+
                }
            }
        }
    };
}

// A deletion outranks the rest so that it is always counted as one.
axis!(Verb { Read = "read", Create = "create", Update = "update", Execute = "execute", Delete = "delete" });
axis!(Reversibility { Reversible = "reversible", Recoverable = "recoverable", Irreversible = "irreversible" });
axis!(BlastRadius { Single = "single", Scoped = "scoped", Broad = "broad", Systemic = "systemic" });
axis!(Externality { Internal = "internal", Outbound = "outbound" });

impl BlastRadius {
    pub fn of_rows(rows: Option<i64>) -> Self {
        match rows {
            Some(..=1) => Self::Single,
            Some(2..=20) => Self::Scoped,
            _ => Self::Broad,
        }
    }
}

/// Statement types from the least dangerous up. The gap is every other command.
const BY_DANGER: [&str; 28] = [
    "BEGIN",
    "START",
    "SAVEPOINT",
    "RELEASE",
    "ROLLBACK",
    "COMMIT",
    "SHOW",
    "EXPLAIN",
    "SELECT",
    "COPY",
    "SET",
    "CLOSE",
    "MOVE",
    "FETCH",
    "",
    "INSERT",
    "UPDATE",
    "MERGE",
    "DELETE",
    "CALL",
    "DO",
    "CREATE",
    "REVOKE",
    "GRANT",
    "ALTER",
    "TRUNCATE",
    "DROP",
    "UNKNOWN",
];

/// Where a statement type stands among the others.
pub fn danger(statement_type: &str, is_read_only: bool) -> usize {
    let place = |wanted| BY_DANGER.iter().position(|known| *known == wanted);
    let other = place("").unwrap_or_default();
    match statement_type {
        // COMMIT PREPARED must not hide behind a SELECT, which always means read-only.
        "COMMIT" | "ROLLBACK" if !is_read_only => other,
        // Of several transaction commands, the first names the text.
        _ if place(statement_type).is_some_and(|found| Some(found) < place("SHOW")) => 0,
        _ => place(statement_type).unwrap_or(other),
    }
}
