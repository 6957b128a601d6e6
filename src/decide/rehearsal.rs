//! A bound role's write is judged on what it does. So where policy would hold it, it runs first, and
//! is rolled back if its real effect is held too. That run is its rehearsal.

use std::time::Duration;

use model::{BlastRadius, FixedBy, Obstacle, Operation, RequestStatus, Stop, Verdict};
use serde::{Deserialize, Serialize};

use super::{Decider, Decision, Ledger, Statement};
use crate::changes::Rows;
use crate::error::Result;
use crate::inspect::Inspection;
use crate::store::requests;
use crate::store::rules::Rules;
use crate::store::settings::Settings;

/// Long enough for an ordinary transaction to end, and too short to queue others behind it.
pub const LOCK_WAIT: Duration = Duration::from_secs(1);
pub(super) const ROW_WRITES: [&str; 4] = ["INSERT", "UPDATE", "DELETE", "MERGE"];
/// The other operations that a rollback takes back whole, and that lock no more than a write does.
const REHEARSED: [&str; 11] = [
    "SELECT",
    "CALL",
    "DO",
    "COPY",
    "LOCK",
    "ADVISORY",
    "NEXTVAL",
    "NOTIFY",
    "LISTEN",
    "SET",
    "PRIVILEGED",
];
const DDL: [&str; 10] = [
    "CREATE", "ALTER", "DROP", "GRANT", "REVOKE", "COMMENT", "REFRESH", "SECURITY", "IMPORT",
    "REASSIGN",
];
/// More rows than any rule allows that has a limit.
pub(super) const VERY_MANY: i64 = 1_000_000_000_000;

/// What a statement sets off besides its operations.
#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub struct Reach {
    /// A function, a procedure or a block whose statements the hooks will see. It may write anything.
    pub runs_code: bool,
    /// Something that a rollback does not take back.
    pub outlasts_rollback: bool,
    /// Its data comes from the server's side, or goes to the client as it runs, as COPY's can.
    pub is_unfit_to_rehearse: bool,
    pub obstacle: Option<Obstacle>,
}

impl Reach {
    pub fn and(self, other: Self) -> Self {
        Self {
            runs_code: self.runs_code || other.runs_code,
            outlasts_rollback: self.outlasts_rollback || other.outlasts_rollback,
            is_unfit_to_rehearse: self.is_unfit_to_rehearse || other.is_unfit_to_rehearse,
            obstacle: self.obstacle.or(other.obstacle),
        }
    }
}

#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub(super) enum Stage {
    #[default]
    Running,
    /// Its rows have been counted but not read, which only a hold or an approval has to wait for.
    Ended,
    Captured,
    Stopped(Stop),
}

/// How far a statement that can be rehearsed has come.
#[derive(Default, Serialize, Deserialize)]
pub struct Progress {
    pub reach: Reach,
    /// It is rolled back in any case, opens no hold and spends nothing.
    pub is_dry_run: bool,
    /// It undoes a write of its agent's, which had or had not been approved.
    pub undoes_approved: Option<bool>,
    /// It is a list of statements, any of which may go on to write.
    pub is_list: bool,
    pub rows_so_far: i64,
    /// Its data's server has no hooks, so its PEP runs it, counts it and rolls it back.
    pub(super) is_rehearsed_by_pep: bool,
    /// It will not run, so there is no count to wait for.
    #[serde(skip)]
    pub(super) is_only_explained: bool,
    pub(super) stage: Stage,
    /// Lent for the look that needs them.
    #[serde(skip)]
    pub(super) rows: Option<Rows>,
    /// The planner's, once other sizes have been put in its place.
    pub(super) estimate: Option<Option<i64>>,
    pub(super) may_be_held: bool,
    /// It is held on what is known so far.
    pub(super) is_provisional: bool,
    pub(super) is_muted: bool,
    /// What it reads needs approval too.
    pub(super) has_held_reads: bool,
    /// The reason of the request that an earlier run of it opened, which answers for this one.
    pub(super) asked_as: Option<String>,
}

impl From<Reach> for Progress {
    fn from(reach: Reach) -> Self {
        Self {
            reach,
            ..Self::default()
        }
    }
}

impl Progress {
    /// One that loses the rows counts for more than one that only bars the undo.
    pub fn note_obstacle(&mut self, found: Option<Obstacle>) {
        let known = self.reach.obstacle;
        self.reach.obstacle = known
            .filter(|it| it.leaves_no_rows())
            .or(found.filter(|it| it.leaves_no_rows()))
            .or(known)
            .or(found);
    }
}

/// What a statement that may be held runs under.
#[derive(Clone, Copy, Default)]
pub struct Limits {
    pub time: Option<Duration>,
    pub waits_briefly: bool,
    /// It will be held, so its client may learn nothing from it: no row, notice or error.
    pub is_muted: bool,
}

pub(super) fn is_row_write(operation: &Operation) -> bool {
    ROW_WRITES.contains(&&*operation.statement_type)
}

pub(super) fn is_ddl(operation: &Operation) -> bool {
    DDL.contains(&&*operation.statement_type)
}

pub(super) fn is_lasting(operation: &Operation) -> bool {
    !(operation.relation.as_ref()).is_some_and(|name| name.starts_with("pg_temp."))
}

impl Statement {
    /// Whether it may write rows that outlast the session.
    pub fn writes_rows(&self) -> bool {
        let mut operations = self.inspection.operations.iter();
        operations.any(|operation| is_row_write(operation) && is_lasting(operation))
    }

    /// Whether it is of a kind that has a change. An undo is none: its change is the one that it undid.
    pub fn is_change(&self) -> bool {
        self.progress.undoes_approved.is_none() && (self.writes_rows() || self.obstacle().is_some())
    }

    /// Whether a rollback gives back what it has spent. That of an approved read does not, since
    /// its client has the rows.
    pub fn is_refunded(&self) -> bool {
        let is_approved_ddl = self.approval().is_some() && self.inspection.known_ddl().is_some();
        self.is_change() || is_approved_ddl
    }

    /// Whether it has run to its end, so that its counts are all of it.
    pub fn is_measured(&self) -> bool {
        self.progress.stage == Stage::Captured
    }

    pub fn stopped(&self) -> Option<Stop> {
        match self.progress.stage {
            Stage::Stopped(stop) => Some(stop),
            _ => None,
        }
    }

    pub fn has_held_reads(&self) -> bool {
        self.progress.has_held_reads
    }

    /// Why it could not be undone, as far as is known.
    pub fn obstacle(&self) -> Option<Obstacle> {
        let lasting = self
            .inspection
            .operations
            .iter()
            .filter(|it| is_lasting(it));
        let mut commands = lasting.filter_map(|operation| match &*operation.statement_type {
            "TRUNCATE" => Some(Obstacle::Truncate),
            _ => is_ddl(operation).then_some(Obstacle::Ddl),
        });
        commands.next().or(self.progress.reach.obstacle)
    }

    pub fn limits(&self) -> Result<Limits> {
        let progress = &self.progress;
        let is_approved = self.approval().is_some() && !progress.is_provisional;
        let is_limited = progress.may_be_held && !is_approved && self.only_writes_rows();
        let has_time_limit = is_limited && (self.writes_rows() || progress.is_provisional);
        Ok(Limits {
            time: Rules::current()?
                .settings
                .rehearsal_timeout
                .filter(|_| has_time_limit),
            waits_briefly: is_limited && progress.is_provisional,
            is_muted: progress.is_muted,
        })
    }

    /// Whether it is rolled back unless its real count is allowed, so that an estimate has no say.
    pub(super) fn will_be_counted(&self) -> bool {
        self.is_bound || self.progress.is_rehearsed_by_pep
    }

    /// Whether all that it does is read, write rows, and run code that does the same.
    fn only_writes_rows(&self) -> bool {
        let (operations, reach) = (self.inspection.operations.iter(), self.progress.reach);
        let is_rehearsed = |it: &Operation| {
            is_row_write(it) || !is_lasting(it) || REHEARSED.contains(&&*it.statement_type)
        };
        self.will_be_counted()
            && self.progress.undoes_approved.is_none()
            && !reach.is_unfit_to_rehearse
            && !self.inspection.read_only
            && (reach.runs_code || self.progress.is_list || operations.clone().any(is_row_write))
            && operations.clone().all(is_rehearsed)
    }

    pub(super) fn is_judged_by_effect(&self, settings: &Settings) -> bool {
        self.only_writes_rows()
            && (settings.rehearsal_timeout.is_some() || self.progress.is_dry_run)
    }

    /// Whether a hold can wait until it has run further.
    pub(super) fn may_go_on(&self, settings: &Settings) -> bool {
        self.progress.stage == Stage::Running
            && !self.progress.is_only_explained
            && self.is_judged_by_effect(settings)
            && !self.progress.reach.outlasts_rollback
    }

    /// Why it needs approval whatever the policies say of what is known so far.
    pub(super) fn hold(&self) -> Option<judge::Hold<'_>> {
        let progress = &self.progress;
        match (&progress.asked_as, progress.stage) {
            (Some(reason), _) => Some(judge::Hold::AsBefore(reason)),
            (_, Stage::Stopped(stop)) if stop != Stop::TooLarge => {
                Some(judge::Hold::Because(stop.reason()))
            }
            _ => progress.is_muted.then_some(judge::Hold::Anyway),
        }
    }

    /// Comes before each look at a statement that has more to do.
    pub(super) fn prepare_look(&mut self, decider: &Decider) -> Result<()> {
        self.inspection.unfold(&decider.rules)?;
        if !self.is_judged_by_effect(&decider.rules.settings) {
            return Ok(());
        }
        let is_first = self.progress.estimate.is_none();
        self.progress.estimate.get_or_insert(self.inspection.rows);
        // Nobody can tell the size of what code will do, so it goes by what it has done.
        self.suppose(
            self.inspection
                .rows
                .unwrap_or(0)
                .max(self.progress.rows_so_far),
        );
        if is_first && self.approval().is_none() {
            self.apply_earlier_request(decider)?;
        }
        self.progress.may_be_held =
            self.progress.may_be_held || self.progress.is_dry_run || self.could_be_held(decider)?;
        self.stop_before_outside();
        Ok(())
    }

    fn stop_before_outside(&mut self) {
        if self.progress.may_be_held && self.progress.reach.outlasts_rollback {
            self.progress.stage = Stage::Stopped(Stop::Outside);
        }
    }

    /// A request of an earlier run answers before this one starts, whatever the estimate is. Only a
    /// change of policy, or a budget that has room again, lets it run anew.
    fn apply_earlier_request(&mut self, decider: &Decider) -> Result<()> {
        let call = self.call()?;
        let facts = decider.facts(&call);
        let request = requests::latest(&call.identity(&facts.arguments()?))?;
        let Some(request) = request.filter(|_| !self.progress.is_dry_run) else {
            return Ok(());
        };
        // The same COPY may bring other rows, which need no approval.
        if self.inspection.statement_type == "COPY" && request.status != RequestStatus::Approved {
            return Ok(());
        }
        let impact = request.impact()?;
        let is_same_policy = impact.policy_version == Some(decider.rules.version);
        if request.status == RequestStatus::Approved || is_same_policy && !impact.over_budget {
            self.progress.asked_as = Some(request.reason);
        } else if let Some(rows) = impact.rows {
            self.suppose(rows.try_into().unwrap_or(i64::MAX));
        }
        Ok(())
    }

    /// Whether any rule would hold it at its worst.
    fn could_be_held(&mut self, decider: &Decider) -> Result<bool> {
        let (known, reach) = (self.inspection.clone(), self.progress.reach);
        let counts = self.counts.take();
        self.suppose(VERY_MANY);
        self.progress.reach.obstacle = Some(Obstacle::TooLarge);
        if reach.runs_code {
            self.inspection.add_any_write();
        }
        let probe = decider.for_simulation();
        let may_hold = self.call().map(|call| probe.may_hold(&probe.facts(&call)));
        (self.inspection, self.progress.reach, self.counts) = (known, reach, counts);
        may_hold
    }

    /// Puts a size at which no forbid applies in the place of the estimate; false if there is none.
    pub(super) fn avoid_denial(&mut self, decision: &Decision, decider: &Decider) -> Result<bool> {
        let is_by_policy = decision.verdict == Verdict::Deny
            && decision.fixed_by.is_none_or(|it| it == FixedBy::DryRun)
            && decision.request.is_none();
        let Some(estimate) = self
            .inspection
            .rows
            .filter(|_| is_by_policy && !decision.allowed)
        else {
            return Ok(false);
        };
        let floor = self.progress.rows_so_far;
        let sizes = [floor, floor + 1, VERY_MANY].into_iter();
        let is_open = self.is_judged_by_effect(&decider.rules.settings);
        for rows in sizes.filter(|&rows| is_open && rows != estimate) {
            self.suppose(rows);
            let probe = decider.for_simulation();
            if probe.verdict(&probe.facts(&self.call()?))? != Verdict::Deny {
                // What cannot be rolled back is not tried out against a forbid.
                self.progress.may_be_held |= self.progress.reach.outlasts_rollback;
                self.stop_before_outside();
                return Ok(true);
            }
        }
        self.suppose(estimate);
        Ok(false)
    }

    /// Comes after each look that has let it go on.
    pub(super) fn note_allowed(&mut self, decision: &Decision) -> Result<()> {
        (self.progress.stage, self.progress.asked_as) = (Stage::Running, None);
        self.progress.is_provisional = decision.fixed_by == Some(FixedBy::Rehearsal);
        self.overview = None;
        self.note_held_reads()
    }

    pub(super) fn note_held_reads(&mut self) -> Result<()> {
        if self.progress.is_provisional {
            let decider = Decider::new(Ledger::for_simulation())?;
            let verdict = self.verdict_on(self.inspection.reading_only(), &decider)?;
            self.progress.has_held_reads |= verdict.is_some_and(|it| it != Verdict::Allow);
            // Code is judged on what it has done so far, so doing more will not free it.
            self.progress.is_muted |= self.progress.has_held_reads || self.progress.reach.runs_code;
        }
        Ok(())
    }

    pub(super) fn suppose(&mut self, rows: i64) {
        let Inspection {
            least_blast_radius, ..
        } = self.inspection;
        self.inspection.rows = Some(rows);
        self.inspection.blast_radius = BlastRadius::of_rows(Some(rows)).max(least_blast_radius);
    }
}
