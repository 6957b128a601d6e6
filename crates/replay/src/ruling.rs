//! One call's verdict. Where policies depend on values that are withheld, it tries each way that
//! they could go, and the verdict is known only if all agree.

use std::collections::BTreeSet;
use std::rc::Rc;

use apl::Effect;
use engine::{Bill, Charge, Combined, Gap, Obligation, Outcome, PolicySet, Verdict, Withheld};

use crate::question::{Case, Question};

/// Each is one bit of a supposition. Policies of one effect push a verdict the same way, so it is
/// enough to suppose that all of them apply, or none.
const EFFECTS: [Effect; 3] = [Effect::Forbid, Effect::RequireApproval, Effect::Permit];

#[derive(Default)]
pub(crate) struct Ruling {
    pub possible: BTreeSet<Verdict>,
    pub policies: Vec<String>,
    pub needs: BTreeSet<Rc<str>>,
    /// The forbids and holds that certainly applied, whatever an approver then said.
    pub stopped_by: Vec<String>,
    pub charges: Vec<Charge>,
    pub doubtful: Vec<(Charge, Rc<str>)>,
}

impl Ruling {
    pub fn of(case: &Case<'_>, policies: &PolicySet) -> Self {
        let mut bill = Bill::default();
        let mut ask = |question: &Question<'_>| {
            policies.bill(&question.request, question.naming, &question, &mut bill);
            policies.evaluate_partly_named(&question.request, question.naming, &question)
        };
        let outcomes: Vec<Vec<_>> = Question::all(case)
            .iter()
            .map(|names| names.iter().map(&mut ask).collect())
            .collect();
        let gaps: Vec<_> = outcomes.iter().flatten().flat_map(Outcome::gaps).collect();

        let certain = suppose(&outcomes, 0);
        let details = &case.row.details;
        let is_refused =
            bill.refused_by.is_some() || (details.bound && !all_met(certain.outcome.obligations()));
        let verdict = |combined: &Combined<'_>| {
            if is_refused {
                Verdict::Deny
            } else {
                verdict(case, combined)
            }
        };
        let mut verdicts = vec![verdict(&certain)];
        if !gaps.is_empty() {
            verdicts.extend((1..1 << EFFECTS.len()).map(|bits| verdict(&suppose(&outcomes, bits))));
        }

        let mut ruling = Self {
            possible: verdicts.iter().copied().collect(),
            ..Self::default()
        };
        let sways = |gap: &&Gap<'_>| {
            (0..verdicts.len()).any(|bits| verdicts[bits] != verdicts[bits ^ bit(gap.effect)])
        };
        for gap in gaps.iter().filter(sways) {
            ruling.policies.push(gap.policy.to_owned());
            ruling.needs.insert(describe(gap.needs, case));
        }
        for gap in gaps
            .iter()
            .filter(|gap| details.bound && !all_met(gap.obligations))
        {
            ruling.may_be_denied(describe(gap.needs, case));
        }
        for &needs in &bill.refusal_needs {
            ruling.may_be_denied(describe(needs, case));
        }
        if details.more_operations > 0 {
            ruling.may_be_denied("the rest of a long list of operations".into());
        }

        let deciding = || certain.outcome.deciding().map(str::to_owned).collect();
        if certain.outcome.verdict() > Some(Verdict::Allow) {
            ruling.stopped_by = deciding();
        }
        ruling.stopped_by.extend(bill.refused_by.map(str::to_owned));
        match ruling.verdict() {
            None => {
                ruling.policies.sort();
                ruling.policies.dedup();
            }
            known if known == certain.outcome.verdict() => ruling.policies = deciding(),
            Some(_) => ruling.policies.extend(bill.refused_by.map(str::to_owned)),
        }
        engine::combine_charges(&mut bill.charges);
        ruling.charges = bill.charges;
        let doubtful = bill.doubtful.into_iter();
        ruling.doubtful = doubtful
            .map(|(charge, needs)| (charge, describe(needs, case)))
            .collect();
        ruling
    }

    pub fn verdict(&self) -> Option<Verdict> {
        self.possible
            .first()
            .copied()
            .filter(|_| self.possible.len() == 1)
    }

    fn may_be_denied(&mut self, needs: Rc<str>) {
        if self.verdict() != Some(Verdict::Deny) {
            self.possible.insert(Verdict::Deny);
            self.needs.insert(needs);
        }
    }
}

fn bit(effect: Effect) -> usize {
    EFFECTS
        .iter()
        .position(|&each| each == effect)
        .map_or(0, |position| 1 << position)
}

fn suppose<'p>(outcomes: &[Vec<Outcome<'p>>], bits: usize) -> Combined<'p> {
    let supposing = |outcome: &Outcome<'p>| outcome.supposing(|effect| bits & bit(effect) != 0);
    engine::combine(outcomes.iter().map(|names| names.iter().map(supposing)))
}

fn verdict(case: &Case<'_>, combined: &Combined<'_>) -> Verdict {
    let row = case.row;
    if combined.unanswered.is_some() && !case.surroundings.allows_unanswered(row) {
        return Verdict::Deny;
    }
    // What a person said of a hold still stands. Nobody has been asked about any other call.
    match (combined.outcome.verdict(), row.hold.as_deref(), row.verdict) {
        (Some(Verdict::RequireApproval), Some("approved"), Some(Verdict::Allow)) => Verdict::Allow,
        (Some(Verdict::RequireApproval), Some("denied"), Some(Verdict::Deny)) => Verdict::Deny,
        (verdict, ..) => verdict.unwrap_or(Verdict::Allow),
    }
}

fn all_met<'o>(obligations: impl IntoIterator<Item = &'o Obligation>) -> bool {
    obligations.into_iter().all(Obligation::is_met_by_server)
}

fn describe(needs: Withheld<'_>, case: &Case<'_>) -> Rc<str> {
    match needs {
        Withheld::Path(path) => path.to_string().into(),
        Withheld::ResourceName => "a table's name, which did not resolve".into(),
        Withheld::Budget => case.budget_needs.borrow().clone().unwrap_or_default(),
    }
}
