//! What a transaction has really read and changed, from the server's own locks and counters. They
//! cover functions, cascades and triggers, and need no extension.

use std::collections::BTreeMap;

use pgclient::error::Result;
use pgclient::{Reply, Session, Step};
use serde::Deserialize;

use super::PIN_PATH;

const WRITE_TYPES: [&str; 3] = ["INSERT", "UPDATE", "DELETE"];
const COUNT: Step = Step::new(include_str!("counting.sql"));
const SIZES: Step = Step::new(
    "SELECT coalesce(json_object_agg(oid, json_build_object('rows', reltuples::bigint, 'file', relfilenode::bigint)), '{}')
     FROM pg_class WHERE relkind IN ('r', 'f', 'm', 'v', 'S') AND oid >= 16384",
);
const UNPIN_PATH: Step = Step::new("SET LOCAL search_path TO DEFAULT");

/// The counters also hold earlier transactions' work, so only a difference means anything.
#[derive(Deserialize, PartialEq)]
pub struct Snapshot {
    pub is_counting: bool,
    /// The oids of locked relations that no longer exist.
    dropped: Vec<u32>,
    /// By oid.
    tables: BTreeMap<u32, Table>,
    /// Of every relation, by oid, if asked for.
    #[serde(skip)]
    sizes: BTreeMap<u32, Size>,
}

#[derive(Deserialize, PartialEq)]
struct Table {
    name: String,
    kind: char,
    file: u32,
    /// In the order of [`WRITE_TYPES`].
    rows: [u64; 3],
    scans: u64,
    blocks: u64,
    locks: Vec<String>,
}

#[derive(Deserialize, PartialEq)]
struct Size {
    /// The planner's estimate, which is not above zero for a table that was never analysed.
    rows: i64,
    file: u32,
}

/// What became of one relation between two snapshots.
pub struct Change<'a> {
    pub oid: u32,
    pub name: &'a str,
    /// As `pg_class.relkind`.
    pub kind: char,
    /// By type, without zeros.
    pub rows: BTreeMap<&'static str, u64>,
    /// A query has read it, or perhaps only a foreign key's check.
    pub is_scanned: bool,
    /// Its estimated rows, if it has been given a new file, as TRUNCATE does.
    pub replaced_rows: Option<i64>,
    pub is_new: bool,
    locks: &'a [String],
}

impl Snapshot {
    /// For before a write: a trigger may truncate any table, which also erases its estimate.
    pub async fn take_with_sizes(session: &mut Session) -> Result<Self> {
        let replies = session.run(&[PIN_PATH, COUNT, SIZES, UNPIN_PATH]).await?;
        Ok(Self {
            sizes: replies[2].json()?,
            ..replies[1].json()?
        })
    }

    /// Runs `first` in the same round trip, and returns the last of its replies too.
    pub async fn take_after(session: &mut Session, first: &[Step<'_>]) -> Result<(Reply, Self)> {
        let steps = [first, &[PIN_PATH, COUNT, UNPIN_PATH]].concat();
        let mut replies = session.run(&steps).await?;
        let snapshot = replies[first.len() + 1].json()?;
        replies.truncate(first.len());
        Ok((replies.pop().unwrap_or_default(), snapshot))
    }

    pub fn changes_since<'a>(&'a self, before: &Self) -> Vec<Change<'a>> {
        let change = |(&oid, table): (&u32, &'a Table)| {
            let (rows, scans, blocks) = before
                .tables
                .get(&oid)
                .map_or(([0; 3], 0, 0), |old| (old.rows, old.scans, old.blocks));
            let size = before.sizes.get(&oid);
            let mut change = Change {
                oid,
                name: &table.name,
                kind: table.kind,
                rows: (0..3)
                    .map(|at| (WRITE_TYPES[at], table.rows[at].saturating_sub(rows[at])))
                    .filter(|(_, rows)| *rows > 0)
                    .collect(),
                is_scanned: table.scans > scans,
                replaced_rows: size
                    .filter(|size| size.file != table.file)
                    .map(|size| size.rows),
                is_new: size.is_none(),
                locks: &table.locks,
            };
            // A read by ctid counts no scan, and a foreign table has no counters at all.
            change.is_scanned |= !change.is_written() && table.blocks > blocks
                || change.kind == 'f' && change.has_lock("RowShareLock");
            change
        };
        self.tables.iter().map(change).collect()
    }

    pub fn has_dropped_since(&self, before: &Self) -> bool {
        self.dropped
            .iter()
            .any(|oid| before.sizes.contains_key(oid))
    }
}

impl Change<'_> {
    pub fn has_lock(&self, mode: &str) -> bool {
        self.locks.iter().any(|held| held == mode)
    }

    pub fn is_written(&self) -> bool {
        !self.rows.is_empty() || self.has_lock("RowExclusiveLock")
    }

    /// Only a subtransaction that was rolled back reads without leaving a lock.
    pub fn has_lost_its_lock(&self) -> bool {
        self.is_scanned && self.locks.is_empty()
    }
}
