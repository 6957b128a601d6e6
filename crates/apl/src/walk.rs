//! Visits the parts of a policy's conditions. The parser bounds their depth.

use crate::{Expr, Path, Policy};

impl Expr {
    /// The string that this is, or the strings in the list that this is.
    pub fn texts(&self) -> impl Iterator<Item = &str> {
        let items = match self {
            Self::List(items) => items,
            one => std::slice::from_ref(one),
        };
        items.iter().filter_map(|item| match item {
            Self::Text(text) => Some(&**text),
            _ => None,
        })
    }

    /// Calls `visit` for this and, wherever it returns true, for what is inside.
    pub fn walk<'e>(&'e self, visit: &mut impl FnMut(&'e Self) -> bool) {
        if !visit(self) {
            return;
        }
        let parts: &[Self] = match self {
            Self::Bool(_) | Self::Number(_) | Self::Text(_) => &[],
            Self::Path(_) | Self::Has(_) | Self::Budget(_) => &[],
            Self::Not(inner) | Self::Abs(inner) | Self::Size(inner) | Self::Like(inner, _) => {
                std::slice::from_ref(inner)
            }
            Self::List(parts) | Self::And(parts) | Self::Or(parts) => parts,
            Self::Compare(_, parts) => &**parts,
            Self::If(parts) => &**parts,
            Self::Arithmetic(first, steps) => {
                first.walk(visit);
                return steps.iter().for_each(|(_, operand)| operand.walk(visit));
            }
        };
        parts.iter().for_each(|part| part.walk(visit));
    }
}

impl Policy {
    /// Its clauses' conditions, and its budgets' values and conditions.
    pub fn expressions(&self) -> impl Iterator<Item = &Expr> {
        let measured = self
            .budgets
            .iter()
            .flat_map(|budget| budget.value.iter().chain([&budget.condition]));
        self.clauses
            .iter()
            .map(|clause| &clause.condition)
            .chain(measured)
    }

    /// Every path that it reads.
    pub fn paths(&self) -> Vec<&Path> {
        let mut paths = Vec::new();
        for expression in self.expressions() {
            expression.walk(&mut |part| {
                if let Expr::Path(path) | Expr::Has(path) = part {
                    paths.push(&**path);
                }
                true
            });
        }
        paths.extend(self.budgets.iter().filter_map(|budget| budget.by.as_ref()));
        paths
    }
}
