//! Sequences, which a statement uses through functions and not through its range table.

use std::rc::Rc;

use pgrx::pg_sys::{self, DependencyType, Oid};

use super::{Function, Relation};
use crate::pg::{Cached, Catalog, table};

/// The fixed OID of a catalog whose header pgrx leaves out.
const PG_SEQUENCE: u32 = 2224;

thread_local! {
    static ALL: Cached<Vec<Relation>> = Cached::new(&[]).depending_on(Catalog::Sequences);
}

impl Function {
    /// Whether its first argument is the sequence that it reads or moves.
    pub fn takes_sequence(self) -> bool {
        matches!(
            self.oid(),
            pg_sys::F_NEXTVAL
                | pg_sys::F_CURRVAL
                | pg_sys::F_SETVAL_REGCLASS_INT8
                | pg_sys::F_SETVAL_REGCLASS_INT8_BOOL
                | pg_sys::F_PG_SEQUENCE_LAST_VALUE
        )
    }

    /// Whether it shows a sequence's value, as `pg_sequences` does for each one that the role may
    /// use. Its result has left the server by the time that its argument is known.
    pub fn shows_sequence(self) -> bool {
        #[cfg(feature = "pg18")]
        if self.oid() == pg_sys::F_PG_GET_SEQUENCE_DATA {
            return true;
        }
        self.oid() == pg_sys::F_PG_SEQUENCE_LAST_VALUE
    }
}

impl Relation {
    pub fn is_sequence(self) -> bool {
        self.kind() == pg_sys::RELKIND_SEQUENCE
    }

    /// The table whose serial or identity column this sequence belongs to.
    pub fn owning_table(self) -> Option<Self> {
        let (mut table, mut column) = (pg_sys::InvalidOid, 0);
        let kinds = [
            DependencyType::DEPENDENCY_AUTO,
            DependencyType::DEPENDENCY_INTERNAL,
        ];
        // SAFETY: a catalog look-up.
        let is_owned = kinds.into_iter().any(|kind| unsafe {
            pg_sys::sequenceIsOwned(self.oid(), kind as _, &mut table, &mut column)
        });
        is_owned.then(|| Self::new(table))
    }

    /// Those that a name which is worked out at run time could lead to.
    pub fn usable_sequences() -> Vec<Self> {
        let privileges = pg_sys::ACL_USAGE | pg_sys::ACL_SELECT | pg_sys::ACL_UPDATE;
        // SAFETY: a catalog look-up, which passes if the role has any one of the privileges.
        sequences_where(|sequence| unsafe {
            sequence.is_sequence()
                && pg_sys::pg_class_aclcheck(
                    sequence.0.into(),
                    pg_sys::GetUserId(),
                    pg_sys::AclMode::from(privileges),
                ) == pg_sys::AclResult::ACLCHECK_OK
        })
    }

    /// Those that this transaction has used. Each stays locked until it ends, even where a
    /// subtransaction has been rolled back.
    pub fn used_sequences() -> Vec<Self> {
        // SAFETY: consults only this backend's own lock table.
        sequences_where(|sequence| unsafe {
            pg_sys::CheckRelationOidLockedByMe(
                sequence.0.into(),
                pg_sys::RowExclusiveLock as i32,
                false,
            )
        })
    }
}

fn sequences_where(is_wanted: impl Fn(Relation) -> bool) -> Vec<Relation> {
    let read = || {
        table::scan(PG_SEQUENCE.into(), |row| {
            row.get::<Oid>(0).map(Relation::new)
        })
    };
    let all: Rc<Vec<_>> = ALL
        .with(|cache| cache.get(read))
        .expect("the catalog starts with an OID");
    all.iter().copied().filter(|&one| is_wanted(one)).collect()
}
