//! SQL text to facts, by the server's own parser, catalog and planner, with the caller's rights.

mod axes;
mod commands;
mod effects;
mod fallback;
mod inspection;
mod operations;
mod planned;
mod statement;
mod usage;

pub use effects::Effects;
pub use inspection::{Counts, Inspection};
pub use operations::{Operation, Unknown};
use statement::Inspector;

use crate::error::Result;
use crate::limits;
use crate::pg::tree::{self, Script};
use crate::pg::{catalog, process};

/// Changes nothing, and keeps no lock.
pub fn inspect(sql: &str) -> Result<Inspection> {
    let sql = limits::text("sql", sql, limits::INPUT_BYTES)?.trim_start_matches('\u{feff}');
    let mut inspection = match read(sql) {
        Ok(inspection) if inspection.statements == 0 => {
            Inspection::unreadable("the text holds no statement".into())
        }
        Ok(inspection) => inspection,
        Err(error) if error.is_interruption() => return Err(error),
        Err(error) => Inspection::unreadable(error.to_string()),
    };
    inspection.database = catalog::database_name();
    Ok(inspection)
}

fn read(sql: &str) -> Result<Inspection> {
    let script = Script::parse(sql)?;
    let mut inspector = Inspector::new(&script)?;
    let mut whole = Inspection {
        fingerprint: Some(tree::fingerprint(sql)?),
        ..Inspection::default()
    };
    for statement in script.statements() {
        process::check_for_interrupts();
        whole.absorb(inspector.next(statement)?);
        whole.statements += 1;
    }
    Ok(whole)
}
