//! Reads a budget's counter, and works out what a call adds to it.

use std::borrow::Cow;

use rust_decimal::Decimal;

use super::Evaluator;
use crate::counter::Meter;
use crate::equality::Scalar;
use crate::unknown::{Known, Problem, Unknown};
use crate::{Charge, Facts};

impl<'p, 'a, F: Facts<'a>> Evaluator<'_, 'p, 'a, F> {
    pub(super) fn spent(&self, meter: &'p Meter) -> Known<'p, Decimal> {
        let group = self.group(meter)?;
        let counter = meter.counter(
            self.request.principal,
            self.session(meter),
            group.as_deref(),
        );
        self.facts
            .spent(counter, meter.budget.window)
            .ok_or(Unknown {
                path: None,
                problem: Problem::Budget,
            })
    }

    /// Adds what this call owes to `charges`.
    pub fn charge(&self, meter: &'p Meter, charges: &mut Vec<Charge>) -> Known<'p, ()> {
        let budget = &meter.budget;
        if !matches!(self.truth(&budget.condition), Ok(true)) {
            return Ok(());
        }
        let amount = match &budget.value {
            Some(value) => self.number(value)?.abs(),
            None => Decimal::ONE,
        };
        let group = self.group(meter)?;
        if amount.is_zero() {
            return Ok(());
        }
        let charge = |session| Charge {
            counter: meter.counter(self.request.principal, session, group.as_deref()),
            amount,
            keep: budget.window,
        };
        // A later call without a session covers this one too, so the principal always pays.
        charges.push(charge(None));
        charges.extend(self.session(meter).map(|session| charge(Some(session))));
        Ok(())
    }

    fn session(&self, meter: &Meter) -> Option<&'a str> {
        self.request.session.filter(|_| !meter.budget.per_principal)
    }

    /// The `by` value as text, so that `42` and `"42"` are one group.
    fn group(&self, meter: &'p Meter) -> Known<'p, Option<Cow<'a, str>>> {
        let Some(path) = &meter.budget.by else {
            return Ok(None);
        };
        Ok(Some(match self.scalar_at(path)? {
            Scalar::Text { text, .. } => text.into(),
            Scalar::Number(number) => number.normalize().to_string().into(),
            Scalar::Kind(kind) => kind.to_ascii_lowercase().into(),
        }))
    }
}
