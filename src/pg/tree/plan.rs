//! The planner's estimate of a statement's cost, and of the rows that it writes.

use std::ptr::{null, null_mut};

use pgrx::pg_sys::{self, CmdType, NodeTag};

use super::{Access, Action, Analyzed, Columns, Node, Usage, cast, cells, entry_at, nodes};
use crate::pg::catalog::{Function, Relation};

pub struct Write {
    pub action: Action,
    pub relation: Relation,
    pub rows: f64,
    /// False where a foreign server does the whole write and is not asked how many rows it was.
    pub is_countable: bool,
}

impl Analyzed {
    /// Planning runs immutable and stable functions, so it belongs in a
    /// [`sandbox`](crate::pg::sandbox). It also spends the queries.
    pub fn plan_writes(&self) -> Vec<Write> {
        // SAFETY: the list holds rewritten queries, which is what the planner takes.
        unsafe {
            let queries = nodes(self.queries).filter(|node| {
                cast!(node, Query, T_Query).is_some_and(|query| {
                    query.hasModifyingCTE
                        || !matches!(
                            query.commandType,
                            CmdType::CMD_SELECT | CmdType::CMD_UTILITY
                        )
                })
            });
            queries
                .flat_map(|query| {
                    writes(&*pg_sys::pg_plan_query(
                        query.pointer(),
                        null(),
                        0,
                        null_mut(),
                    ))
                })
                .collect()
        }
    }

    /// The total cost of its plans. This too belongs in a sandbox, and spends the queries.
    pub fn plan_cost(&self) -> f64 {
        // SAFETY: as above. Only a utility statement, which a rule may add, has no plan tree.
        unsafe {
            let plan =
                |query: Node<'_>| pg_sys::pg_plan_query(query.pointer(), null(), 0, null_mut());
            let plans = nodes(self.queries).filter_map(|query| plan(query).as_ref());
            plans.map(|plan| (*plan.planTree).total_cost).sum()
        }
    }
}

/// # Safety
/// `plan` is from the planner.
pub(in crate::pg) unsafe fn usage_of_plan(
    plan: &pg_sys::PlannedStmt,
    functions: impl IntoIterator<Item = Function>,
) -> (Usage, Vec<Write>) {
    let mut usage = Usage {
        functions: functions.into_iter().collect(),
        ..Usage::default()
    };
    // SAFETY: the caller's promise. A plan lists the privileges of all its subqueries and views.
    let writes = unsafe {
        #[cfg(any(feature = "pg14", feature = "pg15"))]
        usage.add_privileges(plan.rtable);
        #[cfg(not(any(feature = "pg14", feature = "pg15")))]
        usage.add_privileges(plan.permInfos);
        writes(plan)
    };
    if usage
        .functions
        .iter()
        .any(|function| function.takes_sequence())
    {
        // SAFETY: a list of OIDs, in which the planner has noted every `regclass` constant.
        let named = unsafe { cells(plan.relationOids).iter().map(|cell| cell.oid_value) };
        usage.sequences = named
            .map(Relation::new)
            .filter(|one| one.is_sequence())
            .collect();
    }
    if usage.functions.iter().any(|it| it.shows_sequence()) {
        usage.sequences.extend(Relation::usable_sequences());
    }
    for write in &writes {
        usage.actions.insert(write.action);
        usage.accesses.extend(
            (write.action == Action::Merge)
                .then(|| Access::new(Action::Merge, write.relation, Columns::NONE)),
        );
    }
    usage.actions.extend(
        usage
            .accesses
            .iter()
            .map(|access| access.action)
            .filter(|&action| action == Action::Lock),
    );
    usage.forget_column_defaults();
    (usage, writes)
}

/// # Safety
/// `plan` is from the planner.
unsafe fn writes(plan: &pg_sys::PlannedStmt) -> Vec<Write> {
    // SAFETY: a write is the top of the plan or, in a WITH clause, of a subplan. The estimate is
    // on the child that feeds it.
    unsafe {
        let tops = Node::new(plan.planTree)
            .into_iter()
            .chain(nodes(plan.subplans));
        let writes = tops
            .filter_map(|top| cast!(top, ModifyTable, T_ModifyTable))
            .map(|write| Write {
                action: Action::of_write(write.operation).expect("a write"),
                relation: relation_at(plan.rtable, write.nominalRelation),
                rows: (*write.plan.lefttree).plan_rows,
                is_countable: write.canSetTag || write.fdwDirectModifyPlans.is_null(),
            });
        writes.collect()
    }
}

/// # Safety
/// `range_table` is one.
pub(super) unsafe fn relation_at(range_table: *mut pg_sys::List, index: u32) -> Relation {
    // SAFETY: the caller's promise; the index counts from one.
    Relation::new(unsafe { entry_at(range_table, index as usize) }.relid)
}
