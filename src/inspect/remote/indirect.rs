//! Relations of the other database that show or change more than their names say.

use model::Operation;

use crate::inspect::Inspection;

/// They hold samples of every table's values.
const STATISTICS: [&str; 5] = [
    "pg_statistic",
    "pg_statistic_ext_data",
    "pg_stats",
    "pg_stats_ext",
    "pg_stats_ext_exprs",
];

impl Inspection {
    /// Notes what else a read of this relation shows.
    pub(in crate::inspect) fn add_shown_by(&mut self, relation: &str) {
        let (schema, name) = relation.split_once('.').unwrap_or(("pg_catalog", relation));
        if schema == "pg_catalog" && STATISTICS.contains(&name) {
            self.add_unknown_relation("SELECT");
        }
        self.shows_statements |= super::activity::is_view(name);
    }

    /// A sequence that a write moves goes under the written table too, whose permit then covers it.
    pub(in crate::inspect) fn add_remote_sequence(&mut self, name: &str) {
        let write = self.operations.iter().find(|operation| {
            matches!(
                &*operation.statement_type,
                "INSERT" | "UPDATE" | "DELETE" | "MERGE"
            ) && operation.unknown.is_none()
        });
        let statement_type = write.map_or(self.use_of_sequences(), |write| &write.statement_type);
        let parents = write
            .into_iter()
            .flat_map(|write| write.relation.iter().chain(&write.parents));
        self.operations.add(Operation {
            parents: parents.cloned().collect(),
            resolved: Some(true),
            ..Operation::unresolved(statement_type, Some(name.to_owned()), None)
        });
    }

    /// Why no policy lets it run.
    pub fn refusal(&self) -> Option<&'static str> {
        if self.skips_row_security {
            return Some(
                "naming a partition would skip the row security of its parent; use the parent, or give the partition row security of its own",
            );
        }
        // All principals share the other database's role, so each would see the others' SQL.
        (self.remote && self.shows_statements && !self.reads_all_stats).then_some(
            "this would show other agents' statements; to allow that, grant pg_read_all_stats to the data role",
        )
    }
}
