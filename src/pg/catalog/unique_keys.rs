//! The unique keys that hold for every row of a table at every moment.

use pgrx::pg_sys::{self, Oid};

use super::Relation;
use crate::pg::cells;

pub(in crate::pg) struct KeyColumn {
    pub number: i16,
    family: Oid,
    collation: Oid,
}

impl KeyColumn {
    /// Whether this comparison means by "equal" what the key's index does.
    pub fn is_equality(&self, operator: Oid, collation: Oid) -> bool {
        // SAFETY: catalog look-ups. The collation is one that the parser chose.
        unsafe {
            pg_sys::get_op_opfamily_strategy(operator, self.family)
                == pg_sys::BTEqualStrategyNumber as i32
                && (collation == self.collation
                    || collation == pg_sys::InvalidOid
                    || pg_sys::get_collation_isdeterministic(collation))
        }
    }
}

impl Relation {
    /// Leaves out an index that is partial, deferrable, invalid, locked or on an expression.
    pub(in crate::pg) fn unique_keys(self) -> Vec<Vec<KeyColumn>> {
        // SAFETY: the relation is open, and the result is a copy of its list of OIDs.
        let indexes = self.open(|table| unsafe { cells(pg_sys::RelationGetIndexList(table)) });
        let indexes = indexes.unwrap_or_default().iter();
        // SAFETY: each OID is an index's, and `open` gives it open.
        indexes
            .filter_map(|cell| unsafe { Self::new(cell.oid_value).open(|index| key(index))? })
            .collect()
    }
}

/// # Safety
/// `index` is an open index.
unsafe fn key(index: pg_sys::Relation) -> Option<Vec<KeyColumn>> {
    // SAFETY: each of the three arrays has an item for each key column.
    unsafe {
        let is_whole = pg_sys::RelationGetIndexPredicate(index).is_null();
        let row = (*index).rd_index.as_ref()?;
        let is_btree = (*(*index).rd_rel).relam == pg_sys::BTREE_AM_OID;
        if !(is_whole && is_btree && row.indisunique && row.indisvalid && row.indimmediate) {
            return None;
        }
        let numbers = row.indkey.values.as_slice(row.indnkeyatts as usize);
        let column = |(place, &number): (usize, &i16)| {
            // An expression has number 0.
            (number > 0).then(|| KeyColumn {
                number,
                family: *(*index).rd_opfamily.add(place),
                collation: *(*index).rd_indcollation.add(place),
            })
        };
        numbers.iter().enumerate().map(column).collect()
    }
}
