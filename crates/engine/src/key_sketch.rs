//! Sixty-four bits that can prove that a key was not in a set, without naming those that were.
//!
//! It is a Bloom filter. The audit log stores it, so the hash is a disk format.

const FNV_OFFSET: u64 = 0xcbf2_9ce4_8422_2325;
const FNV_PRIME: u64 = 0x0100_0000_01b3;
/// Mixes every byte into the high bits, which FNV alone does not do for a short key.
const GOLDEN_RATIO: u64 = 0x9e37_79b9_7f4a_7c15;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct KeySketch(pub u64);

impl KeySketch {
    pub fn of<'k>(keys: impl IntoIterator<Item = &'k [u8]>) -> Self {
        Self(keys.into_iter().fold(0, |all, key| all | bits(key)))
    }

    /// With five keys in the set, this is true of about one other key in a hundred.
    pub fn may_have(self, key: &str) -> bool {
        let bits = bits(key.as_bytes());
        self.0 & bits == bits
    }
}

fn bits(key: &[u8]) -> u64 {
    let hash = key.iter().fold(FNV_OFFSET, |hash, &byte| {
        (hash ^ u64::from(byte)).wrapping_mul(FNV_PRIME)
    });
    let hash = hash.wrapping_mul(GOLDEN_RATIO);
    [58, 52, 46]
        .into_iter()
        .fold(0, |bits, shift| bits | 1 << (hash >> shift & 63))
}
