//! An upstream's tool as clients are offered it.

use std::sync::Arc;

use model::{Reversibility, Verb};
use rmcp::model::Tool;
use serde::Deserialize;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::config::Server;
use super::map::{Effect, Mapping};
use super::redact::Redactor;
use super::schema;
use crate::policy::Scope;

/// The longest name that every model's API takes.
const NAME_BYTES: usize = 64;
const OWN_NAME_BYTES: usize = 256;

pub struct Proxied {
    pub definition: Tool,
    /// What policies know it as.
    pub action: String,
    /// What its server knows it as.
    pub(super) own_name: String,
    pub(super) mapping: Option<Arc<Mapping>>,
}

impl Proxied {
    /// Fails with what is wrong, in words that follow the tool's name.
    pub(super) fn new(
        server: &Server,
        mut tool: Value,
        redactor: &Redactor,
    ) -> Result<Self, String> {
        let own_name = tool["name"]
            .as_str()
            .filter(|name| !name.trim().is_empty() && name.len() <= OWN_NAME_BYTES);
        let own_name = own_name.ok_or("has no usable name")?.to_owned();
        crate::json::check_storable(&tool.to_string()).map_err(|_| "holds a NUL character")?;
        schema::prepare_input(&mut tool["inputSchema"])
            .map_err(|fault| format!("has an input schema that {fault}"))?;
        // The older generation's clients reject a whole list over a schema of any other type.
        if tool["outputSchema"]["type"] != "object" {
            tool["outputSchema"] = Value::Null;
        }
        if let Some(output) = tool
            .get_mut("outputSchema")
            .filter(|schema| !schema.is_null())
        {
            schema::prepare_output(output, redactor)
                .map_err(|fault| format!("has an output schema that {fault}"))?;
        }
        let mapping = server.map.get(&own_name);
        tool["name"] = offered_name(&server.name, &own_name).into();
        // Clients skip their own prompt on these hints, so they come from the map, not the server.
        let title = tool["annotations"]["title"].as_str();
        tool["annotations"] = json!({
            "title": title,
            "readOnlyHint": mapping.as_ref().is_some_and(|mapping| mapping.is_read()),
            "destructiveHint": !mapping.as_deref().is_some_and(is_non_destructive),
        });
        Ok(Self {
            definition: Tool::deserialize(tool).map_err(|_| "is not a well-formed tool")?,
            action: mapping
                .as_ref()
                .and_then(|mapping| mapping.action.clone())
                .unwrap_or_else(|| format!("{}.{own_name}", server.name)),
            own_name,
            mapping,
        })
    }

    /// Whether its map says that it only reads.
    pub(super) fn is_read(&self) -> bool {
        self.mapping.as_deref().is_some_and(Mapping::is_read)
    }

    /// Whether it takes SQL, so that each call is a read or a write as its inspection says.
    pub(super) fn takes_sql(&self) -> bool {
        (self.mapping.as_ref()).is_some_and(|mapping| matches!(mapping.effect, Effect::Sql { .. }))
    }

    pub(super) fn can_read(&self) -> bool {
        self.is_read() || self.takes_sql()
    }

    pub fn scope(&self) -> Scope {
        if self.is_read() {
            Scope::Read
        } else {
            Scope::Write
        }
    }
}

/// Stored pins are hashes of this, so it must not vary with the members that rmcp happens to know.
pub(super) fn pinned_members(tool: Value) -> Value {
    const PINNED: [&str; 8] = [
        "name",
        "title",
        "description",
        "inputSchema",
        "outputSchema",
        "annotations",
        "icons",
        "_meta",
    ];
    let known = Tool::deserialize(&tool).map_or(tool, |tool| json!(tool));
    PINNED
        .into_iter()
        .filter_map(|key| Some((key, with_doubles(known.get(key)?))))
        .collect()
}

/// A pin covers a number's value as a double, and not how the server happens to spell it.
fn with_doubles(value: &Value) -> Value {
    match value {
        Value::Number(number) if !number.is_u64() && !number.is_i64() => {
            (number.as_f64()).map_or_else(|| number.to_string().into(), Value::from)
        }
        Value::Array(items) => items.iter().map(with_doubles).collect(),
        Value::Object(members) => (members.iter())
            .map(|(key, member)| (key.clone(), with_doubles(member)))
            .collect(),
        _ => value.clone(),
    }
}

fn is_non_destructive(mapping: &Mapping) -> bool {
    mapping.is_read()
        || matches!(&mapping.effect, Effect::Stated(axes) if axes.verb == Verb::Create && axes.reversibility != Reversibility::Irreversible)
}

/// A name that has to be changed ends in a hash of the real one, so that no two become the same.
fn offered_name(server: &str, tool: &str) -> String {
    let whole = format!("{server}__{tool}");
    let mut plain = whole.replace(|c: char| !c.is_ascii_alphanumeric() && c != '-', "_");
    if plain != whole || plain.len() > NAME_BYTES {
        let hash = hex::encode(&Sha256::digest(tool)[..4]);
        plain.truncate(NAME_BYTES - hash.len() - 1);
        plain = format!("{plain}_{hash}");
    }
    plain
}
