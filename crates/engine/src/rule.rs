//! A policy in the form that the engine keeps.

use apl::{Clause, ColumnMask, Effect, Expr, Field, Path, Pattern, Phrase, Policy, Role, Scope};
use model::Approvers;

use crate::counter::Meter;
use crate::direction::Direction;
use crate::unknown::{Known, Problem, Unknown, is_withheld};
use crate::{Entity, Facts, Obligation, Request, compile_obligation, names};

#[derive(Debug)]
pub(crate) struct Rule {
    pub name: Box<str>,
    pub priority: i32,
    pub effect: Effect,
    pub needs_permit: bool,
    pub approvers: Option<Box<Approvers>>,
    pub scopes: [Option<Scope>; 3],
    /// The tables in the resource scope of a rule that restricts, as [`names::sql`] spells them.
    pub tables: Box<[Pattern]>,
    /// Likewise its databases, which stand for every table and schema in them.
    pub databases: Box<[Pattern]>,
    pub clauses: Box<[Clause]>,
    pub meters: Box<[Meter]>,
    pub reason: Option<Box<[Phrase]>>,
    pub obligations: Box<[Obligation]>,
    pub masks: Box<[ColumnMask]>,
}

impl Rule {
    pub fn compile(name: String, priority: i32, policy: Policy) -> Self {
        let mut rule = Self {
            meters: Meter::all(&name, &policy),
            obligations: policy.obligations.iter().map(compile_obligation).collect(),
            name: name.into(),
            priority,
            effect: policy.effect,
            needs_permit: policy.needs_permit,
            approvers: policy.approvers,
            scopes: policy.scopes,
            tables: Box::default(),
            databases: Box::default(),
            clauses: policy.clauses,
            reason: policy.reason,
            masks: policy.masks,
        };
        if rule.effect.restricts() {
            let scope = rule.scopes[Role::Resource as usize].as_ref();
            rule.tables = scope.map(names::tables_of).unwrap_or_default().into();
            rule.databases = scope.map(names::databases_of).unwrap_or_default().into();
            rule.cover_built_in_tools();
        }
        rule
    }

    /// The gateway asks about `execute_sql`, not `postgresql_execute`. So the scope takes in that
    /// action, and a clause keeps it to the tools that were named.
    fn cover_built_in_tools(&mut self) {
        let Some(scope) = &mut self.scopes[Role::Action as usize] else {
            return;
        };
        let actions = names::built_in_actions(scope);
        if actions.is_empty() {
            return;
        }
        let action = Expr::Path(Box::new(Path {
            field: Field::Id(Role::Action),
            keys: Box::default(),
        }));
        let is_like = |id: &Pattern| Expr::Like(action.clone().into(), id.clone().into());
        let clause = Clause {
            text: "the action scope names the tool that was called".into(),
            condition: Expr::Or(scope.ids.iter().map(is_like).collect()),
        };
        self.clauses = [&[clause], &*self.clauses].concat().into();
        scope.ids = [&*scope.ids, &actions].concat().into();
    }

    /// Whether any of its conditions, budgets or its reason has this path.
    pub fn reads(&self, field: &Field) -> bool {
        let conditions = self.clauses.iter().map(|clause| &clause.condition);
        let budgets = self.meters.iter().map(|meter| &meter.budget);
        let measured = budgets.flat_map(|it| it.value.iter().chain([&it.condition]));
        let shown = self.reason.iter().flatten().filter_map(|it| match it {
            Phrase::Value(value) => Some(value),
            Phrase::Text(_) => None,
        });
        let mut is_found = false;
        for expression in conditions.chain(measured).chain(shown) {
            expression.walk(&mut |part| {
                is_found |=
                    matches!(part, Expr::Path(path) | Expr::Has(path) if path.field == *field);
                !is_found
            });
        }
        is_found
    }

    pub fn timeout_ms(&self) -> Option<u64> {
        let timeouts = self.obligations.iter().filter(|it| it.kind == "timeout_ms");
        timeouts.filter_map(Obligation::cap).min()
    }

    /// The order in which rules are reported.
    pub fn rank(&self) -> (i32, &str) {
        (self.priority, &self.name)
    }

    /// How its clauses read names: `None` if exactly.
    pub fn direction(&self) -> Option<Direction> {
        self.effect.restricts().then_some(Direction::Stricter)
    }

    pub fn covers(&self, role: Role, request: &Request<'_>) -> bool {
        self.covers_entity(role, request.entity(role))
    }

    pub fn covers_entity(&self, role: Role, entity: Entity<'_>) -> bool {
        if self.effect == Effect::Mask && role == Role::Resource && !entity.is("table") {
            return false;
        }
        self.scopes[role as usize].as_ref().is_none_or(|scope| {
            scope.covers(entity.kind, entity.id)
                || self.effect.restricts() && self.covers_widely(role, scope, entity)
        })
    }

    fn covers_widely(&self, role: Role, scope: &Scope, entity: Entity<'_>) -> bool {
        let is_of_type = scope.admits_type(entity.kind);
        match role {
            Role::Action if is_of_type && entity.is("tool") => scope
                .ids
                .iter()
                .any(|id| names::matches_tool(id, entity.id)),
            Role::Resource if self.goes_by_database(entity) => true,
            Role::Resource if entity.is("table") => {
                let name = names::sql(entity.id);
                self.tables.iter().any(|id| names::matches_sql(id, &name))
            }
            Role::Resource if is_of_type && entity.has_sql_name() => {
                let name = names::sql(entity.id);
                (scope.ids.iter()).any(|id| names::sql_pattern(id).matches(&name))
            }
            _ => false,
        }
    }

    /// Whether it is [`Self::is_in_database`], and not the resource's name, that decides the scope.
    pub fn goes_by_database(&self, resource: Entity<'_>) -> bool {
        !self.databases.is_empty() && (resource.is("table") || resource.is("schema"))
    }

    /// The part of the resource scope that a request alone cannot answer.
    pub fn is_in_database<'a, F: Facts<'a>>(
        &self,
        resource: Entity<'_>,
        facts: &F,
    ) -> Known<'static, bool> {
        if !self.goes_by_database(resource)
            || self.databases.iter().any(Pattern::matches_everything)
        {
            return Ok(true);
        }
        let problem = match facts.database().as_deref().map(names::sql) {
            None if F::IS_PARTIAL => Problem::NameWithheld,
            None => return Ok(false),
            Some(name) if name == "*" => Problem::Unnamed,
            Some(name) => return Ok(self.databases.iter().any(|id| id.matches(&name))),
        };
        Err(Unknown {
            path: None,
            problem,
        })
    }

    /// The resource scope to index it under, if that is more than the one written: a scope of
    /// another type, such as `schema`, also covers tables.
    pub fn wider_resource_scope(&self) -> Option<Scope> {
        let scope = self.scopes[Role::Resource as usize].as_ref()?;
        if !self.databases.is_empty() {
            let ids = [Pattern::from_value("*")].into();
            return Some(Scope { kind: None, ids });
        }
        (!self.tables.is_empty() && !scope.admits_type("table")).then(|| Scope {
            kind: None,
            ids: [&*scope.ids, &self.tables].concat().into(),
        })
    }

    /// Unknown fails closed: a rule that restricts applies, and any other does not. What is
    /// withheld is left open, so that rule is kept.
    pub fn applies(&self, holds: Known<'_, bool>) -> bool {
        holds.unwrap_or_else(|_| self.effect.restricts() || is_withheld(&holds))
    }
}
