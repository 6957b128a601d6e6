//! The one decision path: a call, the policies and the stored state become a recorded decision.

mod call;
mod decision;
mod facts;
mod record;

use std::rc::Rc;

pub use call::Call;
pub use decision::Decision;
use engine::Verdict;
use facts::Facts;

use crate::audit::{self, Durability, Entry};
use crate::error::Result;
use crate::pg::process;
use crate::store::policies::Policies;
use crate::store::settings::Settings;

/// Decides each call in turn, and returns once all are on the record.
pub fn evaluate(calls: &[Call<'_>]) -> Result<Vec<Decision>> {
    let rules = Rules::current()?;
    let is_standby = process::is_standby();
    let mut entry = Entry::default();
    let mut decisions = Vec::with_capacity(calls.len());
    for call in calls {
        process::check_for_interrupts();
        let facts = Facts::new(call, &rules.settings);
        let mut decision = rules.judge(call, &facts);
        let record = record::of(call, &facts, &decision, &rules.settings);
        decision.log_id = Some(record.log_id);
        if is_standby {
            decision.add("audit", &"server_log");
        }
        entry.records.push(record);
        decisions.push(decision);
    }
    audit::commit(entry, durability(&rules.settings))?;
    Ok(decisions)
}

/// What [`evaluate`] would answer, with nothing recorded.
pub fn simulate(call: &Call<'_>) -> Result<Decision> {
    let rules = Rules::current()?;
    Ok(rules.judge(call, &Facts::new(call, &rules.settings)))
}

/// [`simulate`], with how each policy in scope fared.
pub fn explain(call: &Call<'_>) -> Result<Decision> {
    let rules = Rules::current()?;
    let facts = Facts::new(call, &rules.settings);
    let mut decision = rules.judge(call, &facts);
    decision.add("trace", &rules.policies.set.explain(&call.request, &&facts));
    Ok(decision)
}

pub fn durability(settings: &Settings) -> Durability {
    if settings.commits_async {
        Durability::Async
    } else {
        Durability::Durable
    }
}

struct Rules {
    policies: Rc<Policies>,
    settings: Rc<Settings>,
}

impl Rules {
    fn current() -> Result<Self> {
        Ok(Self {
            policies: Policies::current()?,
            settings: Settings::current()?,
        })
    }

    fn judge(&self, call: &Call<'_>, facts: &Facts<'_>) -> Decision {
        let outcome = self.policies.set.evaluate(&call.request, &facts);
        let mut decision = Decision::new(&outcome, self.policies.version, self.settings.mode);
        if outcome.verdict().is_none() && !self.settings.allows_by_default {
            let action = call.request.action;
            decision.overrule(
                Verdict::Deny,
                format!(
                    "no policy permits {} {:?} for this principal, and the default is to deny",
                    action.kind, action.id
                ),
            );
        }
        if self.settings.is_frozen && !facts.is_read_only() {
            decision.freeze();
        } else {
            decision.apply_mode();
        }
        decision
    }
}
