//! `make demo` tells the truth.

use crate::harness::*;

#[test]
fn the_demo_tells_its_story() {
    // The demo makes roles under fixed names, so it gets a cluster to itself.
    let db = Db::empty_on_own_cluster(&[]);
    let mut psql = db.program("psql");
    let output = stdout_of(
        psql.arg("--file")
            .arg(repository().join("examples/demo.sql")),
    );

    // Tables are compared without their padding.
    let words = output.split_whitespace().collect::<Vec<_>>().join(" ");
    let mut rest = words.as_str();
    for expected in [
        "decision | allow",
        "max_rows",
        "decision | deny",
        "ROLLBACK",
        "| execute_sql | SELECT | allow",
        "| execute_sql | DROP | deny",
        "Refused (42501)",
        "Refused (42501)",
        "ok | true",
        "ok | false",
        "first_bad_seq | 3",
    ] {
        let found = rest.split_once(expected);
        (_, rest) = found.unwrap_or_else(|| panic!("no {expected:?} in its place:\n{output}"));
    }
}
