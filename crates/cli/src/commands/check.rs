//! `pg-policy check`.

use std::path::PathBuf;

use anyhow::Result;
use clap::Args;
use serde_json::json;

use super::document::{self, Level, Source};
use super::{Output, Status, output};

#[derive(Args)]
pub struct Options {
    /// Documents, or directories of *.apl; - is standard input
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    /// Fail on warnings too
    #[arg(long)]
    strict: bool,
}

pub fn run(options: Options, output: Output) -> Result<Status> {
    let files = document::expand(&options.files)?;
    let mut problems = Vec::new();
    for path in &files {
        let source = Source::read(path)?;
        match engine::check(&source.text) {
            Ok(warnings) => problems.extend(
                warnings
                    .into_iter()
                    .map(|each| source.problem(Level::Warning, each)),
            ),
            Err(mistake) => problems.push(source.problem(Level::Error, mistake)),
        }
    }
    let errors = problems
        .iter()
        .filter(|problem| problem.level == Level::Error)
        .count();
    let ok = errors == 0 && (problems.is_empty() || !options.strict);
    if output.is_json {
        output.json(&json!({ "ok": ok, "problems": problems }))?;
    } else {
        problems
            .iter()
            .try_for_each(|problem| output.text(&problem.show()))?;
        output.text(&format!(
            "Checked {}: {}, {}.",
            output::count(files.len() as u64, "file"),
            output::count(errors as u64, "error"),
            output::count((problems.len() - errors) as u64, "warning")
        ))?;
    }
    Ok(Status::fine_if(ok))
}
