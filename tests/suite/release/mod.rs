//! What a release is made of. The ignored tests need builds or tools that their `make` target
//! prepares.

mod containers;
mod packages;
mod upgrades;
mod versions;

use std::{env, fs};

use crate::harness::repository;

const VERSION: &str = env!("CARGO_PKG_VERSION");

/// A value from the script that runs the ignored tests.
#[track_caller]
fn prepared(variable: &str) -> String {
    env::var(variable).expect("run this with make test-package or make test-upgrade")
}

#[track_caller]
fn read(path_in_repository: &str) -> String {
    fs::read_to_string(repository().join(path_in_repository)).unwrap()
}
