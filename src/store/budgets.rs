//! What has been charged to each counter. Every row carries the counter's running total, so a
//! window's sum is two index probes however many calls it covers.

use std::collections::HashMap;
use std::time::Duration;

use rust_decimal::Decimal;
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use crate::error::Result;
use crate::pg::{Amount, Order, Row, Table, Timestamp};

const CHARGES: Table = Table(c"budget_charges");
const BY_TIME: Table = Table(c"budget_charges_pkey");

#[derive(Clone, Serialize, Deserialize)]
pub struct Charge {
    pub counter: Uuid,
    /// `Decimal`'s own encoding.
    pub amount: [u8; 16],
    pub keep: Duration,
    pub log_id: Uuid,
}

struct Stored {
    charged_at: Timestamp,
    amount: Amount,
    total: Amount,
}

impl Stored {
    fn read(row: Row<'_>) -> Result<Self> {
        Ok(Self {
            charged_at: row.get(1)?,
            amount: row.get(2)?,
            total: row.get(3)?,
        })
    }
}

/// The sum charged within the last `window`; `None` if it is too large to be compared.
pub fn spent(counter: Uuid, window: Duration) -> Result<Option<Decimal>> {
    let since = Timestamp::now() - window;
    // The last is read first: should it expire before the second probe, so has every other.
    let Some(last) = latest(counter)?.filter(|last| last.charged_at >= since) else {
        return Ok(Some(Decimal::ZERO));
    };
    Ok(
        match CHARGES.find(BY_TIME, &[&counter], Order::FirstFrom(&since), Stored::read)? {
            Some(first) => (&(&last.total - &first.total) + &first.amount).to_decimal(),
            None => Some(Decimal::ZERO),
        },
    )
}

/// Only the audit writer calls this, so the totals need no lock.
pub(super) fn add(charges: &[&Charge]) -> Result<()> {
    if charges.is_empty() {
        return Ok(());
    }
    let now = Timestamp::now();
    // One command does not see its own rows.
    let mut added = HashMap::new();
    CHARGES.insert(|insert| {
        for charge in charges {
            let amount = Amount::from(Decimal::deserialize(charge.amount));
            let last = added
                .remove(&charge.counter)
                .map_or_else(|| latest(charge.counter), |last| Ok(Some(last)))?;
            let (charged_at, total) = match last {
                // Time is the order of the totals, even if the clock is set back.
                Some(last) => (
                    now.max(last.charged_at + Duration::from_micros(1)),
                    &last.total + &amount,
                ),
                None => (now, amount.clone()),
            };
            insert(&[
                &charge.counter,
                &charged_at,
                &amount,
                &total,
                &charge.log_id,
                &(charged_at + charge.keep),
            ]);
            added.insert(
                charge.counter,
                Stored {
                    charged_at,
                    amount,
                    total,
                },
            );
        }
        Ok(())
    })
}

fn latest(counter: Uuid) -> Result<Option<Stored>> {
    CHARGES.find(BY_TIME, &[&counter], Order::Last, Stored::read)
}
