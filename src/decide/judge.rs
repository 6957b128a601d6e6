//! The steps from what the policies say to what the caller is told.

use std::rc::Rc;

use engine::Verdict;

use super::{Call, Decision, Facts, Ledger, grants, holds};
use crate::error::Result;
use crate::pg::process;
use crate::store::rules::Rules;
use crate::store::settings::Mode;

pub struct Judge {
    pub rules: Rc<Rules>,
    pub ledger: Ledger,
}

impl Judge {
    pub fn new(ledger: Ledger) -> Result<Self> {
        Ok(Self {
            rules: Rules::current()?,
            ledger,
        })
    }

    pub fn facts<'a>(&'a self, call: &'a Call<'a>) -> Facts<'a> {
        Facts::new(call, &self.rules.settings, &self.ledger)
    }

    pub fn decide(&self, call: &Call<'_>, facts: &Facts<'_>) -> Result<Decision> {
        let outcome = self.rules.policies.evaluate(&call.request, &facts);
        let mut decision = Decision::new(&outcome, self.rules.version, self.rules.settings.mode);
        if outcome.verdict().is_none() {
            self.apply_default(call, &mut decision)?;
        }
        if self.rules.settings.is_frozen && !facts.is_read_only() {
            decision.freeze();
            return Ok(decision);
        }
        let is_enforced = self.rules.settings.mode == Mode::Enforce;
        if decision.verdict != Verdict::Deny || !is_enforced {
            self.price(call, facts, &mut decision);
        }
        // Last, so that an approval is used only by a call that nothing else stops.
        if decision.verdict == Verdict::RequireApproval && is_enforced {
            holds::consult(
                call,
                facts,
                &mut decision,
                &self.ledger,
                &self.rules.settings,
            )?;
        }
        decision.apply_mode();
        Ok(decision)
    }

    fn apply_default(&self, call: &Call<'_>, decision: &mut Decision) -> Result<()> {
        if self.rules.settings.allows_by_default {
            return Ok(());
        }
        decision.grant = grants::find(&call.request)?.map(|grant| grant.request_id);
        if decision.grant.is_none() {
            let (kind, id) = (call.request.action.kind, call.request.action.id);
            decision.overrule(
                Verdict::Deny,
                format!("no policy permits this call of {kind} {id:?}, and the default is to deny"),
            );
        }
        Ok(())
    }

    /// Works out what the call spends if it is allowed. One that cannot be charged is refused.
    fn price(&self, call: &Call<'_>, facts: &Facts<'_>, decision: &mut Decision) {
        match self.rules.policies.charges(&call.request, &facts) {
            Err(unchargeable) => decision.overrule(Verdict::Deny, unchargeable.reason),
            Ok(charges) if !charges.is_empty() && process::is_standby() => {
                decision.overrule(
                    Verdict::Deny,
                    "this call counts against a budget, which only the primary server can charge"
                        .into(),
                );
            }
            Ok(charges) => decision.charges = charges,
        }
    }
}
