//! Random calls. Values come from small pools, so that they often meet those in a policy.

use fastrand::Rng;
use serde_json::{Value, json};

use crate::case::{Call, Entity};

/// Indexed like [`Call::entities`]. None is `tool` or `table`, whose names our forbids read in
/// other spellings too, as Cedar's do not.
pub const KINDS: [[&str; 2]; 3] = [["agent", "user"], ["rpc", "api"], ["folder", "file"]];
/// Some are parts of others, differ only in case, hold a star or spell the same number.
const TEXTS: [&str; 9] = ["a", "ab", "aba", "Ab", "b.a", "a*b", "éab", "1", "1.0"];
/// Past the length at which the engine compares lists by hashing.
const LONGEST_LIST: usize = 12;

pub fn pick<T: Copy>(random: &mut Rng, choices: &[T]) -> T {
    choices[random.usize(..choices.len())]
}

pub fn text(random: &mut Rng) -> &'static str {
    pick(random, &TEXTS)
}

pub fn number(random: &mut Rng) -> i64 {
    random.i64(-3..=4)
}

pub fn call(random: &mut Rng) -> Call {
    let entities = KINDS.map(|kinds| Entity {
        kind: pick(random, &kinds),
        id: text(random).to_owned(),
        attributes: record(random),
    });
    let mut context = record(random);
    context["inner"] = record(random);
    Call { entities, context }
}

/// Has a key of each sort, and may have `optional`.
fn record(random: &mut Rng) -> Value {
    let mut record = json!({
        "text": text(random),
        "number": number(random),
        "flag": random.bool(),
        "texts": list(random, text),
        "numbers": list(random, number),
    });
    if random.bool() {
        record["optional"] = number(random).into();
    }
    record
}

/// Of only two different items, or else long lists would always intersect.
fn list<T: Copy>(random: &mut Rng, item: fn(&mut Rng) -> T) -> Vec<T> {
    let items = [item(random), item(random)];
    (0..random.usize(..=LONGEST_LIST))
        .map(|_| pick(random, &items))
        .collect()
}
