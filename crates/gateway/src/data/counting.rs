//! What a transaction has really read and changed, from the server's own locks and counters. They
//! cover functions, cascades and triggers, and need no extension.

use std::collections::BTreeMap;

use pgclient::error::{Error, Result, UNSUPPORTED};
use pgclient::{Reply, Session, Step};
use serde::Deserialize;

use super::SET_SAFE_PATH;

const WRITE_TYPES: [&str; 3] = ["INSERT", "UPDATE", "DELETE"];
/// The locks that reading and writing rows take.
const ROW_LOCKS: [&str; 3] = ["AccessShareLock", "RowShareLock", "RowExclusiveLock"];
const COUNT: Step = Step::new(include_str!("counting.sql"));
const UNSET_SAFE_PATH: Step = Step::new("SET LOCAL search_path TO DEFAULT");
/// A trigger may truncate any table, which also erases its estimate. A cursor sees the catalog as
/// it was when it was declared, so it can be told afterwards which tables to look up.
pub const KEEP_SIZES: Step = Step::new(
    "DECLARE pg_policy_sizes NO SCROLL CURSOR FOR
     SELECT coalesce(json_object_agg(oid, json_build_object('rows', reltuples::bigint, 'file', relfilenode::bigint)), '{}')
     FROM pg_class
     WHERE oid = ANY ((SELECT current_setting('pg_policy_gateway.oids'))::oid[]) AND relkind IN ('r', 'f', 'm', 'v', 'S')",
);
const NAME_SIZES: Step =
    Step::new("SELECT pg_catalog.set_config('pg_policy_gateway.oids', $1, true) IS NULL");

/// Which relations' counters a snapshot holds.
#[derive(Clone, Copy, PartialEq)]
pub enum Extent {
    Locked,
    /// This takes longer the more tables there are.
    All,
}

/// The counters may also hold earlier transactions' work, so only a difference means anything.
#[derive(Deserialize, PartialEq)]
pub struct Snapshot {
    pub is_counting: bool,
    /// The oids of locked relations that no longer exist.
    dropped: Vec<u32>,
    /// Rows written in the catalogs that define relations.
    catalog_writes: u64,
    sizes_declared_at: Option<String>,
    /// By oid.
    tables: BTreeMap<u32, Table>,
    /// By oid. See [`Snapshot::recall_sizes`].
    #[serde(skip)]
    sizes: BTreeMap<u32, Size>,
}

#[derive(Deserialize, PartialEq)]
struct Table {
    name: String,
    kind: char,
    root: Option<u32>,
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
    /// For a partition, the oid of the table at the top of its tree.
    pub root: Option<u32>,
    /// By type, without zeros.
    pub rows: BTreeMap<&'static str, u64>,
    /// A query has read it, or perhaps only a foreign key's check.
    pub is_scanned: bool,
    /// It was there before, and has a lock such as only LOCK and DDL take.
    pub is_seized: bool,
    /// Its estimated rows, if it has been given a new file, as TRUNCATE does.
    pub replaced_rows: Option<i64>,
    locks: &'a [String],
}

impl Table {
    fn has_table_lock(&self) -> bool {
        self.locks
            .iter()
            .any(|mode| !ROW_LOCKS.contains(&&**mode) && mode != "SIReadLock")
    }
}

impl Snapshot {
    /// Runs `first` in the same round trip, and returns the last of its replies too.
    pub async fn take_after(
        session: &mut Session,
        first: &[Step<'_>],
        extent: Extent,
    ) -> Result<(Reply, Self)> {
        let is_all = [Some(if extent == Extent::All { "t" } else { "f" })];
        let steps = [
            first,
            &[SET_SAFE_PATH, COUNT.with(&is_all), UNSET_SAFE_PATH],
        ]
        .concat();
        let mut replies = session.run(&steps).await?;
        let snapshot = replies[first.len() + 1].json()?;
        replies.truncate(first.len());
        Ok((replies.pop().unwrap_or_default(), snapshot))
    }

    /// Adds the sizes, as of [`KEEP_SIZES`], of what may have been truncated or dropped by `after`.
    pub async fn recall_sizes(&mut self, session: &mut Session, after: &Self) -> Result<()> {
        let seized = after.tables.iter().filter(|(_, it)| it.has_table_lock());
        let oids = seized.map(|(oid, _)| oid).chain(&after.dropped);
        let oids = Vec::from_iter(oids.map(u32::to_string));
        if oids.is_empty() {
            return Ok(());
        }
        if after.sizes_declared_at != self.sizes_declared_at {
            return Err(Error::new(
                UNSUPPORTED,
                "the write cannot be counted, because it has closed the gateway's cursor",
            )
            .hint("Have it close its own cursors by name, and not with CLOSE ALL."));
        }
        let oids = format!("{{{}}}", oids.join(","));
        let parameters = [Some(&*oids)];
        let steps = [
            NAME_SIZES.with(&parameters),
            Step::new("FETCH pg_policy_sizes"),
        ];
        self.sizes = session.run(&steps).await?[1].json()?;
        Ok(())
    }

    pub fn has_run_ddl_since(&self, before: &Self) -> bool {
        self.catalog_writes != before.catalog_writes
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
                root: table.root,
                rows: (0..3)
                    .map(|at| (WRITE_TYPES[at], table.rows[at].saturating_sub(rows[at])))
                    .filter(|(_, rows)| *rows > 0)
                    .collect(),
                is_scanned: table.scans > scans,
                replaced_rows: size
                    .filter(|size| size.file != table.file)
                    .map(|size| size.rows),
                is_seized: size.is_some(),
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
