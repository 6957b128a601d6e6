//! Finds what would leave a rule protecting nothing: a misspelt name, or a value that a fact
//! never has. A mistake keeps a policy from being stored.

mod actions;
mod catalog;
mod directory;
mod function_names;
mod keys;
mod lexicon;
mod mentions;
mod notation;
mod types;
mod unknown_names;
mod values;

use std::cell::OnceCell;
use std::collections::HashSet;

use apl::{Diagnostic, Locator, Part, Policy};

pub use self::catalog::Catalog;
pub use self::directory::{Directory, Listing};
pub use self::function_names::lost_function;
pub(crate) use self::values::{compared_values, resembled, shown};

/// Something in a policy that matches nothing.
#[derive(Clone, Debug)]
pub struct Suspicion {
    pub severity: Severity,
    /// As the policy has it.
    pub written: String,
    pub message: String,
    pub hint: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Severity {
    /// The author meant something else.
    Mistake,
    /// It matches nothing here, but may be a future, remote or caller's own name.
    Absent,
    /// The policy lists it as `unchecked`.
    Unchecked,
}

/// Looks at the policies of one text.
pub struct Vetting<'s> {
    source: &'s str,
    /// Most texts give no reason to find their tokens.
    locator: OnceCell<Locator<'s>>,
    checkpoint: &'s dyn Fn(),
    directory: Option<&'s Directory>,
}

impl<'s> Vetting<'s> {
    /// `source` is known to parse. `checkpoint` is called for each name, and may unwind.
    pub fn new(source: &'s str, checkpoint: &'s dyn Fn()) -> Self {
        Self {
            source,
            locator: OnceCell::new(),
            checkpoint,
            directory: None,
        }
    }

    /// Also looks names up in `directory`, which has what [`Listing::needed_by`] asks for.
    pub fn with_directory(self, directory: &'s Directory) -> Self {
        let directory = Some(directory);
        Self { directory, ..self }
    }

    /// Whether a catalog could add to the policy's suspicions.
    pub fn needs_catalog(policy: &Policy) -> bool {
        !mentions::in_catalog(policy).is_empty() || types::foreign_scope(policy).is_some()
    }

    /// Without a catalog, only what is wrong in every database is found.
    pub fn suspicions(&self, policy: &Policy, catalog: Option<&Catalog>) -> Vec<Suspicion> {
        let is_dotted = |root: &str, key: &str| self.locator().has_key(policy, root, key);
        let mut suspicions = values::suspicions(policy, &|key| is_dotted("context", key));
        suspicions.extend(keys::suspicions(policy, &is_dotted));
        suspicions.extend(types::suspicions(policy, catalog));
        suspicions.extend(actions::suspicions(policy));
        if let Some(directory) = self.directory {
            suspicions.extend(directory.suspicions(policy, self.checkpoint));
        }
        if let Some(catalog) = catalog {
            suspicions.extend(unknown_names::suspicions(policy, catalog, self.checkpoint));
        }
        let unchecked: HashSet<_> = policy.unchecked.iter().collect();
        for suspicion in &mut suspicions {
            if unchecked.contains(&suspicion.written) {
                suspicion.severity = Severity::Unchecked;
            }
        }
        suspicions
    }

    /// The policy's first mistake, underlined.
    pub fn check(&self, policy: &Policy, catalog: Option<&Catalog>) -> Result<(), Diagnostic> {
        let mut suspicions = self.suspicions(policy, catalog).into_iter();
        let Some(mistake) = suspicions.find(|suspicion| suspicion.severity == Severity::Mistake)
        else {
            return Ok(());
        };
        let locate = |part| (self.locator()).warn(policy, part, &mistake.message, &mistake.hint);
        let located = locate(Part::Written(&mistake.written)).or_else(|| locate(Part::Heading));
        Err(located.expect("every policy has a heading"))
    }

    fn locator(&self) -> &Locator<'s> {
        let parse = || Locator::parse(self.source).expect("the source parses").1;
        self.locator.get_or_init(parse)
    }
}

impl Suspicion {
    /// `otherwise` says when the text is right as it is.
    fn mistake(written: &str, message: String, fix: &str, otherwise: &str) -> Self {
        let kept = apl::literal(written);
        Self {
            severity: Severity::Mistake,
            written: written.into(),
            message,
            hint: format!("{fix}; {otherwise}, add `unchecked {kept}` to the policy"),
        }
    }

    fn graded(self, severity: Severity) -> Self {
        Self { severity, ..self }
    }
}
