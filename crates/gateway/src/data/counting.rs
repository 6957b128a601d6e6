//! The rows that a transaction has really changed, from the server's own statistics. They cover
//! cascades and triggers, and need no extension.

use std::collections::BTreeMap;

use serde::Deserialize;

use super::PIN_PATH;
use super::inspection::Parts;
use crate::error::{Error, Result, UNSUPPORTED};
use crate::json;
use crate::postgres::{Session, Step};

const WRITE_TYPES: [&str; 3] = ["INSERT", "UPDATE", "DELETE"];

/// The counters also hold earlier transactions' rows, so only a difference means anything.
#[derive(Deserialize, PartialEq)]
pub struct Snapshot {
    is_counting: bool,
    /// By oid.
    tables: BTreeMap<u32, Table>,
}

#[derive(Deserialize, PartialEq)]
struct Table {
    name: String,
    /// In the order of [`WRITE_TYPES`].
    rows: [u64; 3],
    is_foreign: bool,
    is_exclusively_locked: bool,
    estimated_size: u64,
}

impl Snapshot {
    /// Runs `first`, in the same round trip.
    pub async fn take(session: &mut Session, first: &[Step<'_>]) -> Result<Self> {
        let count = [
            PIN_PATH,
            Step::new(include_str!("counting.sql")),
            Step::new("SET LOCAL search_path TO DEFAULT"),
        ];
        let snapshot: Self =
            session.run(&[first, &count].concat()).await?[first.len() + 1].json()?;
        if !snapshot.is_counting {
            return Err(Error::new(
                UNSUPPORTED,
                "the write cannot be counted, because track_counts is off",
            )
            .hint("Have an administrator turn it on."));
        }
        Ok(snapshot)
    }
}

/// In the form that `settle` takes. Where the server keeps no count, an estimate stands.
pub fn rows_by_table(
    before: &Snapshot,
    after: &Snapshot,
    inspection: &Parts,
    reported: Option<u64>,
) -> json::Object {
    let statement_type = &*inspection.statement_type;
    let mut counts = json::Object::new();
    for (oid, table) in &after.tables {
        let earlier = before.tables.get(oid).map_or([0; 3], |table| table.rows);
        let rows = (0..3).map(|kind| {
            (
                WRITE_TYPES[kind],
                table.rows[kind].saturating_sub(earlier[kind]),
            )
        });
        let mut by_type: BTreeMap<_, _> = rows.filter(|(_, rows)| *rows > 0).collect();
        // A plain write has no other need of that lock than a trigger's TRUNCATE.
        if table.is_exclusively_locked
            && (WRITE_TYPES.contains(&statement_type) || statement_type == "MERGE")
        {
            by_type.insert("TRUNCATE", table.estimated_size);
        }
        if table.is_foreign {
            counts.insert(
                table.name.clone(),
                json::raw(&reported.max(inspection.rows).unwrap_or(0)),
            );
        } else if !by_type.is_empty() {
            counts.insert(table.name.clone(), json::raw(&by_type));
        }
    }
    let mut own = inspection
        .operations
        .iter()
        .filter(|operation| operation.statement_type == statement_type);
    if let ("TRUNCATE" | "DROP", Some(rows), Some(emptied)) = (
        statement_type,
        inspection.rows,
        own.find_map(|operation| operation.relation.clone()),
    ) {
        counts.insert(emptied, json::raw(&rows));
    }
    counts
}
