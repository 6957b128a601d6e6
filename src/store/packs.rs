//! The shipped policy sets, built into the library.

use crate::error::{Error, Result};

pub struct Pack {
    pub name: &'static str,
    pub document: &'static str,
}

macro_rules! packs {
    ($($name:literal),+ $(,)?) => {
        &[$(Pack { name: $name, document: include_str!(concat!("../../packs/", $name, ".apl")) }),+]
    };
}

pub const ALL: &[Pack] = packs![
    "analytics",
    "baseline",
    "devops",
    "filesystem",
    "fintech",
    "github",
    "healthcare",
    "multi-agent",
    "postgres",
    "redis",
    "risk",
    "support"
];

/// Keeps a pack's set apart from a user's own set of the same name.
pub const SET_PREFIX: &str = "pack:";

impl Pack {
    pub fn named(name: &str) -> Result<&'static Self> {
        let wanted = name.trim().to_ascii_lowercase().replace('_', "-");
        let wanted = wanted.strip_suffix(".apl").unwrap_or(&wanted);
        ALL.iter().find(|pack| pack.name == wanted).ok_or_else(|| {
            let names: Vec<_> = ALL.iter().map(|pack| pack.name).collect();
            Error::bad_argument(format!(
                "there is no pack named {name:?}; the packs are {}",
                names.join(", ")
            ))
            .hint("Load a document of your own with load_policies.")
        })
    }

    /// The first line of its header.
    pub fn description(&self) -> &'static str {
        let first_line = self.document.lines().next().unwrap_or_default();
        first_line.trim_start_matches(['#', ' '])
    }

    pub fn set_name(&self) -> String {
        format!("{SET_PREFIX}{}", self.name)
    }
}
