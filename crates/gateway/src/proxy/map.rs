//! Tool maps: what each of a server's tools does, in the words that policies use.

use std::collections::HashMap;
use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use model::{Axes, BlastRadius, Externality, Reversibility, Verb};
use serde::Deserialize;

use crate::config_file::{Word, read_file};

const SHIPPED: [(&str, &str); 4] = [
    ("filesystem", include_str!("../../maps/filesystem.toml")),
    ("github", include_str!("../../maps/github.toml")),
    ("postgres", include_str!("../../maps/postgres.toml")),
    ("redis", include_str!("../../maps/redis.toml")),
];

pub struct Map {
    /// `context.map`.
    pub name: &'static str,
    tools: HashMap<String, Arc<Mapping>>,
}

#[derive(Deserialize)]
#[serde(try_from = "Keys")]
pub struct Mapping {
    names: Vec<String>,
    pub effect: Effect,
    pub count: Option<String>,
    pub paths: Vec<String>,
    pub action: Option<String>,
}

pub enum Effect {
    Stated(Axes),
    /// The effect is whatever the SQL in this argument does.
    Sql {
        argument: String,
        is_read_only: bool,
    },
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Keys {
    names: Vec<String>,
    verb: Option<Word>,
    reversibility: Option<Word>,
    blast_radius: Option<Word>,
    externality: Option<Word>,
    count: Option<String>,
    paths: Vec<String>,
    sql: Option<String>,
    action: Option<String>,
}

impl TryFrom<Keys> for Mapping {
    type Error = anyhow::Error;

    fn try_from(keys: Keys) -> Result<Self> {
        ensure!(
            !keys.names.is_empty(),
            "names is missing: list the tools that this entry is for"
        );
        let verb = Word::among(&keys.verb, "verb", &Verb::ALL)?;
        let reversibility = Word::among(&keys.reversibility, "reversibility", &Reversibility::ALL)?;
        let blast_radius = Word::among(&keys.blast_radius, "blast_radius", &BlastRadius::ALL)?;
        let externality = Word::among(&keys.externality, "externality", &Externality::ALL)?;
        let stated = || {
            Some(Axes {
                verb: verb?,
                reversibility: reversibility?,
                blast_radius: blast_radius?,
                externality: externality?,
            })
        };
        let effect = match keys.sql {
            Some(argument) => Effect::Sql {
                argument,
                is_read_only: verb == Some(Verb::Read),
            },
            None => Effect::Stated(stated().context(
                "a tool needs verb, reversibility, blast_radius and externality, or else sql",
            )?),
        };
        Ok(Self {
            names: keys.names,
            effect,
            count: keys.count,
            paths: keys.paths,
            action: keys.action,
        })
    }
}

impl Mapping {
    pub fn is_read(&self) -> bool {
        match &self.effect {
            Effect::Stated(axes) => axes.verb == Verb::Read,
            Effect::Sql { is_read_only, .. } => *is_read_only,
        }
    }
}

impl Map {
    /// `source` is a shipped map's name, or a file.
    pub fn load(source: Option<&str>, directory: &Path) -> Result<Self> {
        #[derive(Deserialize)]
        #[serde(deny_unknown_fields)]
        struct File {
            tools: Vec<Mapping>,
        }
        let Some(source) = source.map(str::trim) else {
            return Ok(Self {
                name: "none",
                tools: HashMap::new(),
            });
        };
        let (name, file): (_, File) = match SHIPPED
            .iter()
            .find(|(name, _)| name.eq_ignore_ascii_case(source))
        {
            Some((name, text)) => (*name, toml::from_str(text)?),
            None => {
                let path = directory.join(source);
                ensure!(
                    path.exists() && !path.is_dir(),
                    "{source:?} is neither a file nor one of {}",
                    SHIPPED.map(|(name, _)| name).join(", ")
                );
                ("custom", read_file(&path)?)
            }
        };
        let mut tools = HashMap::new();
        for mapping in file.tools.into_iter().map(Arc::new) {
            for tool in &mapping.names {
                ensure!(
                    tools.insert(tool.clone(), Arc::clone(&mapping)).is_none(),
                    "tool {tool:?} is mapped twice"
                );
            }
        }
        Ok(Self { name, tools })
    }

    pub fn get(&self, tool: &str) -> Option<Arc<Mapping>> {
        self.tools.get(tool).cloned()
    }

    pub fn has_paths(&self) -> bool {
        self.tools.values().any(|mapping| !mapping.paths.is_empty())
    }
}
