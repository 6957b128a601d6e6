//! From a plan and the locks that it took to operations and an estimate of rows.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use model::{BlastRadius, Operation, Verb};

use super::facts::{Facts, ForeignKey, Relation};
use super::plan::{Plan, Write};
use crate::inspect::Inspection;
use crate::pg::process;
use crate::pg::tree::{Action, Mentions};

type Actions = BTreeSet<Action>;

/// The rows of each table, with those of its partitions.
pub fn sizes(facts: &Facts) -> BTreeMap<String, u64> {
    let schema = Schema::new(facts);
    let size = |table: &Relation| (table.name.clone(), schema.rows(&table.name) as u64);
    facts.relations.iter().map(size).collect()
}

pub fn add(found: &mut Inspection, mentions: &Mentions, plan: &Plan, facts: &Facts) {
    let schema = Schema::new(facts);
    let in_text = mentions.relations.iter().map(|&(action, _)| action);
    let in_text: Actions = in_text.filter(|action| action.is_write()).collect();

    let mut planned: Actions = plan.writes.iter().map(|write| write.action).collect();
    planned.extend(plan.locks_rows.then_some(Action::Lock));
    found.add_actions(&planned);

    // Through a view or a rule, a column may have another name than the text gives it.
    let is_direct = plan.queries == 1
        && !facts
            .relations
            .iter()
            .any(|relation| relation.is_written && relation.is_view());
    let assigned = is_direct.then_some(&mentions.assigned);
    let mut by_target = HashMap::<_, Actions>::new();
    for write in &plan.writes {
        let actions = write.actions(&in_text);
        let share = 1.0 + schema.add_cascades(found, &write.relation, &actions, assigned);
        found.add_rows(write.rows.map(|rows| (rows as f64 * share).round() as i64));
        by_target
            .entry(&write.relation)
            .or_default()
            .extend(actions);
    }
    // A rule may have done away with it.
    if plan.writes.is_empty() && !in_text.is_empty() {
        found.add_rows(None);
    }

    let every_write: Actions = by_target
        .values()
        .flatten()
        .chain(&in_text)
        .copied()
        .collect();
    for relation in &facts.relations {
        if relation.is_read {
            found.add_remote(Action::Select, relation);
            found.add_shown_by(&relation.name);
        }
        if relation.is_locked {
            found.add_remote(Action::Lock, relation);
        }
        if relation.is_written {
            let names = std::iter::once(&relation.name).chain(&relation.parents);
            let own: Actions = names
                .filter_map(|name| by_target.get(name))
                .flatten()
                .copied()
                .collect();
            // One that no write of the plan is on is a view, or has a rule.
            for &action in if own.is_empty() { &every_write } else { &own } {
                schema
                    .family(&relation.name)
                    .for_each(|member| found.add_remote(action, member));
            }
        }
    }
    if !accounts_for_every_name(facts, mentions, plan) {
        for action in every_write.into_iter().chain([Action::Select]) {
            found.add_unknown_relation(action.as_str());
        }
    }
    found.skips_row_security = names_an_unguarded_child(facts, mentions);
    if facts.has_unknown_source {
        found.add_unknown_relation(Action::Select.as_str());
    }
    if plan.notifies {
        found.add_notify();
    }
}

/// A sequence moves even if the statement is rolled back, so it is judged beforehand.
pub fn add_sequences(found: &mut Inspection, facts: &Facts) {
    for name in &facts.sequences {
        process::check_for_interrupts();
        found.add_remote_sequence(name);
    }
}

/// The facts miss names if the locks were gone by the time they were gathered.
fn accounts_for_every_name(facts: &Facts, mentions: &Mentions, plan: &Plan) -> bool {
    let names: HashSet<_> = facts
        .relations
        .iter()
        .map(|relation| &relation.name)
        .collect();
    let opened = facts
        .relations
        .iter()
        .filter(|one| one.is_read || one.is_locked || one.is_written);
    let bare_names: HashSet<_> = opened.map(|relation| &relation.bare_name).collect();
    plan.relations.iter().all(|name| names.contains(name))
        && mentions
            .relations
            .iter()
            .all(|(_, name)| bare_names.contains(&name.name))
}

/// Postgres applies only the row security of the table that a statement names.
fn names_an_unguarded_child(facts: &Facts, mentions: &Mentions) -> bool {
    let children = facts.relations.iter().filter(|it| it.skips_row_security);
    let names = children.flat_map(|it| [Some(&it.name), it.is_visible.then_some(&it.bare_name)]);
    let names: HashSet<_> = names.flatten().collect();
    mentions.relations.iter().any(|(_, it)| match &it.schema {
        Some(schema) => names.contains(&format!("{schema}.{}", it.name)),
        None => names.contains(&it.name),
    })
}

impl Write {
    /// A plan does not show what a MERGE may do, so that comes from the text.
    fn actions(&self, in_text: &Actions) -> Actions {
        let mut actions = Actions::from([self.action]);
        actions.extend(self.updates_on_conflict.then_some(Action::Update));
        actions.extend(self.reads_target.then_some(Action::Select));
        actions.extend(in_text.iter().filter(|_| self.action == Action::Merge));
        actions
    }
}

impl Inspection {
    fn add_remote(&mut self, action: Action, relation: &Relation) {
        process::check_for_interrupts();
        self.add_write(action.as_str());
        self.operations.add(Operation {
            parents: relation.parents.clone(),
            resolved: Some(true),
            ..Operation::unresolved(action.as_str(), Some(relation.name.clone()), None)
        });
        // Nothing here counts what a foreign server writes.
        if action.is_write() && relation.is_foreign() {
            self.add_effect(Verb::Execute, BlastRadius::Broad);
            self.add_rows(None);
        }
    }
}

struct Schema<'a> {
    /// Each relation, with its partitions at every level.
    families: HashMap<&'a str, Vec<&'a Relation>>,
    keys_to: HashMap<&'a str, Vec<&'a ForeignKey>>,
}

impl<'a> Schema<'a> {
    fn new(facts: &'a Facts) -> Self {
        let (mut families, mut keys_to) =
            (HashMap::<_, Vec<_>>::new(), HashMap::<_, Vec<_>>::new());
        for relation in &facts.relations {
            let parents = relation.parents.iter().filter(|_| relation.is_partition);
            for head in parents.chain([&relation.name]) {
                families.entry(head.as_str()).or_default().push(relation);
            }
        }
        for key in &facts.foreign_keys {
            keys_to.entry(key.parent.as_str()).or_default().push(key);
        }
        Self { families, keys_to }
    }

    fn family(&self, name: &str) -> impl Iterator<Item = &'a Relation> {
        self.families.get(name).into_iter().flatten().copied()
    }

    fn rows(&self, name: &str) -> f64 {
        self.family(name).map(|member| member.rows as f64).sum()
    }

    /// Adds the writes that foreign keys add to one, and returns their rows for each of its own.
    /// Each is followed once, so a cycle of keys ends. `assigned` is `None` if it may be any column.
    fn add_cascades(
        &self,
        found: &mut Inspection,
        target: &'a str,
        actions: &Actions,
        assigned: Option<&'a BTreeSet<String>>,
    ) -> f64 {
        let (mut seen, mut total) = (BTreeSet::new(), 0.0);
        let mut left: Vec<_> = actions
            .iter()
            .map(|&action| (target, action, assigned, 1.0))
            .collect();
        while let Some((parent, cause, changed, parent_share)) = left.pop() {
            let keys = self
                .family(parent)
                .filter_map(|member| self.keys_to.get(&*member.name));
            for key in keys.flatten() {
                process::check_for_interrupts();
                let changes_key = || changed.is_none_or(|changed| !changed.is_disjoint(&key.keys));
                let (effect, columns) = match cause {
                    Action::Delete if key.deletes => (Action::Delete, None),
                    Action::Delete if key.updates_on_delete => (Action::Update, Some(&key.columns)),
                    Action::Update if key.updates_on_update && changes_key() => {
                        (Action::Update, Some(&key.columns))
                    }
                    _ => continue,
                };
                if seen.insert((&key.child, effect, columns)) {
                    self.family(&key.child)
                        .for_each(|member| found.add_remote(effect, member));
                    let share = parent_share * self.rows(&key.child) / self.rows(parent).max(1.0);
                    total += share;
                    left.push((&key.child, effect, columns, share));
                }
            }
        }
        total
    }
}
