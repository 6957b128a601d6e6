//! The most rows that a statement can write, proved from its shape and the tables' keys. Unlike
//! the planner's estimate, it holds whatever the tables contain. `None` always means "unknown".

use std::collections::BTreeSet;
use std::ffi::c_void;

use pgrx::pg_sys::{self, BoolExprType, NodeTag, Oid, RTEKind};

use super::trigger_body::assigned_columns;
use super::{Action, Analyzed, Node, cast, cells, children, entry_at, nodes};
use crate::pg::catalog::{Function, KeyColumn, Relation};
use crate::pg::process;

/// How deep subqueries and alternatives are followed, which bounds the recursion here.
const DEPTH: usize = 8;

impl Analyzed {
    /// `has_effects` tells the functions that may write. Planning spends the queries, so this
    /// comes first.
    pub fn most_rows(&self, has_effects: &dyn Fn(Function) -> bool) -> Option<i64> {
        // SAFETY: the list holds rewritten queries, and a WITH clause holds queries.
        let written = unsafe {
            let mut queries: Vec<&pg_sys::Query> = Vec::new();
            for node in nodes(self.queries) {
                let query = cast!(node, Query, T_Query)?;
                queries.push(query);
                // A write in a WITH clause can only be at the top, and runs once.
                for node in nodes(query.cteList) {
                    let clause = cast!(node, CommonTableExpr, T_CommonTableExpr)?;
                    queries.push(cast!(Node::new(clause.ctequery)?, Query, T_Query)?);
                }
            }
            sum(queries.into_iter().map(|query| rows_written(query)))?
        };
        (!self.may_write_more(has_effects)).then_some(written)
    }

    fn may_write_more(&self, has_effects: &dyn Fn(Function) -> bool) -> bool {
        // Sequences and uuid_generate_v4() are volatile, but write no row.
        let writes = |function: Function| {
            !function.is_built_in() && !function.is_compiled_generator() && has_effects(function)
        };
        // SAFETY: null, or a list of analysed queries or expressions.
        let calls_writer = |list| unsafe { functions_in(list) }.into_iter().any(writes);
        let mut accesses = self.usage.accesses.iter().filter(|access| {
            // The rewriter has put the table beneath a view in its place.
            access.action.is_write() && !access.relation.is_view()
        });
        // The rewritten queries include the columns' defaults.
        calls_writer(self.queries)
            || accesses.any(|access| {
                let changed = access.relation.column_names(&access.columns);
                let with_children = access.with_children || access.relation.is_partitioned();
                let mut family = access.relation.family(with_children).into_iter();
                family.any(|table| {
                    process::check_for_interrupts();
                    table.may_write_more(access.action, &changed, has_effects, assigned_columns)
                        || table.trigger_conditions().is_none_or(calls_writer)
                        || access.action != Action::Delete
                            && table.checks().is_none_or(calls_writer)
                })
            })
    }
}

fn sum(mut parts: impl Iterator<Item = Option<i64>>) -> Option<i64> {
    parts.try_fold(0, |all: i64, part| all.checked_add(part?))
}

fn product(mut parts: impl Iterator<Item = Option<i64>>) -> Option<i64> {
    parts.try_fold(1, |all: i64, part| all.checked_mul(part?))
}

/// # Safety
/// `query` is rewritten, as is every node that the functions below are given.
unsafe fn rows_written(query: &pg_sys::Query) -> Option<i64> {
    let Some(action) = Action::of_write(query.commandType) else {
        return Some(0);
    };
    // SAFETY: the caller's promise. A write has a target.
    unsafe {
        let target = query.resultRelation;
        // A view that is still the target has an INSTEAD OF trigger.
        if Relation::new(entry_at(query.rtable, target as usize).relid).is_view() {
            return None;
        }
        match action {
            Action::Insert => rows_produced(query, DEPTH),
            // However it is joined, each row of the target is written at most once.
            Action::Update | Action::Delete => rows_matched(query, target),
            _ => None,
        }
    }
}

/// The rows that a SELECT returns, or that an INSERT is fed.
///
/// # Safety
/// As for [`rows_written`].
unsafe fn rows_produced(query: &pg_sys::Query, depth: usize) -> Option<i64> {
    let depth = depth.checked_sub(1)?;
    // SAFETY: the caller's promise; each cast is to the struct of its tag.
    unsafe {
        let of_source = |source: Node<'_>| {
            let index = cast!(source, RangeTblRef, T_RangeTblRef)?.rtindex;
            let source = entry_at(query.rtable, index as usize);
            match source.rtekind {
                RTEKind::RTE_VALUES => Some(cells(source.values_lists).len() as i64),
                RTEKind::RTE_SUBQUERY => rows_produced(source.subquery.as_ref()?, depth),
                RTEKind::RTE_RELATION => rows_matched(query, index),
                _ => None,
            }
        };
        let multiplies =
            query.hasTargetSRFs || !query.setOperations.is_null() || !query.groupingSets.is_null();
        let is_one_group =
            query.groupClause.is_null() && (query.hasAggs || !query.havingQual.is_null());
        let by_sources = match () {
            () if multiplies => None,
            () if is_one_group => Some(1),
            () => product(nodes(query.jointree.as_ref()?.fromlist).map(of_source)),
        };
        let limit = Node::new(query.limitCount)
            .filter(|_| query.limitOption != pg_sys::LimitOption::LIMIT_OPTION_WITH_TIES)
            .and_then(|limit| Node::new(pg_sys::strip_implicit_coercions(limit.pointer())))
            .and_then(|limit| cast!(limit, Const, T_Const))
            .filter(|limit| limit.consttype == pg_sys::INT4OID && !limit.constisnull)
            .map(|limit| i64::from(limit.constvalue.value() as i32).max(0));
        by_sources.into_iter().chain(limit).min()
    }
}

/// The rows of one of the query's tables that its WHERE clause can match.
///
/// # Safety
/// As for [`rows_written`] and [`entry`].
unsafe fn rows_matched(query: &pg_sys::Query, index: i32) -> Option<i64> {
    // SAFETY: the caller's promise.
    unsafe {
        let source = entry_at(query.rtable, index as usize);
        let table = Relation::new(source.relid);
        // A key covers a table's partitions, but not the tables that inherit from it.
        if !table.is_partitioned() && table.family(source.inh).len() > 1 {
            return None;
        }
        let keys = table.unique_keys();
        Keyed { index, keys }.rows(Node::new(query.jointree.as_ref()?.quals)?, DEPTH)
    }
}

/// A table of a query, by its place in the range table.
struct Keyed {
    index: i32,
    keys: Vec<Vec<KeyColumn>>,
}

impl Keyed {
    /// # Safety
    /// As for [`rows_written`].
    unsafe fn rows(&self, condition: Node<'_>, depth: usize) -> Option<i64> {
        let depth = depth.checked_sub(1)?;
        let (mut left, mut terms, mut bounds) = (vec![condition], Vec::new(), Vec::new());
        // SAFETY: the caller's promise; the cast is to the struct of its tag.
        unsafe {
            while let Some(term) = left.pop() {
                process::check_for_interrupts();
                match cast!(term, BoolExpr, T_BoolExpr).map(|it| (it.boolop, nodes(it.args))) {
                    Some((BoolExprType::AND_EXPR, parts)) => left.extend(parts),
                    Some((BoolExprType::OR_EXPR, parts)) => {
                        bounds.extend(sum(parts.map(|part| self.rows(part, depth))))
                    }
                    _ => terms.push(term),
                }
            }
            let values = |column: &KeyColumn| {
                let counts = terms.iter().filter_map(|&term| self.values(term, column));
                counts.min()
            };
            let by_key = |key: &Vec<KeyColumn>| product(key.iter().map(values));
            self.keys.iter().filter_map(by_key).chain(bounds).min()
        }
    }

    /// How many values `term` lets the column have, if it is `column = x` or `column IN (...)`.
    ///
    /// # Safety
    /// As for [`rows_written`].
    unsafe fn values(&self, term: Node<'_>, column: &KeyColumn) -> Option<i64> {
        // SAFETY: the caller's promise; each cast is to the struct of its tag.
        unsafe {
            let is_column = |side: Node<'_>| {
                cast!(relabelled(side), Var, T_Var).is_some_and(|var| {
                    (var.varno as i64, var.varattno, var.varlevelsup)
                        == (self.index.into(), column.number, 0)
                })
            };
            let is_fixed = |side: Node<'_>| {
                !pg_sys::contain_vars_of_level(side.pointer(), 0)
                    && !pg_sys::contain_volatile_functions(side.pointer())
            };
            let sides = |arguments| nodes(arguments).next().zip(nodes(arguments).nth(1));
            if let Some(test) = cast!(term, OpExpr, T_OpExpr) {
                let (one, other) = sides(test.args)?;
                let compares_key =
                    is_column(one) && is_fixed(other) || is_column(other) && is_fixed(one);
                return (compares_key && column.is_equality(test.opno, test.inputcollid))
                    .then_some(1);
            }
            let test = cast!(term, ScalarArrayOpExpr, T_ScalarArrayOpExpr)?;
            let (one, list) = sides(test.args)?;
            let compares_key = test.useOr && is_column(one) && is_fixed(list);
            (compares_key && column.is_equality(test.opno, test.inputcollid))
                .then(|| length(list))
                .flatten()
        }
    }
}

/// What lies beneath casts that change no value, as from varchar to text.
///
/// # Safety
/// As for [`rows_written`].
unsafe fn relabelled(node: Node<'_>) -> Node<'_> {
    // SAFETY: the caller's promise; the cast is to the struct of its tag.
    let inner =
        |node: &Node<'_>| unsafe { Node::new(cast!(node, RelabelType, T_RelabelType)?.arg) };
    std::iter::successors(Some(node), inner)
        .last()
        .unwrap_or(node)
}

/// The items of an array that is written out.
///
/// # Safety
/// As for [`rows_written`], and `array` is an expression of an array type.
unsafe fn length(array: Node<'_>) -> Option<i64> {
    // SAFETY: the caller's promise. An array's dimensions follow its header.
    unsafe {
        let array = cast!(array, ArrayCoerceExpr, T_ArrayCoerceExpr)
            .map_or(Some(array), |cast| Node::new(cast.arg))?;
        if let Some(list) = cast!(array, ArrayExpr, T_ArrayExpr) {
            return (!list.multidims).then(|| cells(list.elements).len() as i64);
        }
        let constant = cast!(array, Const, T_Const).filter(|constant| !constant.constisnull)?;
        let array = pg_sys::pg_detoast_datum(constant.constvalue.cast_mut_ptr());
        let array = array.cast::<pg_sys::ArrayType>();
        Some(pg_sys::ArrayGetNItems((*array).ndim, array.add(1).cast()).into())
    }
}

/// # Safety
/// `list` is null, or a list of analysed queries or expressions.
unsafe fn functions_in(list: *mut pg_sys::List) -> BTreeSet<Function> {
    unsafe extern "C-unwind" fn add(function: Oid, found: *mut c_void) -> bool {
        // SAFETY: the context is the set passed below.
        unsafe { (*found.cast::<BTreeSet<Function>>()).insert(Function::new(function)) };
        false
    }
    let mut found = BTreeSet::new();
    // SAFETY: the caller's promise; each walker gets the kind of node that it takes.
    unsafe {
        let mut left = Vec::from_iter(nodes(list));
        while let Some(node) = left.pop() {
            process::check_for_interrupts();
            pg_sys::check_functions_in_node(node.pointer(), Some(add), (&raw mut found).cast());
            children(&mut left, |visit, context| match node.tag() {
                NodeTag::T_Query => pg_sys::query_tree_walker(node.pointer(), visit, context, 0),
                _ => pg_sys::expression_tree_walker(node.pointer(), visit, context),
            });
        }
    }
    found
}
