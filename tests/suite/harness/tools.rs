//! Finds the programs that `scripts/test-with-server` has built or installed before the tests start.

use std::env;
use std::path::PathBuf;
use std::process::Command;

use super::checkout::repository;
use super::cluster::stdout_of;

/// The path that the recipe of that name in `scripts/tools` prints.
#[track_caller]
pub fn installed_tool(name: &str) -> String {
    let mut find = Command::new(repository().join("scripts/install-tool"));
    stdout_of(find.args(["--find", name])).trim().to_owned()
}

/// Cargo puts the `pg-policy` binary beside the directory of the test programs.
pub fn gateway_binary() -> PathBuf {
    let tests = env::current_exe().unwrap();
    let binary = tests.parent().unwrap().with_file_name("pg-policy");
    assert!(binary.exists(), "{binary:?} is missing; run `make test`");
    binary
}
