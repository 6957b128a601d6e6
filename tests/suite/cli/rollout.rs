//! The commands in `docs/rollout.md` work, and print what the page says.

use std::path::Path;
use std::{env, fs};

use super::run::*;
use crate::harness::*;

const NEXT_BLOCK: &str = "--- next block ---";

/// A block of commands, and the lines that the page shows of its output.
struct Step<'a> {
    commands: &'a str,
    shown: &'a str,
}

fn steps(page: &str) -> Vec<Step<'_>> {
    let mut steps: Vec<Step<'_>> = Vec::new();
    for block in page.split("```").skip(1).step_by(2) {
        match block.split_once('\n').unwrap() {
            ("sh", commands) => steps.push(Step {
                commands,
                shown: "",
            }),
            ("text", shown) => steps.last_mut().unwrap().shown = shown,
            (other, _) => panic!("a block of {other:?} would go untested"),
        }
    }
    steps
}

/// Padding does not count, and `…` stands for any text.
fn is_shown_as(line: &str, shown: &str) -> bool {
    let words = |text: &str| text.split_whitespace().collect::<Vec<_>>().join(" ");
    let (line, shown) = (words(line), words(shown));
    let mut pieces = shown.split('…');
    let start = line.strip_prefix(pieces.next().unwrap());
    let rest = start
        .and_then(|start| pieces.try_fold(start, |rest, piece| Some(rest.split_once(piece)?.1)));
    rest.is_some_and(|rest| rest.is_empty() || shown.ends_with('…'))
}

#[test]
fn the_walk_through_leads_from_install_to_enforce() {
    // The page makes roles under fixed names, so it gets a cluster to itself.
    let db = Db::empty_on_own_cluster(&[]);
    let page = fs::read_to_string(repository().join("docs/rollout.md")).unwrap();
    let steps = steps(&page);
    let mut script = "set -e -o pipefail; exec 2>&1\n".to_owned();
    for step in &steps {
        script += &format!("{}echo '{NEXT_BLOCK}'\n", step.commands);
    }
    let directory = db.cluster.home().join("rollout");
    fs::create_dir(&directory).unwrap();
    let program = pg_policy();
    let programs = Path::new(program.get_program()).parent().unwrap();
    let path = format!("{}:{}", programs.display(), env::var("PATH").unwrap());

    let mut bash = db.program("bash");
    bash.args(["-c", &script]).env("PATH", path);
    let output = Ran::of(bash.current_dir(directory), b"").exits(0).stdout;
    assert_eq!(output.matches(NEXT_BLOCK).count(), steps.len());
    for (step, printed) in steps.iter().zip(output.split(NEXT_BLOCK)) {
        let is_printed = |shown| printed.lines().any(|line| is_shown_as(line, shown));
        for shown in step.shown.lines() {
            assert!(is_printed(shown), "no {shown:?} in:\n{printed}");
        }
        // psql goes on after an error, so the page must own up to each.
        let errors = |text: &str| text.matches("ERROR:").count();
        assert_eq!(errors(printed), errors(step.shown), "{printed}");
    }
}
