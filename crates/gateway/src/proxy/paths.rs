//! Confines path arguments to a root, by their text alone. Symbolic links are the upstream's job:
//! it may be on another machine, and a link can change between our look and its use.

use std::path::{Component, Path, PathBuf};

use anyhow::Context;
use rmcp::model::JsonObject;
use serde_json::Value;

pub struct Root(PathBuf);

impl Root {
    pub fn new(path: &Path) -> anyhow::Result<Self> {
        Ok(Self(normalise(
            &std::path::absolute(path).context("cannot make root absolute")?,
        )))
    }

    /// Makes each of the named arguments absolute and free of `..`, so that policy and the upstream
    /// see the same path. False if any is outside the root, or is not a path, or if none is given:
    /// the upstream would then use a directory of its own choice.
    pub fn confine(&self, arguments: &mut JsonObject, names: &[String]) -> bool {
        let mut paths = arguments
            .iter_mut()
            .filter(|(name, value)| names.contains(name) && !value.is_null())
            .peekable();
        (names.is_empty() || paths.peek().is_some())
            && paths.all(|(_, value)| match value {
                Value::Array(items) => items.iter_mut().all(|item| self.confine_one(item)),
                one => self.confine_one(one),
            })
    }

    fn confine_one(&self, value: &mut Value) -> bool {
        let inside = value.as_str().and_then(|path| self.resolve(path));
        inside.map(|path| *value = path.into()).is_some()
    }

    fn resolve(&self, given: &str) -> Option<String> {
        let path = normalise(&self.0.join(given));
        let text = path.to_str()?;
        // Upstreams expand a tilde, trim quotes and spaces, and may take a backslash for a slash.
        let is_disguised = |part: &str| {
            part.trim_matches(|c: char| c.is_whitespace() || "\"'".contains(c)) == ".."
        };
        let is_plain = !given.starts_with('~') && !text.split(['/', '\\']).any(is_disguised);
        (is_plain && path.starts_with(&self.0)).then(|| text.to_owned())
    }
}

fn normalise(absolute: &Path) -> PathBuf {
    let mut path = PathBuf::new();
    for component in absolute.components() {
        match component {
            Component::ParentDir => _ = path.pop(),
            other => path.push(other),
        }
    }
    path
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_paths_under_the_root_resolve() {
        let root = Root::new(Path::new("/srv/x/../docs/")).unwrap();
        for inside in [
            "a",
            "./b/../a",
            "/srv/docs//a",
            "../docs/a",
            "/../srv/docs/a/.",
        ] {
            assert_eq!(
                root.resolve(inside).as_deref(),
                Some("/srv/docs/a"),
                "{inside}"
            );
        }
        for outside in [
            "..",
            "a/../../b",
            "/srv/docs2",
            "/etc",
            "~/a",
            ".. ",
            "a\\..\\..\\b",
            "..\"",
        ] {
            assert_eq!(root.resolve(outside), None, "{outside}");
        }
    }
}
