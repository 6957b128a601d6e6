//! Refuses an operand that could only ever be unknown where it stands, such as `x < "high"`.

use std::ops::Range;

use crate::diagnostic::{Mistake, Parsed};
use crate::{Expr, Field, Numeral};

/// What an operator needs of an operand.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Shape {
    Condition,
    Number,
    Text,
    Scalar,
    List,
}

/// An expression, with the place to underline should it not fit.
pub(super) struct Operand {
    pub expr: Expr,
    pub span: Range<usize>,
}

impl Operand {
    pub fn require(self, wanted: Shape) -> Parsed<Expr> {
        let found = match &self.expr {
            Expr::Path(path) => match path.field {
                Field::Id(_) | Field::Type(_) if wanted != Shape::Number => Shape::Text,
                // Only a request can tell.
                _ => wanted,
            },
            Expr::Text(text)
                if wanted == Shape::Number && Numeral::read(text).exact().is_some() =>
            {
                Shape::Number
            }
            Expr::Text(_) => Shape::Text,
            Expr::List(_) => Shape::List,
            Expr::Number(_)
            | Expr::Arithmetic(..)
            | Expr::Abs(_)
            | Expr::Size(_)
            | Expr::If(_)
            | Expr::Budget(_) => Shape::Number,
            Expr::Bool(_)
            | Expr::Has(_)
            | Expr::Not(_)
            | Expr::And(_)
            | Expr::Or(_)
            | Expr::Compare(..)
            | Expr::Like(..) => Shape::Condition,
        };
        if found == wanted || (wanted == Shape::Scalar && found != Shape::List) {
            return Ok(self.expr);
        }
        let message = format!("expected {}, found {}", wanted.name(), found.name());
        Err(Mistake::new(self.span, message, wanted.hint()))
    }
}

impl Shape {
    fn name(self) -> &'static str {
        match self {
            Self::Condition => "a condition",
            Self::Number => "a number",
            Self::Text => "a string",
            Self::Scalar => "a single value",
            Self::List => "a list",
        }
    }

    fn hint(self) -> &'static str {
        match self {
            Self::Condition => "compare it with something, as in `context.rows > 20`",
            Self::Number => {
                "only numbers have an order and arithmetic; compare other values with `==` or `in`"
            }
            Self::Text => {
                r#"`like` matches a string against a pattern, as in `action like "export*"`"#
            }
            Self::Scalar => "test a list with `in`, `contains` or `intersects`",
            Self::List => {
                r#"write a list as ["a", "b"]; to look inside a string, use `like "*a*"`"#
            }
        }
    }
}
