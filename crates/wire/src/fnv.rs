//! The 64-bit FNV-1a hash. It detects accidental differences, and is not cryptographic.

/// Returns the hash of `bytes`.
pub const fn fnv1a(bytes: &[u8]) -> u64 {
    fnv1a_continued(0xcbf2_9ce4_8422_2325, bytes)
}

/// Returns the hash of the bytes that had the hash `state`, followed by `bytes`.
pub const fn fnv1a_continued(mut state: u64, mut bytes: &[u8]) -> u64 {
    while let [byte, rest @ ..] = bytes {
        state = (state ^ *byte as u64).wrapping_mul(0x0100_0000_01b3);
        bytes = rest;
    }
    state
}
