//! The layouts of the latest large policy sets, in shared memory, for the connections that follow.
//!
//! A layout is found by the hash of the texts that it was made from, and each connection reads
//! those for itself. So none is ever stale, whichever transaction or database it came from.

use std::cell::Cell;

use bytemuck::Zeroable;
use engine::{Fingerprint, Layout};

use crate::error::Result;
use crate::pg::Shared;
use crate::ring::{Ring, Span};

/// A policy takes about 25.
const BYTES: usize = 4 << 20;
const SLOTS: usize = 64;

#[derive(Zeroable)]
struct Layouts {
    next: usize,
    slots: [(Fingerprint, Span); SLOTS],
    ring: Ring<BYTES>,
}

fn attach() -> Result<Shared<Layouts>> {
    thread_local! {
        static ATTACHED: Cell<Option<Shared<Layouts>>> = const { Cell::new(None) };
    }
    Shared::per_cluster(&ATTACHED, c"policy layouts")
}

impl Layouts {
    fn span_of(&self, fingerprint: Fingerprint) -> Option<Span> {
        let named = self.slots.iter().filter(|slot| slot.0 == fingerprint);
        named
            .map(|&(_, span)| span)
            .find(|&span| self.ring.room_before(span).is_some())
    }
}

pub fn find(fingerprint: Fingerprint) -> Result<Option<Layout>> {
    let layouts = attach()?.lock();
    let bytes = layouts
        .span_of(fingerprint)
        .map(|span| layouts.ring.get(span));
    drop(layouts);
    Ok(bytes.and_then(|bytes| postcard::from_bytes(&bytes).ok()))
}

/// One that is too large is left out, and each connection then makes its own.
pub fn share(fingerprint: Fingerprint, layout: &Layout) -> Result<()> {
    let bytes = postcard::to_stdvec(layout).expect("a layout has only sized parts");
    let mut layouts = attach()?.lock();
    if bytes.len() <= BYTES && layouts.span_of(fingerprint).is_none() {
        let (slot, span) = (layouts.next, layouts.ring.put(&bytes));
        layouts.slots[slot] = (fingerprint, span);
        layouts.next = (slot + 1) % SLOTS;
    }
    Ok(())
}
