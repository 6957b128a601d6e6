//! What a query touches once its names are resolved and its views and rules are applied.

use std::collections::BTreeSet;
use std::ffi::c_void;
use std::ptr::null_mut;

use pgrx::pg_sys::ffi::pg_guard_ffi_boundary;
use pgrx::pg_sys::{self, CmdType, NodeTag, Oid};

use super::domains::{domain_checks, types_made, types_within};
use super::unused_columns::forget_unused_columns;
use super::{Access, Action, Columns, Node, Script, Statement, cast, children, nodes, set_config};
use crate::pg::catalog::{Function, Relation};
use crate::pg::{c_string, process, with_scratch_memory};

unsafe extern "C-unwind" {
    #[cfg_attr(feature = "pg14", link_name = "parse_variable_parameters")]
    #[cfg_attr(not(feature = "pg14"), link_name = "setup_parse_variable_parameters")]
    fn infer_parameters(state: *mut pg_sys::ParseState, types: *mut *mut Oid, count: *mut i32);
}

/// What the server checks before a query may use one relation.
#[cfg(any(feature = "pg14", feature = "pg15"))]
pub(in crate::pg) type Privileges = pg_sys::RangeTblEntry;
#[cfg(not(any(feature = "pg14", feature = "pg15")))]
pub(in crate::pg) type Privileges = pg_sys::RTEPermissionInfo;

#[derive(Default)]
pub struct Usage {
    /// Of the query and those within it, besides reading.
    pub actions: BTreeSet<Action>,
    pub accesses: BTreeSet<Access>,
    pub functions: BTreeSet<Function>,
    /// The sequences that those functions are given, or may be.
    pub sequences: BTreeSet<Relation>,
    /// What `set_config` is known to set. It is among the functions only for its other calls.
    pub settings: BTreeSet<String>,
    /// A rule has added a NOTIFY.
    pub notifies: bool,
}

/// A query after analysis and rewriting. It lies in the memory context in which it was made.
pub struct Analyzed {
    pub usage: Usage,
    pub(super) queries: *mut pg_sys::List,
}

impl Statement<'_> {
    /// The types of `$1`, `$2` and so on. One that nothing in the statement gives a type is text.
    pub(in crate::pg) fn parameter_types(self, script: &Script) -> Vec<Oid> {
        let known = |inferred| match inferred {
            pg_sys::InvalidOid | pg_sys::UNKNOWNOID => pg_sys::TEXTOID,
            known => known,
        };
        self.transform(script).1.into_iter().map(known).collect()
    }

    /// The query and its parameters' types. This is `parse_analyze_varparams`, less the hook by which
    /// pg_stat_statements would keep the text.
    fn transform(self, script: &Script) -> (*mut pg_sys::Query, Vec<Oid>) {
        // SAFETY: analysis scribbles on its input, so the statement is copied. It leaves `count`
        // types in the array.
        unsafe {
            let mut raw = pg_sys::RawStmt {
                type_: NodeTag::T_RawStmt,
                stmt: pg_sys::copyObjectImpl(self.0.pointer()).cast(),
                stmt_location: 0,
                stmt_len: 0,
            };
            let (mut types, mut count) = (null_mut(), 0);
            let state = pg_sys::make_parsestate(null_mut());
            (*state).p_sourcetext = script.text.as_ptr();
            pg_guard_ffi_boundary(|| infer_parameters(state, &mut types, &mut count));
            let query = pg_sys::transformTopLevelStmt(state, &mut raw);
            pg_sys::free_parsestate(state);
            (
                query,
                (0..count as usize).map(|it| *types.add(it)).collect(),
            )
        }
    }

    /// Takes locks and may run domain checks, so it belongs in a [`sandbox`](crate::pg::sandbox).
    pub fn analyze(self, script: &Script) -> Analyzed {
        let (mut query, _) = self.transform(script);
        // SAFETY: rewriting scribbles on the query, so that is read first.
        unsafe {
            if let Some(select_into) = Node::new((*query).utilityStmt) {
                let create = cast!(select_into, CreateTableAsStmt, T_CreateTableAsStmt);
                query = create.expect("a query analyses to a query").query.cast();
            }
            let is_write = (*query).commandType != CmdType::CMD_SELECT || (*query).hasModifyingCTE;
            let as_written = is_write.then(|| Usage::of(query));
            let queries = pg_sys::QueryRewrite(query);
            for query in nodes(queries) {
                forget_unused_columns(query.pointer(), &Columns::All, |_| true);
            }
            let mut usage = Usage::of(queries);
            if let Some(mut as_written) = as_written {
                usage.forget_column_defaults();
                usage.functions.append(&mut as_written.functions);
                usage.settings.append(&mut as_written.settings);
                // A rule may have replaced the write, which a policy on its target still covers.
                usage.actions.append(&mut as_written.actions);
                usage.accesses.extend(
                    as_written
                        .accesses
                        .into_iter()
                        .filter(|access| access.action.is_write()),
                );
            }
            Analyzed { usage, queries }
        }
    }
}

impl Usage {
    /// What the query of a view or a materialized view names itself, to give these of its columns.
    pub fn of_definition(view: Relation, columns: &[String]) -> Self {
        // SAFETY: null or a new list of analysed queries. A name that is no column has number 0,
        // which stands for them all.
        with_scratch_memory(|| unsafe {
            let number = |name: &String| pg_sys::get_attnum(view.oid(), c_string(name).as_ptr());
            let (queries, outputs) = (view.definition(), columns.iter().map(number).collect());
            let outputs = Columns::Numbered(outputs);
            for query in nodes(queries) {
                forget_unused_columns(query.pointer(), &outputs, |_| true);
            }
            Self::of(queries)
        })
    }

    /// # Safety
    /// `root` is null, or an analysed query or expression, or a list of them.
    unsafe fn of<T>(root: *mut T) -> Self {
        let mut usage = Self::default();
        let mut opened = BTreeSet::new();
        let mut may_use_any_sequence = false;
        // SAFETY: each cast is to the struct of its tag, and each walker gets the kind of node
        // that it takes.
        unsafe {
            let mut left = Vec::from_iter(Node::new(root));
            while let Some(node) = left.pop() {
                if matches!(
                    node.tag(),
                    NodeTag::T_Var | NodeTag::T_Const | NodeTag::T_RangeTblRef
                ) {
                    continue;
                }
                process::check_for_interrupts();
                if let Some(query) = cast!(node, Query, T_Query) {
                    usage.add_query(query);
                    children(&mut left, |visit, context| {
                        pg_sys::query_tree_walker(node.pointer(), visit, context, 0)
                    });
                    continue;
                }
                match set_config::constant_name(node) {
                    Some(name) => _ = usage.settings.insert(name),
                    None => usage.add_functions(node),
                }
                if let Some(call) = cast!(node, FuncExpr, T_FuncExpr)
                    && Function::new(call.funcid).takes_sequence()
                {
                    let first = nodes(call.args).next();
                    match first.and_then(|argument| cast!(argument, Const, T_Const)) {
                        Some(name) => {
                            let oid = Oid::from(name.constvalue.value() as u32);
                            usage.sequences.insert(Relation::new(oid));
                        }
                        None => may_use_any_sequence = true,
                    }
                }
                // Code that the node runs, but that is not in the tree.
                if let Some(call) = cast!(node, FuncExpr, T_FuncExpr)
                    && let given = nodes(call.args).count()
                    && opened.insert((u32::from(call.funcid), given))
                {
                    left.extend(Node::new(
                        Function::new(call.funcid).argument_defaults(given),
                    ));
                }
                let mut types = types_made(node);
                while let Some(made) = types.pop() {
                    if u32::from(made) >= pg_sys::FirstNormalObjectId
                        && opened.insert((made.into(), usize::MAX))
                    {
                        left.extend(domain_checks(made));
                        types.extend(types_within(made));
                    }
                }
                children(&mut left, |visit, context| {
                    pg_sys::expression_tree_walker(node.pointer(), visit, context)
                });
            }
        }
        if may_use_any_sequence {
            usage.sequences.extend(Relation::usable_sequences());
        }
        usage
    }

    /// # Safety
    /// `node` is an analysed expression.
    unsafe fn add_functions(&mut self, node: Node<'_>) {
        unsafe extern "C-unwind" fn add(function: Oid, functions: *mut c_void) -> bool {
            // SAFETY: the context is the set passed below.
            unsafe { (*functions.cast::<BTreeSet<Function>>()).insert(Function::new(function)) };
            false
        }
        // SAFETY: the caller's promise; the casts are to the structs of their tags.
        unsafe {
            pg_sys::check_functions_in_node(
                node.pointer(),
                Some(add),
                (&raw mut self.functions).cast(),
            );
            let aggregate = cast!(node, Aggref, T_Aggref).map(|call| call.aggfnoid);
            let aggregate = aggregate
                .or_else(|| cast!(node, WindowFunc, T_WindowFunc).map(|call| call.winfnoid));
            // An aggregate is always labelled immutable, whatever it is made of.
            self.functions.extend(
                aggregate
                    .into_iter()
                    .flat_map(|oid| Function::new(oid).aggregate_parts()),
            );
        }
    }

    /// # Safety
    /// `query` is analysed.
    unsafe fn add_query(&mut self, query: &pg_sys::Query) {
        self.notifies |= query.commandType == CmdType::CMD_UTILITY;
        self.actions.extend(Action::of_write(query.commandType));
        self.actions
            .extend((!query.rowMarks.is_null()).then_some(Action::Lock));
        // SAFETY: the caller's promise.
        unsafe {
            #[cfg(any(feature = "pg14", feature = "pg15"))]
            self.add_privileges(query.rtable);
            #[cfg(not(any(feature = "pg14", feature = "pg15")))]
            self.add_privileges(query.rteperminfos);
            if Action::of_write(query.commandType) == Some(Action::Merge) {
                let target = super::plan::relation_at(query.rtable, query.resultRelation as u32);
                self.accesses
                    .insert(Access::new(Action::Merge, target, Columns::NONE));
            }
        }
    }

    /// # Safety
    /// `list` is a range table up to PostgreSQL 15, and a list of `RTEPermissionInfo` after.
    pub(super) unsafe fn add_privileges(&mut self, list: *mut pg_sys::List) {
        // SAFETY: the caller's promise.
        for needs in unsafe { nodes(list).map(|node| &*node.pointer::<Privileges>()) } {
            let has = |privilege| needs.requiredPerms & pg_sys::AclMode::from(privilege) != 0;
            let update = if needs.updatedCols.is_null() {
                Action::Lock
            } else {
                Action::Update
            };
            for (privilege, action, columns) in [
                (pg_sys::ACL_SELECT, Action::Select, needs.selectedCols),
                (pg_sys::ACL_INSERT, Action::Insert, needs.insertedCols),
                (pg_sys::ACL_UPDATE, update, needs.updatedCols),
                (pg_sys::ACL_DELETE, Action::Delete, null_mut()),
            ] {
                if has(privilege) {
                    // SAFETY: null, or a set of the same tree.
                    self.accesses
                        .insert(unsafe { access_of(needs, action, columns) });
                }
            }
        }
    }

    /// The table's owner chose these, so they are part of any write to it.
    pub(super) fn forget_column_defaults(&mut self) {
        if self.functions.is_empty() {
            return;
        }
        let written = self
            .accesses
            .iter()
            .filter(|access| matches!(access.action, Action::Insert | Action::Update));
        for relation in written.map(|access| access.relation) {
            // SAFETY: a list of analysed expressions.
            let defaults = unsafe { Self::of(relation.column_defaults()) };
            self.functions
                .retain(|function| !defaults.functions.contains(function));
        }
    }
}

/// # Safety
/// `columns` is as [`Columns::of`] takes them.
pub(in crate::pg) unsafe fn access_of(
    needs: &Privileges,
    action: Action,
    columns: *mut pg_sys::Bitmapset,
) -> Access {
    let relation = Relation::new(needs.relid);
    let inserts = needs.requiredPerms & pg_sys::AclMode::from(pg_sys::ACL_INSERT) != 0;
    Access {
        action,
        relation,
        // SAFETY: the caller's promise.
        columns: unsafe { Columns::of(columns) },
        with_children: needs.inh || inserts && relation.is_partitioned(),
        on_behalf_of: (needs.checkAsUser != pg_sys::InvalidOid).then(|| needs.checkAsUser.into()),
    }
}

impl Columns {
    /// # Safety
    /// `set` is null, or a set of column numbers offset as privileges have them.
    pub(in crate::pg) unsafe fn of(set: *mut pg_sys::Bitmapset) -> Self {
        let next = |&member: &i32| {
            // SAFETY: the caller's promise.

            Some(unsafe { pg_sys::bms_next_member(set, member) }).filter(|&next| next >= 0)
        };
        let members = std::iter::successors(next(&-1), next);
        let numbers: Vec<_> = members
            .map(|member| (member + pg_sys::FirstLowInvalidHeapAttributeNumber) as i16)
            .collect();
        // Number 0 is a reference to the whole row.
        if numbers.contains(&0) {
            Self::All
        } else {
            Self::Numbered(numbers)
        }
    }
}
