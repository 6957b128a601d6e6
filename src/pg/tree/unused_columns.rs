//! The columns that a query lists as read, but never uses.
//!
//! The server lists every column that a view's definition or a subquery selects, whether or not the
//! query around it looks at that one. This follows the values down from the query's result and its
//! conditions, and takes the columns that it never reaches off the list.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::ptr::null_mut;

use pgrx::pg_sys::{self, CmdType, NodeTag, RTEKind, SubLinkType};

use super::query::Privileges;
use super::{Columns, Node, add_children, cast, children, entry_at, nodes};
use crate::pg::{cells, owned, process};

/// The number by which a query refers to a whole row.
const WHOLE_ROW: i16 = 0;

/// What becomes of a value. One that has no need is dropped by the planner.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum Need {
    /// It may be worked out and thrown away. That is harmless for a bare column, but an expression
    /// can show its input in an error.
    Computed,
    Used,
}

/// One query of the tree. Levels refer to each other by their place in [`Walk::levels`].
struct Level<'a> {
    query: &'a pg_sys::Query,
    outer: Option<usize>,
    /// False in and under a query that writes or locks rows, which keeps its subqueries' whole rows.
    drops_outputs: bool,
    /// The levels of its subqueries, by their place in its range table.
    subqueries: BTreeMap<usize, usize>,
    /// The levels of its WITH queries, by name.
    with_queries: BTreeMap<String, usize>,
    /// The range table's entries that its FROM clause reads.
    joined: BTreeSet<usize>,
    /// By entry of the range table, and then by column.
    inputs: BTreeMap<(usize, i16), Need>,
    outputs: BTreeMap<i16, Need>,
}

enum Task<'a> {
    /// Has the least that each of its outputs is needed.
    Open(Option<Need>),
    Expression(Node<'a>, Need),
    Input(usize, i16, Need),
    Output(i16, Need),
}

/// The queue is in order, so that a level is open before any other of its tasks comes up.
#[derive(Default)]
struct Walk<'a> {
    levels: Vec<Level<'a>>,
    left: VecDeque<(usize, Task<'a>)>,
}

/// Narrows the columns of each relation for which `may_narrow` holds. Of the query's own result,
/// only `outputs` count as used.
///
/// # Safety
/// `query` is analysed, and the caller may change it.
pub(in crate::pg) unsafe fn forget_unused_columns(
    query: *mut pg_sys::Query,
    outputs: &Columns,
    may_narrow: impl Fn(&Privileges) -> bool,
) {
    // SAFETY: the caller's promise. Nothing is changed until the walk is over.
    unsafe {
        if *outputs == Columns::All && !has_inner_queries(&*query) {
            return;
        }
        let mut walk = Walk::default();
        let top = walk.enter(&*query, None, None);
        let numbers = match outputs {
            Columns::All => &[WHOLE_ROW][..],
            Columns::Numbered(numbers) => numbers,
        };
        let wanted = numbers
            .iter()
            .map(|&it| (top, Task::Output(it, Need::Used)));
        walk.left.extend(wanted);
        walk.run();
        for (privileges, used) in walk.used_columns() {
            if may_narrow(&*privileges) {
                narrow(&mut *privileges, &used);
            }
        }
    }
}

/// # Safety
/// Here and below, every query and node is from one analysed tree.
unsafe fn has_inner_queries(query: &pg_sys::Query) -> bool {
    // A write through a view has the view's table in its place, and leaves the view behind.
    let is_inner =
        |entry: &pg_sys::RangeTblEntry| entry.rtekind == RTEKind::RTE_SUBQUERY || is_view(entry);
    // SAFETY: the caller's promise.
    query.hasSubLinks
        || !query.cteList.is_null()
        || unsafe { entries(query) }.any(|(_, entry)| is_inner(entry))
}

impl<'a> Walk<'a> {
    fn enter(
        &mut self,
        query: &'a pg_sys::Query,
        outer: Option<usize>,
        least: Option<Need>,
    ) -> usize {
        self.levels.push(Level {
            query,
            outer,
            drops_outputs: outer.is_none_or(|outer| self.levels[outer].drops_outputs)
                && query.commandType == CmdType::CMD_SELECT
                && query.rowMarks.is_null(),
            subqueries: BTreeMap::new(),
            with_queries: BTreeMap::new(),
            joined: BTreeSet::new(),
            inputs: BTreeMap::new(),
            outputs: BTreeMap::new(),
        });
        let level = self.levels.len() - 1;
        self.left.push_back((level, Task::Open(least)));
        level
    }

    /// The level itself, and then each around it.
    fn outward(&self, level: usize) -> impl Iterator<Item = usize> {
        std::iter::successors(Some(level), |&inner| self.levels[inner].outer)
    }

    unsafe fn run(&mut self) {
        while let Some((level, task)) = self.left.pop_front() {
            process::check_for_interrupts();
            // SAFETY: the caller's promise.
            unsafe {
                match task {
                    Task::Open(least) => self.open(level, least),
                    Task::Expression(node, need) => self.expression(level, node, need),
                    Task::Input(entry, column, need) => self.input(level, entry, column, need),
                    Task::Output(column, need) => self.output(level, column, need),
                }
            }
        }
    }

    /// Enters the level's own queries, and uses all of it but its outputs.
    unsafe fn open(&mut self, level: usize, least: Option<Need>) {
        let query = self.levels[level].query;
        // SAFETY: each cast is to the struct of its tag, and the walker gets a query.
        unsafe {
            for (place, entry) in entries(query) {
                if entry.rtekind == RTEKind::RTE_SUBQUERY {
                    let inner = self.enter(&*entry.subquery, Some(level), None);
                    self.levels[level].subqueries.insert(place, inner);
                }
            }
            for with in nodes(query.cteList) {
                let with = &*with.pointer::<pg_sys::CommonTableExpr>();
                let least = if with.cterecursive {
                    Need::Used
                } else {
                    Need::Computed
                };
                let inner = self.enter(&*with.ctequery.cast(), Some(level), Some(least));
                let name = owned(with.ctename);
                self.levels[level].with_queries.insert(name, inner);
            }
            let skipped = pg_sys::QTW_IGNORE_RC_SUBQUERIES | pg_sys::QTW_IGNORE_JOINALIASES;
            let mut parts = Vec::new();
            children(&mut parts, |visit, context| {
                let query = std::ptr::from_ref(query).cast_mut();
                pg_sys::query_tree_walker(query, visit, context, skipped as i32)
            });
            let is_select = query.commandType == CmdType::CMD_SELECT;
            parts.retain(|part| !is_select || part.pointer() != query.targetList);
            self.use_all(level, parts);
            for output in outputs(query) {
                let need = self.least_need(level, output);
                if let Some(need) = if need > least { need } else { least } {
                    let task = Task::Output(output.resno, need);
                    self.left.push_back((level, task));
                }
            }
        }
    }

    /// What becomes of an output that nothing refers to. It is `None` only where the planner is
    /// certain to drop it, as `remove_unused_subquery_outputs` does.
    unsafe fn least_need(&self, level: usize, output: &pg_sys::TargetEntry) -> Option<Need> {
        let (query, value) = (self.levels[level].query, output.expr.cast());
        let depth = self.outward(level).count() as i32;
        // SAFETY: the value is an expression, and a query's set operations are null or a tree.
        unsafe {
            if output.resjunk || output.ressortgroupref != 0 || compares_rows(query) {
                return Some(Need::Used);
            }
            let is_kept = !self.levels[level].drops_outputs
                || !query.setOperations.is_null()
                || pg_sys::expression_returns_set(value)
                || pg_sys::contain_volatile_functions(value)
                || (1..depth).any(|up| pg_sys::contain_vars_of_level(value, up));
            is_kept.then_some(Need::Computed)
        }
    }

    fn use_all(&mut self, level: usize, parts: impl IntoIterator<Item = Node<'a>>) {
        let tasks = parts.into_iter().map(|it| Task::Expression(it, Need::Used));
        self.left.extend(tasks.map(|task| (level, task)));
    }

    unsafe fn expression(&mut self, level: usize, node: Node<'a>, need: Need) {
        // SAFETY: each cast is to the struct of its tag, and the walker gets an expression.
        unsafe {
            if let Some(column) = cast!(node, Var, T_Var) {
                let owner = self.outward(level).nth(column.varlevelsup as usize);
                let task = Task::Input(column.varno as usize, column.varattno, need);
                self.left
                    .push_back((owner.expect("a column has a query"), task));
            } else if let Some(entry) = cast!(node, RangeTblRef, T_RangeTblRef) {
                self.levels[level].joined.insert(entry.rtindex as usize);
            } else if let Some(link) = cast!(node, SubLink, T_SubLink) {
                let inner = &*link.subselect.cast();
                let least = match link.subLinkType {
                    SubLinkType::EXISTS_SUBLINK => (!is_simple(inner)).then_some(Need::Computed),
                    _ => Some(Need::Used),
                };
                self.enter(inner, Some(level), least);
                self.use_all(level, Node::new(link.testexpr));
            } else {
                let mut parts = Vec::new();
                children(&mut parts, |visit, context| {
                    pg_sys::expression_tree_walker(node.pointer(), visit, context)
                });
                self.use_all(level, parts);
            }
        }
    }

    /// Follows a column of the range table to where it comes from.
    unsafe fn input(&mut self, level: usize, place: usize, column: i16, need: Need) {
        if !raise(&mut self.levels[level].inputs, (place, column), need) {
            return;
        }
        // SAFETY: a column's entry exists, and has the fields of its kind.
        unsafe {
            let entry = entry_at(self.levels[level].query.rtable, place);
            let source = match entry.rtekind {
                RTEKind::RTE_SUBQUERY => self.levels[level].subqueries[&place],
                RTEKind::RTE_CTE => {
                    let owner = self.outward(level).nth(entry.ctelevelsup as usize);
                    let owner = &self.levels[owner.expect("a WITH query has a query")];
                    owner.with_queries[&owned(entry.ctename)]
                }
                RTEKind::RTE_JOIN => {
                    // A dropped column leaves a null in the list.
                    let merged = (1..).zip(cells(entry.joinaliasvars));
                    let wanted =
                        merged.filter(|(number, _)| [WHOLE_ROW, *number].contains(&column));
                    let values = wanted.filter_map(|(_, cell)| Node::new(cell.ptr_value));
                    let tasks = values.map(|value| (level, Task::Expression(value, need)));
                    return self.left.extend(tasks);
                }
                _ => return,
            };
            self.left.push_back((source, Task::Output(column, need)));
        }
    }

    unsafe fn output(&mut self, level: usize, column: i16, need: Need) {
        let Level {
            query,
            outputs: needs,
            subqueries,
            ..
        } = &mut self.levels[level];
        // SAFETY: an output is an expression, and each arm of a set operation has as many as it.
        unsafe {
            let is_wanted = |it: &&pg_sys::TargetEntry| [WHOLE_ROW, it.resno].contains(&column);
            let type_of = |it: &pg_sys::TargetEntry| pg_sys::exprType(it.expr.cast());
            for output in outputs(query).filter(is_wanted) {
                if !raise(needs, output.resno, need) {
                    continue;
                }
                if query.setOperations.is_null() {
                    let value = Node::new(output.expr).expect("an output has a value");
                    self.left.push_back((level, Task::Expression(value, need)));
                    continue;
                }
                for (&place, &arm) in &*subqueries {
                    let mut own = outputs(&*entry_at(query.rtable, place).subquery);
                    // Converting a value is an expression too.
                    let is_converted =
                        own.any(|it| it.resno == output.resno && type_of(it) != type_of(output));
                    let need = if is_converted { Need::Used } else { need };
                    self.left.push_back((arm, Task::Output(output.resno, need)));
                }
            }
        }
    }

    /// The privileges of each relation that the walk can answer for, and its columns that are used.
    unsafe fn used_columns(&self) -> Vec<(*mut Privileges, BTreeSet<i16>)> {
        let mut found = Vec::new();
        // SAFETY: the caller's promise.
        unsafe {
            for level in &self.levels {
                for (place, entry) in entries(level.query) {
                    let columns = level.inputs.range((place, i16::MIN)..=(place, i16::MAX));
                    let used = columns.filter(|(_, need)| **need == Need::Used);
                    let privileges = self.privileges(level, place, entry);
                    found.extend(privileges.map(|it| (it, used.map(|(key, _)| key.1).collect())));
                }
                let is_dropped = |it: &&pg_sys::TargetEntry| !level.outputs.contains_key(&it.resno);
                for output in outputs(level.query).filter(is_dropped) {
                    let unused = privileges_within(Node::new(output.expr));
                    found.extend(unused.into_iter().map(|it| (it, BTreeSet::new())));
                }
            }
        }
        found
    }

    /// `None` for an entry that the rewriter has left behind only for its privileges: the columns
    /// that were used of it now refer to another. ON CONFLICT reads a key that no column refers to.
    unsafe fn privileges(
        &self,
        level: &Level<'_>,
        place: usize,
        entry: &pg_sys::RangeTblEntry,
    ) -> Option<*mut Privileges> {
        let query = level.query;
        let is_target = place == query.resultRelation as usize;
        if !(level.joined.contains(&place) && !is_target
            || is_target && query.onConflict.is_null() && !is_view(entry))
        {
            return None;
        }
        // Before PostgreSQL 16, a view's own privileges move to the first entry of its definition.
        #[cfg(any(feature = "pg14", feature = "pg15"))]
        if let Some(inner) = level.subqueries.get(&place).map(|&it| &self.levels[it]) {
            // SAFETY: the caller's promise.
            let (_, first) = unsafe { entries(inner.query) }.next()?;
            return (is_view(first) && !inner.joined.contains(&1))
                .then(|| std::ptr::from_ref(first).cast_mut());
        }
        // SAFETY: the caller's promise.
        unsafe { privileges_of(query, entry) }
    }
}

/// False if the need was as great already.
fn raise<K: Ord>(needs: &mut BTreeMap<K, Need>, key: K, need: Need) -> bool {
    let is_greater = needs.get(&key).is_none_or(|known| *known < need);
    if is_greater {
        needs.insert(key, need);
    }
    is_greater
}

/// Whether the planner drops the outputs of this query under EXISTS, as `simplify_EXISTS_query` does.
fn is_simple(query: &pg_sys::Query) -> bool {
    let clauses = [query.havingQual, query.limitOffset, query.limitCount];
    !(query.hasAggs || query.hasWindowFuncs || query.hasTargetSRFs)
        && query.groupingSets.is_null()
        && clauses.iter().all(|clause| clause.is_null())
}

/// Whether it has a set operation other than UNION ALL.
unsafe fn compares_rows(query: &pg_sys::Query) -> bool {
    // SAFETY: the tag is checked, and the arms are nodes.
    unsafe {
        let mut left = Vec::from_iter(Node::new(query.setOperations));
        while let Some(node) = left.pop() {
            match cast!(node, SetOperationStmt, T_SetOperationStmt) {
                Some(it) if it.op != pg_sys::SetOperation::SETOP_UNION || !it.all => return true,
                Some(it) => left.extend(
                    [it.larg, it.rarg]
                        .into_iter()
                        .filter_map(|arm| Node::new(arm)),
                ),
                None => {}
            }
        }
    }
    false
}

/// Those of every relation that an expression's subqueries name.
unsafe fn privileges_within(expression: Option<Node<'_>>) -> Vec<*mut Privileges> {
    let (mut found, mut left) = (Vec::new(), Vec::from_iter(expression));
    while let Some(node) = left.pop() {
        // SAFETY: each walker gets the kind of node that it takes.
        unsafe {
            if let Some(query) = cast!(node, Query, T_Query) {
                found.extend(entries(query).filter_map(|(_, it)| privileges_of(query, it)));
            }
            add_children(&mut left, node);
        }
    }
    found
}

#[cfg(any(feature = "pg14", feature = "pg15"))]
pub(super) unsafe fn privileges_of(
    _: &pg_sys::Query,
    entry: &pg_sys::RangeTblEntry,
) -> Option<*mut Privileges> {
    (entry.rtekind == RTEKind::RTE_RELATION).then(|| std::ptr::from_ref(entry).cast_mut())
}

#[cfg(not(any(feature = "pg14", feature = "pg15")))]
pub(super) unsafe fn privileges_of(
    query: &pg_sys::Query,
    entry: &pg_sys::RangeTblEntry,
) -> Option<*mut Privileges> {
    let place = (entry.perminfoindex as usize).checked_sub(1)?;
    // SAFETY: the index counts from one, in a list of pointers.
    Some(unsafe { cells(query.rteperminfos)[place].ptr_value }.cast())
}

/// The set is made anew, since the rewriter may share the old one.
unsafe fn narrow(privileges: &mut Privileges, used: &BTreeSet<i16>) {
    // SAFETY: null or a set of columns, whose numbers are offset so that none is negative.
    unsafe {
        let listed = Columns::of(privileges.selectedCols);
        let is_listed = |number: &&i16| listed.contains(**number);
        if !used.contains(&WHOLE_ROW) {
            privileges.selectedCols = used.iter().filter(is_listed).fold(null_mut(), |set, &it| {
                let member = i32::from(it) - pg_sys::FirstLowInvalidHeapAttributeNumber;
                pg_sys::bms_add_member(set, member)
            });
        }
    }
}

pub(super) fn is_view(entry: &pg_sys::RangeTblEntry) -> bool {
    entry.rtekind == RTEKind::RTE_RELATION && entry.relkind as u8 == pg_sys::RELKIND_VIEW
}

/// Each with its place, which counts from one.
pub(super) unsafe fn entries(
    query: &pg_sys::Query,
) -> impl Iterator<Item = (usize, &pg_sys::RangeTblEntry)> {
    // SAFETY: the list holds entries.
    (1..).zip(unsafe { nodes(query.rtable).map(|entry| &*entry.pointer()) })
}

/// A write has none: all that it sets or returns is used.
unsafe fn outputs(query: &pg_sys::Query) -> impl Iterator<Item = &pg_sys::TargetEntry> {
    let list = match query.commandType {
        CmdType::CMD_SELECT => query.targetList,
        _ => null_mut(),
    };
    // SAFETY: the list holds target entries.
    unsafe { nodes(list).map(|output| &*output.pointer()) }
}
