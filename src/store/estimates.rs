//! Row estimates that a bound role may not see, on their way from its inspection to its PEP's
//! decision. They wait in shared memory until newer ones push them out.

use std::cell::Cell;

use bytemuck::Zeroable;
use uuid::Uuid;

use crate::error::Result;
use crate::pg::Shared;

const KEPT: usize = 4096;

#[derive(Zeroable)]
struct Estimates {
    /// Estimates ever put in.
    count: usize,
    kept: [Estimate; KEPT],
}

#[derive(Clone, Copy, Zeroable)]
struct Estimate {
    id: u128,
    rows: i64,
}

pub fn put(rows: i64) -> Result<Uuid> {
    let id = Uuid::now_v7();
    let estimates = &mut *attach()?.lock();
    estimates.kept[estimates.count % KEPT] = Estimate {
        id: id.as_u128(),
        rows,
    };
    estimates.count += 1;
    Ok(id)
}

pub fn get(id: Uuid) -> Result<Option<i64>> {
    let Estimates { count, kept } = &*attach()?.lock();
    let mut newest_first = (count.saturating_sub(KEPT)..*count)
        .rev()
        .map(|number| kept[number % KEPT]);
    Ok(newest_first
        .find(|estimate| estimate.id == id.as_u128())
        .map(|estimate| estimate.rows))
}

fn attach() -> Result<Shared<Estimates>> {
    thread_local! {
        static ATTACHED: Cell<Option<Shared<Estimates>>> = const { Cell::new(None) };
    }
    Shared::per_cluster(&ATTACHED, c"sealed estimates")
}
