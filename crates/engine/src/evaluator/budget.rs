//! Reads a budget's counter, and works out what a call adds to it.

use std::borrow::Cow;

use rust_decimal::Decimal;

use super::Evaluator;
use crate::counter::Meter;
use crate::equality::Scalar;
use crate::unknown::{Known, Problem, Unknown};
use crate::{Charge, Facts, Source};

impl<'p, 'a, F: Facts<'a>> Evaluator<'_, 'p, 'a, F> {
    pub(super) fn spent(&self, meter: &'p Meter) -> Known<'p, Decimal> {
        let group = self.group(meter)?;
        let counter = meter.counter(
            self.request.principal,
            self.session(meter),
            group.as_deref(),
        );
        if F::IS_PARTIAL {
            let ungrouped = meter.counter(self.request.principal, self.session(meter), None);
            if [counter, ungrouped]
                .into_iter()
                .any(|id| self.facts.withholds(Source::Counter(id)))
            {
                return Err(Unknown {
                    path: None,
                    problem: Problem::Withheld,
                });
            }
        }
        self.facts
            .spent(counter, meter.budget.window)
            .ok_or(Unknown {
                path: None,
                problem: Problem::Budget,
            })
    }

    /// Adds what this call owes to `charges`.
    pub fn charge(&self, meter: &'p Meter, charges: &mut Vec<Charge>) -> Known<'p, ()> {
        match self.truth(&meter.budget.condition) {
            Ok(true) => self.measure(meter, charges),
            _ => Ok(()),
        }
    }

    /// Likewise, whether or not the budget covers the call.
    pub fn measure(&self, meter: &'p Meter, charges: &mut Vec<Charge>) -> Known<'p, ()> {
        let amount = match &meter.budget.value {
            Some(value) => self.number(value)?.abs(),
            None => Decimal::ONE,
        };
        let group = self.group(meter)?;
        if !amount.is_zero() {
            charges.extend(self.charges(meter, amount, group.as_deref()));
        }
        Ok(())
    }

    /// Stands for a charge to any of the budget's groups.
    pub fn ungrouped(&self, meter: &Meter) -> impl Iterator<Item = Charge> {
        self.charges(meter, Decimal::ONE, None)
    }

    fn charges(
        &self,
        meter: &Meter,
        amount: Decimal,
        group: Option<&str>,
    ) -> impl Iterator<Item = Charge> {
        // A later call without a session covers this one too, so the principal always pays.
        let sessions = std::iter::once(None).chain(self.session(meter).map(Some));
        sessions.map(move |session| Charge {
            counter: meter.counter(self.request.principal, session, group),
            amount,
            keep: meter.budget.window,
        })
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
