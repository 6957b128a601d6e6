//! `pg-policy test`.

use std::path::PathBuf;

use anyhow::Result;
use clap::Args;
use gateway::visible;
use judge::TestResult;
use serde::Serialize;
use serde_json::json;

use super::document::{self, Level, Problem, Source};
use super::{Output, Status, output};

#[derive(Args)]
pub struct Options {
    /// Documents, or directories of *.apl; - is standard input
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
}

#[derive(Serialize)]
pub struct Report {
    file: String,
    pub ok: bool,
    passed: usize,
    failed: usize,
    tests: Vec<TestResult>,
    #[serde(skip_serializing_if = "Option::is_none")]
    error: Option<Problem>,
}

pub fn run(options: Options, output: Output) -> Result<Status> {
    let mut reports = Vec::new();
    for path in document::expand(&options.files)? {
        reports.push(Report::of(&Source::read(&path)?));
    }
    let ok = reports.iter().all(|report| report.ok);
    if output.is_json {
        output.json(&json!({ "ok": ok, "files": reports }))?;
    } else {
        reports
            .iter()
            .try_for_each(|report| output.text(&report.show()))?;
    }
    Ok(Status::fine_if(ok))
}

impl Report {
    pub fn of(source: &Source) -> Self {
        let (document, error) = match apl::parse(&source.text) {
            Ok(document) => (document, None),
            Err(mistake) => (
                Default::default(),
                Some(source.problem(Level::Error, mistake)),
            ),
        };
        let tests = judge::run_tests(&document, &|| {});
        let passed = tests.iter().filter(|test| test.ok).count();
        // An empty file is more likely a failed export than a policy set.
        let is_empty = document.policies.is_empty() && tests.is_empty();
        Self {
            file: source.name.clone(),
            ok: passed == tests.len() && !is_empty,
            passed,
            failed: tests.len() - passed,
            tests,
            error,
        }
    }

    pub fn show(&self) -> String {
        if let Some(error) = &self.error {
            return error.show();
        }
        let mut lines = Vec::new();
        for test in self.tests.iter().filter(|test| !test.ok) {
            lines.push(format!("FAILED {}: {}", self.file, test.name));
            lines.push(format!("  expected {}", test.expected));
            lines.push(format!("  got      {}", test.got));
            lines.extend(
                test.reasons
                    .iter()
                    .map(|reason| format!("  because  {reason}")),
            );
        }
        let tests = output::count(self.tests.len() as u64, "test");
        lines.push(match (self.passed, self.failed) {
            (0, 0) if self.ok => format!("{}: no tests", self.file),
            (0, 0) => format!("FAILED {}: it has no policies and no tests", self.file),
            (_, 0) => format!("{}: {tests} passed", self.file),
            (_, failed) => format!("{}: {failed} of {tests} failed", self.file),
        });
        lines
            .iter()
            .map(|line| visible::line(line))
            .collect::<Vec<_>>()
            .join("\n")
    }
}
