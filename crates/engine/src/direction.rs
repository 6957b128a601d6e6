//! Which way each part of a policy pushes its verdict. A name may be read more widely, and a
//! counter may take over earlier charges, only where that cannot let more through.

use apl::{Comparison, Effect, Expr, Operator, Policy};

/// What becomes of the verdict when a condition turns true, or a number grows.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Direction {
    Stricter,
    Looser,
    Either,
}

impl Direction {
    /// That of a policy's clauses.
    pub fn of(effect: Effect) -> Self {
        match effect {
            Effect::Permit => Self::Looser,
            _ => Self::Stricter,
        }
    }

    pub fn reversed(self) -> Self {
        match self {
            Self::Stricter => Self::Looser,
            Self::Looser => Self::Stricter,
            Self::Either => Self::Either,
        }
    }

    /// Visits `expr` and all its parts, each with its own direction. The parser bounds the depth.
    pub fn walk<'e>(self, expr: &'e Expr, visit: &mut dyn FnMut(&'e Expr, Self)) {
        visit(expr, self);
        match expr {
            Expr::Bool(_) | Expr::Number(_) | Expr::Text(_) => {}
            Expr::Path(_) | Expr::Has(_) | Expr::Budget(_) => {}
            Expr::Not(inner) => self.reversed().walk(inner, visit),
            Expr::And(terms) | Expr::Or(terms) => {
                terms.iter().for_each(|term| self.walk(term, visit));
            }
            Expr::Compare(comparison, operands) => {
                let left = match comparison {
                    Comparison::Greater | Comparison::GreaterOrEqual => self,
                    Comparison::Less | Comparison::LessOrEqual => self.reversed(),
                    _ => Self::Either,
                };
                left.walk(&operands[0], visit);
                left.reversed().walk(&operands[1], visit);
            }
            Expr::If(parts) => {
                Self::Either.walk(&parts[0], visit);
                parts[1..].iter().for_each(|part| self.walk(part, visit));
            }
            Expr::Arithmetic(first, steps) => self.walk_arithmetic(first, steps, visit),
            // A budget is never negative.
            Expr::Abs(inner) if matches!(**inner, Expr::Budget(_)) => self.walk(inner, visit),
            Expr::Abs(inner) | Expr::Size(inner) | Expr::Like(inner, _) => {
                Self::Either.walk(inner, visit);
            }
            Expr::List(items) => items.iter().for_each(|item| Self::Either.walk(item, visit)),
        }
    }

    /// A chain has either sums or products.
    fn walk_arithmetic<'e>(
        self,
        first: &'e Expr,
        steps: &'e [(Operator, Expr)],
        visit: &mut dyn FnMut(&'e Expr, Self),
    ) {
        let is_sum = |operator| matches!(operator, Operator::Add | Operator::Subtract);
        let is_positive = |expr: &&Expr| matches!(expr, Expr::Number(n) if n.is_sign_positive());
        let operands = std::iter::once(first).chain(steps.iter().map(|(_, operand)| operand));
        let keeps_sign = steps.iter().all(|(operator, _)| is_sum(*operator))
            || operands.filter(|each| !is_positive(each)).count() <= 1;
        let direction = if keeps_sign { self } else { Self::Either };
        direction.walk(first, visit);
        for (operator, operand) in steps {
            match operator {
                Operator::Add | Operator::Multiply => direction.walk(operand, visit),
                Operator::Subtract | Operator::Divide => direction.reversed().walk(operand, visit),
            }
        }
    }

    /// One for each of a policy's budgets. A cap is `Stricter`, and a precondition `Looser`.
    pub fn of_budgets(policy: &Policy) -> Vec<Self> {
        let mut directions = vec![Self::Either; policy.budgets.len()];
        for clause in policy.clauses.iter().filter(|_| !policy.budgets.is_empty()) {
            Self::of(policy.effect).walk(&clause.condition, &mut |part, direction| {
                if let Expr::Budget(position) = part {
                    directions[*position] = direction;
                }
            });
        }
        directions
    }
}
