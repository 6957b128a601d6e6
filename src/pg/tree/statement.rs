//! Statements as the server's grammar reads them, before any name is looked up.

use std::ffi::CString;

use pgrx::pg_sys::{self, NodeTag, TransactionStmtKind};

use super::{Name, Node, cast, nodes, option, optional};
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
        let _silence = report::Silence::begin();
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

    /// The first statement's text as the hooks would have it, which is without its semicolon.
    pub fn first_text(&self) -> Option<&str> {
        // SAFETY: the parser returns a list of `RawStmt`.
        let (start, length) = unsafe {
            let raw = cast!(nodes(self.statements).next()?, RawStmt, T_RawStmt)?;
            (
                raw.stmt_location.max(0) as usize,
                raw.stmt_len.max(0) as usize,
            )
        };
        let rest = self.text.to_str().ok()?.get(start..)?;
        Some(
            rest.get(..length)
                .filter(|_| length > 0)
                .unwrap_or(rest)
                .trim(),
        )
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
    Copy(CopyCommand<'a>),
    Transaction {
        is_two_phase: bool,
        /// Of the whole transaction.
        is_rollback: bool,
        allows_writes: bool,
    },
    /// `None` is RESET ALL.
    Set {
        name: Option<String>,
    },
    Utility(Command<'a>),
}

pub struct CopyCommand<'a> {
    pub table: Option<Name>,
    pub columns: Vec<String>,
    pub query: Option<Statement<'a>>,
    pub is_from: bool,
    pub endpoint: Endpoint,
}

pub struct Command<'a> {
    pub targets: Vec<Name>,
    pub created: Option<Name>,
    pub query: Option<Statement<'a>>,
    pub truncates_dependents: bool,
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

    /// Where the server has analysed its query already, a statement stands for its own inner one.
    pub fn is(self, other: Self) -> bool {
        self.node() == other.node()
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
                _ => super::utility::shape(node),
            }
        }
    }
}

impl Statement<'_> {
    /// Whether it puts the role or the session's user back to what it was at the start.
    pub fn resets_role(self) -> bool {
        use pg_sys::VariableSetKind::{VAR_RESET, VAR_SET_DEFAULT};
        // SAFETY: the tag is checked.
        let set = unsafe { cast!(self.0, VariableSetStmt, T_VariableSetStmt) };
        set.is_some_and(|set| [VAR_RESET, VAR_SET_DEFAULT].contains(&set.kind))
            && matches!(self.shape(), Shape::Set { name: Some(name) } if name == "role" || name == "session_authorization")
    }

    /// Whether it is a LOCK in the mode that any SELECT takes, as pg_dump sends.
    pub fn locks_as_a_read(self) -> bool {
        // SAFETY: the tag is checked.
        unsafe { cast!(self.0, LockStmt, T_LockStmt) }
            .is_some_and(|lock| lock.mode == pg_sys::AccessShareLock as i32)
    }

    /// Whether the server runs it only outside a transaction block. For REINDEX and CLUSTER that
    /// depends on the table, so they always count.
    pub fn runs_alone(self) -> bool {
        let is_listed = matches!(
            self.tag().split(' ').collect::<Vec<_>>()[..],
            ["CREATE" | "DROP", "DATABASE" | "TABLESPACE"]
                | ["ALTER", "SYSTEM"]
                | ["REINDEX" | "CLUSTER"]
        );
        is_listed || self.ddl().is_some_and(|parts| parts.runs_alone)
    }

    /// Whether a transaction block is open after it, if it is one that begins or ends a block.
    pub fn leaves_block_open(self) -> Option<bool> {
        use TransactionStmtKind::*;
        // SAFETY: the tag is checked.
        let statement = unsafe { cast!(self.0, TransactionStmt, T_TransactionStmt)? };
        match statement.kind {
            TRANS_STMT_BEGIN | TRANS_STMT_START => Some(true),
            TRANS_STMT_COMMIT | TRANS_STMT_ROLLBACK | TRANS_STMT_PREPARE => Some(statement.chain),
            _ => None,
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
        Shape::Copy(CopyCommand {
            table: Name::of(copy.relation),
            columns,
            query: Statement::new(copy.query),
            is_from: copy.is_from,
            endpoint,
        })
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
        is_rollback: statement.kind == TRANS_STMT_ROLLBACK,
        allows_writes,
    }
}
