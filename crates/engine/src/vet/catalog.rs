//! The names that a database has, indexed for the patterns that policies write.

use std::cell::{OnceCell, RefCell};
use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::ops::Bound;
use std::rc::Rc;

use apl::Pattern;

use super::lexicon::Lexicon;
use crate::names;

/// Names are kept as [`names::sql`] spells them, and tables are known by their positions.
#[derive(Default)]
pub struct Catalog {
    /// Each as the database spells it, with its schema.
    real_names: Vec<String>,
    schemas: BTreeSet<String>,
    /// Under each of their [`names::endings`].
    tables: BTreeMap<String, Vec<usize>>,
    /// The tables that have each column, in ascending order.
    columns: HashMap<String, Vec<usize>>,
    /// The real spellings of each column.
    real_columns: HashMap<String, BTreeSet<String>>,
    globs: RefCell<HashMap<Vec<String>, Rc<[usize]>>>,
    schema_lexicon: OnceCell<Lexicon>,
    table_lexicon: OnceCell<Lexicon>,
    column_lexicon: OnceCell<Lexicon>,
}

impl Catalog {
    /// Any role may run this. Each row has the arguments of [`Catalog::add`].
    pub const QUERY: &str = "
        SELECT nspname::text AS schema, relname::text AS table, ARRAY(
            SELECT attname::text FROM pg_catalog.pg_attribute
            WHERE attrelid = c.oid AND attnum > 0 AND NOT attisdropped) AS columns
        FROM pg_catalog.pg_namespace AS n LEFT JOIN pg_catalog.pg_class AS c
            ON relnamespace = n.oid AND relkind IN ('r', 'p', 'v', 'm', 'f', 'S') AND relpersistence <> 't'";

    /// An empty schema has no table.
    pub fn add(&mut self, schema: &str, table: Option<&str>, columns: Vec<String>) {
        self.schemas.insert(names::sql(schema).into());
        let Some(table) = table else {
            return;
        };
        let (position, real_name) = (self.real_names.len(), format!("{schema}.{table}"));
        // Few who write `tables` or `sessions` mean the server's own.
        let is_meant = |ending: &&str| !is_system(schema) || is_system(ending);
        for ending in names::endings(&names::sql(&real_name)).filter(is_meant) {
            self.tables.entry(ending.into()).or_default().push(position);
        }
        self.real_names.push(real_name);
        for column in columns {
            let name = names::sql(&column).into_owned();
            self.columns.entry(name.clone()).or_default().push(position);
            self.real_columns.entry(name).or_default().insert(column);
        }
    }

    pub(super) fn real_name(&self, table: usize) -> &str {
        &self.real_names[table]
    }

    pub(super) fn real_columns(&self, name: &str) -> impl Iterator<Item = &str> {
        let spellings = self.real_columns.get(name).into_iter().flatten();
        spellings.map(String::as_str)
    }

    pub(super) fn has_schema(&self, pattern: &Pattern) -> bool {
        match pattern {
            Pattern::Exact(name) => self.schemas.contains(&**name),
            _ => self.schemas.iter().any(|name| pattern.matches(name)),
        }
    }

    pub(super) fn tables_named(&self, name: &str) -> &[usize] {
        self.tables.get(name).map_or(&[], Vec::as_slice)
    }

    /// The tables that a forbid with this pattern covers, in ascending order.
    pub(super) fn tables(&self, pattern: &Pattern) -> Rc<[usize]> {
        let parts = pattern.parts();
        let search = || {
            let from = (Bound::Included(parts[0]), Bound::Unbounded);
            let names = self.tables.range::<str, _>(from);
            let names = names.take_while(|(name, _)| name.starts_with(parts[0]));
            let found = names.filter(|(name, _)| pattern.matches(name));
            let found: BTreeSet<_> = found.flat_map(|(_, tables)| tables).collect();
            found.into_iter().copied().collect()
        };
        match parts[..] {
            [name] => self.tables_named(name).into(),
            ["", rest] if rest.starts_with('.') => self.tables_named(&rest[1..]).into(),
            _ => {
                let key = parts.iter().map(|&part| part.into()).collect();
                let mut globs = self.globs.borrow_mut();
                Rc::clone(globs.entry(key).or_insert_with(search))
            }
        }
    }

    /// In one of these lists of tables, or else in any but the server's own.
    pub(super) fn has_column(&self, name: &str, among: Option<&[Rc<[usize]>]>) -> bool {
        let owners = self.columns.get(name).map_or(&[][..], Vec::as_slice);
        let overlap = |few: &[usize], many: &[usize]| {
            few.iter().any(|table| many.binary_search(table).is_ok())
        };
        match among {
            None => owners.iter().any(|&it| !is_system(self.real_name(it))),
            Some(lists) => lists.iter().any(|tables| {
                if tables.len() < owners.len() {
                    overlap(tables, owners)
                } else {
                    overlap(owners, tables)
                }
            }),
        }
    }

    pub(super) fn schemas_near(&self, name: &str) -> Vec<&str> {
        let build = || Lexicon::new(&self.schemas);
        self.schema_lexicon.get_or_init(build).near(name)
    }

    /// Their names have no schema.
    pub(super) fn tables_near(&self, name: &str) -> Vec<&str> {
        let build = || Lexicon::new(self.tables.keys().filter(|name| !name.contains('.')));
        self.table_lexicon.get_or_init(build).near(name)
    }

    pub(super) fn columns_near(&self, name: &str) -> Vec<&str> {
        let build = || Lexicon::new(self.columns.keys());
        self.column_lexicon.get_or_init(build).near(name)
    }
}

fn is_system(name: &str) -> bool {
    name.starts_with("pg_") || name.starts_with("information_schema")
}
