//! Making secrets.

/// 192 bits from the operating system, in hex.
pub fn random() -> String {
    let mut bytes = [0; 24];
    getrandom::fill(&mut bytes).expect("the operating system supplies random numbers");
    hex::encode(bytes)
}
