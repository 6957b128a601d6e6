//! Gives each of a budget's counters its identity.
//!
//! Identities are stored, so this encoding is a disk format: change it, and every budget in every
//! database starts again from zero. It is a sequence of fields, each a big-endian `u64` length and
//! that many bytes. A node is its tag and then its parts; a sequence is its length in decimal and
//! then its items; an optional part is a sequence of none or one.

use std::time::Duration;

use apl::{Budget, Comparison, Expr, Field, Operator, Path, Pattern};
use rust_decimal::Decimal;
use sha2::{Digest, Sha256};

use crate::Entity;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct CounterId(pub [u8; 16]);

/// What an allowed call adds to one counter.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Charge {
    pub counter: CounterId,
    /// Always positive.
    pub amount: Decimal,
    /// The longest window that reads this counter.
    pub keep: Duration,
}

/// A call that a budget covers but cannot measure. It must be refused.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Unchargeable {
    pub policy: String,
    /// Names the policy and the path, never a value.
    pub reason: String,
}

/// A budget, with a digest of what it measures.
#[derive(Debug)]
pub(crate) struct Meter {
    pub budget: Budget,
    digest: [u8; 32],
}

impl Meter {
    /// The window and `per principal` stay out of the digest: they choose how a counter is read,
    /// not what goes into it.
    pub fn new(policy: &str, budget: Budget) -> Self {
        let mut encoder = Encoder::default();
        encoder.field("pg_policy budget 1");
        encoder.field(policy);
        encoder.field(if budget.value.is_some() {
            "sum"
        } else {
            "count"
        });
        encoder.sequence(budget.value.as_slice(), Encoder::expr);
        encoder.expr(&budget.condition);
        encoder.sequence(budget.by.as_slice(), Encoder::path);
        Self {
            budget,
            digest: encoder.finish(),
        }
    }

    pub fn counter(
        &self,
        principal: Entity<'_>,
        session: Option<&str>,
        group: Option<&str>,
    ) -> CounterId {
        let mut encoder = Encoder::default();
        encoder.field(self.digest);
        encoder.field(principal.kind.to_ascii_lowercase());
        encoder.field(principal.id);
        encoder.fields(session.as_slice());
        encoder.fields(group.as_slice());
        let digest = encoder.finish();
        CounterId(std::array::from_fn(|position| digest[position]))
    }
}

#[derive(Default)]
struct Encoder(Sha256);

impl Encoder {
    fn finish(self) -> [u8; 32] {
        self.0.finalize().into()
    }

    fn field(&mut self, bytes: impl AsRef<[u8]>) {
        self.0.update((bytes.as_ref().len() as u64).to_be_bytes());
        self.0.update(bytes);
    }

    fn sequence<T>(&mut self, items: &[T], encode: impl Fn(&mut Self, &T)) {
        self.field(items.len().to_string());
        items.iter().for_each(|item| encode(self, item));
    }

    fn fields(&mut self, texts: &[impl AsRef<str>]) {
        self.sequence(texts, |encoder, text| encoder.field(text.as_ref()));
    }

    fn expr(&mut self, expr: &Expr) {
        self.field(tag(expr));
        match expr {
            Expr::Bool(_) | Expr::Budget(_) => {}
            Expr::Number(number) => self.field(number.normalize().to_string()),
            Expr::Text(text) => self.field(&**text),
            Expr::Path(path) | Expr::Has(path) => self.path(path),
            Expr::Not(inner) | Expr::Abs(inner) | Expr::Size(inner) => self.expr(inner),
            Expr::List(parts) | Expr::And(parts) | Expr::Or(parts) => {
                self.sequence(parts, Self::expr)
            }
            Expr::Compare(_, operands) => self.sequence(&**operands, Self::expr),
            Expr::If(parts) => self.sequence(&**parts, Self::expr),
            Expr::Like(subject, pattern) => {
                self.expr(subject);
                self.pattern(pattern);
            }
            Expr::Arithmetic(first, steps) => {
                self.expr(first);
                self.sequence(steps, |encoder, (operator, operand)| {
                    encoder.field(match operator {
                        Operator::Add => "+",
                        Operator::Subtract => "-",
                        Operator::Multiply => "*",
                        Operator::Divide => "/",
                    });
                    encoder.expr(operand);
                });
            }
        }
    }

    fn path(&mut self, path: &Path) {
        match &path.field {
            Field::Id(role) => self.fields(&[role.as_str(), "id"]),
            Field::Type(role) => self.fields(&[role.as_str(), "type"]),
            Field::Attribute(role, key) => self.fields(&[role.as_str(), key]),
            Field::Context(key) => self.fields(&["context", key]),
        }
        self.fields(&path.keys);
    }

    /// As the parts between its wildcards.
    fn pattern(&mut self, pattern: &Pattern) {
        match pattern {
            Pattern::Exact(text) => self.fields(&[text]),
            Pattern::Glob {
                prefix,
                inner,
                suffix,
            } => {
                self.fields(
                    &[prefix]
                        .into_iter()
                        .chain(inner)
                        .chain([suffix])
                        .collect::<Vec<_>>(),
                );
            }
        }
    }
}

fn tag(expr: &Expr) -> &'static str {
    match expr {
        Expr::Bool(true) => "true",
        Expr::Bool(false) => "false",
        Expr::Number(_) => "number",
        Expr::Text(_) => "text",
        Expr::List(_) => "list",
        Expr::Path(_) => "path",
        Expr::Has(_) => "has",
        Expr::Not(_) => "not",
        Expr::And(_) => "and",
        Expr::Or(_) => "or",
        Expr::Like(..) => "glob",
        Expr::Arithmetic(..) => "arithmetic",
        Expr::Abs(_) => "abs",
        Expr::Size(_) => "size",
        Expr::If(_) => "if",
        Expr::Budget(_) => "budget",
        Expr::Compare(Comparison::Equal, _) => "==",
        Expr::Compare(Comparison::NotEqual, _) => "!=",
        Expr::Compare(Comparison::Less, _) => "<",
        Expr::Compare(Comparison::LessOrEqual, _) => "<=",
        Expr::Compare(Comparison::Greater, _) => ">",
        Expr::Compare(Comparison::GreaterOrEqual, _) => ">=",
        Expr::Compare(Comparison::In, _) => "in",
        Expr::Compare(Comparison::Intersects, _) => "intersects",
        Expr::Compare(Comparison::Like, _) => "like",
    }
}
