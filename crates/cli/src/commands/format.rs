//! `pg-policy fmt`.

use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use clap::Args;
use serde_json::json;
use tempfile::NamedTempFile;

use super::document::{self, Level, Source};
use super::{Output, Status, Usage, output};

#[derive(Args)]
pub struct Options {
    /// Documents, or directories of *.apl; - reads standard input and prints the result
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    /// Write nothing, and fail if a file would change
    #[arg(long)]
    check: bool,
}

pub fn run(options: Options, output: Output) -> Result<Status> {
    let is_filter = !options.check && options.files.iter().any(|path| document::is_stdin(path));
    if is_filter && (output.is_json || options.files.len() > 1) {
        let message = "fmt - prints the document, so it takes no other file and no --json";
        return Err(Usage(message.into()).into());
    }
    let (mut changed, mut problems) = (Vec::new(), Vec::new());
    for path in document::expand(&options.files)? {
        let source = Source::read(&path)?;
        match apl::format(&source.text) {
            Err(mistake) => problems.push(source.problem(Level::Error, mistake)),
            Ok(text) if is_filter => output.verbatim(&text)?,
            Ok(text) if text == source.text => {}
            Ok(text) => {
                if !options.check {
                    replace(&path, &text)
                        .with_context(|| format!("cannot write {}", source.name))?;
                }
                if !output.is_json {
                    let state = if options.check {
                        "is not formatted"
                    } else {
                        "formatted"
                    };
                    output.text(&format!("{}: {state}", source.name))?;
                }
                changed.push(source.name);
            }
        }
    }
    let is_unformatted = options.check && !changed.is_empty();
    let ok = problems.is_empty() && !is_unformatted;
    if output.is_json {
        output.json(&json!({ "ok": ok, "changed": changed, "problems": problems }))?;
    }
    problems
        .iter()
        .for_each(|problem| output.note(&problem.show()));
    if is_unformatted {
        let files = output::count(changed.len() as u64, "file");
        output.note(&format!(
            "Run pg-policy fmt without --check to rewrite {files}."
        ));
    }
    Ok(Status::fine_if(ok))
}

/// A reader sees the old text or the new, and a link stays a link.
fn replace(path: &Path, text: &str) -> io::Result<()> {
    let path = fs::canonicalize(path)?;
    // A rename would go through even if the file is read-only.
    let permissions = fs::File::options()
        .append(true)
        .open(&path)?
        .metadata()?
        .permissions();
    let mut new = NamedTempFile::new_in(path.parent().unwrap_or(&path))?;
    new.write_all(text.as_bytes())?;
    new.as_file().set_permissions(permissions)?;
    new.as_file().sync_all()?;
    new.persist(&path)?;
    Ok(())
}
