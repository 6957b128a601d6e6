//! How far long work has come, on standard error if that is a terminal. Dropping a bar clears it.

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

/// For work of a known length, in any unit.
pub fn bar(doing: &'static str, length: u64) -> ProgressBar {
    let template = "{msg} {wide_bar} {percent}%, {eta} left";
    styled(ProgressBar::new(length), doing, template)
}

fn styled(bar: ProgressBar, doing: &'static str, template: &str) -> ProgressBar {
    bar.with_style(ProgressStyle::with_template(template).expect("it is valid"))
        .with_message(doing)
        .with_finish(ProgressFinish::AndClear)
}
