//! A policy document named on the command line.

use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, ensure};
use encoding_rs::{Encoding, UTF_8};
use gateway::visible;
use serde::Serialize;

use super::Usage;

const EXTENSION: &str = "apl";
/// One more than the parser takes, even in UTF-16, so that it is the one to refuse.
const MOST_BYTES: u64 = 2 * apl::MAX_DOCUMENT_BYTES as u64 + 4;

pub struct Source {
    pub name: String,
    pub text: String,
}

impl Source {
    pub fn read(path: &Path) -> Result<Self> {
        let name = name(path);
        let mut bytes = Vec::new();
        let read = if is_stdin(path) {
            io::stdin().take(MOST_BYTES).read_to_end(&mut bytes)
        } else {
            File::open(path).and_then(|file| file.take(MOST_BYTES).read_to_end(&mut bytes))
        };
        read.map_err(|cause| Usage(format!("cannot read {name}: {cause}")))?;
        let encoding = Encoding::for_bom(&bytes).map_or(UTF_8, |(encoding, _)| encoding);
        let (text, is_malformed) = encoding.decode_without_bom_handling(&bytes);
        let line = || {
            text.split('\u{fffd}')
                .next()
                .unwrap_or_default()
                .split('\n')
                .count()
        };
        ensure!(
            !is_malformed,
            "{name} is not UTF-8 at line {}\nhint: Save it as UTF-8.",
            line()
        );
        Ok(Self {
            text: text.into_owned(),
            name,
        })
    }

    /// Parses the document for a command that cannot go on without it.
    pub fn parse(&self) -> Result<apl::Document> {
        apl::parse(&self.text)
            .map_err(|mistake| anyhow!(self.problem(Level::Error, mistake).body()))
    }

    pub fn problem(&self, level: Level, diagnostic: apl::Diagnostic) -> Problem {
        Problem {
            level,
            file: self.name.clone(),
            line: diagnostic.line,
            column: diagnostic.column,
            message: diagnostic.message,
            hint: diagnostic.hint,
            snippet: diagnostic.snippet,
        }
    }
}

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Level {
    Error,
    Warning,
}

#[derive(Serialize)]
pub struct Problem {
    pub level: Level,
    file: String,
    line: usize,
    column: usize,
    message: String,
    hint: String,
    #[serde(skip)]
    snippet: String,
}

impl Problem {
    pub fn show(&self) -> String {
        let level = if self.level == Level::Error {
            "error"
        } else {
            "warning"
        };
        format!("{level}: {}\n", self.body())
    }

    fn body(&self) -> String {
        let Self {
            file,
            line,
            column,
            message,
            hint,
            snippet,
            ..
        } = self;
        format!("{message}\n --> {file}:{line}:{column}\n{snippet}\nhint: {hint}")
    }
}

pub fn is_stdin(path: &Path) -> bool {
    path == Path::new("-")
}

fn name(path: &Path) -> String {
    if is_stdin(path) {
        return "<stdin>".into();
    }
    visible::line(&path.to_string_lossy()).into_owned()
}

/// Puts a directory's documents in its place.
pub fn expand(paths: &[PathBuf]) -> Result<Vec<PathBuf>> {
    let mut files = Vec::new();
    for path in paths {
        if is_stdin(path) || !path.is_dir() {
            files.push(path.clone());
            continue;
        }
        let mut found = fs::read_dir(path)
            .and_then(|entries| {
                entries
                    .map(|entry| Ok(entry?.path()))
                    .collect::<io::Result<Vec<_>>>()
            })
            .with_context(|| format!("cannot list {}", name(path)))?;
        found.retain(|file| {
            file.is_file()
                && file
                    .extension()
                    .is_some_and(|end| end.eq_ignore_ascii_case(EXTENSION))
        });
        if found.is_empty() {
            return Err(Usage(format!(
                "directory {} has no *.{EXTENSION} files",
                name(path)
            ))
            .into());
        }
        found.sort();
        files.extend(found);
    }
    Ok(files)
}

/// The set that a document is loaded as, unless one is named.
pub fn set_name(path: &Path) -> Result<String, Usage> {
    let stem = path.file_stem().filter(|_| !is_stdin(path));
    stem.map(|stem| stem.to_string_lossy().into_owned())
        .ok_or_else(|| Usage("the set has no name; pass one file, or - with --set NAME".into()))
}
