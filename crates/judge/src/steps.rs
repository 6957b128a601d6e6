//! The steps from what the policies say to what the caller is told.

use engine::Charge;
use model::{FixedBy, Mode, Obligation, Verdict};

use crate::approval::Answer;
use crate::combined::{Combined, combine_charges};
use crate::ruling::Ruling;

/// Drivers read the catalog as they connect, and a tight limit on queries must not lock them out.
const LEAST_LOOK_UP_MS: u64 = 5000;

#[derive(Clone, Copy)]
pub struct Settings {
    pub mode: Mode,
    pub allows_by_default: bool,
    pub freeze: Option<Freeze>,
}

/// Whose switch stops a principal's writes.
#[derive(Clone, Copy)]
pub enum Freeze {
    Database,
    Principal,
}

impl Freeze {
    pub fn reason(self) -> &'static str {
        match self {
            Self::Database => "the database is frozen: only read-only calls are allowed",
            Self::Principal => "this principal is frozen: only read-only calls are allowed",
        }
    }
}

impl Settings {
    pub fn enforcing(allows_by_default: bool) -> Self {
        Self {
            mode: Mode::Enforce,
            allows_by_default,
            freeze: None,
        }
    }
}

/// What counts about a call besides the policies.
#[derive(Clone, Copy, Default)]
pub struct Call<'a> {
    /// The server itself must meet the obligations.
    pub is_bound: bool,
    /// A bound role is looking at the catalog, so no policy can refuse it.
    pub is_look_up: bool,
    /// The `timeout_ms` that the policies give such a look-up.
    pub look_up_timeout_ms: Option<u64>,
    /// Why its PEP will not run it in any case. It is then denied in every mode.
    pub refusal: Option<&'a str>,
    /// Why it cannot run with its masks.
    pub unmaskable: Option<&'a str>,
    /// The parser's message, for a statement that cannot be read.
    pub parse_error: Option<&'a str>,
    /// The call says that it has been approved, which can only make it fail.
    pub claims_approval: bool,
    pub hold: Option<Hold<'a>>,
}

/// A cause for approval that the policies cannot see in the call.
#[derive(Clone, Copy)]
pub enum Hold<'a> {
    /// An earlier run of it was held, for this reason.
    AsBefore(&'a str),
    /// This stands beside the policies' own reasons.
    Because(&'a str),
    /// An earlier look has kept its output back, so it cannot be allowed any more.
    Anyway,
}

/// What is stored about a call. Each part is asked for only if the verdict depends on it.
pub trait State {
    type Error;

    /// Whether an approved request for a tool permits what no policy answers.
    fn has_grant(&mut self) -> Result<bool, Self::Error>;

    /// What all the operations add to the budgets, or why a budget cannot be charged.
    fn charges(&mut self) -> Result<Vec<Charge>, String>;

    /// Finds or opens the call's hold. An approval is used up by being returned here.
    fn answer(&mut self, reasons: &[String]) -> Result<Answer, Self::Error>;

    /// The reason to give if the approval that the call claims is not its own live one.
    fn false_claim(&mut self) -> Result<Option<String>, Self::Error> {
        Ok(None)
    }

    /// The reason to give when the default denies the operation at this position.
    fn unpermitted(&self, _operation: usize) -> String {
        "no policy permits this call".into()
    }

    fn is_read_only(&self) -> bool {
        false
    }

    /// A standby can store no charge and no hold.
    fn is_standby(&self) -> bool {
        false
    }
}

pub fn decide<S: State>(
    combined: &Combined<'_>,
    call: Call<'_>,
    settings: Settings,
    state: &mut S,
) -> Result<Ruling, S::Error> {
    let mut ruling = by_policies(combined, settings, state)?;
    ruling.fixed_by = call.is_look_up.then_some(FixedBy::LookUp);
    if let Some(timeout) = call.look_up_timeout_ms {
        let timeout = Obligation::new("timeout_ms", &timeout.max(LEAST_LOOK_UP_MS));
        ruling.obligations.push(timeout);
    }
    if call.is_bound
        && let Some(unmet) = ruling.obligations.iter().find(|it| !it.is_met_by_server())
    {
        let kind = &unmet.kind;
        ruling.deny(format!(
            "obligation {kind:?} cannot be met on a bound connection"
        ));
    }
    if let Some(reason) = call.unmaskable.filter(|_| ruling.verdict != Verdict::Deny) {
        ruling.deny(reason);
        // It goes by the plan, which a replay does not have.
        ruling.fixed_by = call.is_bound.then_some(FixedBy::Refusal);
    }
    if let Some(refusal) = call.refusal {
        ruling.deny(refusal);
    }
    if let Some(error) = call.parse_error {
        ruling.deny("the statement cannot be read");
        ruling.quotation = Some(error.into());
        ruling.fixed_by = Some(FixedBy::Unreadable);
    }
    // A freeze and a refusal return before the mode is applied, so they deny in every mode.
    if let Some(freeze) = settings.freeze.filter(|_| !state.is_read_only()) {
        ruling.deny(freeze.reason());
        ruling.fixed_by = Some(FixedBy::Freeze);
        return Ok(ruling);
    }
    if call.refusal.is_some() {
        ruling.fixed_by = Some(FixedBy::Refusal);
        return Ok(ruling);
    }
    let is_enforced = settings.mode == Mode::Enforce;
    if let Some(hold) = call.hold.filter(|_| is_enforced) {
        ruling.hold(hold);
    }
    if ruling.verdict != Verdict::Deny || !is_enforced {
        price(&mut ruling, state);
    }
    // The approver comes last, so that an approval is used only by a call that nothing else stops.
    if is_enforced && (ruling.verdict == Verdict::RequireApproval || call.claims_approval) {
        ask_approver(&mut ruling, call, state)?;
    }
    ruling.apply_mode();
    Ok(ruling)
}

/// What the policies alone say of a call, with no approval asked for.
pub fn verdict<S: State>(
    combined: &Combined<'_>,
    settings: Settings,
    state: &mut S,
) -> Result<Verdict, S::Error> {
    Ok(match settings.mode {
        Mode::Enforce => by_policies(combined, settings, state)?.verdict,
        Mode::Guide | Mode::LogOnly => Verdict::Allow,
    })
}

fn by_policies<S: State>(
    combined: &Combined<'_>,
    settings: Settings,
    state: &mut S,
) -> Result<Ruling, S::Error> {
    let mut ruling = Ruling::new(&combined.outcome, settings.mode);
    if let Some(operation) = combined.unanswered
        && !settings.allows_by_default
        && !state.has_grant()?
    {
        ruling.deny(state.unpermitted(operation));
    }
    Ok(ruling)
}

/// Works out what the call spends if it is allowed. A call that cannot be charged is denied.
fn price(ruling: &mut Ruling, state: &mut impl State) {
    match state.charges() {
        Err(reason) => ruling.deny(reason),
        Ok(charges) if !charges.is_empty() && state.is_standby() => ruling
            .deny("this call counts against a budget, which only the primary server can charge"),
        Ok(charges) => {
            ruling.charges = charges;
            combine_charges(&mut ruling.charges);
        }
    }
}

fn ask_approver<S: State>(
    ruling: &mut Ruling,
    call: Call<'_>,
    state: &mut S,
) -> Result<(), S::Error> {
    if state.is_standby() {
        ruling.deny("this call needs approval, which only the primary server can ask for");
    } else if call.claims_approval
        && let Some(reason) = state.false_claim()?
    {
        ruling.deny(reason);
        ruling.fixed_by = Some(FixedBy::Claim);
    }
    if ruling.verdict == Verdict::Deny {
        return Ok(());
    }
    match state.answer(&ruling.reasons)? {
        Answer::Pending => {}
        Answer::Rehearse => {
            ruling.verdict = Verdict::Allow;
            ruling.reasons.clear();
            ruling.fixed_by = Some(FixedBy::Rehearsal);
        }
        Answer::Approved => {
            ruling.verdict = Verdict::Allow;
            ruling.reasons.clear();
        }
        Answer::TooManyPending { limit } => {
            ruling.deny(format!(
                "this call needs approval, but its principal has reached max_pending_requests \
                 ({limit}); ask again once one has been answered"
            ));
            ruling.fixed_by = Some(FixedBy::PendingLimit);
        }
        Answer::Denied { by, note } => {
            let approver = by.as_deref().unwrap_or("an approver");
            ruling.verdict = Verdict::Deny;
            ruling.reasons = vec![format!("{approver} denied this call")];
            ruling.quotation = note;
        }
    }
    Ok(())
}
