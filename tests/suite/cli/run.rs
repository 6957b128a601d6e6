//! One run of a command, and what came of it.

use std::io::Write;
use std::process::{Command, Stdio};
use std::thread;

use crate::harness::*;

/// Would clear the screen, and turn what follows it round.
pub const HOSTILE: &str = "a\u{1b}[2J\u{9b}b\u{202e}c";
pub const HOSTILE_SHOWN: &str = "a⟨U+001B⟩[2J⟨U+009B⟩b⟨U+202E⟩c";

/// The command line, with one login or with no database.
pub struct Cli(Option<String>);

impl Cli {
    pub const OFFLINE: Self = Self(None);

    pub fn of(db: &Db, login: &Conn) -> Self {
        Self(Some(db.url(&login.role)))
    }

    pub fn command(&self, arguments: &[&str]) -> Command {
        let mut command = pg_policy();
        command.args(arguments);
        command.envs(self.0.iter().map(|url| ("PG_POLICY_URL", url)));
        command
    }

    pub fn run(&self, arguments: &[&str]) -> Ran {
        self.pipe("", arguments)
    }

    pub fn pipe(&self, input: impl AsRef<[u8]>, arguments: &[&str]) -> Ran {
        Ran::of(&mut self.command(arguments), input.as_ref())
    }

    /// The standard output of a run that must succeed.
    #[track_caller]
    pub fn ok(&self, arguments: &[&str]) -> String {
        self.run(arguments).exits(0).stdout
    }

    #[track_caller]
    pub fn json(&self, arguments: &[&str]) -> Value {
        self.run(&[arguments, &["--json"]].concat()).exits(0).json()
    }
}

#[derive(Debug)]
pub struct Ran {
    pub status: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Ran {
    pub fn of(command: &mut Command, input: &[u8]) -> Self {
        command.stdin(Stdio::piped());
        let piped = command.stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut child = piped.spawn().unwrap();
        let mut stdin = child.stdin.take().unwrap();
        let output = thread::scope(|scope| {
            // The program need not read it all.
            scope.spawn(move || stdin.write_all(input).ok());
            child.wait_with_output().unwrap()
        });
        Self {
            status: output.status.code(),
            stdout: String::from_utf8(output.stdout).unwrap(),
            stderr: String::from_utf8(output.stderr).unwrap(),
        }
    }

    #[track_caller]
    pub fn exits(self, status: i32) -> Self {
        assert_eq!(self.status, Some(status), "{self:#?}");
        self
    }

    /// On either stream.
    #[track_caller]
    pub fn says(self, text: &str) -> Self {
        let is_said = self.stdout.contains(text) || self.stderr.contains(text);
        assert!(is_said, "no {text:?} in:\n{}{}", self.stdout, self.stderr);
        self
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap_or_else(|cause| panic!("{cause}: {self:#?}"))
    }
}

pub fn json_lines(text: &str) -> Vec<Value> {
    let parse = |line| serde_json::from_str(line).unwrap();
    text.lines().map(parse).collect()
}

pub fn seqs(text: &str) -> Vec<i64> {
    let rows = json_lines(text);
    rows.iter()
        .map(|row| row["seq"].as_i64().unwrap())
        .collect()
}

#[track_caller]
pub fn assert_harmless(text: &str) {
    let raw = ['\u{1b}', '\u{9b}', '\u{202e}'];
    assert!(!text.contains(raw), "{text:?}");
}

/// Logs that many denials.
pub fn add_rows(db: &Db, count: usize) {
    db.pep().evaluate_batch(&vec![tool("search"); count]);
}

/// Changes the log as only a superuser can.
pub fn tamper(db: &Db, change: &str) {
    db.superuser().run(&format!(
        "ALTER TABLE pg_policy.audit_logs DISABLE TRIGGER ALL; {change}"
    ));
}
