//! Whether a step printed what its page shows.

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

pub enum Shown {
    /// Some of the lines that commands print.
    Lines(String),
    /// The last line, which is the result of the last statement.
    Result(String),
}

impl Shown {
    pub fn nothing() -> Self {
        Self::Lines(String::new())
    }

    pub fn check(&self, printed: &str) -> Result<(), String> {
        let (Self::Lines(shown) | Self::Result(shown)) = self;
        let candidates = match self {
            Self::Lines(_) => printed,
            Self::Result(_) => printed.lines().last().unwrap_or_default(),
        };
        let is_printed = |shown| candidates.lines().any(|line| is_shown_as(line, shown));
        if let Some(missing) = shown.lines().find(|&line| !is_printed(line)) {
            return Err(format!("no {missing:?} in:\n{printed}"));
        }
        // psql goes on after an error, so the page must own up to each.
        let errors = |text: &str| text.matches("ERROR:").count();
        if errors(printed) != errors(shown) {
            return Err(format!("an error that the page does not show:\n{printed}"));
        }
        Ok(())
    }
}

#[test]
fn a_wrong_result_or_a_hidden_error_is_caught() {
    let result = |shown: &str| Shown::Result(shown.into());
    assert!(result("DELETE …").check("allow\nDELETE  1\n").is_ok());
    assert!(result("allow").check("allow\ndeny\n").is_err());
    assert!(result("allow").check("allowed\n").is_err());
    assert!(result("allow").check("ERROR: no\nallow\n").is_err());
    assert!(Shown::Lines("a\nc".into()).check("a\nb\n").is_err());
}
