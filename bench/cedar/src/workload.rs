//! What the benchmark decides: a permit for each agent and a forbid for each team's tables, after
//! `bench/lib/policies.sql`. Each is written as a user of its language would write it.

use serde_json::json;

use crate::case::{Call, Entity, Twin};

const CALLS: usize = 64;

pub struct Workload {
    pub policies: Vec<Twin>,
    pub calls: Vec<Call>,
    pub has_scopes: bool,
}

impl Workload {
    /// Two policies are for everyone, and the rest for one agent or one team's tables.
    pub fn scoped(size: usize) -> Self {
        let mut policies = vec![
            twin(
                r#"forbid action tool "execute_sql"
                   unless { context.statement_type in ["SELECT", "EXPLAIN", "SHOW"] }"#,
                r#"forbid (principal, action == tool::Action::"execute_sql", resource)
                   unless { ["SELECT", "EXPLAIN", "SHOW"].contains(context.statement_type) };"#,
            ),
            twin(
                r#"forbid resource table "vault.*""#,
                r#"forbid (principal, action, resource in schema::"vault");"#,
            ),
        ];
        let agents = (size - policies.len()) / 2;
        let pair = [
            twin(
                r#"permit principal agent "agent_#" action tool "execute_sql"
                   when { context.tenant_id == "acme" and context.rows <= 1000 }"#,
                r#"permit (principal == agent::"agent_#", action == tool::Action::"execute_sql", resource)
                   when { context.tenant_id == "acme" && context.rows <= 1000 };"#,
            ),
            twin(
                r#"forbid resource table "team_#.*" unless { principal.team == "team_#" }"#,
                r#"forbid (principal, action, resource in schema::"team_#")
                   unless { principal.team == "team_#" };"#,
            ),
        ];
        policies.extend(numbered(&pair, agents));
        Self {
            policies,
            calls: calls(agents),
            has_scopes: true,
        }
    }

    /// All is said in conditions, so no index helps and every policy is evaluated.
    pub fn unscoped(size: usize) -> Self {
        let pair = [
            twin(
                r#"permit when { principal.team == "team_#" and context.rows <= 1000 }"#,
                r#"permit (principal, action, resource)
                   when { principal.team == "team_#" && context.rows <= 1000 };"#,
            ),
            twin(
                r#"forbid when { context.schema == "team_#" } unless { principal.team == "team_#" }"#,
                r#"forbid (principal, action, resource)
                   when { context.schema == "team_#" } unless { principal.team == "team_#" };"#,
            ),
        ];
        Self {
            policies: numbered(&pair, size / 2).collect(),
            calls: calls(size / 2),
            has_scopes: false,
        }
    }
}

fn twin(apl: &str, cedar: &str) -> Twin {
    Twin {
        apl: apl.to_owned(),
        cedar: cedar.to_owned(),
    }
}

/// The templates once for each agent, with its number for `#`.
fn numbered(templates: &[Twin], agents: usize) -> impl Iterator<Item = Twin> {
    (0..agents).flat_map(move |agent| {
        templates.iter().map(move |template| Twin {
            apl: template.apl.replace('#', &agent.to_string()),
            cedar: template.cedar.replace('#', &agent.to_string()),
        })
    })
}

/// Of every eight, one is for another team's table, one is too large and one is a write.
fn calls(agents: usize) -> Vec<Call> {
    let mut random = fastrand::Rng::with_seed(1);
    let entity = |kind, id, attributes| Entity {
        kind,
        id,
        attributes,
    };
    let call = |number: usize| {
        let agent = random.usize(..agents);
        let team = format!("team_{agent}");
        let (owner, rows, statement_type) = match number % 8 {
            0 => ((agent + 1) % agents, 100, "SELECT"),
            1 => (agent, 5000, "SELECT"),
            2 => (agent, 100, "DELETE"),
            _ => (agent, 100, "SELECT"),
        };
        Call {
            entities: [
                entity("agent", format!("agent_{agent}"), json!({"team": team})),
                entity("tool", "execute_sql".to_owned(), json!({})),
                entity("table", format!("team_{owner}.orders"), json!({})),
            ],
            context: json!({
                "statement_type": statement_type,
                "tenant_id": "acme",
                "rows": rows,
                "schema": format!("team_{owner}"),
            }),
        }
    };
    (0..CALLS).map(call).collect()
}
