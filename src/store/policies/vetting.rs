//! Refuses a policy that would protect nothing in this database.

use std::cell::RefCell;
use std::rc::Rc;

use engine::{Catalog, Vetting};

use super::{Stored, parse_one};
use crate::error::{Error, Result};
use crate::pg::{catalog, process, sql};
use crate::store::packs::SET_PREFIX;

/// A policy that is merely kept, or turned off, is left alone: a table that was made since must
/// not stop the rest of its set from loading.
pub(super) fn check(new: &Stored, old: Option<&Stored>) -> Result<()> {
    if old.is_some_and(|old| old.apl == new.apl && (old.enabled || !new.enabled)) {
        return Ok(());
    }
    let policy = parse_one(&new.apl)?;
    // A pack is the same in every database, whatever its tables are called.
    let is_pack = (new.set_name.as_ref()).is_some_and(|set| set.starts_with(SET_PREFIX));
    let needs_catalog = Vetting::needs_catalog(&policy) && !is_pack;
    let catalog = needs_catalog.then(current_catalog).transpose()?;
    Vetting::new(&new.apl, &process::check_for_interrupts)
        .check(&policy, catalog.as_deref())
        .map_err(|mistake| Error::from(mistake).within(format!("policy {:?}", new.name)))
}

/// A script may store thousands of policies one by one, so the names are read only once.
fn current_catalog() -> Result<Rc<Catalog>> {
    thread_local! {
        static CACHE: RefCell<Option<(u64, Rc<Catalog>)>> = const { RefCell::new(None) };
    }
    let changes = catalog::change_count();
    let cached = CACHE.take().filter(|(read_at, _)| *read_at == changes);
    let catalog = cached.map_or_else(read_catalog, |(_, catalog)| Ok(catalog))?;
    CACHE.set(Some((changes, Rc::clone(&catalog))));
    Ok(catalog)
}

fn read_catalog() -> Result<Rc<Catalog>> {
    let mut catalog = Catalog::default();
    sql::for_each(Catalog::QUERY, &[], |row| {
        catalog.add(row.get(0)?, row.get(1)?, row.get(2)?);
        Ok(())
    })?;
    Ok(catalog.into())
}
