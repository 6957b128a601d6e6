//! One run of a query or a utility statement, and the look at its count that ends it.

use std::rc::Rc;

use super::governed::Governed;
use super::list;
use super::scope::{self, Frame, Scope};
use crate::decide;
use crate::error::Result;
use crate::inspect::Inspection;
use crate::pg::LockTimeout;
use crate::pg::hooks::{self, RowFate, Running, Step, Watched};
use crate::pg::tree::{Shape, Statement};

#[derive(Clone, Copy, PartialEq)]
pub enum Part {
    Own,
    Nested,
}

#[derive(Clone)]
pub struct Execution {
    pub governed: Rc<Governed>,
    pub part: Part,
    pub is_serial: bool,
    /// A SELECT is finished only when its portal is dropped, long after its client has the rows.
    pub ends_with_each_run: bool,
}

/// The rows of a utility statement, which no executor counts.
pub enum Tally {
    None,
    /// The server is going to skip the statement.
    Skipped,
    CopiedIn(String),
    /// Nothing counts the rows that these remove, so the estimate stands.
    Emptied {
        statement_type: String,
        relation: String,
        rows: u64,
    },
}

impl Tally {
    pub fn of(statement: Statement<'_>, found: &Inspection) -> Self {
        let own = found
            .operations
            .iter()
            .filter(|operation| operation.statement_type == found.statement_type);
        // A parent, rather than one of its partitions.
        let relation = own
            .min_by_key(|operation| operation.parents.len())
            .and_then(|operation| operation.relation.clone());
        match (statement.shape(), relation, found.rows) {
            _ if found.is_skipped() => Self::Skipped,
            (Shape::Copy(copy), Some(relation), _) if copy.is_from => Self::CopiedIn(relation),
            (Shape::Utility(_), Some(relation), Some(rows @ 1..)) => Self::Emptied {
                statement_type: found.statement_type.clone(),
                relation,
                rows: rows.unsigned_abs(),
            },
            _ => Self::None,
        }
    }
}

impl Watched for Execution {
    fn resume(&self, step: Step) -> Result<Box<dyn Running>> {
        self.governed.time_limit.check()?;
        Ok(self
            .clone()
            .begin(step == Step::Finish || self.ends_with_each_run, Tally::None))
    }
}

impl Execution {
    pub fn begin(self, is_last: bool, tally: Tally) -> Box<dyn Running> {
        // A cursor that an earlier statement opened may be read by a function of this one.
        let is_outermost =
            scope::running().is_none_or(|running| !Rc::ptr_eq(&running, &self.governed));
        if is_outermost {
            scope::keep_for_commit(&self.governed);
        }
        if is_outermost && self.part == Part::Own {
            self.governed.time_limit.start();
        }
        if is_outermost {
            self.governed.resume();
        }
        let scope = Scope::enter(Frame::Running(Rc::clone(&self.governed)));
        Box::new(Run {
            execution: self,
            is_outermost,
            is_last,
            tally,
            has_ended: false,
            _lock_timeout: super::last_decision::lock_timeout().map(LockTimeout::start),
            _scope: scope,
        })
    }
}

struct Run {
    execution: Execution,
    is_outermost: bool,
    is_last: bool,
    tally: Tally,
    has_ended: bool,
    _lock_timeout: Option<LockTimeout>,
    _scope: Scope,
}

impl Running for Run {
    fn forbids_parallelism(&self) -> bool {
        self.execution.is_serial
    }

    fn is_skipped(&self) -> bool {
        matches!(self.tally, Tally::Skipped)
    }

    fn copies_by_query(&self) -> Result<bool> {
        Ok(self.execution.governed.results.is_capped() || decide::are_masks_enforced()?)
    }

    fn limits_results(&self, is_copy: bool) -> bool {
        let governed = &self.execution.governed;
        // A function may turn it into a rehearsal while it is sending rows.
        let may_be_muted = self.execution.is_serial && self.execution.part == Part::Own && !is_copy;
        governed.results.is_capped() && (is_copy || self.is_outermost)
            || self.is_outermost && may_be_muted
    }

    fn count_result(&self, bytes: &dyn Fn() -> u64) -> Result<RowFate> {
        self.execution.governed.count_result(bytes)
    }

    fn end(mut self: Box<Self>, processed: u64) -> Result<()> {
        let governed = &self.execution.governed;
        if self.is_outermost {
            governed.pause();
            governed.time_limit.check()?;
            governed.time_limit.lift();
        }
        match &self.tally {
            Tally::None | Tally::Skipped => {}
            Tally::CopiedIn(relation) => governed.count_named("INSERT", relation, processed),
            Tally::Emptied {
                statement_type,
                relation,
                rows,
            } => governed.count_named(statement_type, relation, *rows),
        }
        if self.is_outermost {
            // What deferred triggers write is looked at all together, just before the commit.
            let is_deferred = self.execution.part == Part::Nested && hooks::is_in_trigger();
            if self.is_last && !is_deferred && !list::is_running_as(governed) {
                governed.settle()?;
            }
            // Only now, so that a statement which fails does not displace one that stands.
            if self.is_last {
                scope::remember(governed);
            }
            scope::keep_for_commit(governed);
        }
        self.has_ended = true;
        Ok(())
    }
}

impl Drop for Run {
    fn drop(&mut self) {
        if self.is_outermost {
            self.execution.governed.pause();
            self.execution.governed.time_limit.forget();
        }
        if !self.has_ended && self.is_outermost && self.execution.part == Part::Own {
            scope::forget_failed(&self.execution.governed);
        }
    }
}
