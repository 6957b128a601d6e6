//! Puts the same policies and calls to the engine and to Cedar. As a program it measures their
//! speed, for `bench/topics/engine`; its test compares their answers.

mod case;
mod cedar;
#[cfg(test)]
mod oracle;
mod ours;
mod workload;

use std::hint::black_box;
use std::time::{Duration, Instant};

use crate::case::Answer;
use crate::cedar::Cedar;
use crate::ours::Ours;
use crate::workload::Workload;

fn main() {
    let mut numbers = std::env::args().skip(1).map(|text| text.parse().ok());
    let (Some(Some(rounds)), Some(Some(seconds))) = (numbers.next(), numbers.next()) else {
        eprintln!("usage: pg-policy-cedar ROUNDS SECONDS_OF_ONE_ROUND");
        std::process::exit(2);
    };
    let workloads = [
        ("scoped_10", Workload::scoped(10)),
        ("scoped_10000", Workload::scoped(10_000)),
        ("unscoped_10", Workload::unscoped(10)),
        ("unscoped_10000", Workload::unscoped(10_000)),
    ];
    let share = Duration::from_secs(u64::from(seconds)) / workloads.len() as u32;
    for (name, workload) in &workloads {
        compare(name, workload, rounds, share);
    }
}

/// Says whether the call at that position is allowed, and how many policies decided so.
type Side<'s> = &'s dyn Fn(usize) -> (bool, usize);

/// Prints a side's name and its calls a second, for each turn of each round.
fn compare(name: &str, workload: &Workload, rounds: u32, round: Duration) {
    let (policies, calls) = (&workload.policies, &workload.calls);
    let (ours, cedar) = (Ours::new(policies), Cedar::new(policies));
    let (our_store, cedar_store) = (ours::store(calls), cedar::store(calls));
    let our_calls: Vec<_> = calls.iter().map(|call| our_store.prepare(call)).collect();
    let cedar_calls: Vec<_> = calls.iter().map(cedar::prepare).collect();

    let answers: Vec<_> = our_calls.iter().map(|call| ours.answer(call)).collect();
    let allowed = answers.iter().filter(|answer| answer.allowed).count();
    assert!(
        0 < allowed && allowed < calls.len(),
        "{name} has one answer"
    );
    for (call, answer) in cedar_calls.iter().zip(&answers) {
        assert_eq!(&cedar.answer(call, &cedar_store), answer, "{call}");
    }

    let by_ours = |at: usize| ours.decide(&our_calls[at]);
    let by_cedar = |at: usize| cedar.decide(&cedar_calls[at], &cedar_store);
    let mut sides = vec![("ours", &by_ours as Side), ("cedar", &by_cedar as Side)];

    // The best that any index in front of Cedar could do: it costs nothing, and leaves only the
    // policies whose scope matches.
    let subsets: Vec<_> = our_calls
        .iter()
        .filter(|_| workload.has_scopes)
        .map(|call| cedar.only(ours.in_scope(call)))
        .collect();
    let by_subset = |at: usize| subsets[at].decide(&cedar_calls[at], &cedar_store);
    if workload.has_scopes {
        sides.push(("filtered", &by_subset));
    }

    for _ in 0..rounds {
        for (side, decide) in &sides {
            let rate = rate(*decide, &answers, round / sides.len() as u32);
            println!("{side}_{name} {rate:.1}");
        }
    }
}

/// Goes through all the calls, again and again until `turn` is over.
fn rate(decide: Side, answers: &[Answer], turn: Duration) -> f64 {
    let start = Instant::now();
    let mut calls = 0;
    while calls == 0 || start.elapsed() < turn {
        for (at, answer) in answers.iter().enumerate() {
            assert_eq!(
                decide(black_box(at)),
                (answer.allowed, answer.policies.len())
            );
        }
        calls += answers.len();
    }
    calls as f64 / start.elapsed().as_secs_f64()
}
