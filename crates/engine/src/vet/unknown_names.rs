//! Looks up a policy's names in a catalog, and works out what a missing one was meant to be.

use std::rc::Rc;

use apl::{Pattern, Policy, Role};

use super::mentions::{self, Mention, Place, Subject};
use super::{Catalog, Severity, Suspicion, notation, shown};
use crate::names;

/// A real name that was probably meant.
struct Guess {
    name: String,
    fix: String,
}

impl Guess {
    fn of(name: &str) -> Self {
        Self {
            name: name.into(),
            fix: format!("did you mean {}? Write that", shown(name)),
        }
    }

    /// For a fix that is more than one name.
    fn advice(fix: String) -> Lookup {
        let name = String::new();
        Lookup::Missing(vec![Self { name, fix }])
    }
}

enum Lookup {
    Found,
    /// A permit reads names exactly, and this one differs from these in spelling alone.
    Inexact(Vec<Guess>),
    Missing(Vec<Guess>),
}

pub(super) fn suspicions(
    policy: &Policy,
    catalog: &Catalog,
    checkpoint: &dyn Fn(),
) -> Vec<Suspicion> {
    let mentions = mentions::in_catalog(policy);
    let scope = policy.scopes[Role::Resource as usize].as_ref();
    let scope = scope.filter(|scope| !scope.ids.iter().any(Pattern::matches_everything));
    let scope = scope.filter(|scope| names::databases_of(scope).is_empty());
    let has_columns = mentions.iter().any(|it| it.subject == Subject::Column);
    let in_scope: Option<Vec<_>> = scope.filter(|_| has_columns).map(|scope| {
        let tables = names::tables_of(scope).into_iter();
        tables.map(|id| catalog.tables(&id)).collect()
    });
    let finder = Finder {
        catalog,
        is_exact: !policy.effect.restricts(),
    };
    let suspicion = |mention: &Mention| {
        checkpoint();
        let among = in_scope
            .as_deref()
            .filter(|_| mention.place == Place::Clause);
        let lookup = match mention.subject {
            Subject::Schema => finder.schema(&mention.written),
            Subject::Column => finder.column(&mention.written, among),
            _ => finder.table(&mention.written),
        };
        finder.judge(mention, lookup, &mentions)
    };
    mentions.iter().filter_map(suspicion).collect()
}

struct Finder<'c> {
    catalog: &'c Catalog,
    is_exact: bool,
}

impl Finder<'_> {
    fn judge(&self, mention: &Mention, lookup: Lookup, all: &[Mention]) -> Option<Suspicion> {
        let written = mention.text();
        let noun = match mention.subject {
            Subject::Schema => "schema",
            Subject::Column => "column",
            _ => "table",
        };
        let named = format!("{noun} {}", shown(&written));
        let (message, guesses) = match lookup {
            Lookup::Found => return None,
            Lookup::Inexact(guesses) => (
                format!("a permit reads names exactly, so {named} matches nothing"),
                guesses,
            ),
            Lookup::Missing(guesses) => (format!("{named} matches nothing here"), guesses),
        };
        let mut may_be_sql = true;
        if mention.subject == Subject::Resource {
            may_be_sql = written.contains('.');
            let folded = names::sql(&written);
            let schema = folded.split_once('.').map(|(schema, _)| schema.into());
            let is_in_schema =
                schema.is_some_and(|it| self.catalog.has_schema(&Pattern::Exact(it)));
            if guesses.is_empty() && !is_in_schema {
                return None;
            }
        }
        // A rule that names the real one too is being readied for a rename.
        let is_named = |guess: &Guess| {
            let siblings = all.iter().filter(|other| other.place == mention.place);
            (siblings.map(|other| &other.written)).any(|other| self.matches(other, &guess.name))
        };
        Some(match guesses.first() {
            Some(guess) if may_be_sql && !guesses.iter().any(is_named) => {
                let otherwise = format!("if this is a future or remote {noun}");
                Suspicion::mistake(&written, message, &guess.fix, &otherwise)
            }
            _ => Suspicion {
                severity: Severity::Absent,
                hint: format!(
                    "correct or remove it; if it is a future or remote {noun}, add `unchecked {}` to the policy",
                    apl::literal(&written)
                ),
                written,
                message,
            },
        })
    }

    fn matches(&self, written: &Pattern, real: &str) -> bool {
        if self.is_exact {
            return written.matches(real);
        }
        names::matches_sql(&names::sql_pattern(written), &names::sql(real))
    }

    /// `real` has the names that the pattern matches in some spelling.
    fn found<'r>(&self, written: &Pattern, real: impl Iterator<Item = &'r str>) -> Lookup {
        let mut guesses = Vec::new();
        for name in real {
            if !self.is_exact || written.matches(name) {
                return Lookup::Found;
            }
            guesses.push(Guess::of(name));
        }
        Lookup::Inexact(guesses)
    }

    fn table(&self, written: &Pattern) -> Lookup {
        let (catalog, pattern) = (self.catalog, names::sql_pattern(written));
        let tables = catalog.tables(&pattern);
        if !tables.is_empty() {
            return self.found(written, tables.iter().map(|&it| catalog.real_name(it)));
        }
        if let Some(fix) = notation::correction(written, &|it| !catalog.tables(it).is_empty()) {
            return Guess::advice(fix);
        }
        let text = pattern.parts().join("*");
        let (schema, table) = text.rsplit_once('.').unwrap_or(("*", &text));
        let schemas = match schema {
            "*" => vec![schema],
            _ if catalog.has_schema(&Pattern::from_value(schema)) => vec![schema],
            _ => catalog.schemas_near(schema),
        };
        let mut guesses = Vec::new();
        let real = |&table: &usize| Guess::of(catalog.real_name(table));
        if table.contains('*') {
            let others = schemas.iter().filter(|&&near| near != schema);
            guesses.extend(others.map(|near| Guess::of(&format!("{near}.{table}"))));
            // A star does not stand for a table's columns.
            if table == "*" && !schemas.contains(&schema) {
                guesses.extend(catalog.tables_named(schema).iter().map(real));
            }
            // `salary_*` is a family of tables to come, and no slip for `salaries`.
            let word = table.trim_matches('*');
            if !word.contains('*') && word.trim_matches(names::is_filler) == word {
                for near in catalog.tables_near(word) {
                    let pattern = Pattern::from_value(&format!("{schema}.{near}"));
                    guesses.extend(catalog.tables(&pattern).iter().take(3).map(real));
                }
            }
            return Lookup::Missing(guesses);
        }
        for name in std::iter::once(table).chain(catalog.tables_near(table)) {
            for schema in &schemas {
                let pattern = Pattern::from_value(&format!("{schema}.{name}"));
                guesses.extend(catalog.tables(&pattern).iter().take(3).map(real));
            }
        }
        // Many write `public` without looking, and some put the database's name first.
        match schema.split_once('.') {
            None if schema == "public" => {
                guesses.extend(catalog.tables_named(table).iter().map(real))
            }
            Some((_, schema)) => {
                let tables = catalog.tables_named(&format!("{schema}.{table}"));
                guesses.extend(tables.iter().map(real));
            }
            None => {}
        }
        if catalog.has_column(table, Some(&[catalog.tables_named(schema).into()])) {
            let condition = format!("resource.columns contains {}", shown(table));
            guesses.push(Guess {
                name: schema.into(),
                fix: format!("name {}, and add `when {{ {condition} }}`", shown(schema)),
            });
        }
        if !text.contains('.') {
            if catalog.has_schema(&pattern) {
                guesses.push(Guess::of(&format!("{text}.*")));
            }
            // Something else may stand in the place of the dot.
            for (at, _) in text.match_indices(['_', '-', '/', ':']) {
                let table = text[at..].trim_start_matches(['_', '-', '/', ':']);
                let tables = catalog.tables_named(&format!("{}.{table}", &text[..at]));
                guesses.extend(tables.iter().map(real));
            }
        }
        Lookup::Missing(guesses)
    }

    fn schema(&self, written: &Pattern) -> Lookup {
        let pattern = names::sql_pattern(written);
        if self.catalog.has_schema(&pattern) {
            return Lookup::Found;
        }
        let text = pattern.parts().join("*");
        if !self.catalog.tables(&pattern).is_empty() {
            return Guess::advice(format!("did you mean `table {}`? Write that", shown(&text)));
        }
        if let Some(fix) = notation::correction(written, &|it| self.catalog.has_schema(it)) {
            return Guess::advice(fix);
        }
        let near = self.catalog.schemas_near(&text);
        Lookup::Missing(near.into_iter().map(Guess::of).collect())
    }

    fn column(&self, written: &Pattern, among: Option<&[Rc<[usize]>]>) -> Lookup {
        let catalog = self.catalog;
        let name = names::sql_pattern(written).parts().join("*");
        let is_plain_text = matches!(written, Pattern::Exact(_));
        if is_plain_text && name.contains(['*', '%']) && !catalog.has_column(&name, among) {
            let fix = "a column's name takes no wildcard, so list each one after `resource.columns intersects`";
            return Guess::advice(fix.into());
        }
        // The columns of a table that is not here are not known.
        if among.is_some_and(|lists| lists.iter().all(|tables| tables.is_empty())) {
            return Lookup::Found;
        }
        if catalog.has_column(&name, among) {
            return self.found(written, catalog.real_columns(&name));
        }
        let is_real = |it: &Pattern| catalog.has_column(&it.parts().join("*"), among);
        if let Some(fix) = notation::correction(written, &is_real) {
            return Guess::advice(fix);
        }
        let near = names::endings(&name)
            .skip(1)
            .chain(catalog.columns_near(&name));
        let near = near.filter(|near| catalog.has_column(near, among));
        let real = near.flat_map(|near| catalog.real_columns(near));
        Lookup::Missing(real.map(Guess::of).collect())
    }
}
