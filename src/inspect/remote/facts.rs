//! What the other database's catalog says of the things that a text and its plan name.

use std::collections::{BTreeSet, HashMap, HashSet};

use serde::{Deserialize, Deserializer};

use crate::error::{Error, Result};
use crate::json::{Jsonb, canonical};
use crate::limits;

pub const FACTS_QUERY: &str = include_str!("facts.sql");

#[derive(Deserialize)]
pub struct Facts {
    pub database: String,
    pub has_standard_strings: bool,
    pub reads_all_stats: bool,
    pub relations: Vec<Relation>,
    /// A materialized view among them was filled by a function, which may have read anything.
    pub has_unknown_source: bool,
    /// Those that the text or its plan may name, and that no written table owns.
    pub sequences: Vec<String>,
    pub foreign_keys: Vec<ForeignKey>,
    #[serde(deserialize_with = "by_name")]
    functions: HashMap<String, Vec<Function>>,
    pub volatile_operators: HashSet<String>,
    pub volatile_types: HashSet<String>,
    /// The text as the query split it, to look for functions.
    #[serde(skip)]
    words: HashSet<String>,
}

#[derive(Deserialize)]
pub struct Relation {
    /// As policies name it.
    pub name: String,
    pub bare_name: String,
    /// Whether its bare name finds it.
    pub is_visible: bool,
    kind: char,
    pub is_partition: bool,
    /// These three are the locks that planning took. One that has none is reached from another.
    pub is_read: bool,
    pub is_locked: bool,
    pub is_written: bool,
    pub rows: u64,
    pub parents: Vec<String>,
    /// It has no row security, and an ancestor has some that applies to the role.
    pub skips_row_security: bool,
    /// These two are filled in only for a relation that may be written.
    pub may_write_more: bool,
    pub unique_keys: Vec<Vec<String>>,
}

/// One that acts on its child.
#[derive(Deserialize)]
pub struct ForeignKey {
    pub parent: String,
    pub child: String,
    pub deletes: bool,
    pub updates_on_delete: bool,
    pub updates_on_update: bool,
    /// The parent's columns, and the child's.
    pub keys: BTreeSet<String>,
    pub columns: BTreeSet<String>,
}

#[derive(Deserialize)]
pub struct Function {
    pub schema: String,
    pub name: String,
    is_visible: bool,
    pub is_built_in: bool,
    pub is_volatile: bool,
    pub is_in_view: bool,
    pub is_in_default: bool,
}

impl Facts {
    pub fn read(sql: &str, facts: Jsonb<'_>) -> Result<Self> {
        let mut facts = canonical::text("facts", facts, limits::NESTING, limits::ARGUMENT_BYTES)
            .ok()
            .and_then(|text| serde_json::from_str(&text.0).ok())
            .filter(Self::is_plausible)
            .ok_or_else(|| {
                Error::bad_argument("facts is not a result of the query of plan_facts_query")
                    .hint("Pass that result as it is.")
            })?;
        facts.words = sql
            .split(is_separator)
            .map(str::to_ascii_lowercase)
            .collect();
        Ok(facts)
    }

    fn is_plausible(&self) -> bool {
        let is_name = |name: &String| limits::id("name", name).is_ok();
        let names: HashSet<_> = self
            .relations
            .iter()
            .map(|relation| &relation.name)
            .collect();
        is_name(&self.database)
            && names.iter().copied().chain(&self.sequences).all(is_name)
            && self
                .relations
                .iter()
                .flat_map(|relation| &relation.parents)
                .all(is_name)
            && self
                .foreign_keys
                .iter()
                .all(|key| names.contains(&key.child))
    }

    /// Whether every function of a name that the parser found is listed. It is not if the text
    /// spells the name with escapes.
    pub fn covers(&self, name: &str) -> bool {
        name.contains(is_separator) || self.words.contains(&name.to_ascii_lowercase())
    }

    /// All that a name, given as its parts, may mean.
    pub fn functions_named(&self, parts: &[String]) -> impl Iterator<Item = &Function> {
        let mut parts = parts.iter().rev();
        let overloads = parts.next().and_then(|name| self.functions.get(name));
        let schema = parts.next();
        overloads
            .into_iter()
            .flatten()
            .filter(move |function| match schema {
                Some(schema) => function.schema == super::plan::schema_name(schema),
                None => function.is_visible,
            })
    }

    pub fn functions(&self) -> impl Iterator<Item = &Function> {
        self.functions.values().flatten()
    }
}

impl Relation {
    pub fn is_view(&self) -> bool {
        self.kind == 'v'
    }

    pub fn is_foreign(&self) -> bool {
        self.kind == 'f'
    }
}

fn is_separator(character: char) -> bool {
    !character.is_ascii_alphanumeric() && !matches!(character, '_' | '$')
}

fn by_name<'de, D: Deserializer<'de>>(
    input: D,
) -> Result<HashMap<String, Vec<Function>>, D::Error> {
    let mut functions = HashMap::<_, Vec<_>>::new();
    for function in Vec::<Function>::deserialize(input)? {
        functions
            .entry(function.name.clone())
            .or_default()
            .push(function);
    }
    Ok(functions)
}
