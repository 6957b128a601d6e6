//! How far long work has come, on standard error if that is a terminal. Dropping a bar clears it.

use std::time::Duration;

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

/// A bar for work of a known length, in any unit.
pub fn bar(doing: &'static str, length: u64) -> ProgressBar {
    let template = "{msg} {wide_bar} {percent}%, {eta} left";
    styled(ProgressBar::new(length), doing, template)
}

/// A spinner for work of unknown length.
pub fn spinner(doing: &'static str) -> ProgressBar {
    let spinner = styled(
        ProgressBar::new_spinner(),
        doing,
        "{msg} {spinner} {elapsed}",
    );
    spinner.enable_steady_tick(Duration::from_millis(120));
    spinner
}

fn styled(bar: ProgressBar, doing: &'static str, template: &str) -> ProgressBar {
    bar.with_style(ProgressStyle::with_template(template).expect("it is valid"))
        .with_message(doing)
        .with_finish(ProgressFinish::AndClear)
}
