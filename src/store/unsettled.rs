//! Allowed statements that await `settle`. That needs the statement and its context again, which
//! may not go to disk, so they wait in shared memory.
//!
//! A write is promised its room, up to its principal's share. Further writes only borrow room, as
//! do reads, most of which are never settled. Whoever has borrowed most loses it first.

use std::cell::Cell;
use std::collections::HashMap;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::time::Duration;

use bytemuck::Zeroable;
use uuid::Uuid;

use crate::error::{Error, Result};
use crate::pg::{Shared, Timestamp, process};

const BYTES: usize = 32 << 20;
/// No entry takes less room, so the list of entries cannot fill before the bytes do.
const LEAST_ROOM: usize = 2 << 10;
/// A principal whose writes take no more than this may use room that is kept from the others.
const MODEST_ROOM: usize = 64 << 10;
/// After this long a write only borrows its room, as a read does.
const PROMISED_TIME: Duration = Duration::from_secs(3600);

#[derive(Zeroable)]
struct Unsettled {
    count: usize,
    /// The first `count` are in use. They are oldest first, which is also their bytes' order.
    entries: [Entry; BYTES / LEAST_ROOM],
    bytes: [u8; BYTES],
}

#[derive(Clone, Copy, Zeroable)]
struct Entry {
    log_id: u128,
    owner: Owner,
    /// In Unix seconds.
    promised_until: i64,
    start: usize,
    length: usize,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash, Zeroable)]
struct Owner {
    database: u32,
    principal_hash: u64,
}

pub fn put(log_id: Uuid, principal_id: &str, is_write: bool, bytes: &[u8]) -> Result<()> {
    let now = Timestamp::now();
    let entry = Entry {
        log_id: log_id.as_u128(),
        owner: Owner {
            database: process::database().into(),
            principal_hash: BuildHasherDefault::<DefaultHasher>::default().hash_one(principal_id),
        },
        promised_until: match is_write {
            true => (now + PROMISED_TIME).unix_seconds(),
            false => 0,
        },
        start: 0,
        length: bytes.len(),
    };
    attach()?.lock().put(entry, bytes, now.unix_seconds())
}

/// Only the first to ask gets it.
pub fn take(log_id: Uuid) -> Result<Option<Vec<u8>>> {
    let wanted = (u32::from(process::database()), log_id.as_u128());
    let unsettled = &mut *attach()?.lock();
    let is_wanted = |entry: &Entry| (entry.owner.database, entry.log_id) == wanted;
    let Some(place) = unsettled.entries().iter().rposition(is_wanted) else {
        return Ok(None);
    };
    let Entry { start, length, .. } = unsettled.entries[place];
    unsettled
        .entries
        .copy_within(place + 1..unsettled.count, place);
    unsettled.count -= 1;
    Ok(Some(unsettled.bytes[start..start + length].to_vec()))
}

impl Entry {
    fn room(&self) -> usize {
        self.length.max(LEAST_ROOM)
    }
}

impl Unsettled {
    fn entries(&self) -> &[Entry] {
        &self.entries[..self.count]
    }

    fn end(&self) -> usize {
        let last = self.entries().last();
        last.map_or(0, |entry| entry.start + entry.room())
    }

    fn put(&mut self, mut entry: Entry, bytes: &[u8], now: i64) -> Result<()> {
        if entry.promised_until > now && !self.is_within_share(&entry, now) {
            entry.promised_until = 0;
        }
        if self.end() + entry.room() > BYTES {
            let promised = self.promised(now, |_| true) + entry.room();
            let spare = BYTES.checked_sub(promised).ok_or_else(no_room)?;
            self.compact(spare / 2, now);
        }
        let start = self.end();
        self.bytes[start..start + bytes.len()].copy_from_slice(bytes);
        self.entries[self.count] = Entry { start, ..entry };
        self.count += 1;
        Ok(())
    }

    /// The room that is promised to those owners.
    fn promised(&self, now: i64, is_counted: impl Fn(Owner) -> bool) -> usize {
        let counts = |entry: &&Entry| entry.promised_until > now && is_counted(entry.owner);
        self.entries().iter().filter(counts).map(Entry::room).sum()
    }

    /// A share is a multiple of the room that would be promised to nobody, so a principal or a
    /// database that takes all it can still leaves some for the next.
    fn is_within_share(&self, new: &Entry, now: i64) -> bool {
        let spare = BYTES.saturating_sub(new.room() + self.promised(now, |_| true));
        let of_database = new.room() + self.promised(now, |it| it.database == new.owner.database);
        let of_principal = new.room() + self.promised(now, |it| it == new.owner);
        of_principal <= spare
            && of_database <= spare * if of_principal > MODEST_ROOM { 3 } else { 7 }
    }

    /// Closes the gaps, and drops borrowers' oldest entries until theirs fit in `lent` bytes.
    fn compact(&mut self, lent: usize, now: i64) {
        let mut borrowed = HashMap::<Owner, usize>::new();
        for entry in self.entries().iter().filter(|it| it.promised_until <= now) {
            *borrowed.entry(entry.owner).or_default() += entry.room();
        }
        let mut most = lent;
        while borrowed.values().map(|&it| it.min(most)).sum::<usize>() > lent {
            most /= 2;
        }
        for place in 0..std::mem::take(&mut self.count) {
            let entry = self.entries[place];
            if entry.promised_until <= now
                && let Some(room) = borrowed.get_mut(&entry.owner).filter(|room| **room > most)
            {
                *room -= entry.room();
                continue;
            }
            let start = self.end();
            self.bytes
                .copy_within(entry.start..entry.start + entry.length, start);
            self.entries[self.count] = Entry { start, ..entry };
            self.count += 1;
        }
    }
}

fn no_room() -> Error {
    Error::out_of_resources("the memory for writes that await settling is used up").hint(
        "Nothing was decided. End the earlier writes with settle or settle_failure, or send a \
         smaller statement. If you never settle, put \"uncounted\": true in the context.",
    )
}

fn attach() -> Result<Shared<Unsettled>> {
    thread_local! {
        static ATTACHED: Cell<Option<Shared<Unsettled>>> = const { Cell::new(None) };
    }
    Shared::per_cluster(&ATTACHED, c"unsettled writes")
}
