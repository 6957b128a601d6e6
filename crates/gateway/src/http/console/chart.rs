//! Verdicts over time, as stacked bars. The labels are HTML, so they keep their size on a phone.

use chrono::{DateTime, Utc};
use maud::{Markup, html};
use serde::Deserialize;

use super::fields::Fields;
use super::period::Period;

/// The series are stacked from the bottom up, which gives the rare verdicts a common baseline.
const SERIES: [(&str, &str, &str); 3] = [
    ("deny", "deny", "Denied"),
    ("require_approval", "hold", "Held"),
    ("allow", "allow", "Allowed"),
];
const HEIGHT: f64 = 100.0;
/// A single denial must show beside a million calls.
const LEAST_HEIGHT: f64 = 1.5;

#[derive(Deserialize)]
pub struct Step {
    starts_at: DateTime<Utc>,
    allow: u64,
    require_approval: u64,
    deny: u64,
    not_enforced: u64,
}

pub struct Chart<'a> {
    pub period: &'a Period,
    pub steps: &'a [Step],
    /// The page's filters, which each link keeps.
    pub fields: &'a Fields,
    /// No row before this time was read.
    pub cut_at: Option<DateTime<Utc>>,
}

impl Chart<'_> {
    pub fn render(&self) -> Markup {
        let period = self.period;
        let tallest = self.steps.iter().map(|step| self.counts(step).iter().sum());
        let top = round_up(tallest.max().unwrap_or(0));
        let not_enforced: u64 = self.steps.iter().map(|step| step.not_enforced).sum();
        let label = match (period.step * period.steps).num_minutes() {
            ..=10 => "%H:%M:%S",
            11..=1_500 => "%H:%M",
            1_501..=6_000 => "%a %H:%M",
            6_001..=600_000 => "%b %-d",
            _ => "%b %Y",
        };
        let only = |name, value| {
            self.fields
                .link("activity", &[(name, value), ("kind", ""), ("before", "")])
        };
        let is_filtered = self
            .fields
            .get("verdict")
            .or(self.fields.get("enforced"))
            .is_some();
        html! {
            figure.card.chart {
                figcaption.totals {
                    @for (index, (verdict, tone, name)) in SERIES.into_iter().enumerate().rev() {
                        @let total = self.steps.iter().map(|step| self.counts(step)[index]).sum();
                        a href=(only("verdict", verdict)) { span.key.(tone) { (name) } strong { (model::grouped(total)) } }
                    }
                    @if not_enforced > 0 && !is_filtered {
                        a href=(only("enforced", "false")) { span { "Not enforced" } strong { (model::grouped(not_enforced)) } }
                    }
                }
                .plot {
                    .scale aria-hidden="true" { @for value in [top, top / 2, 0] { span { (model::grouped(value)) } } }
                    svg viewBox={ "0 0 " (period.steps) " " (HEIGHT) } preserveAspectRatio="none"
                        role="group" aria-label="Verdicts over time" {
                        @if let Some(at) = self.cut_at {
                            a href=(period.link_to_part(self.fields, period.since, at)) {
                                title { "Not read" }
                                rect.unread width=(format!("{:.2}", self.position(at).max(0.0))) height=(HEIGHT) {}
                            }
                        }
                        @for y in [0.0, HEIGHT / 2.0, HEIGHT] { line x2=(period.steps) y1=(y) y2=(y) {} }
                        @for step in self.steps { @if self.counts(step) != [0; 3] { (self.bar(step, top)) } }
                    }
                    .times aria-hidden="true" {
                        @for quarter in 0..4 { span { ((period.origin + period.step * period.steps * quarter / 4).format(label)) } }
                    }
                }
            }
        }
    }

    fn bar(&self, step: &Step, top: u64) -> Markup {
        let (counts, x) = (self.counts(step), self.position(step.starts_at) + 0.12);
        let mut y = HEIGHT;
        let parts = SERIES.iter().zip(counts).filter(|(_, count)| *count > 0);
        let parts = parts.map(|((_, tone, _), count)| {
            let height = (HEIGHT * count as f64 / top as f64).max(LEAST_HEIGHT);
            y -= height;
            html! { rect.(tone) x=(format!("{x:.2}")) y=(format!("{y:.2}")) width="0.76" height=(format!("{height:.2}")) {} }
        });
        let [denied, held, allowed] = counts.map(model::grouped);
        let end = step.starts_at + self.period.step;
        html! {
            a href=(self.period.link_to_part(self.fields, step.starts_at, end)) {
                title { (step.starts_at.format("%b %-d, %H:%M:%S")) ": " (allowed) " allowed, " (held) " held, " (denied) " denied" }
                // A bar of one call is too low to hit.
                rect.column x=(format!("{:.2}", self.position(step.starts_at))) width="1" height=(HEIGHT) {}
                @for part in parts { (part) }
            }
        }
    }

    /// A step's counts, in the order of [`SERIES`].
    fn counts(&self, step: &Step) -> [u64; 3] {
        let all = [step.deny, step.require_approval, step.allow];
        std::array::from_fn(|index| match self.fields.get("verdict") {
            Some(only) if !only.eq_ignore_ascii_case(SERIES[index].0) => 0,
            _ => all[index],
        })
    }

    /// A time's position, in steps from the start.
    fn position(&self, at: DateTime<Utc>) -> f64 {
        (at - self.period.origin).as_seconds_f64() / self.period.step.as_seconds_f64()
    }
}

/// Rounds up to a number whose half is whole.
fn round_up(value: u64) -> u64 {
    let unit = (10_u64.pow(value.max(1).ilog10()) / 5).max(2);
    value.max(1).next_multiple_of(unit)
}
