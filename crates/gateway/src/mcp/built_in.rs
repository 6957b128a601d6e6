//! The gateway's own tools. `tools.toml` has what a model is told of them.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use rmcp::model::{JsonObject, Tool};
use serde::Deserialize;
use serde_json::{Value, json};
use tokio_util::sync::CancellationToken;

use super::arguments::Arguments;
use crate::data::{Purpose, Request};
use crate::gateway::Gateway;
use crate::policy::{Credential, Failure, Scope};

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum BuiltIn {
    PostgresqlQuery,
    PostgresqlExecute,
    PostgresqlExplain,
    PostgresqlListTables,
    PostgresqlDescribe,
    ValidatePermissions,
    LogToolCall,
    RequestToolAccess,
    AuditAccessHistory,
}

static DEFINITIONS: LazyLock<BTreeMap<BuiltIn, Tool>> = LazyLock::new(|| {
    #[derive(Deserialize)]
    struct File {
        outputs: BTreeMap<String, JsonObject>,
        tools: Vec<Value>,
    }
    let File { outputs, tools } =
        toml::from_str(include_str!("tools.toml")).expect("the file is well-formed");
    let define = |mut tool: Value| {
        let output = tool["output"].as_str().expect("each tool names its output");
        // Clients check a refusal against this schema too, so it has those keys and requires none.
        let output = JsonObject::from_iter(
            outputs["any"]
                .clone()
                .into_iter()
                .chain(outputs[output].clone()),
        );
        tool["outputSchema"] = json!({ "type": "object", "properties": output });
        tool["inputSchema"] = json!({
            "type": "object", "properties": tool["arguments"], "required": tool["required"], "additionalProperties": false,
        });
        tool["annotations"]["openWorldHint"] = false.into();
        let name = BuiltIn::deserialize(&tool["name"]).expect("each tool has a variant");
        (
            name,
            Tool::deserialize(tool).expect("each tool is well-formed"),
        )
    };
    tools.into_iter().map(define).collect()
});

impl BuiltIn {
    pub fn offered(gateway: &Gateway) -> impl Iterator<Item = Self> {
        DEFINITIONS.keys().copied().filter(|&tool| {
            (tool.action().is_none() || gateway.data.is_some())
                && (tool != Self::PostgresqlExecute || gateway.allows_writes)
        })
    }

    pub fn definition(self) -> &'static Tool {
        &DEFINITIONS[&self]
    }

    pub fn name(self) -> &'static str {
        &self.definition().name
    }

    pub fn scope(self) -> Scope {
        match self {
            Self::PostgresqlExecute | Self::LogToolCall | Self::RequestToolAccess => Scope::Write,
            _ => Scope::Read,
        }
    }

    /// What policies know it as. The four tools go by scope alone.
    pub fn action(self) -> Option<&'static str> {
        match self {
            Self::PostgresqlQuery | Self::PostgresqlExecute => Some("execute_sql"),
            Self::PostgresqlExplain => Some("explain_query"),
            Self::PostgresqlListTables => Some("list_tables"),
            Self::PostgresqlDescribe => Some("describe_table"),
            _ => None,
        }
    }

    pub async fn call(
        self,
        gateway: &Gateway,
        credential: &Credential,
        arguments: JsonObject,
        cancel: &CancellationToken,
    ) -> Result<Value, Failure> {
        let arguments = Arguments::check(arguments, self.definition())?;
        let (Some(action), Some(data)) = (self.action(), &gateway.data) else {
            return self.call_function(gateway, credential, &arguments).await;
        };
        let (scope, tool) = (self.scope(), self.name());
        let admit = || gateway.policy.admit(credential, scope, 1);
        let (purpose, sql) = match self {
            Self::PostgresqlListTables => {
                let schema = arguments.optional_text("schema")?.unwrap_or("public");
                return data
                    .list_tables(&admit().await?, tool, action, schema)
                    .await;
            }
            Self::PostgresqlDescribe => {
                let table = arguments.text("table")?;
                return data.describe(&admit().await?, tool, action, table).await;
            }
            Self::PostgresqlExecute => (Purpose::Execute, arguments.text("statement")?),
            Self::PostgresqlExplain => (Purpose::Explain, arguments.text("query")?),
            _ => (Purpose::Query, arguments.text("query")?),
        };
        let max_rows = arguments.optional_count("max_rows")?;
        data.run(Request {
            credential,
            scope,
            tool,
            action,
            purpose,
            sql,
            max_rows,
            cancel,
        })
        .await
    }

    /// Each of the four tools is the SQL function of its name, which checks the token itself.
    async fn call_function(
        self,
        gateway: &Gateway,
        credential: &Credential,
        arguments: &Arguments,
    ) -> Result<Value, Failure> {
        let required = |name| arguments.text(name).map(Some);
        let optional = |name| arguments.optional_text(name);
        let limit = arguments
            .optional_count("limit")?
            .map(|rows| rows.to_string());
        let parameters = match self {
            Self::ValidatePermissions => vec![required("required_scope")?, optional("tool_name")?],
            Self::LogToolCall => vec![
                required("tool_name")?,
                required("input_hash")?,
                optional("status")?,
            ],
            Self::RequestToolAccess => vec![required("tool_name")?, required("reason")?],
            _ => vec![
                optional("user_id")?,
                optional("tool_name")?,
                optional("from_date")?,
                optional("to_date")?,
                limit.as_deref(),
                optional("cursor")?,
            ],
        };
        let places: Vec<_> = (1..=parameters.len() + 1)
            .map(|number| format!("${number}"))
            .collect();
        let sql = format!("SELECT pg_policy.{}({})", self.name(), places.join(", "));
        Ok(gateway.policy.ask_as(credential, &sql, &parameters).await?)
    }
}
