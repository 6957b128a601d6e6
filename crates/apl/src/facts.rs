//! The context keys that the server and the gateway fill in.

/// Every inspected statement has these, whatever its caller sends.
pub const INSPECTED: [&str; 12] = [
    "statement_type",
    "read_only",
    "verb",
    "reversibility",
    "blast_radius",
    "externality",
    "rows",
    "guessed",
    "resolved",
    "statements",
    "functions",
    "fingerprint",
];

/// Those that come from the settings, an envelope, a token or the gateway, or hold attributes.
pub const OTHERS: [&str; 14] = [
    "environment",
    "amount",
    "currency",
    "envelope",
    "acting_for",
    "tenant_id",
    "traceparent",
    "tool",
    "server",
    "map",
    "arguments",
    "principal",
    "action",
    "resource",
];

/// All the values that these facts can have.
pub const VALUES: [(&str, &[&str]); 7] = [
    (
        "verb",
        &[
            "read", "create", "update", "delete", "execute", "transact", "emit",
        ],
    ),
    (
        "reversibility",
        &["reversible", "recoverable", "irreversible"],
    ),
    ("blast_radius", &["single", "scoped", "broad", "systemic"]),
    ("externality", &["internal", "outbound", "physical"]),
    ("read_only", &["true", "false"]),
    ("guessed", &["true", "false"]),
    ("resolved", &["true", "false"]),
];

/// Those of the setting. A caller may send another.
pub const ENVIRONMENTS: [&str; 3] = ["production", "staging", "dev"];

/// The usual ones. Any other command goes by its first keyword too.
pub const STATEMENT_TYPES: [&str; 27] = [
    "SELECT",
    "EXPLAIN",
    "SHOW",
    "INSERT",
    "UPDATE",
    "DELETE",
    "MERGE",
    "LOCK",
    "BEGIN",
    "START",
    "COMMIT",
    "ROLLBACK",
    "SAVEPOINT",
    "RELEASE",
    "COPY",
    "SET",
    "CALL",
    "DO",
    "CREATE",
    "ALTER",
    "DROP",
    "TRUNCATE",
    "GRANT",
    "REVOKE",
    "VACUUM",
    "ANALYZE",
    "COMMENT",
];
