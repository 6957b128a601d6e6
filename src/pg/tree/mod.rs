//! The server's parse, query and plan trees, boiled down to owned facts.
//!
//! The server's walkers recurse through a callback. Here the callback only lists a node's
//! children and the walk keeps its own list of what is left, so no tree is too deep for it.

mod block;
mod columns;
mod ddl;
mod domains;
mod mask_call;
mod masking;
mod most_rows;
mod object_ddl;
mod outline;
mod plan;
mod query;
mod renaming;
mod seal;
mod searches;
mod set_config;
mod simple_write;
mod skipping;
mod stand_in;
mod statement;
mod syntax;
mod table_ddl;
mod tokens;
mod trigger_body;
mod unused_columns;
mod utility;
mod where_clause;

use std::ffi::{c_char, c_void};
use std::marker::PhantomData;
use std::ptr::NonNull;

pub use columns::Cost;
pub use ddl::{DdlParts, Target, Task, Work};
pub(super) use mask_call::MaskCall;
pub use mask_call::MaskFunction;
pub(super) use masking::apply_masks;
pub use masking::{Cover, Covered, Covers};
pub use object_ddl::Subject;
pub use outline::outline;
use pgrx::pg_sys::{self, NodeTag};
pub use plan::Write;
pub(super) use plan::usage_of_plan;
pub use query::{Analyzed, Usage};
pub(super) use query::{Privileges, access_of};
pub use renaming::{FunctionRenaming, Functions, Renaming, Renamings};
pub(super) use seal::masks_of_plan;
pub use seal::{PlanMasks, Seal, Sealed};
pub(super) use searches::reveal_searches;
pub(super) use set_config::settings_of_plan;
pub use simple_write::SimpleWrite;
pub use statement::{Command, CopyCommand, Endpoint, Script, Shape, Statement};
pub use syntax::Mentions;
pub use tokens::{as_part_of_script, fingerprint};
pub(super) use unused_columns::forget_unused_columns;

pub use super::catalog::{Access, Action, Columns, Name};
use super::{cells, owned, report};

/// A node of a tree that lasts for `'a`.
#[derive(Clone, Copy)]
struct Node<'a>(NonNull<pg_sys::Node>, PhantomData<&'a ()>);

/// Borrows a node as the struct that its tag names, if it has that tag.
macro_rules! cast {
    ($node:expr, $type:ident, $tag:ident) => {
        $node.cast::<pg_sys::$type>(NodeTag::$tag)
    };
}
use cast;

impl<'a> Node<'a> {
    /// # Safety
    /// `node` is null, or a node that lasts for `'a`.
    unsafe fn new<T>(node: *mut T) -> Option<Self> {
        NonNull::new(node.cast()).map(|node| Self(node, PhantomData))
    }

    fn pointer<T>(self) -> *mut T {
        self.0.as_ptr().cast()
    }

    fn tag(self) -> NodeTag {
        // SAFETY: every node starts with its tag.
        unsafe { self.0.as_ref().type_ }
    }

    /// # Safety
    /// `T` is the struct of nodes with that tag.
    unsafe fn cast<T>(self, tag: NodeTag) -> Option<&'a T> {
        // SAFETY: the caller's promise.
        (self.tag() == tag).then(|| unsafe { &*self.pointer() })
    }

    /// The text of a `String` node.
    fn text(self) -> Option<String> {
        // SAFETY: the tag is checked, and such a node holds a string.
        unsafe {
            #[cfg(feature = "pg14")]
            let text = cast!(self, Value, T_String)?.val.str_;
            #[cfg(not(feature = "pg14"))]
            let text = cast!(self, String, T_String)?.sval;
            Some(owned(text))
        }
    }
}

/// The nodes of a list.
///
/// # Safety
/// `list` is null, or a list of nodes that lasts for `'a`.
unsafe fn nodes<'a>(
    list: *const pg_sys::List,
) -> impl DoubleEndedIterator<Item = Node<'a>> + Clone {
    // SAFETY: the caller's promise.
    unsafe {
        cells(list)
            .iter()
            .filter_map(|cell| Node::new(cell.ptr_value))
    }
}

/// # Safety
/// `text` is null or a string.
unsafe fn optional(text: *const c_char) -> Option<String> {
    // SAFETY: the caller's promise.
    (!text.is_null()).then(|| unsafe { owned(text) })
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
/// `range_table` is one, and lasts for `'a`. `place` counts from one.
unsafe fn entry_at<'a>(range_table: *mut pg_sys::List, place: usize) -> &'a pg_sys::RangeTblEntry {
    // SAFETY: the caller's promise.
    unsafe { &*cells(range_table)[place - 1].ptr_value.cast() }
}

type Visitor = unsafe extern "C-unwind" fn(*mut pg_sys::Node, *mut c_void) -> bool;

/// Appends to `found` each child that `walk` shows its visitor.
fn children<'a>(
    found: &mut Vec<Node<'a>>,
    walk: impl FnOnce(Option<Visitor>, *mut c_void) -> bool,
) {
    unsafe extern "C-unwind" fn collect(node: *mut pg_sys::Node, found: *mut c_void) -> bool {
        // SAFETY: the context is the `Vec` passed below, and a child lasts as long as its tree.
        unsafe { (*found.cast::<Vec<Node<'_>>>()).extend(Node::new(node)) };
        false
    }
    let context = std::ptr::from_mut(found).cast();
    // SAFETY: a walker raises on a node that it does not know, and owns nothing by then.
    unsafe { pg_sys::ffi::pg_guard_ffi_boundary(|| walk(Some(collect), context)) };
}

/// Appends the children of a query or of any other node.
///
/// # Safety
/// `node` is from an analysed tree.
unsafe fn add_children<'a>(found: &mut Vec<Node<'a>>, node: Node<'a>) {
    // SAFETY: each walker gets the kind of node that it takes.
    children(found, |visit, context| unsafe {
        match node.tag() {
            NodeTag::T_Query => pg_sys::query_tree_walker(node.pointer(), visit, context, 0),
            _ => pg_sys::expression_tree_walker(node.pointer(), visit, context),
        }
    });
}

/// # Safety
/// Each item is a node.
unsafe fn list_of<T>(items: impl IntoIterator<Item = *mut T>) -> *mut pg_sys::List {
    // SAFETY: null is the empty list.
    let append = |list, item: *mut T| unsafe { pg_sys::lappend(list, item.cast()) };
    items.into_iter().fold(std::ptr::null_mut(), append)
}

/// A copy in the current memory context, as `makeNode` would make it.
fn new_node<T, Any>(node: T) -> *mut Any {
    // SAFETY: the memory has room for it, and is aligned for any type.
    unsafe {
        let place = pg_sys::palloc(size_of::<T>()).cast::<T>();
        place.write(node);
        place.cast()
    }
}
