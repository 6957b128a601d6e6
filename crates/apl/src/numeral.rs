//! Reads decimal text exactly, or not at all.

use rust_decimal::Decimal;

/// The number that a text spells.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Numeral {
    /// Without trailing zeros after the point.
    Exact(Decimal),
    /// A number, but one that a `Decimal` would have to round.
    OutOfRange,
    NotANumber,
}

impl Numeral {
    /// Reads `[+-]digits[.digits][e[+-]digits]`; either run of digits around the point may be empty.
    pub fn read(text: &str) -> Self {
        // Most strings are words, and every comparison asks.
        if !text.starts_with(|c: char| c.is_ascii_digit() || matches!(c, '+' | '-' | '.')) {
            return Self::NotANumber;
        }
        let (negative, unsigned) = split_sign(text);
        let (digits, exponent) = unsigned.split_once(['e', 'E']).unwrap_or((unsigned, "0"));
        let (whole, fraction) = digits.split_once('.').unwrap_or((digits, ""));
        let magnitude = split_sign(exponent).1;
        let is_digits = |part: &str| part.bytes().all(|byte| byte.is_ascii_digit());
        if (whole.is_empty() && fraction.is_empty())
            || magnitude.is_empty()
            || ![whole, fraction, magnitude].into_iter().all(is_digits)
        {
            return Self::NotANumber;
        }
        match assemble(whole, fraction, exponent) {
            Some(number) if negative && !number.is_zero() => Self::Exact(-number),
            Some(number) => Self::Exact(number),
            None => Self::OutOfRange,
        }
    }

    pub fn exact(self) -> Option<Decimal> {
        match self {
            Self::Exact(number) => Some(number),
            Self::OutOfRange | Self::NotANumber => None,
        }
    }
}

fn split_sign(text: &str) -> (bool, &str) {
    (
        text.starts_with('-'),
        text.strip_prefix(['+', '-']).unwrap_or(text),
    )
}

fn assemble(whole: &str, fraction: &str, exponent: &str) -> Option<Decimal> {
    let digits = whole.bytes().chain(fraction.bytes());
    let zeros = digits
        .clone()
        .rev()
        .take_while(|&digit| digit == b'0')
        .count();
    let mantissa = digits
        .take(whole.len() + fraction.len() - zeros)
        .try_fold(0i128, |sum, digit| {
            sum.checked_mul(10)?.checked_add((digit - b'0').into())
        })?;
    if mantissa == 0 {
        return Some(Decimal::ZERO);
    }
    let power = i128::from(exponent.parse::<i64>().ok()?) + zeros as i128 - fraction.len() as i128;
    let places = u32::try_from(power.unsigned_abs()).ok()?;
    if power < 0 {
        Decimal::try_from_i128_with_scale(mantissa, places).ok()
    } else {
        Decimal::try_from_i128_with_scale(mantissa.checked_mul(10i128.checked_pow(places)?)?, 0)
            .ok()
    }
}
