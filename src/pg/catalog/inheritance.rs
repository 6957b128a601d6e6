//! Partitions and inheritance.

use std::ptr::null_mut;

use pgrx::pg_sys::{self, Oid, ffi::pg_guard_ffi_boundary};

use super::relation::{ACCESS_SHARE, Relation};
use crate::pg::{Cached, CachedMap, Catalog, cells};

// Fixed OIDs of a catalog whose header pgrx leaves out.
const PG_INHERITS: u32 = 2611;
const PG_INHERITS_BY_CHILD: u32 = 2680;

unsafe extern "C-unwind" {
    fn find_all_inheritors(
        parent: Oid,
        lock: i32,
        parent_counts: *mut *mut pg_sys::List,
    ) -> *mut pg_sys::List;
}

impl Relation {
    /// Itself and, unless the statement said ONLY, its descendants.
    pub fn family(self, with_children: bool) -> Vec<Self> {
        if !with_children || self.read(|row| row.relhassubclass) != Some(true) {
            return vec![self];
        }
        // SAFETY: returns a list of OIDs that starts with the parent.
        unsafe {
            let all = pg_guard_ffi_boundary(|| {
                find_all_inheritors(self.oid(), pg_sys::NoLock as i32, null_mut())
            });
            cells(all)
                .iter()
                .map(|cell| Self::new(cell.oid_value))
                .collect()
        }
    }

    pub fn ancestors(self) -> Vec<Self> {
        let mut ancestors = if self.is_built_in() {
            Vec::new()
        } else {
            self.parents()
        };
        for next in 0.. {
            let Some(ancestor) = ancestors.get(next) else {
                break;
            };
            let mut parents = ancestor.parents();
            parents.retain(|parent| !ancestors.contains(parent));
            ancestors.append(&mut parents);
        }
        ancestors
    }

    /// Every statement asks, and the server has no cache of its own for this.
    fn parents(self) -> Vec<Self> {
        thread_local! {
            static PARENTS: CachedMap<Relation, Vec<Relation>> =
                Cached::new(&[]).depending_on(Catalog::Relations);
        }
        let parents = PARENTS.with(|cache| cache.get_at(self, || Ok(self.read_parents())));
        parents.expect("reading them raises, and returns no error")
    }

    fn read_parents(self) -> Vec<Self> {
        let mut key = pg_sys::ScanKeyData::default();
        // SAFETY: a row of pg_inherits starts with the child's OID and then the parent's.
        unsafe {
            let catalog = pg_sys::table_open(PG_INHERITS.into(), ACCESS_SHARE);
            pg_sys::ScanKeyInit(
                &mut key,
                1,
                pg_sys::BTEqualStrategyNumber as u16,
                pg_sys::F_OIDEQ.into(),
                Oid::from(self.0).into(),
            );
            let scan = pg_sys::systable_beginscan(
                catalog,
                PG_INHERITS_BY_CHILD.into(),
                true,
                null_mut(),
                1,
                &mut key,
            );
            let rows = std::iter::repeat_with(|| pg_sys::systable_getnext(scan))
                .take_while(|row| !row.is_null());
            let parents = rows
                .map(|row| Self((*pg_sys::heap_tuple_get_struct::<[u32; 2]>(row))[1]))
                .collect();
            pg_sys::systable_endscan(scan);
            pg_sys::table_close(catalog, ACCESS_SHARE);
            parents
        }
    }
}
