//! How many rows the approval of a statement covers.

use super::Statement;

impl Statement {
    /// The most rows that an approval of it would cover. Zero covers a read, and no kind of write.
    pub(super) fn row_ceiling(&self) -> Option<i64> {
        if self.inspection.read_only {
            return Some(0);
        }
        let rows = self.inspection.rows?;
        Some(
            rows.saturating_add(if self.counts.is_some() {
                rows / 10
            } else {
                rows
            })
            .max(1),
        )
    }

    pub(super) fn is_within(&self, row_ceiling: Option<i64>) -> bool {
        match row_ceiling {
            Some(0) => self.inspection.read_only,
            // Rows that could not be counted may be any number.
            Some(_) if self.inspection.least_rows.is_some() => false,
            ceiling => self
                .inspection
                .rows
                .zip(ceiling)
                .is_none_or(|(rows, ceiling)| rows <= ceiling),
        }
    }

    /// Stops an approval that has no ceiling from covering any more than it already has.
    pub fn close_approval(&mut self) {
        if let Some(approval) = self
            .standing
            .as_mut()
            .and_then(|standing| standing.approval.as_mut())
        {
            approval
                .row_ceiling
                .get_or_insert(self.inspection.rows.unwrap_or(0).max(1));
        }
    }
}
