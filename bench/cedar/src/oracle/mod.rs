//! Cedar as an oracle: where nothing is unknown, permits and forbids mean the same in both.

mod policy;
mod world;

use fastrand::Rng;

use crate::cedar::{self, Cedar};
use crate::ours::{self, Ours};

const SETS: u64 = 3000;
const CALLS_PER_SET: usize = 20;

#[test]
fn the_engine_gives_cedars_answer_for_cedars_reasons() {
    let (mut allowed, mut forbidden, mut unmatched, mut by_several) = (0, 0, 0, 0);
    for seed in 0..SETS {
        let random = &mut Rng::with_seed(seed);
        let policies: Vec<_> = (0..random.usize(1..=16))
            .map(|_| policy::policy(random))
            .collect();
        let (ours, cedar) = (Ours::new(&policies), Cedar::new(&policies));
        for _ in 0..CALLS_PER_SET {
            let calls = [world::call(random)];
            let call = &calls[0];
            let expected = cedar.answer(&cedar::prepare(call), &cedar::store(&calls));
            let answer = ours.answer(&ours::store(&calls).prepare(call));
            assert_eq!(answer, expected, "seed {seed}: {call:?}\n{policies:#?}");
            match (answer.allowed, answer.policies.len()) {
                (true, _) => allowed += 1,
                (false, 0) => unmatched += 1,
                (false, _) => forbidden += 1,
            }
            by_several += usize::from(answer.policies.len() > 1);
        }
    }

    let tally = format!(
        "{allowed} allowed, {forbidden} forbidden, {unmatched} unmatched; {by_several} by several"
    );
    println!("{tally}");
    let rarest = allowed.min(forbidden).min(unmatched).min(by_several);
    assert!(rarest * 10 >= SETS as usize * CALLS_PER_SET, "{tally}");
}
