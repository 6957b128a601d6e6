//! What a query mentions, as far as its syntax alone can tell.

use std::collections::{BTreeSet, HashMap};

use pgrx::pg_sys::{self, NodeTag};

use super::{Action, Name, Node, Statement, cast, children, nodes, optional};
use crate::pg::{owned, process};

#[derive(Default)]
pub struct Mentions {
    /// Besides reading.
    pub actions: BTreeSet<Action>,
    pub relations: BTreeSet<(Action, Name)>,
    /// Each name as its parts.
    pub functions: BTreeSet<Vec<String>>,
    pub operators: BTreeSet<Vec<String>>,
    /// The `f` of `t.f`: a column, or a function of the row.
    pub fields: BTreeSet<String>,
    /// The targets of casts.
    pub types: BTreeSet<Vec<String>>,
    /// The columns that a SET gives a value, of whichever table.
    pub assigned: BTreeSet<String>,
}

/// The names of one WITH clause, each with its position, and what was in sight outside it.
struct With {
    names: HashMap<String, usize>,
    outer: Sight,
}

/// The innermost WITH clause in sight, and how many of its names are.
type Sight = Option<(usize, usize)>;

#[derive(Default)]
struct Walk<'a> {
    found: Mentions,
    clauses: Vec<With>,
    left: Vec<(Node<'a>, Sight)>,
}

impl Statement<'_> {
    /// Of a query, or of the arguments of EXECUTE.
    pub fn mentions(self) -> Mentions {
        let mut walk = Walk::default();
        // SAFETY: the tag is checked, and the list is a node of the same tree.
        let start = unsafe {
            cast!(self.0, ExecuteStmt, T_ExecuteStmt)
                .map_or(Some(self.0), |execute| Node::new(execute.params))
        };
        walk.left.extend(start.map(|node| (node, None)));
        let mut below = Vec::new();
        while let Some((node, sight)) = walk.left.pop() {
            process::check_for_interrupts();
            // SAFETY: every node comes from the parser's tree.
            let Some((sight, target)) = (unsafe { walk.visit(node, sight) }) else {
                continue;
            };
            // SAFETY: likewise.
            children(&mut below, |visit, context| unsafe {
                pg_sys::raw_expression_tree_walker(node.pointer(), visit, context)
            });
            let rest = below.drain(..).filter(|child| child.pointer() != target);
            walk.left.extend(rest.map(|child| (child, sight)));
        }
        walk.found
    }
}

impl<'a> Walk<'a> {
    /// Notes what the node itself says. Returns what its children see, and the one among them
    /// that it has already noted as its target; or `None` if they are of no interest.
    ///
    /// # Safety
    /// `node` is from the parser.
    unsafe fn visit(
        &mut self,
        node: Node<'a>,
        sight: Sight,
    ) -> Option<(Sight, *mut pg_sys::RangeVar)> {
        let mut target = std::ptr::null_mut();
        let mut with = std::ptr::null_mut();
        let mut actions = Vec::new();
        // SAFETY: each arm reads the struct of its tag.
        unsafe {
            let parts = |list| nodes(list).filter_map(Node::text).collect::<Vec<_>>();
            match node.tag() {
                NodeTag::T_SelectStmt => with = (*node.pointer::<pg_sys::SelectStmt>()).withClause,
                NodeTag::T_InsertStmt => {
                    let insert = &*node.pointer::<pg_sys::InsertStmt>();
                    (target, with) = (insert.relation, insert.withClause);
                    let on_conflict = insert.onConflictClause.as_ref().map(|clause| clause.action);
                    if let Some(clause) = insert.onConflictClause.as_ref() {
                        self.assign(clause.targetList);
                    }
                    actions.push(Action::Insert);
                    actions.extend(
                        (on_conflict == Some(pg_sys::OnConflictAction::ONCONFLICT_UPDATE))
                            .then_some(Action::Update),
                    );
                }
                NodeTag::T_UpdateStmt => {
                    let update = &*node.pointer::<pg_sys::UpdateStmt>();
                    self.assign(update.targetList);
                    (target, with, actions) =
                        (update.relation, update.withClause, vec![Action::Update]);
                }
                NodeTag::T_DeleteStmt => {
                    let delete = &*node.pointer::<pg_sys::DeleteStmt>();
                    (target, with, actions) =
                        (delete.relation, delete.withClause, vec![Action::Delete]);
                }
                #[cfg(not(feature = "pg14"))]
                NodeTag::T_MergeStmt => {
                    let merge = &*node.pointer::<pg_sys::MergeStmt>();
                    (target, with, actions) =
                        (merge.relation, merge.withClause, vec![Action::Merge]);
                    let clauses = nodes(merge.mergeWhenClauses)
                        .filter_map(|when| cast!(when, MergeWhenClause, T_MergeWhenClause));
                    for when in clauses {
                        actions.extend(Action::of_write(when.commandType));
                        if when.commandType == pg_sys::CmdType::CMD_UPDATE {
                            self.assign(when.targetList);
                        }
                    }
                }
                NodeTag::T_RangeVar => {
                    let name = Name::of(node.pointer::<pg_sys::Node>())
                        .filter(|name| !self.is_with_query(name, sight));
                    self.found
                        .relations
                        .extend(name.map(|name| (Action::Select, name)));
                }
                NodeTag::T_FuncCall => {
                    _ = self
                        .found
                        .functions
                        .insert(parts((*node.pointer::<pg_sys::FuncCall>()).funcname))
                }
                NodeTag::T_A_Expr => {
                    let expression = &*node.pointer::<pg_sys::A_Expr>();
                    // From BETWEEN on, the name is a keyword.
                    if expression.kind < pg_sys::A_Expr_Kind::AEXPR_BETWEEN {
                        self.found.operators.insert(parts(expression.name));
                    }
                }
                NodeTag::T_SubLink => {
                    let link = &*node.pointer::<pg_sys::SubLink>();
                    let mut operator = parts(link.operName);
                    // IN has no operator of its own.
                    if operator.is_empty() && link.subLinkType == pg_sys::SubLinkType::ANY_SUBLINK {
                        operator.push("=".into());
                    }
                    self.found
                        .operators
                        .extend((!operator.is_empty()).then_some(operator));
                }
                // In `(x).f`, nothing says that f is a field.
                NodeTag::T_A_Indirection => {
                    let selected = parts((*node.pointer::<pg_sys::A_Indirection>()).indirection);
                    self.found
                        .functions
                        .extend(selected.into_iter().map(|name| vec![name]));
                }
                NodeTag::T_ColumnRef => {
                    let fields = nodes((*node.pointer::<pg_sys::ColumnRef>()).fields);
                    self.found
                        .fields
                        .extend(fields.skip(1).last().and_then(Node::text));
                }
                NodeTag::T_TypeName => {
                    _ = self
                        .found
                        .types
                        .insert(parts((*node.pointer::<pg_sys::TypeName>()).names))
                }
                NodeTag::T_LockingClause => {
                    self.found.actions.insert(Action::Lock);
                    return None;
                }
                NodeTag::T_WithClause | NodeTag::T_IntoClause => return None,
                _ => {}
            }
            self.found.actions.extend(actions.first());
            if let Some(name) = Name::of(target) {
                // Whether a write also reads its target takes the column names to tell.
                let all = actions.into_iter().chain([Action::Select]);
                self.found
                    .relations
                    .extend(all.map(|action| (action, name.clone())));
            }
            Some((
                with.as_ref().map_or(sight, |with| self.enter(with, sight)),
                target,
            ))
        }
    }

    /// # Safety
    /// `targets` is null or a list from the parser.
    unsafe fn assign(&mut self, targets: *mut pg_sys::List) {
        // SAFETY: the tag is checked, and a target's name is null or a string.
        unsafe {
            let names = nodes(targets)
                .filter_map(|node| optional(cast!(node, ResTarget, T_ResTarget)?.name));
            self.found.assigned.extend(names);
        }
    }

    /// # Safety
    /// `with` is from the parser.
    unsafe fn enter(&mut self, with: &'a pg_sys::WithClause, outer: Sight) -> Sight {
        let (clause, mut names) = (self.clauses.len(), HashMap::new());
        // SAFETY: the list holds `CommonTableExpr`.
        unsafe {
            for (position, query) in nodes(with.ctes)
                .filter_map(|node| cast!(node, CommonTableExpr, T_CommonTableExpr))
                .enumerate()
            {
                names.entry(owned(query.ctename)).or_insert(position);
                // Without RECURSIVE, a query's own name still means the table.
                let visible = if with.recursive { usize::MAX } else { position };
                self.left
                    .extend(Node::new(query.ctequery).map(|body| (body, Some((clause, visible)))));
            }
        }
        self.clauses.push(With { names, outer });
        Some((clause, usize::MAX))
    }

    fn is_with_query(&self, name: &Name, sight: Sight) -> bool {
        let mut in_sight = std::iter::successors(sight, |&(clause, _)| self.clauses[clause].outer);
        name.schema.is_none()
            && in_sight.any(|(clause, visible)| {
                self.clauses[clause]
                    .names
                    .get(&name.name)
                    .is_some_and(|&position| position < visible)
            })
    }
}
