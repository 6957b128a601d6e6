//! Every file that states the version states Cargo.toml's.

use super::{VERSION, read};
use crate::harness::*;

#[test]
fn every_part_has_the_same_version() {
    let meta: Value = serde_json::from_str(&read("META.json")).unwrap();
    assert_eq!(meta["version"], VERSION);
    assert_eq!(meta["provides"]["pg_policy"]["version"], VERSION);

    for (file, line) in [
        (
            "pg_policy.control",
            format!("default_version = '{VERSION}'"),
        ),
        (
            "clients/python/pyproject.toml",
            format!("version = \"{VERSION}\""),
        ),
        (
            "crates/gateway/openapi.yaml",
            format!("  version: {VERSION}"),
        ),
    ] {
        assert!(
            read(file).lines().any(|own| own == line),
            "{file} lacks {line:?}"
        );
    }
}
