//! What a table itself does when it is written to, which no statement shows.

use std::ptr::null_mut;

use pgrx::pg_sys;

use super::{Action, Columns};
use super::{Function, Relation};

/// A trigger that is not disabled.
struct Trigger {
    function: Function,
    kind: u32,
    /// Those of `UPDATE OF`.
    columns: Vec<i16>,
}

impl Relation {
    /// Whether this write could lead to another: by a trigger, a foreign key's action, or on a
    /// foreign server. `changed` names the columns that an update sets. True also if it is locked.
    pub(in crate::pg) fn may_write_more(
        self,
        action: Action,
        changed: &[String],
        writes: &dyn Fn(Function) -> bool,
    ) -> bool {
        let is_table = self.read(|row| row.relkind as u8 == pg_sys::RELKIND_RELATION) == Some(true);
        let (true, Some(triggers), Some(cascades)) = (
            is_table || self.is_partitioned(),
            self.triggers(),
            self.cascades(),
        ) else {
            return true;
        };
        // An update can move a row to another partition, as a delete and an insert.
        let may_move = self.read(|row| row.relispartition) == Some(true);
        let events = match action {
            Action::Insert => pg_sys::TRIGGER_TYPE_INSERT,
            Action::Delete => pg_sys::TRIGGER_TYPE_DELETE,
            _ if may_move => pg_sys::TRIGGER_TYPE_INSERT | pg_sys::TRIGGER_TYPE_DELETE,
            _ => 0,
        };
        let stored = self.copied_columns();
        let is_changed = |name: &String| changed.contains(name) || !stored.contains(name);
        let fires = |trigger: &&Trigger| {
            let columns = self.column_names(&Columns::Numbered(trigger.columns.clone()));
            trigger.kind & events != 0
                || action == Action::Update
                    && trigger.kind & pg_sys::TRIGGER_TYPE_UPDATE != 0
                    && (columns.is_empty() || columns.iter().any(is_changed))
        };
        // The only built-in triggers that write are those of foreign keys, which follow below.
        let own = triggers.iter().filter(|it| !it.function.is_built_in());
        let fired: Vec<_> = own.filter(fires).collect();
        let may_change_any = fired
            .iter()
            .any(|trigger| trigger.kind & pg_sys::TRIGGER_TYPE_BEFORE != 0);
        fired.iter().any(|trigger| writes(trigger.function))
            || cascades.iter().any(|cascade| match action {
                Action::Delete => cascade.cause == action,
                Action::Update => {
                    (cascade.cause == action || may_move)
                        && (may_change_any || cascade.keys.iter().any(is_changed))
                }
                _ => false,
            })
    }

    /// A list of the expressions of its CHECK constraints; `None` if it is locked.
    pub(in crate::pg) fn checks(self) -> Option<*mut pg_sys::List> {
        // SAFETY: the descriptor has `num_check` checks, each a node tree as text.
        self.open(|relation| unsafe {
            let Some(all) = (*(*relation).rd_att).constr.as_ref() else {
                return null_mut();
            };
            (0..usize::from(all.num_check)).fold(null_mut(), |list, place| {
                pg_sys::lappend(list, pg_sys::stringToNode((*all.check.add(place)).ccbin))
            })
        })
    }

    fn triggers(self) -> Option<Vec<Trigger>> {
        // SAFETY: the descriptor has `numtriggers` triggers, each with `tgnattr` columns. They are
        // copied before any other look-up, which could rebuild it.
        self.open(|relation| unsafe {
            let Some(all) = (*relation).trigdesc.as_ref() else {
                return Vec::new();
            };
            std::slice::from_raw_parts(all.triggers, all.numtriggers as usize)
                .iter()
                .filter(|trigger| trigger.tgenabled as u8 != pg_sys::TRIGGER_DISABLED)
                .map(|trigger| Trigger {
                    function: Function::new(trigger.tgfoid),
                    kind: trigger.tgtype as u32,
                    columns: (0..trigger.tgnattr as usize)
                        .map(|place| *trigger.tgattr.add(place))
                        .collect(),
                })
                .collect()
        })
    }
}
