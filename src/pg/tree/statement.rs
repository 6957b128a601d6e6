//! Statements as the server's grammar reads them, before any name is looked up.

use std::ffi::CString;

use pgrx::pg_sys::{self, NodeTag, ObjectType, TransactionStmtKind};

use super::{Node, cast, nodes, optional};
use crate::error::Result;
use crate::pg::{c_string, owned, report};

/// A parsed text. Its trees lie in the memory context of the call that parsed it.
pub struct Script {
    pub(super) text: CString,
    statements: *mut pg_sys::List,
}

impl Script {
    /// Fails with the parser's own message. Parsing is inert: it takes no lock and runs nothing.
    pub fn parse(text: &str) -> Result<Self> {
        let text = c_string(text);
        let statements = report::catch(|| {
            // SAFETY: the parser copies the text, and holds nothing that an abort must release.
            Ok(unsafe {
                pg_sys::raw_parser(text.as_ptr(), pg_sys::RawParseMode::RAW_PARSE_DEFAULT)
            })
        })?;
        Ok(Self { text, statements })
    }

    /// A text whose statements the server already has.
    ///
    /// # Safety
    /// `text` is null or a string.
    pub(in crate::pg) unsafe fn already_parsed(text: *const std::ffi::c_char) -> Self {
        // SAFETY: the caller's promise.
        let text = unsafe {
            text.as_ref()
                .map_or(c"", |text| std::ffi::CStr::from_ptr(text))
        };
        Self {
            text: text.to_owned(),
            statements: std::ptr::null_mut(),
        }
    }

    pub fn statements(&self) -> impl Iterator<Item = Statement<'_>> {
        // SAFETY: the parser returns a list of `RawStmt`.
        unsafe {
            nodes(self.statements)
                .filter_map(|raw| Node::new(cast!(raw, RawStmt, T_RawStmt)?.stmt))
                .map(Statement)
        }
    }
}

#[derive(Clone, Copy)]
pub struct Statement<'a>(pub(super) Node<'a>);

/// A relation as it is written.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Name {
    pub schema: Option<String>,
    pub name: String,
    /// False after `ONLY`.
    pub with_children: bool,
    pub is_temporary: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Endpoint {
    Client,
    File,
    Program,
}

/// What a statement's command tag does not tell.
pub enum Shape<'a> {
    /// SELECT, INSERT, UPDATE, DELETE or MERGE.
    Query {
        into: Option<Name>,
    },
    Explain {
        inner: Statement<'a>,
        runs: bool,
    },
    Declare(Statement<'a>),
    Prepare {
        name: String,
        inner: Statement<'a>,
    },
    Execute {
        name: String,
    },
    Copy {
        table: Option<Name>,
        columns: Vec<String>,
        query: Option<Statement<'a>>,
        is_from: bool,
        endpoint: Endpoint,
    },
    Transaction {
        is_two_phase: bool,
        allows_writes: bool,
    },
    /// `None` is RESET ALL.
    Set {
        name: Option<String>,
    },
    Utility {
        targets: Vec<Name>,
        created: Option<Name>,
        query: Option<Statement<'a>>,
        truncates_dependents: bool,
    },
}

impl<'a> Statement<'a> {
    /// # Safety
    /// `node` is null or a statement that lasts for `'a`.
    pub(in crate::pg) unsafe fn new(node: *mut pg_sys::Node) -> Option<Self> {
        // SAFETY: the caller's promise. An analysed query is no longer a statement of the grammar.
        unsafe { Node::new(node) }
            .filter(|node| node.tag() != NodeTag::T_Query)
            .map(Self)
    }

    pub(in crate::pg) fn node(self) -> *mut pg_sys::Node {
        self.0.pointer()
    }

    /// Such as `ALTER TABLE`. The server has one for every kind of statement that it has.
    pub fn tag(self) -> String {
        // SAFETY: returns a constant string for any node.
        unsafe {
            owned(pg_sys::GetCommandTagName(pg_sys::CreateCommandTag(
                self.0.pointer(),
            )))
        }
    }

    pub fn shape(self) -> Shape<'a> {
        let node = self.0;
        // SAFETY: each cast is to the struct of its tag, whose pointers are null or into the tree.
        unsafe {
            let inner = |query| Self::new(query).unwrap_or(self);
            match node.tag() {
                NodeTag::T_SelectStmt => Shape::Query {
                    into: select_into(node),
                },
                NodeTag::T_InsertStmt | NodeTag::T_UpdateStmt | NodeTag::T_DeleteStmt => {
                    Shape::Query { into: None }
                }
                #[cfg(not(feature = "pg14"))]
                NodeTag::T_MergeStmt => Shape::Query { into: None },
                NodeTag::T_ExplainStmt => {
                    let explain = &*node.pointer::<pg_sys::ExplainStmt>();
                    Shape::Explain {
                        inner: inner(explain.query),
                        runs: option(explain.options, "analyze") == Some(true),
                    }
                }
                NodeTag::T_DeclareCursorStmt => {
                    Shape::Declare(inner((*node.pointer::<pg_sys::DeclareCursorStmt>()).query))
                }
                NodeTag::T_PrepareStmt => {
                    let prepare = &*node.pointer::<pg_sys::PrepareStmt>();
                    Shape::Prepare {
                        name: owned(prepare.name),
                        inner: inner(prepare.query),
                    }
                }
                NodeTag::T_ExecuteStmt => Shape::Execute {
                    name: owned((*node.pointer::<pg_sys::ExecuteStmt>()).name),
                },
                NodeTag::T_CopyStmt => copy(&*node.pointer()),
                NodeTag::T_TransactionStmt => transaction(&*node.pointer()),
                NodeTag::T_VariableSetStmt => Shape::Set {
                    name: optional((*node.pointer::<pg_sys::VariableSetStmt>()).name),
                },
                _ => utility(node),
            }
        }
    }
}

impl Name {
    /// # Safety
    /// `range` is null or a node.
    pub(super) unsafe fn of<T>(range: *mut T) -> Option<Self> {
        // SAFETY: the caller's promise; the tag is checked.
        unsafe {
            let range = cast!(Node::new(range)?, RangeVar, T_RangeVar)?;
            Some(Self {
                schema: optional(range.schemaname),
                name: owned(range.relname),
                with_children: range.inh,
                is_temporary: range.relpersistence as u8 == pg_sys::RELPERSISTENCE_TEMP,
            })
        }
    }

    /// The relation that an object is, or is a part of, as DROP and COMMENT name them.
    ///
    /// # Safety
    /// `object` is the node that the grammar makes for that type of object.
    unsafe fn of_object(kind: ObjectType::Type, object: Node<'_>) -> Option<Self> {
        use ObjectType::*;
        let own_parts = match kind {
            OBJECT_TABLE | OBJECT_VIEW | OBJECT_MATVIEW | OBJECT_FOREIGN_TABLE
            | OBJECT_SEQUENCE | OBJECT_INDEX => 0,
            OBJECT_COLUMN | OBJECT_TRIGGER | OBJECT_RULE | OBJECT_POLICY | OBJECT_TABCONSTRAINT => {
                1
            }
            _ => return None,
        };
        // SAFETY: for these types it is a list of strings.
        let mut parts = unsafe { nodes(object.pointer()) }
            .rev()
            .skip(own_parts)
            .filter_map(Node::text);
        Some(Self {
            name: parts.next()?,
            schema: parts.next(),
            with_children: true,
            is_temporary: false,
        })
    }
}

/// The last value given for a boolean option. One that is no boolean counts as true.
///
/// # Safety
/// `options` is a list of `DefElem`.
unsafe fn option(options: *mut pg_sys::List, name: &str) -> Option<bool> {
    // SAFETY: the caller's promise. Reading a value holds nothing that an abort must release.
    unsafe {
        let last = nodes(options).rfind(|node| {
            cast!(node, DefElem, T_DefElem).is_some_and(|option| owned(option.defname) == name)
        })?;
        Some(report::catch(|| Ok(pg_sys::defGetBoolean(last.pointer()))).unwrap_or(true))
    }
}

/// # Safety
/// `select` is a `SelectStmt`.
unsafe fn select_into(select: Node<'_>) -> Option<Name> {
    // SAFETY: the arms of a set operation are `SelectStmt` too, and INTO is on the leftmost.
    unsafe {
        let leftmost =
            std::iter::successors(Some(&*select.pointer::<pg_sys::SelectStmt>()), |select| {
                select.larg.as_ref()
            })
            .last()?;
        Name::of(leftmost.intoClause.as_ref()?.rel)
    }
}

/// # Safety
/// `copy` is from the parser.
unsafe fn copy<'a>(copy: &pg_sys::CopyStmt) -> Shape<'a> {
    let endpoint = match (copy.filename.is_null(), copy.is_program) {
        (_, true) => Endpoint::Program,
        (true, false) => Endpoint::Client,
        (false, false) => Endpoint::File,
    };
    // SAFETY: the caller's promise.
    unsafe {
        let columns = nodes(copy.attlist).filter_map(Node::text).collect();
        Shape::Copy {
            table: Name::of(copy.relation),
            columns,
            query: Statement::new(copy.query),
            is_from: copy.is_from,
            endpoint,
        }
    }
}

/// # Safety
/// `statement` is from the parser.
unsafe fn transaction<'a>(statement: &pg_sys::TransactionStmt) -> Shape<'a> {
    use TransactionStmtKind::*;
    // SAFETY: the options are `DefElem`, and this one's value is an integer constant.
    let allows_writes = unsafe {
        nodes(statement.options)
            .filter_map(|node| cast!(node, DefElem, T_DefElem))
            .any(|mode| {
                let is_zero = |value: &pg_sys::A_Const| {
                    #[cfg(feature = "pg14")]
                    return value.val.val.ival == 0;
                    #[cfg(not(feature = "pg14"))]
                    return value.val.ival.ival == 0;
                };
                owned(mode.defname) == "transaction_read_only" && is_zero(&*mode.arg.cast())
            })
    };
    Shape::Transaction {
        is_two_phase: matches!(
            statement.kind,
            TRANS_STMT_PREPARE | TRANS_STMT_COMMIT_PREPARED | TRANS_STMT_ROLLBACK_PREPARED
        ),
        allows_writes,
    }
}

/// The relations that a utility statement names. Any other kind has none.
///
/// # Safety
/// `node` is a statement.
unsafe fn utility(node: Node<'_>) -> Shape<'_> {
    let (mut targets, mut created, mut query, mut truncates_dependents) =
        (Vec::new(), None, None, false);
    macro_rules! this {
        ($type:ident) => {
            (*node.pointer::<pg_sys::$type>())
        };
    }
    // SAFETY: each arm reads the struct of its tag, and `Name::of` checks the tag of what it gets.
    unsafe {
        let names = |list| nodes(list).filter_map(|item| Name::of(item.pointer::<pg_sys::Node>()));
        match node.tag() {
            NodeTag::T_AlterTableStmt => {
                targets.extend(Name::of(this!(AlterTableStmt).relation));
                let definitions = nodes(this!(AlterTableStmt).cmds)
                    .filter_map(|step| Node::new(cast!(step, AlterTableCmd, T_AlterTableCmd)?.def));
                // INHERIT and ATTACH PARTITION open one table's rows to another.
                targets.extend(definitions.filter_map(|other| {
                    Name::of(
                        cast!(other, PartitionCmd, T_PartitionCmd)
                            .map_or(other.pointer(), |partition| partition.name),
                    )
                }));
            }
            NodeTag::T_AlterObjectDependsStmt => {
                targets.extend(Name::of(this!(AlterObjectDependsStmt).relation))
            }
            NodeTag::T_AlterObjectSchemaStmt => {
                targets.extend(Name::of(this!(AlterObjectSchemaStmt).relation))
            }
            NodeTag::T_AlterPolicyStmt => targets.extend(Name::of(this!(AlterPolicyStmt).table)),
            NodeTag::T_AlterSeqStmt => targets.extend(Name::of(this!(AlterSeqStmt).sequence)),
            NodeTag::T_ClusterStmt => targets.extend(Name::of(this!(ClusterStmt).relation)),
            NodeTag::T_CreatePolicyStmt => targets.extend(Name::of(this!(CreatePolicyStmt).table)),
            NodeTag::T_CreateTrigStmt => targets.extend(Name::of(this!(CreateTrigStmt).relation)),
            NodeTag::T_IndexStmt => targets.extend(Name::of(this!(IndexStmt).relation)),
            NodeTag::T_RefreshMatViewStmt => {
                targets.extend(Name::of(this!(RefreshMatViewStmt).relation))
            }
            NodeTag::T_ReindexStmt => targets.extend(Name::of(this!(ReindexStmt).relation)),
            NodeTag::T_RenameStmt => targets.extend(Name::of(this!(RenameStmt).relation)),
            NodeTag::T_RuleStmt => targets.extend(Name::of(this!(RuleStmt).relation)),
            NodeTag::T_CreateStatsStmt => targets.extend(names(this!(CreateStatsStmt).relations)),
            NodeTag::T_GrantStmt => targets.extend(names(this!(GrantStmt).objects)),
            NodeTag::T_LockStmt => targets.extend(names(this!(LockStmt).relations)),
            NodeTag::T_TruncateStmt => {
                targets.extend(names(this!(TruncateStmt).relations));
                truncates_dependents =
                    this!(TruncateStmt).behavior == pg_sys::DropBehavior::DROP_CASCADE;
            }
            NodeTag::T_VacuumStmt => {
                targets.extend(nodes(this!(VacuumStmt).rels).filter_map(|item| {
                    Name::of(cast!(item, VacuumRelation, T_VacuumRelation)?.relation)
                }));
            }
            NodeTag::T_DropStmt => {
                targets.extend(
                    nodes(this!(DropStmt).objects)
                        .filter_map(|object| Name::of_object(this!(DropStmt).removeType, object)),
                );
            }
            NodeTag::T_CommentStmt => {
                targets.extend(
                    Node::new(this!(CommentStmt).object)
                        .and_then(|object| Name::of_object(this!(CommentStmt).objtype, object)),
                );
            }
            NodeTag::T_SecLabelStmt => {
                targets.extend(
                    Node::new(this!(SecLabelStmt).object)
                        .and_then(|object| Name::of_object(this!(SecLabelStmt).objtype, object)),
                );
            }
            // The second struct starts with the first.
            NodeTag::T_CreateStmt | NodeTag::T_CreateForeignTableStmt => {
                created = Name::of(this!(CreateStmt).relation);
                targets.extend(names(this!(CreateStmt).inhRelations).map(|parent| Name {
                    with_children: false,
                    ..parent
                }));
            }
            NodeTag::T_CreateSeqStmt => created = Name::of(this!(CreateSeqStmt).sequence),
            NodeTag::T_CreateTableAsStmt => {
                created = Name::of((*this!(CreateTableAsStmt).into).rel);
                query = Statement::new(this!(CreateTableAsStmt).query);
            }
            NodeTag::T_ViewStmt => {
                created = Name::of(this!(ViewStmt).view);
                query = Statement::new(this!(ViewStmt).query);
            }
            _ => {}
        }
    }
    Shape::Utility {
        targets,
        created,
        query,
        truncates_dependents,
    }
}
