//! What a statement's functions and triggers may have done, going by their source.

use model::ANY_RELATION;
use pgclient::error::Result;
use pgclient::{Session, Step};
use serde::{Deserialize, Serialize};

use super::enforced::Allowed;
use super::{NO_JIT, SET_SAFE_PATH};
use crate::json;

const REACH: &str = concat!(
    include_str!("code.sql"),
    include_str!("unnamed.sql"),
    include_str!("reach.sql")
);

/// Where `code.sql` starts to follow a statement's code.
#[derive(Default, Serialize)]
pub struct Start<'a> {
    pub code: Option<&'a str>,
    /// Without their schemas.
    pub functions: Vec<&'a str>,
}

#[derive(Deserialize)]
pub struct Reach {
    /// A block with an exception handler gives up its locks if it is rolled back.
    pub may_lose_locks: bool,
    pub may_delete: bool,
}

impl<'a> Start<'a> {
    pub fn of(allowed: &Allowed<'a>) -> Self {
        let inspection = allowed.inspection;
        let own = (inspection.functions.iter()).filter(|name| !name.starts_with("pg_catalog."));
        Self {
            code: matches!(&*inspection.statement_type, "DO" | "CALL").then_some(allowed.sql),
            functions: own.flat_map(|it| bare_names(it)).collect(),
        }
    }
}

/// What the name may be without its schema. Any dot may be the one that ends that.
pub fn bare_names(name: &str) -> impl Iterator<Item = &str> {
    let after_dots = name.match_indices('.').map(|(at, _)| &name[at + 1..]);
    after_dots.chain([name])
}

impl Reach {
    /// To be asked after the statement has run, since its locks tell whose triggers to read.
    pub async fn of(session: &mut Session, allowed: &Allowed<'_>) -> Result<Self> {
        let start = json::text(&Start::of(allowed));
        let parameters = [Some(&*start)];
        // Printing a function can lock the tables that it names, which would look like a read.
        let steps = [
            Step::new("SAVEPOINT reach"),
            SET_SAFE_PATH,
            NO_JIT,
            Step::new(REACH).with(&parameters),
            Step::new("ROLLBACK TO reach"),
            Step::new("RELEASE reach"),
        ];
        let mut reach: Self = session.run(&steps).await?[3].json()?;
        // A text without a plan may call functions that its inspection does not list.
        let inspection = allowed.inspection;
        if !inspection.plannable || inspection.relations().contains(ANY_RELATION) {
            (reach.may_lose_locks, reach.may_delete) = (true, true);
        }
        Ok(reach)
    }
}
