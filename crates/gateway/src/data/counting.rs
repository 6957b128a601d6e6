//! The rows that a transaction has really changed, from the server's own statistics. They cover
//! cascades and triggers, and need no extension.

use std::collections::BTreeMap;

use serde::Deserialize;

use super::PIN_PATH;
use super::inspection::Parts;
use crate::error::{Error, Result, UNSUPPORTED};
use crate::json;
use crate::postgres::{Reply, Session, Step};

const WRITE_TYPES: [&str; 3] = ["INSERT", "UPDATE", "DELETE"];
const COUNT: Step = Step::new(include_str!("counting.sql"));
const SIZES: Step = Step::new(
    "SELECT coalesce(json_object_agg(oid, reltuples::bigint), '{}') FROM pg_class
     WHERE relkind = 'r' AND oid >= 16384 AND reltuples > 1",
);
const UNPIN_PATH: Step = Step::new("SET LOCAL search_path TO DEFAULT");

/// The counters also hold earlier transactions' rows, so only a difference means anything.
#[derive(Deserialize, PartialEq)]
pub struct Snapshot {
    is_counting: bool,
    /// By oid.
    tables: BTreeMap<u32, Table>,
    /// Every table's estimated rows, by oid, if asked for.
    #[serde(skip)]
    sizes: BTreeMap<u32, u64>,
}

#[derive(Deserialize, PartialEq)]
struct Table {
    name: String,
    /// In the order of [`WRITE_TYPES`].
    rows: [u64; 3],
    is_foreign: bool,
    is_exclusively_locked: bool,
}

impl Snapshot {
    /// For before the write: a trigger may truncate any table, which also erases its estimate.
    pub async fn take_with_sizes(session: &mut Session) -> Result<Self> {
        let replies = session.run(&[PIN_PATH, COUNT, SIZES, UNPIN_PATH]).await?;
        Ok(Self {
            sizes: replies[2].json()?,
            ..Self::read(&replies[1])?
        })
    }

    /// Runs `first`, in the same round trip.
    pub async fn take(session: &mut Session, first: &[Step<'_>]) -> Result<Self> {
        let steps = [first, &[PIN_PATH, COUNT, UNPIN_PATH]].concat();
        Self::read(&session.run(&steps).await?[first.len() + 1])
    }

    fn read(reply: &Reply) -> Result<Self> {
        let snapshot: Self = reply.json()?;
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
            by_type.insert("TRUNCATE", before.sizes.get(oid).copied().unwrap_or(1));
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
