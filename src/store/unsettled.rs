//! Allowed statements that await their second look. That
//! needs the statement and its context again, which may not go to disk, so they wait in shared
//! memory until newer ones push them out.

use std::cell::Cell;

use bytemuck::Zeroable;
use uuid::Uuid;

use crate::error::Result;
use crate::pg::{Shared, process};
use crate::ring::{Ring, Span};

const BYTES: usize = 16 << 20;
const WRITES: usize = 16 << 10;

#[derive(Zeroable)]
struct Unsettled {
    /// Writes ever put in.
    count: usize,
    writes: [Write; WRITES],
    ring: Ring<BYTES>,
}

#[derive(Clone, Copy, Zeroable)]
struct Write {
    database: u32,
    log_id: u128,
    span: Span,
}

/// One that is too large is not kept, and so cannot be settled.
pub fn put(log_id: Uuid, bytes: &[u8]) -> Result<()> {
    if bytes.len() <= BYTES {
        let unsettled = &mut *attach()?.lock();
        let span = unsettled.ring.put(bytes);
        unsettled.writes[unsettled.count % WRITES] = Write {
            database: process::database().into(),
            log_id: log_id.as_u128(),
            span,
        };
        unsettled.count += 1;
    }
    Ok(())
}

/// Only the first to ask gets it.
pub fn take(log_id: Uuid) -> Result<Option<Vec<u8>>> {
    let wanted = (u32::from(process::database()), log_id.as_u128());
    let Unsettled {
        count,
        writes,
        ring,
    } = &mut *attach()?.lock();
    let mut newest_first = (count.saturating_sub(WRITES)..*count)
        .rev()
        .map(|number| number % WRITES);
    let place =
        newest_first.find(|&place| (writes[place].database, writes[place].log_id) == wanted);
    Ok(place.and_then(|place| {
        let span = std::mem::replace(&mut writes[place], Write::zeroed()).span;
        ring.room_before(span).map(|_| ring.get(span))
    }))
}

fn attach() -> Result<Shared<Unsettled>> {
    thread_local! {
        static ATTACHED: Cell<Option<Shared<Unsettled>>> = const { Cell::new(None) };
    }
    Shared::per_cluster(&ATTACHED, c"unsettled writes")
}
