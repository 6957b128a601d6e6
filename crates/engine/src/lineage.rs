//! Lets a budget go on counting what its policy's earlier versions were charged.
//!
//! A counter's identity includes its condition, so an edit starts a new counter. The edited budget
//! then reads the old counters as well as its own, and charges only its own.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use apl::{Expr, Policy};

use crate::counter::{Digest, Meter};
use crate::direction::Direction;

/// Budgets can stand in for each other if they add up the same paths, split the same way.
type Unit = (Option<BTreeSet<String>>, Option<String>);

fn unit(meter: &Meter) -> Unit {
    let paths = |value: &Expr| {
        let mut paths = BTreeSet::new();
        value.walk(&mut |part| {
            if let Expr::Path(path) = part {
                paths.insert(path.to_string());
            }
            true
        });
        paths
    };
    let budget = &meter.budget;
    (
        budget.value.as_ref().map(paths),
        budget.by.as_ref().map(ToString::to_string),
    )
}

/// One meter for each counter. A precondition is left out: what its looser predecessor counted
/// must not meet it.
fn caps(meters: &[Meter]) -> impl Iterator<Item = &Meter> {
    let mut seen = HashSet::new();
    let caps = meters.iter().filter(|it| it.direction != Direction::Looser);
    caps.filter(move |meter| seen.insert(meter.digest))
}

/// For each of `meters`, the digests of its predecessors. `versions` has the newest first.
pub(crate) fn predecessors(
    name: &str,
    meters: &[Meter],
    versions: Vec<Policy>,
) -> Vec<Vec<Digest>> {
    let mut lines: Vec<_> = caps(meters).map(|it| (unit(it), vec![it.digest])).collect();
    let mut claimed: HashSet<_> = meters.iter().map(|meter| meter.digest).collect();
    for version in versions {
        let old = Meter::all(name, &version);
        let present: HashSet<_> = old.iter().map(|meter| meter.digest).collect();
        let mut replaced = BTreeMap::<_, Vec<_>>::new();
        for meter in caps(&old).filter(|meter| !claimed.contains(&meter.digest)) {
            replaced.entry(unit(meter)).or_default().push(meter.digest);
        }
        for (unit, digests) in replaced {
            let heirs = lines.iter_mut().filter(|(own, line)| {
                *own == unit && !line.iter().any(|digest| present.contains(digest))
            });
            let heirs: Vec<_> = heirs.collect();
            // As many old budgets as new ones pair off in order. Otherwise each heir takes all.
            let pairs_off = heirs.len() == digests.len();
            for (position, (_, line)) in heirs.into_iter().enumerate() {
                let taken = if pairs_off {
                    &digests[position..=position]
                } else {
                    &digests
                };
                line.extend(taken);
                claimed.extend(taken);
            }
        }
    }
    let lines: BTreeMap<_, _> = lines.iter().map(|(_, it)| (it[0], &it[1..])).collect();
    let earlier = |meter: &Meter| match lines.get(&meter.digest) {
        Some(earlier) if meter.direction != Direction::Looser => earlier.to_vec(),
        _ => Vec::new(),
    };
    meters.iter().map(earlier).collect()
}
