//! Policies as they are stored, before any is parsed.

use sha2::{Digest, Sha256};

use crate::index;

/// The texts share one buffer, so that reading ten thousand costs few allocations.
#[derive(Debug, Default)]
pub struct PolicyTexts {
    text: String,
    entries: Vec<Entry>,
}

/// A name runs from `start` to `middle`, and its policy from there to `end`.
#[derive(Clone, Copy, Debug)]
struct Entry {
    start: usize,
    middle: usize,
    end: usize,
    priority: i32,
}

pub struct PolicyText<'a> {
    pub name: &'a str,
    pub priority: i32,
    pub apl: &'a str,
}

pub type Fingerprint = [u8; 32];

impl PolicyTexts {
    pub fn push(&mut self, stored: PolicyText<'_>) {
        let start = self.text.len();
        self.text.push_str(stored.name);
        self.text.push_str(stored.apl);
        self.entries.push(Entry {
            start,
            middle: start + stored.name.len(),
            end: self.text.len(),
            priority: stored.priority,
        });
    }

    pub fn iter(&self) -> impl ExactSizeIterator<Item = PolicyText<'_>> {
        (0..self.entries.len()).map(|position| self.get(position))
    }

    pub(crate) fn get(&self, position: usize) -> PolicyText<'_> {
        let entry = self.entries[position];
        PolicyText {
            name: &self.text[entry.start..entry.middle],
            priority: entry.priority,
            apl: &self.text[entry.middle..entry.end],
        }
    }

    /// Texts with the same fingerprint have the same [`Layout`](crate::Layout). It covers this
    /// build's way of indexing too, since a server can run two builds during an upgrade.
    pub fn fingerprint(&self) -> Fingerprint {
        let mut hash = Sha256::new();
        hash.update(env!("CARGO_PKG_VERSION"));
        hash.update(index::sample_key().to_le_bytes());
        hash.update(self.entries.len().to_le_bytes());
        for entry in &self.entries {
            hash.update(entry.middle.to_le_bytes());
            hash.update(entry.end.to_le_bytes());
            hash.update(entry.priority.to_le_bytes());
        }
        hash.update(&self.text);
        hash.finalize().into()
    }
}
