//! What an administrator has said of functions whose volatility misleads.

use std::collections::HashMap;
use std::rc::Rc;

use crate::error::Result;
use crate::pg::{Cached, Order, Table, sql};

const DECLARED: Table = Table(c"declared_functions");

/// Whether each signature is read-only.
pub fn current() -> Result<Rc<HashMap<String, bool>>> {
    thread_local! {
        static CACHE: Cached<HashMap<String, bool>> = Cached::new(&[DECLARED]);
    }
    // Read directly, which unlike a query keeps no lock afterwards.
    let load = || {
        let mut all = HashMap::new();
        DECLARED.find_map(
            Table(c"declared_functions_pkey"),
            &[],
            Order::First,
            |row| {
                all.insert(row.get(0)?, row.get(1)?);
                Ok(None::<()>)
            },
        )?;
        Ok(all)
    };
    CACHE.with(|cache| cache.get(load))
}

/// `None` forgets the declaration.
pub fn set(signature: &str, read_only: Option<bool>) {
    match read_only {
        Some(read_only) => sql::execute(
            "INSERT INTO pg_policy.declared_functions (signature, read_only) VALUES ($1, $2)
             ON CONFLICT (signature) DO UPDATE SET read_only = excluded.read_only",
            &[&signature, &read_only],
        ),
        None => sql::execute(
            "DELETE FROM pg_policy.declared_functions WHERE signature = $1",
            &[&signature],
        ),
    };
}
