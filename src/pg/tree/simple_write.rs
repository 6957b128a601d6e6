//! The writes whose size their syntax settles, for a database whose catalog is not at hand.

use std::collections::HashMap;

use pgrx::pg_sys::{self, A_Expr_Kind, BoolExprType, NodeTag};

use super::{Node, Statement, cast, cells, nodes};

/// A constant of one of these types never equals two distinct values of a key, as a float may.
const EXACT_TYPES: [&str; 7] = ["int2", "int4", "int8", "text", "varchar", "uuid", "date"];

pub enum SimpleWrite {
    /// An INSERT of so many rows of VALUES.
    Values(i64),
    /// An UPDATE or DELETE of one table, with the columns that WHERE limits to so many values.
    Matching(HashMap<String, i64>),
}

impl Statement<'_> {
    /// A WITH clause may write too, which is for the caller to rule out.
    pub fn simple_write(self) -> Option<SimpleWrite> {
        // SAFETY: each cast is to the struct of its tag, whose pointers are null or into the tree.
        unsafe {
            if let Some(insert) = cast!(self.0, InsertStmt, T_InsertStmt) {
                let rows = match Node::new(insert.selectStmt) {
                    Some(source) => {
                        cells(cast!(source, SelectStmt, T_SelectStmt)?.valuesLists).len()
                    }
                    None => 1,
                };
                return (rows > 0).then_some(SimpleWrite::Values(rows as i64));
            }
            let update = cast!(self.0, UpdateStmt, T_UpdateStmt);
            let delete = cast!(self.0, DeleteStmt, T_DeleteStmt);
            let (joined, condition) = (update.map(|it| (it.fromClause, it.whereClause)))
                .or(delete.map(|it| (it.usingClause, it.whereClause)))?;
            // With no other table in sight, each column is the target's.
            let mut left = vec![Node::new(condition).filter(|_| joined.is_null())?];
            let mut columns = HashMap::new();
            while let Some(term) = left.pop() {
                match cast!(term, BoolExpr, T_BoolExpr) {
                    Some(all) if all.boolop == BoolExprType::AND_EXPR => {
                        left.extend(nodes(all.args))
                    }
                    _ => columns.extend(limited_column(term)),
                }
            }
            Some(SimpleWrite::Matching(columns))
        }
    }
}

/// The column of `column = constant` or `column IN (constants)`, and how many those are.
///
/// # Safety
/// `term` is from the parser.
unsafe fn limited_column(term: Node<'_>) -> Option<(String, i64)> {
    // SAFETY: the caller's promise. After IN comes a list.
    unsafe {
        let test = cast!(term, A_Expr, T_A_Expr)?;
        if !nodes(test.name).filter_map(Node::text).eq(["="]) {
            return None;
        }
        let column = |side: Node<'_>| {
            nodes(cast!(side, ColumnRef, T_ColumnRef)?.fields)
                .last()?
                .text()
        };
        let (one, other) = (Node::new(test.lexpr)?, Node::new(test.rexpr)?);
        match test.kind {
            A_Expr_Kind::AEXPR_OP if is_constant(other) => Some((column(one)?, 1)),
            A_Expr_Kind::AEXPR_OP if is_constant(one) => Some((column(other)?, 1)),
            A_Expr_Kind::AEXPR_IN if nodes(other.pointer()).all(|item| is_constant(item)) => {
                Some((column(one)?, nodes(other.pointer()).count() as i64))
            }
            _ => None,
        }
    }
}

/// # Safety
/// `value` is from the parser.
unsafe fn is_constant(value: Node<'_>) -> bool {
    // SAFETY: the caller's promise. A cast has an argument and a type.
    unsafe {
        let Some(cast) = cast!(value, TypeCast, T_TypeCast) else {
            return value.tag() == NodeTag::T_A_Const;
        };
        let name = nodes((*cast.typeName).names).last().and_then(Node::text);
        (*cast.arg).type_ == NodeTag::T_A_Const
            && name.is_some_and(|name| EXACT_TYPES.contains(&&*name))
    }
}
