//! A per-connection copy of some tables, kept current by relcache invalidation, which is
//! transactional and reaches standbys.

use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::hash::Hash;
use std::rc::Rc;

use pgrx::pg_sys::{self, Datum, Oid, SysCacheIdentifier};

use super::Table;
use crate::error::Result;

thread_local! {
    /// Each cache's tables, and whether they have been left alone since they were read.
    static WATCHED: RefCell<Vec<Rc<Watch>>> = RefCell::default();
}

#[derive(Default)]
struct Watch {
    /// `None` for one that does not exist, whose creation could be behind any invalidation.
    tables: RefCell<Vec<Option<Oid>>>,
    catalog: Cell<Option<Catalog>>,
    is_current: Cell<bool>,
}

/// A part of the server's catalog that a cache can depend on.
#[derive(Clone, Copy, PartialEq)]
pub enum Catalog {
    /// The roles' attributes and memberships.
    Roles,
    Sequences,
    /// The definition of any relation.
    Relations,
}

const SYSTEM_CACHES: [(SysCacheIdentifier::Type, Catalog); 3] = [
    (SysCacheIdentifier::AUTHOID, Catalog::Roles),
    (SysCacheIdentifier::AUTHMEMROLEMEM, Catalog::Roles),
    (SysCacheIdentifier::SEQRELID, Catalog::Sequences),
];

/// Each table needs a trigger that calls [`invalidate_caches`](super::trigger::Trigger).
pub struct Cached<T> {
    tables: &'static [Table],
    watch: Rc<Watch>,
    value: RefCell<Option<Rc<T>>>,
}

impl<T> Cached<T> {
    pub fn new(tables: &'static [Table]) -> Self {
        if WATCHED.with_borrow(Vec::is_empty) {
            // SAFETY: the callbacks last as long as the backend, and never raise.
            unsafe {
                pg_sys::CacheRegisterRelcacheCallback(Some(on_invalidation), Datum::null());
                for (cache, _) in SYSTEM_CACHES {
                    let callback = Some(on_catalog_change as _);
                    pg_sys::CacheRegisterSyscacheCallback(cache as i32, callback, Datum::null());
                }
            }
        }
        let watch = Rc::<Watch>::default();
        WATCHED.with_borrow_mut(|watched| watched.push(Rc::clone(&watch)));
        Self {
            tables,
            watch,
            value: RefCell::default(),
        }
    }

    pub fn depending_on(self, catalog: Catalog) -> Self {
        self.watch.catalog.set(Some(catalog));
        self
    }

    /// The value, if no word of a change has come. It does not ask for any, nor use the catalog.
    pub fn peek(&self) -> Option<Rc<T>> {
        self.value
            .borrow()
            .clone()
            .filter(|_| self.watch.is_current.get())
    }

    pub fn get(&self, load: impl FnOnce() -> Result<T>) -> Result<Rc<T>> {
        // SAFETY: an open transaction hears of others' commits only when it asks.
        unsafe { pg_sys::AcceptInvalidationMessages() };
        if let Some(value) = self.peek() {
            return Ok(value);
        }
        // Marked current before the read, so that a change during it is not missed.
        self.value.take();
        self.watch
            .tables
            .replace(self.tables.iter().map(|table| table.try_oid()).collect());
        self.watch.is_current.set(true);
        let value = Rc::new(load()?);
        self.value.replace(Some(Rc::clone(&value)));
        Ok(value)
    }
}

/// A cache that is filled one key at a time.
pub type CachedMap<K, V> = Cached<RefCell<HashMap<K, V>>>;

impl<K: Eq + Hash, V: Clone> CachedMap<K, V> {
    /// As [`Cached::peek`], for one key.
    pub fn peek_at(&self, key: &K) -> Option<V> {
        self.peek()?.borrow().get(key).cloned()
    }

    /// A value that is loaded while the cache is invalidated goes with the old map.
    pub fn get_at(&self, key: K, load: impl FnOnce() -> Result<V>) -> Result<V> {
        let known = self.get(|| Ok(RefCell::default()))?;
        if let Some(value) = known.borrow().get(&key) {
            return Ok(value.clone());
        }
        let value = load()?;
        known.borrow_mut().insert(key, value.clone());
        Ok(value)
    }
}

unsafe extern "C-unwind" fn on_invalidation(_: Datum, table: Oid) {
    // `exit` destroys thread-locals, and nothing is cached after that.
    let _ = WATCHED.try_with(|watched| {
        for watch in watched.borrow().iter() {
            if table == pg_sys::InvalidOid
                || watch.catalog.get() == Some(Catalog::Relations)
                || watch
                    .tables
                    .borrow()
                    .iter()
                    .any(|watched| watched.is_none_or(|watched| watched == table))
            {
                watch.is_current.set(false);
            }
        }
    });
}

unsafe extern "C-unwind" fn on_catalog_change(_: Datum, cache: i32, _: u32) {
    let changed = SYSTEM_CACHES
        .iter()
        .find(|(known, _)| *known as i32 == cache);
    let changed = changed.map(|&(_, catalog)| catalog);
    let _ = WATCHED.try_with(|watched| {
        for watch in watched.borrow().iter() {
            if watch.catalog.get() == changed {
                watch.is_current.set(false);
            }
        }
    });
}
