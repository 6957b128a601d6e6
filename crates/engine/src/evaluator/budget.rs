//! Reads a budget's counter, and works out what a call adds to it.

use std::borrow::Cow;

use rust_decimal::Decimal;

use super::Evaluator;
use crate::counter::Meter;
use crate::direction::Direction;
use crate::equality::Scalar;
use crate::rule::Rule;
use crate::unknown::{Known, Problem, Unknown};
use crate::{Charge, CounterId, Facts, Source, lineage};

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
        let (principal, session) = (self.request.principal, self.session(meter));
        let earlier = meter.predecessors.get().into_iter().flatten();
        earlier
            .map(|&digest| CounterId::new(digest, principal, session, group.as_deref()))
            .chain([counter])
            .try_fold(Decimal::ZERO, |total, counter| {
                total.checked_add(self.facts.spent(counter, meter.budget.window)?)
            })
            .ok_or(Unknown {
                path: None,
                problem: Problem::Budget,
            })
    }

    pub(super) fn find_predecessors(&self, rule: &Rule) {
        let unread = rule
            .meters
            .iter()
            .filter(|it| it.predecessors.get().is_none());
        if let Some(window) = unread.map(|meter| meter.budget.window).max() {
            let versions = self.facts.earlier_versions(&rule.name, window);
            let found = lineage::predecessors(&rule.name, &rule.meters, versions);
            for (meter, digests) in rule.meters.iter().zip(found) {
                meter.predecessors.get_or_init(|| digests);
            }
        }
    }

    /// Whether the budget counts this call.
    pub fn counts(&self, meter: &'p Meter) -> Known<'p, bool> {
        let direction = meter.reads_widely.then_some(Direction::Stricter);
        self.toward(direction, || self.truth(&meter.budget.condition))
    }

    /// Adds what this call owes to `charges`.
    pub fn charge(&self, meter: &'p Meter, charges: &mut Vec<Charge>) -> Known<'p, ()> {
        match self.counts(meter) {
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
