//! Writes a draft as a document. Whatever came from a caller goes in as a string literal.

use std::collections::{BTreeSet, HashSet};

use apl::facts::{EVERYDAY_STATEMENT_TYPES, STATEMENT_TYPES};
use apl::{is_word, literal, literal_pattern};

use super::{Draft, MOST_RESOURCES, Name, Permit, SQL_ACTION, StatementType, Use};

/// A resource type or id that a call left out.
const LEFT_OUT: &str = "*";
const LINE_WIDTH: usize = 100;
const SLUG_LENGTH: usize = 40;

impl Draft {
    pub fn to_apl(&self) -> String {
        let (mut policies, mut tests) = (vec![self.heading()], Vec::new());
        let mut names = HashSet::new();
        let principals: BTreeSet<_> = self.permits.keys().map(|used| &*used.principal.1).collect();
        let stranger = unused("another_agent", |id| principals.contains(id));
        let permits: Vec<_> = self.permits.iter().collect();
        let is_same_tool =
            |a: &Use, b: &Use| (&a.principal, &a.action) == (&b.principal, &b.action);
        for siblings in permits.chunk_by(|a, b| is_same_tool(a.0, b.0)) {
            let takes_sql = siblings[0].0.action.1 == SQL_ACTION
                || siblings
                    .iter()
                    .any(|(used, _)| matches!(used.statement_type, StatementType::Is(_)));
            let elsewhere = unused("something_else", |id| {
                siblings
                    .iter()
                    .any(|(_, permit)| permit.resources.contains(id))
            });
            for (position, &(used, permit)) in siblings.iter().enumerate() {
                let name = unused(&used.name(), |name| names.contains(name));
                policies.push(policy(&name, used, permit, takes_sql));
                let (principal, seen) = (&used.principal.1, permit.resources.first());
                let seen = seen.expect("a permit comes from a call");
                tests.extend(used.test(
                    &format!("{name} allows what was seen"),
                    principal,
                    seen,
                    "allow",
                ));
                if seen != LEFT_OUT {
                    tests.extend(used.test(
                        &format!("{name} allows no other resource"),
                        principal,
                        &elsewhere,
                        "deny",
                    ));
                }
                if position == 0 {
                    tests.extend(used.test(
                        &format!("{name} allows no other principal"),
                        &stranger,
                        seen,
                        "deny",
                    ));
                }
                names.insert(name);
            }
        }
        [policies, tests].concat().join("\n\n") + "\n"
    }

    fn heading(&self) -> String {
        let second = |time: &str| {
            time.chars()
                .take(19)
                .filter(char::is_ascii_graphic)
                .collect::<String>()
        };
        let (first, last) = self.period.clone().unwrap_or_default();
        let mut lines = vec![
            format!("# Allows the {} that ran from {}Z to {}Z, and little else.", calls(self.calls), second(&first), second(&last)),
            "#".into(),
            "# A draft: that an agent did something does not mean that it should. Read each permit, and first".into(),
            "# those marked REVIEW. A resource of \"\\*\" is a call that names none.".into(),
        ];
        if !self.left_out.is_empty() {
            lines.push("#".into());
        }
        let left_out = self.left_out.iter();
        lines.extend(
            left_out.map(|(cause, &count)| format!("# Left out: {} {cause}.", calls(count))),
        );
        lines.join("\n")
    }
}

fn policy(name: &str, used: &Use, permit: &Permit, takes_sql: bool) -> String {
    let mut lines = vec![format!("# {}", calls(permit.calls))];
    lines.extend(
        concerns(used, permit)
            .iter()
            .map(|concern| format!("# REVIEW: {concern}.")),
    );
    lines.extend([format!("policy {}", literal(name)), "permit".into()]);
    let resources = permit.resources.iter().map(|id| literal_pattern(id));
    let scopes = [
        (
            "principal",
            &used.principal.0,
            vec![literal_pattern(&used.principal.1)],
        ),
        (
            "action",
            &used.action.0,
            vec![literal_pattern(&used.action.1)],
        ),
        ("resource", &used.resource_type, resources.collect()),
    ];
    let mut conditions = Vec::new();
    for (role, kind, ids) in scopes {
        let names_no_resource = role == "resource" && ids == [literal_pattern(LEFT_OUT)];
        if is_word(kind) {
            lines.push(scope(&format!("  {role} {kind}"), &ids));
            continue;
        }
        lines.push(scope(&format!("  {role}"), &ids));
        if !(names_no_resource && kind == LEFT_OUT) {
            conditions.push(format!("  when {{ {role}.type == {} }}", literal(kind)));
        }
    }
    lines.extend(conditions);
    lines.extend(match &used.statement_type {
        StatementType::Is(kind) if STATEMENT_TYPES.contains(&&**kind) => Some(format!(
            "  when {{ context.statement_type == {} }}",
            literal(kind)
        )),
        // Only a key in brackets may be compared with a value of the caller's own.
        StatementType::Is(kind) => Some(format!(
            "  when {{ context[\"statement_type\"] == {} }}",
            literal(kind)
        )),
        StatementType::Absent if takes_sql => {
            Some("  unless { has context.statement_type }".into())
        }
        _ => None,
    });
    lines.join("\n")
}

fn scope(start: &str, ids: &[String]) -> String {
    let line = format!("{start} [{}]", ids.join(", "));
    match ids {
        [id] => format!("{start} {id}"),
        _ if line.len() <= LINE_WIDTH => line,
        _ => format!("{start} [\n    {},\n  ]", ids.join(",\n    ")),
    }
}

fn concerns(used: &Use, permit: &Permit) -> Vec<String> {
    let mut concerns = Vec::new();
    match &used.statement_type {
        StatementType::Is(kind) if !EVERYDAY_STATEMENT_TYPES.contains(&&**kind) => {
            concerns.push(format!(
                "{} is no plain read or write, and this allows any such statement on its resources",
                literal(kind)
            ))
        }
        StatementType::NotKept => {
            concerns.push("the log has no statement type for these, so this allows any".into())
        }
        _ => {}
    }
    if permit.omits_resources {
        concerns.push(format!(
            "over {MOST_RESOURCES} resources were used, and this allows only the first; write a pattern for the rest"
        ));
    }
    for (policies, verb) in [
        (&permit.stopped_by, "stops"),
        (&permit.maybe_stopped_by, "may stop"),
    ] {
        concerns.extend(policies.iter().map(|(policy, count)| {
            format!(
                "policy {} {verb} {count} of these, and will while it is loaded",
                literal(policy)
            )
        }));
    }
    concerns
}

impl Use {
    fn name(&self) -> String {
        let statement_type = match &self.statement_type {
            StatementType::Is(kind) => Some(kind.to_ascii_lowercase()),
            _ => None,
        };
        let database = (self.resource_type == "database").then_some(&self.resource_type);
        let parts = [&self.principal.1, &self.action.1]
            .into_iter()
            .chain(&statement_type)
            .chain(database);
        parts.fold("suggested".to_owned(), |name, part| {
            format!("{name}.{}", slug(part))
        })
    }

    /// `None` where a type is no word, which a test has no way to write.
    fn test(&self, name: &str, principal: &str, resource: &str, verdict: &str) -> Option<String> {
        let entity = |role: &str, (kind, id): &Name| {
            is_word(kind).then(|| format!("  {role} {kind} {}", literal(id)))
        };
        let mut lines = vec![
            format!("test {}", literal(name)),
            entity("principal", &(self.principal.0.clone(), principal.into()))?,
            entity("action", &self.action)?,
        ];
        match (&*self.resource_type, resource) {
            (LEFT_OUT, LEFT_OUT) => {}
            (LEFT_OUT, id) => lines.push(format!("  resource {}", literal(id))),
            (kind, id) => lines.push(entity("resource", &(kind.into(), id.into()))?),
        }
        if let StatementType::Is(kind) = &self.statement_type {
            lines.push(format!(
                "  context {{ \"statement_type\": {} }}",
                literal(kind)
            ));
        }
        lines.push(format!("  expect {verdict}"));
        Some(lines.join("\n"))
    }
}

fn slug(text: &str) -> String {
    let plain = |c: char| {
        if c.is_ascii_alphanumeric() || c == '-' {
            c
        } else {
            '_'
        }
    };
    text.chars().take(SLUG_LENGTH).map(plain).collect()
}

/// `base`, with a number if need be.
fn unused(base: &str, is_taken: impl Fn(&str) -> bool) -> String {
    let numbered = (2..).map(|number| format!("{base}.{number}"));
    let mut names = std::iter::once(base.to_owned()).chain(numbered);
    names
        .find(|name| !is_taken(name))
        .expect("there is no last number")
}

fn calls(count: u64) -> String {
    format!("{count} call{}", if count == 1 { "" } else { "s" })
}
