//! Reads an interval as Postgres spells it: `1 day 2 hours`, `90s`, `01:30:00`.

use std::time::Duration;

use rust_decimal::Decimal;
use rust_decimal::prelude::ToPrimitive;
use winnow::ascii::{alpha1, multispace0};
use winnow::combinator::{alt, delimited, opt, preceded, repeat, separated_pair};
use winnow::prelude::*;
use winnow::token::take_while;

use crate::Numeral;
use crate::lexer::Scan;

const SECOND: u64 = 1_000_000;
const MINUTE: u64 = 60 * SECOND;
const HOUR: u64 = 60 * MINUTE;
const DAY: u64 = 24 * HOUR;
/// A month and a year are as long as `extract(epoch FROM ...)` makes them.
const MONTH: u64 = 30 * DAY;
const YEAR: u64 = 365 * DAY + 6 * HOUR;

/// Far enough from the ends of a timestamp that no caller has to think about overflow.
pub(crate) const LONGEST: Duration = Duration::from_micros(10 * YEAR);

/// `None` when the text is not understood. Saturates, so that the caller can check the range.
pub(crate) fn read(text: &str) -> Option<Duration> {
    repeat(
        1..,
        delimited(multispace0, alt((clock, quantity)), (opt(','), multispace0)),
    )
    .fold(|| 0, u64::saturating_add)
    .map(Duration::from_micros)
    .parse(text)
    .ok()
}

fn clock(input: &mut &str) -> Scan<u64> {
    let under_sixty = || number.verify(|n| *n < Decimal::from(60));
    let (hours, minutes) = separated_pair(number, ':', under_sixty())
        .verify(|(hours, minutes)| hours.is_integer() && minutes.is_integer())
        .parse_next(input)?;
    let seconds = opt(preceded(':', under_sixty()))
        .parse_next(input)?
        .unwrap_or_default();
    Ok(micros(hours, HOUR).saturating_add(micros(minutes, MINUTE) + micros(seconds, SECOND)))
}

fn quantity(input: &mut &str) -> Scan<u64> {
    separated_pair(number, multispace0, alpha1.verify_map(unit))
        .map(|(amount, unit)| micros(amount, unit))
        .parse_next(input)
}

fn number(input: &mut &str) -> Scan<Decimal> {
    take_while(1.., ('0'..='9', '.'))
        .verify_map(|text| Numeral::read(text).exact())
        .parse_next(input)
}

fn unit(name: &str) -> Option<u64> {
    Some(match name.to_ascii_lowercase().as_str() {
        "us" | "usec" | "usecs" | "microsecond" | "microseconds" => 1,
        "ms" | "msec" | "msecs" | "millisecond" | "milliseconds" => 1000,
        "s" | "sec" | "secs" | "second" | "seconds" => SECOND,
        "m" | "min" | "mins" | "minute" | "minutes" => MINUTE,
        "h" | "hr" | "hrs" | "hour" | "hours" => HOUR,
        "d" | "day" | "days" => DAY,
        "w" | "week" | "weeks" => 7 * DAY,
        "mon" | "mons" | "month" | "months" => MONTH,
        "y" | "yr" | "yrs" | "year" | "years" => YEAR,
        _ => return None,
    })
}

fn micros(amount: Decimal, unit: u64) -> u64 {
    amount
        .checked_mul(unit.into())
        .and_then(|total| total.to_u64())
        .unwrap_or(u64::MAX)
}
