//! The settings. They live in a table, where no connection option can reset them, and a setting
//! that has no row has its default.

use std::rc::Rc;

use crate::error::{Error, Result};
use crate::pg::{Cached, Table, sql};

pub struct Setting {
    pub key: &'static str,
    /// The default comes first. Empty for the one setting that is a list.
    values: &'static [&'static str],
    other_spellings: &'static [(&'static str, &'static str)],
}

const fn setting(
    key: &'static str,
    values: &'static [&'static str],
    other_spellings: &'static [(&'static str, &'static str)],
) -> Setting {
    Setting {
        key,
        values,
        other_spellings,
    }
}

const MODE: Setting = setting(
    "enforcement_mode",
    &["enforce", "guide", "log_only"],
    &[("observe", "log_only")],
);
const DEFAULT_DECISION: Setting = setting(
    "default_decision",
    &["deny", "allow"],
    &[("permit", "allow")],
);
const ENVIRONMENT: Setting = setting("environment", &["production", "staging", "dev"], &[]);
const FROZEN: Setting = setting(
    "frozen",
    &["off", "on"],
    &[("false", "off"), ("true", "on")],
);
const AUDIT_COMMIT: Setting = setting("audit_commit", &["durable", "async"], &[]);
const CONTEXT_KEYS: Setting = setting("audit_context_keys", &[], &[]);
const VISIBILITY: Setting = setting("audit_visibility", &["own", "all"], &[]);

const ALL: [&Setting; 7] = [
    &MODE,
    &DEFAULT_DECISION,
    &ENVIRONMENT,
    &FROZEN,
    &AUDIT_COMMIT,
    &CONTEXT_KEYS,
    &VISIBILITY,
];

const DEFAULT_CONTEXT_KEYS: &str = "statement_type, acting_for, tenant_id, traceparent, environment, \
    read_only, verb, reversibility, blast_radius, externality, rows";
const MOST_CONTEXT_KEYS: usize = 64;

impl Setting {
    pub fn named(key: &str) -> Result<&'static Self> {
        let found = ALL
            .into_iter()
            .find(|setting| setting.key.eq_ignore_ascii_case(key.trim()));
        found.ok_or_else(|| {
            let keys = ALL.map(|setting| setting.key).join(", ");
            Error::bad_argument(format!(
                "there is no setting named {key:?}; the settings are {keys}"
            ))
        })
    }

    /// The one spelling of `value` that is stored.
    pub fn normalize(&self, value: &str) -> Result<String> {
        if self.values.is_empty() {
            return context_keys(value).map(|keys| keys.join(", "));
        }
        let word = value.trim().to_ascii_lowercase();
        let spellings = self.values.iter().map(|&value| (value, value));
        let mut spellings = spellings.chain(self.other_spellings.iter().copied());
        match spellings.find(|&(spelling, _)| spelling == word) {
            Some((_, meaning)) => Ok(meaning.to_owned()),
            None => Err(Error::bad_argument(format!(
                "{} cannot be {value:?}; the values are {}",
                self.key,
                self.values.join(", ")
            ))),
        }
    }

    pub fn read(&self) -> Result<String> {
        let stored = sql::query_first(
            "SELECT value FROM pg_policy.settings WHERE key = $1",
            &[&self.key],
            |row| self.normalize(row.get(0)?),
        )?;
        Ok(stored.unwrap_or_else(|| self.default().to_owned()))
    }

    fn default(&self) -> &'static str {
        self.values.first().unwrap_or(&DEFAULT_CONTEXT_KEYS)
    }

    pub fn write(&self, normalized: &str) {
        sql::execute(
            "INSERT INTO pg_policy.settings (key, value) VALUES ($1, $2)
             ON CONFLICT (key) DO UPDATE SET value = excluded.value",
            &[&self.key, &normalized],
        );
    }
}

/// Reads `a, b`, and also the same list written as a JSON or SQL array.
fn context_keys(list: &str) -> Result<Vec<String>> {
    let bare = list
        .trim()
        .trim_start_matches(['[', '{'])
        .trim_end_matches([']', '}']);
    let mut keys = Vec::new();
    for key in bare
        .split([',', '\n'])
        .map(|key| key.trim().trim_matches('"').to_owned())
    {
        if !key.is_empty() && !keys.contains(&key) {
            keys.push(key);
        }
        if keys.len() > MOST_CONTEXT_KEYS {
            return Err(Error::past_limit(format!(
                "audit_context_keys lists more than {MOST_CONTEXT_KEYS} keys"
            ))
            .hint("Keep the keys that reports need; input_hash covers the rest."));
        }
    }
    Ok(keys)
}

#[derive(Clone, Copy, PartialEq)]
pub enum Mode {
    Enforce,
    Guide,
    LogOnly,
}

impl Mode {
    pub fn as_str(self) -> &'static str {
        MODE.values[self as usize]
    }
}

/// The settings in force.
pub struct Settings {
    pub mode: Mode,
    pub allows_by_default: bool,
    pub environment: String,
    pub is_frozen: bool,
    pub commits_async: bool,
    pub context_keys: Vec<String>,
}

impl Settings {
    pub fn current() -> Result<Rc<Self>> {
        thread_local! {
            static CACHE: Cached<Settings> = Cached::new(Table(c"settings"));
        }
        CACHE.with(|cache| cache.get(Self::load))
    }

    fn load() -> Result<Self> {
        // One statement, so that settings changed together are seen together.
        let stored: Vec<(String, String)> =
            sql::query("SELECT key, value FROM pg_policy.settings", &[], |row| {
                Ok((row.get(0)?, row.get(1)?))
            })?;
        let value = |setting: &Setting| match stored.iter().find(|(key, _)| key == setting.key) {
            Some((_, value)) => setting.normalize(value),
            None => Ok(setting.default().to_owned()),
        };
        Ok(Self {
            mode: match value(&MODE)?.as_str() {
                "guide" => Mode::Guide,
                "log_only" => Mode::LogOnly,
                _ => Mode::Enforce,
            },
            allows_by_default: value(&DEFAULT_DECISION)? == "allow",
            environment: value(&ENVIRONMENT)?,
            is_frozen: value(&FROZEN)? == "on",
            commits_async: value(&AUDIT_COMMIT)? == "async",
            context_keys: context_keys(&value(&CONTEXT_KEYS)?)?,
        })
    }
}
