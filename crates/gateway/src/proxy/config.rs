//! A server's entry in the config file: `[servers.NAME]`, or one of `mcpServers`.

use std::collections::{BTreeMap, HashMap};
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{env, fmt};

use anyhow::{Context, Result, ensure};
use apl::facts::ENVIRONMENTS;
use reqwest::Url;
use reqwest::header::{HeaderName, HeaderValue};
use serde::de::{self, MapAccess, Visitor};
use serde::{Deserialize, Deserializer};

use super::map::Map;
use super::paths::Root;
use crate::config_file::{Expanded, Time, Word};

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(60);
const ALWAYS_PASSED: [&str; 2] = ["PATH", "HOME"];
const NAME_BYTES: usize = 32;

pub struct Server {
    pub(super) name: String,
    pub(super) endpoint: Endpoint,
    pub(super) map: Map,
    pub(super) root: Option<Root>,
    pub(super) environment: Option<&'static str>,
    pub(super) timeout: Duration,
}

pub enum Endpoint {
    Program(Program),
    Http {
        url: Url,
        headers: HashMap<HeaderName, HeaderValue>,
    },
}

pub struct Program {
    /// The program and its arguments. The list is never empty.
    pub command: Vec<String>,
    /// The program's whole environment.
    pub env: BTreeMap<String, OsString>,
    pub cwd: Option<PathBuf>,
}

#[derive(PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(try_from = "String")]
pub struct Name(String);

impl TryFrom<String> for Name {
    type Error = String;

    /// The first `__` of a tool's name must be where its server's ends.
    fn try_from(name: String) -> Result<Self, String> {
        let is_plain = name
            .bytes()
            .all(|byte| byte.is_ascii_alphanumeric() || b"_-".contains(&byte));
        if !is_plain
            || !(1..=NAME_BYTES).contains(&name.len())
            || name.contains("__")
            || name.ends_with('_')
        {
            return Err(format!(
                "rename server {name:?}: use up to {NAME_BYTES} letters, digits, - and _, with no __ and no _ at the end"
            ));
        }
        Ok(Self(name))
    }
}

/// JSON lets a name come twice, and the second would silently replace the first, root and all.
#[derive(Default)]
pub struct Entries(pub BTreeMap<Name, Entry>);

impl<'de> Deserialize<'de> for Entries {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        input.deserialize_map(Self::default())
    }
}

impl<'de> Visitor<'de> for Entries {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("servers by name")
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut entries: A) -> Result<Self, A::Error> {
        while let Some(name) = entries.next_key::<Name>()? {
            if self.0.contains_key(&name) {
                return Err(de::Error::custom(format!(
                    "server {} is named twice",
                    name.0
                )));
            }
            self.0.insert(name, entries.next_value()?);
        }
        Ok(self)
    }
}

/// An entry is checked while it is read, so that an error has its line.
#[derive(Deserialize)]
#[serde(try_from = "Keys")]
pub struct Entry {
    endpoint: Endpoint,
    keys: Keys,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Keys {
    command: Option<Command>,
    args: Vec<Expanded>,
    /// A null leaves its variable unset, and its header unsent.
    env: BTreeMap<String, Option<Expanded>>,
    env_passthrough: Vec<String>,
    cwd: Option<Expanded>,
    url: Option<Expanded>,
    headers: BTreeMap<String, Option<Expanded>>,
    /// Clients' own files have this key, though `command` or `url` says as much.
    #[serde(rename = "type", alias = "transport")]
    transport: Option<Word>,
    disabled: bool,
    map: Option<String>,
    root: Option<Expanded>,
    environment: Option<Word>,
    timeout: Option<Time>,
}

/// One word in `mcpServers`, and a list in TOML. Either form takes both.
#[derive(Deserialize)]
#[serde(try_from = "serde_json::Value")]
struct Command(Vec<Expanded>);

impl TryFrom<serde_json::Value> for Command {
    type Error = serde_json::Error;

    fn try_from(given: serde_json::Value) -> Result<Self, Self::Error> {
        Vec::deserialize(if given.is_array() {
            given
        } else {
            [given].into()
        })
        .map(Self)
    }
}

impl TryFrom<Keys> for Entry {
    type Error = anyhow::Error;

    fn try_from(keys: Keys) -> Result<Self> {
        Word::among(
            &keys.transport,
            "type",
            &["stdio", "http", "streamable-http", "streamablehttp"],
        )?;
        Word::among(&keys.environment, "environment", &ENVIRONMENTS)?;
        ensure!(
            keys.root.is_none() || keys.map.is_some(),
            "root needs a map, which says what arguments are paths"
        );
        let endpoint = match (&keys.command, &keys.url) {
            (Some(command), None) => Endpoint::Program(keys.program(command)?),
            (None, Some(url)) => keys.http(url)?,
            _ => anyhow::bail!("a server needs either command or url"),
        };
        Ok(Self { endpoint, keys })
    }
}

impl Keys {
    fn program(&self, command: &Command) -> Result<Program> {
        ensure!(
            self.headers.is_empty(),
            "headers goes with url, not with command"
        );
        ensure!(
            command
                .0
                .first()
                .is_some_and(|program| !program.0.trim().is_empty()),
            "command is empty"
        );
        let passed = self
            .env_passthrough
            .iter()
            .map(String::as_str)
            .chain(ALWAYS_PASSED)
            .filter(|name| !self.env.contains_key(*name));
        let passed = passed.filter_map(|name| Some((name.to_owned(), env::var_os(name)?)));
        let given = self
            .env
            .iter()
            .filter_map(|(name, value)| Some((name.clone(), value.clone()?.0.into())));
        Ok(Program {
            command: command
                .0
                .iter()
                .chain(&self.args)
                .map(|word| word.0.clone())
                .collect(),
            env: passed.chain(given).collect(),
            cwd: self.cwd.as_ref().map(|cwd| cwd.0.clone().into()),
        })
    }

    fn http(&self, url: &Expanded) -> Result<Endpoint> {
        let is_for_program = !self.args.is_empty()
            || !self.env.is_empty()
            || !self.env_passthrough.is_empty()
            || self.cwd.is_some();
        ensure!(
            !is_for_program,
            "args, env, env_passthrough and cwd go with command, not with url"
        );
        let url = Url::parse(url.0.trim())
            .ok()
            .filter(|url| ["http", "https"].contains(&url.scheme()));
        let header = |(name, value): (&String, &Expanded)| {
            let header = name.parse().ok().zip(value.0.trim().parse().ok());
            header.with_context(|| {
                format!("header {name:?} has a character that HTTP does not allow")
            })
        };
        let given = (self.headers.iter()).filter_map(|(name, value)| Some((name, value.as_ref()?)));
        Ok(Endpoint::Http {
            url: url.context("url is not an http:// or https:// URL")?,
            headers: given.map(header).collect::<Result<_>>()?,
        })
    }
}

impl Server {
    /// `None` for one that is not to be started. Paths are relative to `file`, the config's own.
    pub fn new(
        Name(name): Name,
        Entry { mut endpoint, keys }: Entry,
        file: &Path,
    ) -> Result<Option<Self>> {
        let directory = file.parent().unwrap_or(file);
        let mut cwd = PathBuf::from(".");
        if let Endpoint::Program(program) = &mut endpoint {
            // A client's own file lists the gateway too, which would start itself without end.
            let is_this_file = |word: &String| {
                let named = Path::new(word.trim_start_matches("--config=")).canonicalize();
                named.is_ok_and(|named| file.canonicalize().is_ok_and(|file| file == named))
            };
            if program.command.iter().any(is_this_file) {
                tracing::warn!("skipping server {name}, which is started with this very file");
                return Ok(None);
            }
            program.cwd = program.cwd.take().map(|cwd| directory.join(cwd));
            cwd = program.cwd.clone().unwrap_or(cwd);
        }
        if keys.disabled {
            return Ok(None);
        }
        let map = Map::load(keys.map.as_deref(), directory)
            .with_context(|| format!("cannot use the map of server {name}"))?;
        let root = keys
            .root
            .map(|root| Root::new(&cwd.join(root.0)))
            .transpose()?;
        ensure!(
            root.is_none() || map.has_paths(),
            "server {name} has a root, but its map names no paths to confine"
        );
        Ok(Some(Self {
            name,
            endpoint,
            map,
            root,
            environment: Word::among(&keys.environment, "environment", &ENVIRONMENTS)?,
            timeout: keys.timeout.map_or(DEFAULT_TIMEOUT, |time| time.0),
        }))
    }
}
