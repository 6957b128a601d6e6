//! DDL's facts in words, which the console, the command line and a held agent all get.

use crate::{Ddl, Lock, TableImpact};

impl Ddl {
    /// Headings with their lines, of which each heading has at most `most` and a count of the rest.
    pub fn summary(&self, most: usize) -> Vec<(&'static str, Vec<String>)> {
        let sections = [
            ("Locks", self.locks()),
            ("Loses", self.losses()),
            ("Safer", self.safer.iter().cloned().collect()),
        ];
        let cut = |(heading, mut lines): (_, Vec<_>)| {
            if lines.len() > most {
                let rest = lines.len() - most;
                lines.truncate(most);
                lines.push(format!("and {rest} more"));
            }
            (!lines.is_empty()).then_some((heading, lines))
        };
        sections.into_iter().filter_map(cut).collect()
    }

    /// The tables that matter most come first.
    fn locks(&self) -> Vec<String> {
        let mut tables = Vec::from_iter(self.tables.iter().filter(|it| it.1.lock > Lock::None));
        tables.sort_by_key(|(_, it)| std::cmp::Reverse((it.scanned, it.lock, it.bytes)));
        let line = |(name, table): (&String, &TableImpact)| {
            let size = table.bytes.map_or("size unknown".into(), size);
            let work = work(Some(table.rewritten), Some(table.scanned));
            format!("{name} ({size}) {}{work}", mode(table.lock))
        };
        let mut lines: Vec<_> = tables.into_iter().map(line).collect();
        let is_unknown = self.rewrites.is_none() || self.scans.is_none();
        if self.lock > Lock::None && (lines.is_empty() || self.every_table) {
            let subject = match self.every_table {
                true => "each table in turn",
                false => "its table",
            };
            let work = work(self.rewrites, self.scans);
            lines.push(format!("{subject} {}{work}", mode(self.lock)));
        } else if is_unknown {
            lines.push("whether it rewrites or scans a table is not known".into());
        }
        lines
    }

    fn losses(&self) -> Vec<String> {
        let mut lines = Vec::new();
        for (name, table) in &self.tables {
            let columns = table.dropped_columns.iter();
            match (table.erased, table.rows) {
                (false, _) => lines.extend(columns.map(|it| format!("column {it} of {name}"))),
                (true, None) => lines.push(format!("every row of {name}")),
                (true, Some(rows)) => {
                    let about = if table.counted { "" } else { "about " };
                    lines.push(format!("every row of {name} ({about}{})", grouped(rows)));
                }
            }
        }
        match self.drops {
            None => lines.push("whatever depends on it, which is not known".into()),
            Some(true) if lines.is_empty() => lines.push("all the data in what it drops".into()),
            _ => {}
        }
        lines
    }
}

fn mode(lock: Lock) -> String {
    let blocked = match lock {
        Lock::AccessExclusive => "reads and writes",
        _ if lock >= Lock::Share => "writes",
        _ => "neither reads nor writes",
    };
    format!("in {} mode, which blocks {blocked}", lock.as_str())
}

fn work(rewrites: Option<bool>, scans: Option<bool>) -> &'static str {
    match (rewrites, scans) {
        (Some(true), _) => ", while it rewrites the whole table",
        (None, _) => ", and may rewrite the whole table",
        (_, Some(true)) => ", while it reads the whole table",
        (_, None) => ", and may read the whole table",
        _ => "",
    }
}

/// In the units of `pg_size_pretty`.
fn size(bytes: u64) -> String {
    let mut amount = bytes;
    for unit in ["bytes", "kB", "MB", "GB"] {
        if amount < 10 * 1024 {
            return format!("{amount} {unit}");
        }
        amount = amount.saturating_add(512) / 1024;
    }
    format!("{amount} TB")
}

/// With commas between the thousands.
pub fn grouped(number: u64) -> String {
    match number {
        ..1000 => number.to_string(),
        _ => format!("{},{:03}", grouped(number / 1000), number % 1000),
    }
}
