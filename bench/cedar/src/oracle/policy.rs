//! Random policies over [`world`]'s calls, written in both languages at once. Every operand is
//! there and of the right sort. Chains have no parentheses, so precedence is compared too.

use fastrand::Rng;

use super::world::{self, KINDS, pick};
use crate::case::Twin;
use crate::cedar::type_name;

const ROLES: [&str; 3] = ["principal", "action", "resource"];
const RECORDS: [&str; 5] = [
    "principal",
    "action",
    "resource",
    "context",
    "context.inner",
];
/// Keeps every product far inside Cedar's 64 bits.
const ARITHMETIC_DEPTH: u32 = 2;

/// A format string for each language, or one for both, filled with its half of the named twins.
macro_rules! twin {
    ($both:literal, $($name:ident = $part:expr),+) => {
        twin!($both, $both, $($name = $part),+)
    };
    ($apl:literal, $cedar:literal, $($name:ident = $part:expr),+) => {{
        $(let $name = $part;)+
        Twin {
            apl: format!($apl, $($name = $name.apl),+),
            cedar: format!($cedar, $($name = $name.cedar),+),
        }
    }};
}

fn spelt(apl: impl ToString, cedar: impl ToString) -> Twin {
    Twin {
        apl: apl.to_string(),
        cedar: cedar.to_string(),
    }
}

fn same(text: impl ToString) -> Twin {
    spelt(text.to_string(), text)
}

pub fn policy(random: &mut Rng) -> Twin {
    let effect = pick(random, &["permit", "permit", "forbid"]);
    let mut heads = ROLES.map(str::to_owned);
    let mut body = Twin::default();
    for (role, head) in heads.iter_mut().enumerate() {
        if random.u8(..5) < 2 {
            let scope = scope(random, role, head);
            body = twin!("{a} {b}", a = body, b = scope);
        }
    }
    for _ in 0..random.usize(..=2) {
        let keyword = same(pick(random, &["when", "unless"]));
        let condition = condition(random, 3);
        body = twin!("{a} {b} {{ {c} }}", a = body, b = keyword, c = condition);
    }
    Twin {
        apl: format!("{effect}{}", body.apl),
        cedar: format!("{effect} ({}){};", heads.join(", "), body.cedar),
    }
}

/// Cedar takes one typed id in the policy's `head`, and anything else as a condition.
fn scope(random: &mut Rng, role: usize, head: &mut String) -> Twin {
    let (name, kind) = (ROLES[role], pick(random, &KINDS[role]));
    if random.u8(..4) == 0 {
        let id = world::text(random);
        *head = format!("{name} == {}::\"{id}\"", type_name(kind));
        return spelt(format!("{name} {kind} {}", exactly(id)), "");
    }
    let patterns: Vec<_> = (0..random.usize(1..=6)).map(|_| pattern(random)).collect();
    let likes = patterns.iter().map(|each| format!("{name}.id like {each}"));
    let any = likes.collect::<Vec<_>>().join(" || ");
    let ids = match &patterns[..] {
        [one] => one.clone(),
        several => format!("[{}]", several.join(", ")),
    };
    if random.bool() {
        return spelt(format!("{name} {ids}"), format!("when {{ {any} }}"));
    }
    let cedar = format!("when {{ {name} is {} && ({any}) }}", type_name(kind));
    spelt(format!("{name} {} {ids}", kind.to_uppercase()), cedar)
}

fn exactly(text: &str) -> String {
    format!("\"{}\"", text.replace('*', r"\*"))
}

fn pattern(random: &mut Rng) -> String {
    if random.u8(..3) == 0 {
        return exactly(world::text(random));
    }
    let pieces = ["*", "*", "*", "*", "a", "a", "b", "ab", ".", "é", r"\*"];
    let pieces = (0..random.usize(1..=4)).map(|_| pick(random, &pieces));
    format!("\"{}\"", pieces.collect::<String>())
}

fn condition(random: &mut Rng, depth: u32) -> Twin {
    if depth == 0 {
        return test(random);
    }
    let form = random.u8(..7);
    let mut inner = || condition(random, depth - 1);
    match form {
        0 => twin!("{a} and {b}", "{a} && {b}", a = inner(), b = inner()),
        1 => twin!("{a} or {b}", "{a} || {b}", a = inner(), b = inner()),
        2 => twin!("not ({a})", "!({a})", a = inner()),
        3 => twin!("({a})", a = inner()),
        // `not` binds more loosely than a comparison, and Cedar's `!` more tightly.
        4 => twin!("not {a}", "!({a})", a = test(random)),
        _ => test(random),
    }
}

fn test(random: &mut Rng) -> Twin {
    let of_texts = random.bool();
    let key = if of_texts { "texts" } else { "numbers" };
    let item: fn(&mut Rng) -> Twin = if of_texts { text } else { short_number };
    let list = |random: &mut Rng| list(random, item, key);
    let record = same(pick(random, &RECORDS));
    let equality = same(pick(random, &["==", "!="]));
    match random.u8(..12) {
        0 => twin!(
            "{a} {b} {c}",
            a = text(random),
            b = equality,
            c = text(random)
        ),
        1 | 2 => {
            let operator = same(pick(random, &["==", "!=", "<", "<=", ">", ">="]));
            let [left, right] = [(); 2].map(|()| number(random, ARITHMETIC_DEPTH));
            twin!("{a} {b} {c}", a = left, b = operator, c = right)
        }
        3 => twin!(
            "{a} in {b}",
            "{b}.contains({a})",
            a = item(random),
            b = list(random)
        ),
        4 => twin!(
            "{a} not in {b}",
            "!{b}.contains({a})",
            a = item(random),
            b = list(random)
        ),
        5 => twin!(
            "{b} contains {a}",
            "{b}.contains({a})",
            a = item(random),
            b = list(random)
        ),
        6 => twin!(
            "{a} intersects {b}",
            "{a}.containsAny({b})",
            a = list(random),
            b = list(random)
        ),
        7 => twin!("{a} like {b}", a = text(random), b = same(pattern(random))),
        8 => twin!("has {a}.optional", "{a} has optional", a = record),
        9 => twin!(
            "(has {a}.optional and {a}.optional > {b})",
            "({a} has optional && {a}.optional > {b})",
            a = record,
            b = number(random, 0)
        ),
        10 => {
            let other = same(random.bool());
            twin!("{a}.flag {b} {c}", a = record, b = equality, c = other)
        }
        _ => path(random, "flag"),
    }
}

fn path(random: &mut Rng, key: &str) -> Twin {
    same(format!("{}.{key}", pick(random, &RECORDS)))
}

fn text(random: &mut Rng) -> Twin {
    match random.u8(..3) {
        0 => same(format!("\"{}\"", world::text(random))),
        1 => same(format!("{}.id", pick(random, &ROLES))),
        _ => path(random, "text"),
    }
}

fn short_number(random: &mut Rng) -> Twin {
    number(random, 1)
}

fn number(random: &mut Rng, depth: u32) -> Twin {
    let inner = |random: &mut Rng| number(random, depth - 1);
    match random.u8(..if depth == 0 { 2 } else { 9 }) {
        0 => same(world::number(random)),
        1 => path(random, "number"),
        2 => twin!("-({a})", a = inner(random)),
        3 => twin!(
            "abs({a})",
            "(if {a} < 0 then -({a}) else {a})",
            a = inner(random)
        ),
        4 => twin!(
            "(if {a} then {b} else {c})",
            a = path(random, "flag"),
            b = inner(random),
            c = inner(random)
        ),
        _ => {
            let operator = same(pick(random, &["+", "-", "*"]));
            twin!(
                "{a} {b} {c}",
                a = inner(random),
                b = operator,
                c = inner(random)
            )
        }
    }
}

fn list(random: &mut Rng, item: fn(&mut Rng) -> Twin, key: &str) -> Twin {
    if random.bool() {
        return path(random, key);
    }
    let mut items = item(random);
    for _ in 0..random.usize(..4) {
        items = twin!("{a}, {b}", a = items, b = item(random));
    }
    twin!("[{a}]", a = items)
}
