//! Warns of policies that parse, but cannot mean what their author did.

mod contradiction;
mod shadow;
mod spelling;

use apl::{Diagnostic, Locator, Part};

use self::shadow::Forbids;
use crate::Vetting;

/// Each takes a pass over the text to place, and nobody reads more.
const MOST_WARNINGS: usize = 200;

/// The warnings, in the order of the text, or the error that no database would store.
pub fn check(text: &str) -> Result<Vec<Diagnostic>, Diagnostic> {
    let (document, locator) = Locator::parse(text)?;
    let forbids = Forbids::among(&document.policies);
    let vetting = Vetting::new(text, &|| {});
    let mut warnings = Vec::new();
    for policy in &document.policies {
        vetting.check(policy, None)?;
        let mut warn = |part: Part<'_>, message: String, hint: String| {
            if warnings.len() < MOST_WARNINGS {
                warnings.extend(locator.warn(policy, part, &message, &hint));
            }
        };
        forbids.check(policy, &mut warn);
        contradiction::check(policy, &mut warn);
        spelling::check(policy, &mut warn);
    }
    warnings.sort_by_key(|warning| (warning.line, warning.column));
    warnings.dedup();
    Ok(warnings)
}

/// Takes a place, a message and a hint.
type Warn<'w> = &'w mut dyn FnMut(Part<'_>, String, String);
