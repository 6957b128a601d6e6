//! Refuses a command that would take a table or a column out from under a rule.
//!
//! The new names are worked out before the command runs, because `DETACH PARTITION CONCURRENTLY`
//! commits halfway and could not be undone at its end.

use engine::{Entity, NameChange, TableChange, TableName};

use super::entities;
use super::rules::Rules;
use crate::error::{Error, Result};
use crate::json::canonical;
use crate::pg::tree::Renaming;
use crate::pg::{self, Row, process, sql};

/// Follows a query for `target`. It gives a row for each name of each table at or below those.
/// `$2` is the parent that the targets leave, if any.
const NAMES: &str = "
    family (id) AS (
        TABLE target UNION SELECT inhrelid FROM family JOIN pg_inherits ON inhparent = id),
    line (id, named, is_kept) AS (
        SELECT id, id, true FROM family
        UNION SELECT id, inhparent, is_kept AND NOT (inhparent = ANY ($2::oid[]) AND inhrelid IN (TABLE target))
        FROM line JOIN pg_inherits ON inhrelid = named)
    SELECT id::bigint, nspname::text, relname::text, named IN (TABLE target), is_kept, ARRAY(
        SELECT attname::text FROM pg_attribute
        WHERE named = id AND attrelid = id AND attnum > 0 AND NOT attisdropped)
    FROM (SELECT id, named, bool_or(is_kept) AS is_kept FROM line GROUP BY id, named) AS names
        JOIN pg_class ON pg_class.oid = named JOIN pg_namespace ON pg_namespace.oid = relnamespace
    WHERE relkind IN ('r', 'p', 'v', 'm', 'f', 'S')
    ORDER BY id, named <> id";

const RELATION: &str = "SELECT $1::oid";
const TYPED_TABLES: &str = "
    SELECT $1::oid UNION SELECT objid FROM pg_class JOIN pg_depend ON refobjid = reltype
    WHERE oid = $1::oid AND refclassid = 'pg_type'::regclass AND classid = 'pg_class'::regclass
        AND objsubid = 0";
const IN_SCHEMA: &str = "
    SELECT oid FROM pg_class WHERE relnamespace = (SELECT oid FROM pg_namespace WHERE nspname = $1::name)";
const IN_EXTENSION: &str = "
    SELECT objid FROM pg_extension JOIN pg_depend ON refobjid = oid
    WHERE extname = $1::name AND refclassid = 'pg_extension'::regclass
        AND classid = 'pg_class'::regclass AND deptype = 'e'";

/// A table takes the sequences that it owns to its new schema.
fn with_sequences(tables: &str) -> String {
    format!(
        "WITH moved (id) AS ({tables})
         TABLE moved UNION SELECT objid FROM moved JOIN pg_depend ON refobjid = id
         WHERE refclassid = 'pg_class'::regclass AND classid = 'pg_class'::regclass
             AND refobjsubid > 0 AND objsubid = 0 AND deptype IN ('a', 'i')"
    )
}

/// One name of a table: its own, which comes first, or a parent's.
struct Name {
    table: i64,
    schema: String,
    relation: String,
    is_target: bool,
    is_kept: bool,
    /// Given with the table's own name.
    columns: Vec<String>,
}

/// `renamings` are those of one command. Only NO INHERIT can come more than once.
pub fn check(renamings: &[Renaming]) -> Result<()> {
    let Some(renaming) = renamings.first() else {
        return Ok(());
    };
    let rules = Rules::current()?;
    let protections = rules.policies.protections(process::check_for_interrupts);
    if protections.is_empty() {
        return Ok(());
    }
    let parents = renamings.iter().filter_map(|renaming| match renaming {
        Renaming::LeaveParent { parent, .. } => Some(parent.to_u32().to_string()),
        _ => None,
    });
    let names = affected_names(renaming, parents.collect())?;
    for names in names.chunk_by(|one, next| one.table == next.table) {
        let change = pg::with_scratch_memory(|| change_of(names, renaming))?;
        if let Some(loss) = protections.loss(&change, process::check_for_interrupts) {
            return Err(refusal(
                loss.policy,
                &change,
                &change.names[loss.name],
                renaming,
            ));
        }
    }
    Ok(())
}

fn affected_names(renaming: &Renaming, parents: Vec<String>) -> Result<Vec<Name>> {
    let (targets, subject) = match renaming {
        Renaming::Relation { relation, .. }
        | Renaming::LeaveParent {
            child: relation, ..
        } => (RELATION.into(), relation.to_u32().to_string()),
        Renaming::Column { relation, .. } => (TYPED_TABLES.into(), relation.to_u32().to_string()),
        Renaming::MoveRelation { relation, .. } => {
            (with_sequences(RELATION), relation.to_u32().to_string())
        }
        Renaming::Schema { from, .. } => (IN_SCHEMA.into(), from.clone()),
        Renaming::MoveExtension { extension, .. } => {
            (with_sequences(IN_EXTENSION), extension.clone())
        }
    };
    let read = |row: Row<'_>| {
        Ok(Name {
            table: row.get(0)?,
            schema: row.get(1)?,
            relation: row.get(2)?,
            is_target: row.get(3)?,
            is_kept: row.get(4)?,
            columns: row.get(5)?,
        })
    };
    let query = format!("WITH RECURSIVE target (id) AS ({targets}), {NAMES}");
    sql::query(&query, &[&subject, &parents], read)
}

fn change_of(names: &[Name], renaming: &Renaming) -> Result<TableChange> {
    let name_change = |name: &Name| {
        let (schema, relation) = match renaming {
            _ if !name.is_target => (&name.schema, &name.relation),
            Renaming::Relation { to, .. } => (&name.schema, to),
            Renaming::Schema { to, .. }
            | Renaming::MoveRelation { to, .. }
            | Renaming::MoveExtension { to, .. } => (to, &name.relation),
            Renaming::Column { .. } | Renaming::LeaveParent { .. } => {
                (&name.schema, &name.relation)
            }
        };
        let after = name.is_kept.then(|| table_name(schema, relation));
        Ok(NameChange {
            before: table_name(&name.schema, &name.relation)?,
            after: after.transpose()?,
        })
    };
    let column_change = |column: &String| match renaming {
        Renaming::Column { from, to, .. } if from == column => [from.clone(), to.clone()],
        _ => [column.clone(), column.clone()],
    };
    Ok(TableChange {
        names: names.iter().map(name_change).collect::<Result<_>>()?,
        columns: names[0].columns.iter().map(column_change).collect(),
    })
}

fn table_name(schema: &str, relation: &str) -> Result<TableName> {
    let id = format!("{schema}.{relation}");
    let stored = entities::attributes(Entity {
        kind: "table",
        id: &id,
    })?;
    let attributes = match stored {
        Some(stored) => serde_json::from_str(&canonical::stored(&stored)?.0)
            .map_err(|cause| Error::corrupt(format!("attributes of table {id:?}: {cause}")))?,
        None => serde_json::Value::Null,
    };
    Ok(TableName { id, attributes })
}

fn refusal(policy: &str, change: &TableChange, name: &NameChange, renaming: &Renaming) -> Error {
    let table = &change.names[0].before.id;
    let (protected, wanted) = match (renaming, &name.after) {
        (Renaming::Column { from, to, .. }, _) => (
            format!("column {from:?} of {table:?}"),
            format!("column {to:?}"),
        ),
        (_, Some(after)) => (format!("{table:?}"), format!("{:?}", after.id)),
        (_, None) => (format!("{table:?}"), format!("{table:?}")),
    };
    let attributes = match renaming {
        Renaming::Column { .. } => "",
        _ if name.before.attributes.is_null() => "",
        _ => {
            " If it goes by stored attributes, store them under that name with pg_policy.upsert_entity."
        }
    };
    Error::wrong_state(format!(
        "policy {policy:?} would no longer protect {protected}"
    ))
    .hint(format!(
        "First make policy {policy:?} cover {wanted} too, or disable it. Then run this command again.{attributes}"
    ))
}
