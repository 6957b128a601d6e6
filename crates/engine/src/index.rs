//! Narrows many scopes down to the few that may cover a request.
//!
//! Every id or glob is reduced to a *key*: a hash of its literal text and of the *cut* that takes
//! that text out of a matching id, such as "the first 7 bytes". A bucket is named by one key for
//! each of principal, action and resource. A lookup applies each cut in use to the request's ids
//! and visits the buckets that the resulting keys combine to. Its cost follows the number of
//! different cuts, not of policies.
//!
//! A rule may cover other spellings of an action or a resource, so those are filed and looked up
//! [squashed](names::squashed), and a table also without its schema.
//!
//! Keys may collide and a glob's key ignores some of it, so the caller checks each candidate.

use std::hash::BuildHasher;

use apl::{Pattern, Role, Scope};
use foldhash::fast::FixedState;
use foldhash::{HashMap, HashSet};
use serde::{Deserialize, Serialize};
use smallvec::{SmallVec, smallvec};

use crate::{Entity, Request, names};

/// Three lists of ids multiply. Past this many buckets for each id written, an entry is filed
/// under its longest list alone, which keeps the index linear in the size of the policies.
const MAX_BUCKETS_PER_ID: usize = 4;

type Key = u64;
type Keys = SmallVec<[Key; 8]>;
pub(crate) type Candidates = SmallVec<[usize; 16]>;

/// The key of a scope that is left out.
const ANY: Key = 0;

#[derive(Debug, Default, Serialize, Deserialize)]
pub(crate) struct Index {
    /// Indexed by `Role`.
    dimensions: [Dimension; 3],
    /// The newest link of each bucket.
    buckets: HashMap<Key, usize>,
    links: Vec<Link>,
    entries: usize,
}

#[derive(Debug, Serialize, Deserialize)]
struct Link {
    entry: usize,
    older: Option<usize>,
}

impl Index {
    /// Entries are numbered from 0 in the order of their insertion.
    pub fn push(&mut self, mut scopes: [Option<&Scope>; 3]) {
        let widths = scopes.map(|scope| scope.map_or(1, |scope| scope.ids.len()));
        if product(widths) > MAX_BUCKETS_PER_ID * widths.iter().sum::<usize>() {
            let widest = (0..3).max_by_key(|&role| widths[role]);
            for role in (0..3).filter(|&role| Some(role) != widest && widths[role] > 1) {
                scopes[role] = None;
            }
        }
        let keys =
            Role::ALL.map(|role| self.dimensions[role as usize].file(role, scopes[role as usize]));
        for_each_bucket(&keys, |bucket| {
            let (entry, older) = (self.entries, self.buckets.insert(bucket, self.links.len()));
            self.links.push(Link { entry, older });
        });
        self.entries += 1;
    }

    /// Every entry that covers the request, and perhaps a few more, in ascending order.
    pub fn candidates(&self, request: &Request<'_>) -> Candidates {
        let mut found = Candidates::new();
        if self.entries == 0 {
            return found;
        }
        let keys =
            Role::ALL.map(|role| self.dimensions[role as usize].keys(role, request.entity(role)));
        // So many globs match that a scan is the cheaper way.
        if product(keys.each_ref().map(|keys| keys.len())) > self.entries.max(64) {
            return (0..self.entries).collect();
        }
        for_each_bucket(&keys, |bucket| {
            let mut next = self.buckets.get(&bucket).copied();
            while let Some(link) = next.map(|link| &self.links[link]) {
                found.push(link.entry);
                next = link.older;
            }
        });
        found.sort_unstable();
        found.dedup();
        found
    }
}

fn product(sizes: [usize; 3]) -> usize {
    sizes.into_iter().fold(1, usize::saturating_mul)
}

fn for_each_bucket([principals, actions, resources]: &[Keys; 3], mut visit: impl FnMut(Key)) {
    for &principal in principals {
        for &action in actions {
            for &resource in resources {
                visit(bucket([principal, action, resource]));
            }
        }
    }
}

/// Which bytes of an id a key is made from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
enum Cut {
    Whole,
    Ends {
        prefix: usize,
        suffix: usize,
    },
    /// Any run of this length, for a glob that is open at both ends.
    Window(usize),
}

/// The cuts and keys in use for one of principal, action and resource.
#[derive(Debug, Default, Serialize, Deserialize)]
struct Dimension {
    /// Sorted. The flag says whether the key includes the entity's type.
    cuts: Vec<(Cut, bool)>,
    keys: HashSet<Key>,
    has_any: bool,
}

impl Dimension {
    fn file(&mut self, role: Role, scope: Option<&Scope>) -> Keys {
        let Some(scope) = scope else {
            self.has_any = true;
            return smallvec![ANY];
        };
        let kind = scope.kind.as_deref().map(hash_kind);
        let file_one = |pattern: &Pattern| {
            let pattern = match role {
                Role::Principal => pattern,
                _ => &pattern.map_parts(|part| names::squashed(part).collect()),
            };
            let (cut, head, tail) = literal_text(pattern);
            if let Err(position) = self.cuts.binary_search(&(cut, kind.is_some())) {
                self.cuts.insert(position, (cut, kind.is_some()));
            }
            let key = key(cut, kind, head.as_bytes(), tail.as_bytes());
            self.keys.insert(key);
            key
        };
        scope.ids.iter().map(file_one).collect()
    }

    fn keys(&self, role: Role, entity: Entity<'_>) -> Keys {
        let mut keys = Keys::new();
        if self.has_any {
            keys.push(ANY);
        }
        let kind = hash_kind(entity.kind);
        match role {
            _ if self.cuts.is_empty() => {}
            Role::Principal => self.probe(kind, entity.id.as_bytes(), &mut keys),
            Role::Resource if entity.is("table") => {
                names::endings(entity.id).for_each(|id| self.probe(kind, &squash(id), &mut keys));
            }
            _ => self.probe(kind, &squash(entity.id), &mut keys),
        }
        keys.sort_unstable();
        keys.dedup();
        keys
    }

    fn probe(&self, kind: u64, id: &[u8], keys: &mut Keys) {
        for &(cut, typed) in &self.cuts {
            let mut probe = |head: &[u8], tail: &[u8]| {
                let key = key(cut, typed.then_some(kind), head, tail);
                if self.keys.contains(&key) {
                    keys.push(key);
                }
            };
            match cut {
                Cut::Whole => probe(id, &[]),
                Cut::Ends { prefix, suffix } if prefix + suffix > id.len() => {}
                Cut::Ends { prefix, suffix } => probe(&id[..prefix], &id[id.len() - suffix..]),
                Cut::Window(length) => id.windows(length).for_each(|window| probe(window, &[])),
            }
        }
    }
}

/// Most ids are short and in ASCII, and then this neither allocates nor decodes.
fn squash(id: &str) -> SmallVec<[u8; 64]> {
    if !id.is_ascii() {
        return names::squashed(id).collect::<String>().into_bytes().into();
    }
    let kept = id.bytes().filter(|&byte| !names::is_filler(byte.into()));
    kept.map(|byte| byte.to_ascii_lowercase()).collect()
}

/// A cut, and what it yields for any id that matches `pattern`.
fn literal_text(pattern: &Pattern) -> (Cut, &str, &str) {
    match pattern {
        Pattern::Exact(id) => (Cut::Whole, id, ""),
        Pattern::Glob {
            prefix,
            inner,
            suffix,
        } => match inner.iter().max_by_key(|part| part.len()) {
            Some(part) if prefix.is_empty() && suffix.is_empty() => {
                (Cut::Window(part.len()), part, "")
            }
            _ => (
                Cut::Ends {
                    prefix: prefix.len(),
                    suffix: suffix.len(),
                },
                prefix,
                suffix,
            ),
        },
    }
}

fn key(cut: Cut, kind: Option<u64>, head: &[u8], tail: &[u8]) -> Key {
    FixedState::default().hash_one((std::mem::discriminant(&cut), kind, head, tail))
}

fn bucket(keys: [Key; 3]) -> Key {
    FixedState::default().hash_one(keys)
}

/// Differs between two builds that hash differently, and so cannot share an index.
pub(crate) fn sample_key() -> Key {
    bucket([
        ANY,
        key(Cut::Whole, None, b"a", b""),
        key(Cut::Window(1), Some(1), b"b", b"c"),
    ])
}

/// Ignores ASCII case without allocating.
fn hash_kind(kind: &str) -> u64 {
    kind.bytes().fold(0, |hash: u64, byte| {
        hash.wrapping_mul(131)
            .wrapping_add(byte.to_ascii_lowercase().into())
    })
}
