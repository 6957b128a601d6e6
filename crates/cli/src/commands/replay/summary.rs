//! A replay's changes, counted by kind for a person.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::io;

use engine::Verdict;
use gateway::visible;
use replay::{Finding, Origin, Row};

use super::verdict_name;
use crate::commands::{Output, output};

const MOST_GROUPS: usize = 100;
const EXAMPLES: usize = 3;

#[derive(Default)]
pub struct Summary {
    same: u64,
    changed: u64,
    unknown: u64,
    groups: BTreeMap<Kind, Group>,
    /// The calls that came when there was no room for another group.
    ungrouped: u64,
    needs_context: bool,
    needs_attribute: bool,
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Kind {
    was: Verdict,
    now: Option<Verdict>,
    cause: String,
}

#[derive(Default)]
struct Group {
    count: u64,
    /// Calls that differ, each with the `log_id` of its first.
    examples: Vec<(String, String)>,
}

impl Summary {
    pub fn add(&mut self, row: &Row, finding: Finding) {
        match finding.now {
            Some(now) if now == finding.was => return self.same += 1,
            Some(_) => self.changed += 1,
            None => self.unknown += 1,
        }
        for needs in &finding.needs {
            self.needs_context |= needs.origin == Origin::Context;
            self.needs_attribute |= needs.origin == Origin::Attribute;
        }
        let kind = Kind {
            was: finding.was,
            now: finding.now,
            cause: cause(&finding),
        };
        if self.groups.len() == MOST_GROUPS && !self.groups.contains_key(&kind) {
            return self.ungrouped += 1;
        }
        let group = self.groups.entry(kind).or_default();
        group.count += 1;
        if group.examples.len() < EXAMPLES {
            let call = describe(row);
            if group.examples.iter().all(|(_, known)| *known != call) {
                group.examples.push((row.log_id.clone(), call));
            }
        }
    }

    pub fn is_empty(&self) -> bool {
        self.same == 0 && self.is_unchanged()
    }

    pub fn is_unchanged(&self) -> bool {
        self.changed + self.unknown == 0
    }

    pub fn show(&self, default_decision: &str, output: Output) -> io::Result<()> {
        let Self {
            same,
            changed,
            unknown,
            ..
        } = self;
        if self.is_empty() {
            return output.text(
                "The log has no decisions to replay. Check --since, --until and --principal.",
            );
        }
        let mut lines = vec![format!(
            "Replayed {} under default {default_decision}: {same} the same, {changed} changed, {unknown} unknown.",
            output::count(same + changed + unknown, "decision")
        )];
        let mut groups: Vec<_> = self.groups.iter().collect();
        groups.sort_by_key(|(kind, group)| (kind.now.is_none(), Reverse(group.count)));
        for (Kind { was, now, cause }, group) in groups {
            let count = output::count(group.count, "decision");
            lines.push(String::new());
            lines.push(format!(
                "{} -> {}: {count}, {cause}",
                was.as_str(),
                verdict_name(*now)
            ));
            lines.extend(
                group
                    .examples
                    .iter()
                    .map(|(log_id, call)| format!("  {log_id}  {call}")),
            );
        }
        if self.ungrouped > 0 {
            lines.extend([
                String::new(),
                format!(
                    "And {} of other kinds; --json lists them all.",
                    self.ungrouped
                ),
            ]);
        }
        output.text(
            &lines
                .iter()
                .map(|line| visible::line(line))
                .collect::<Vec<_>>()
                .join("\n"),
        )?;
        if self.needs_context {
            output.note("\nThe log keeps only the context keys in the setting audit_context_keys. Add one there to replay later calls.");
        }
        if self.needs_attribute {
            output.note("\nAn attribute is unknown if the call may have sent it, or if it was stored since (see --current-attributes).\nReading stored attributes needs policy_admin as well.");
        }
        Ok(())
    }
}

fn cause(finding: &Finding) -> String {
    let needs: Vec<_> = finding.needs.iter().map(ToString::to_string).collect();
    let (policies, needs) = (finding.policies.join(", "), needs.join(", "));
    match finding.now {
        None if policies.is_empty() => format!("as the log lacks {needs}"),
        None => format!("under {policies}, as the log lacks {needs}"),
        Some(Verdict::Deny) if policies.is_empty() => "as no policy permits it".into(),
        Some(_) if policies.is_empty() => "as no policy stops it".into(),
        Some(_) => format!("by {policies}"),
    }
}

fn describe(row: &Row) -> String {
    let resource = row.resource();
    let mut words = vec![row.principal().id, row.action().id];
    words.extend(row.statement_type());
    if row.is_on_unnamed_table() {
        words.push("on an unknown table");
    } else if resource.id != "*" {
        words.extend(["on", resource.kind, resource.id]);
    }
    words.extend(row.is_second_look().then_some("(on its real count)"));
    words.join(" ")
}
