//! The domain checks that run when a value is made. They are in no tree, and can call anything.

use pgrx::pg_sys::{self, NodeTag, Oid};

use super::{Node, cast, cells, nodes};

/// The types of which this node builds a new value, rather than passing one on.
///
/// # Safety
/// `node` is an analysed expression.
pub(super) unsafe fn types_made(node: Node<'_>) -> Vec<Oid> {
    // SAFETY: each cast is to the struct of its tag, and the lists hold OIDs.
    unsafe {
        let columns =
            cast!(node, RangeTblFunction, T_RangeTblFunction).map(|function| function.funccoltypes);
        let columns =
            columns.or_else(|| cast!(node, TableFunc, T_TableFunc).map(|table| table.coltypes));
        let mut types: Vec<_> = columns
            .iter()
            .flat_map(|&list| cells(list))
            .map(|cell| cell.oid_value)
            .collect();
        let is_built_in_call = cast!(node, FuncExpr, T_FuncExpr)
            .is_some_and(|call| u32::from(call.funcid) < pg_sys::FirstNormalObjectId);
        #[cfg(any(feature = "pg17", feature = "pg18"))]
        let is_built_in_call = is_built_in_call || node.tag() == NodeTag::T_JsonExpr;
        if is_built_in_call
            || matches!(
                node.tag(),
                NodeTag::T_CoerceToDomain | NodeTag::T_CoerceViaIO
            )
        {
            types.push(pg_sys::exprType(node.pointer()));
        }
        types
    }
}

/// A domain's base, an array's element, a range's bounds, or a row's fields.
pub(super) fn types_within(outer: Oid) -> Vec<Oid> {
    // SAFETY: look-ups that give no OID for another kind of type. The descriptor is a copy.
    unsafe {
        let mut types = vec![
            pg_sys::getBaseType(outer),
            pg_sys::get_element_type(outer),
            pg_sys::get_range_subtype(outer),
            pg_sys::get_multirange_range(outer),
        ];
        if pg_sys::get_typtype(outer) as u8 == pg_sys::TYPTYPE_COMPOSITE {
            let row = pg_sys::lookup_rowtype_tupdesc_copy(outer, -1);
            types.extend((1..=(*row).natts).map(|number| pg_sys::SPI_gettypeid(row, number)));
        }
        types
    }
}

pub(super) fn domain_checks<'a>(domain: Oid) -> impl Iterator<Item = Node<'a>> {
    // SAFETY: the reference registers a callback in its memory context, so it is allocated there.
    // The type cache keeps the expressions alive for as long as that context, which holds the tree too.
    unsafe {
        let reference = pg_sys::palloc0(size_of::<pg_sys::DomainConstraintRef>()).cast();
        pg_sys::InitDomainConstraintRef(domain, reference, pg_sys::CurrentMemoryContext, false);
        nodes((*reference).constraints).filter_map(|check| {
            Node::new((*check.pointer::<pg_sys::DomainConstraintState>()).check_expr)
        })
    }
}
