//! The types and functions that DDL acts on, which no operation names.

use pgrx::pg_sys::{self, NodeTag, ObjectType};

use super::ddl::ObjectName;
use super::{Name, Node, Statement, nodes};

pub enum Subject<'a> {
    New(Name),
    Existing(ObjectName<'a>),
}

impl<'a> Statement<'a> {
    /// It is empty for a kind of statement that is not listed here.
    pub fn subjects(self) -> Vec<Subject<'a>> {
        use ObjectType::{OBJECT_DOMAIN, OBJECT_TYPE};
        macro_rules! this {
            ($type:ident) => {
                (*self.0.pointer::<pg_sys::$type>())
            };
        }
        // SAFETY: each arm reads the struct of its tag, and a qualified name is a list of strings.
        unsafe {
            let new = |name: *mut pg_sys::List| {
                let mut parts = nodes(name).rev().filter_map(Node::text);
                Some(Subject::New(Name {
                    name: parts.next()?,
                    schema: parts.next(),
                    with_children: false,
                    is_temporary: false,
                }))
            };
            let existing_type = |name: *mut pg_sys::List| {
                let node = Node::new(pg_sys::makeTypeNameFromNameList(name))?;
                let kind = OBJECT_TYPE;
                Some(Subject::Existing(ObjectName { kind, node }))
            };
            Vec::from_iter(match self.0.tag() {
                NodeTag::T_CreateEnumStmt => new(this!(CreateEnumStmt).typeName),
                NodeTag::T_CreateDomainStmt => new(this!(CreateDomainStmt).domainname),
                NodeTag::T_CreateFunctionStmt => new(this!(CreateFunctionStmt).funcname),
                NodeTag::T_CompositeTypeStmt => {
                    Name::of(this!(CompositeTypeStmt).typevar).map(Subject::New)
                }
                NodeTag::T_AlterEnumStmt => existing_type(this!(AlterEnumStmt).typeName),
                NodeTag::T_AlterDomainStmt => existing_type(this!(AlterDomainStmt).typeName),
                NodeTag::T_RenameStmt
                    if [OBJECT_TYPE, OBJECT_DOMAIN].contains(&this!(RenameStmt).renameType) =>
                {
                    existing_type(this!(RenameStmt).object.cast())
                }
                NodeTag::T_DropStmt => {
                    let kind = this!(DropStmt).removeType;
                    let dropped = |node| Subject::Existing(ObjectName { kind, node });
                    return nodes(this!(DropStmt).objects).map(dropped).collect();
                }
                _ => None,
            })
        }
    }
}
