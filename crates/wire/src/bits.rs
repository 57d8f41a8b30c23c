//! Bit packing: reads and writes values of up to 32 bits, least significant bit first.

use crate::Malformed;

/// Returns a mask with the low `width` bits set. `width` must be 0 to 32.
#[inline]
pub const fn low_mask(width: u32) -> u32 {
    ((1u64 << width) - 1) as u32
}

/// Returns the number of bits needed to write `value`. Zero needs no bits.
#[inline]
pub const fn bit_length(value: u64) -> u32 {
    64 - value.leading_zeros()
}

/// Appends bits to a vector. Call [`align`](Self::align) last, or up to 31 bits are not written to the vector.
#[derive(Debug)]
pub struct BitWriter<'a> {
    out: &'a mut Vec<u8>,
    pending: u64,
    pending_bits: u32,
}

impl<'a> BitWriter<'a> {
    /// Creates a writer that appends to `out`.
    #[inline]
    pub fn new(out: &'a mut Vec<u8>) -> Self {
        Self { out, pending: 0, pending_bits: 0 }
    }

    /// Writes the low `width` bits of `value`. `width` must be 0 to 32.
    #[inline]
    pub fn bits(&mut self, value: u32, width: u32) {
        self.pending |= u64::from(value & low_mask(width)) << self.pending_bits;
        self.pending_bits += width;
        if self.pending_bits >= 32 {
            self.out.extend_from_slice(&(self.pending as u32).to_le_bytes());
            self.pending >>= 32;
            self.pending_bits -= 32;
        }
    }

    /// Writes one bit.
    #[inline]
    pub fn flag(&mut self, value: bool) {
        self.bits(value.into(), 1);
    }

    /// Writes a LEB128 varint in groups of eight bits, which need not be aligned to a byte.
    #[inline]
    pub fn varint(&mut self, mut value: u32) {
        while value >= 0x80 {
            self.bits(value | 0x80, 8);
            value >>= 7;
        }
        self.bits(value, 8);
    }

    /// Returns the length of the vector in bits, including the bits that are not in it yet.
    #[inline]
    pub fn bits_written(&self) -> usize {
        self.out.len() * 8 + self.pending_bits as usize
    }

    /// Pads with zeros to the next byte boundary. Returns the vector, so that the caller can append whole bytes.
    #[inline]
    pub fn align(&mut self) -> &mut Vec<u8> {
        let bytes = self.pending_bits.div_ceil(8) as usize;
        self.out.extend_from_slice(&self.pending.to_le_bytes()[..bytes]);
        self.pending = 0;
        self.pending_bits = 0;
        self.out
    }
}

/// Reads bits from borrowed bytes. A read past the end returns zeros, and makes [`check`](Self::check) fail. A
/// decoder's inner loop therefore needs no error branch for each value.
#[derive(Debug, Clone, Copy)]
pub struct BitReader<'a> {
    bytes: &'a [u8],
    position: usize,
}

impl<'a> BitReader<'a> {
    /// The number of valid bits that [`peek_word`](Self::peek_word) returns.
    pub const WORD_BITS: u32 = 57;

    /// Creates a reader at the first bit of `bytes`.
    #[inline]
    pub fn new(bytes: &'a [u8]) -> Self {
        Self { bytes, position: 0 }
    }

    /// Reads `width` bits. `width` must be 0 to 32.
    #[inline]
    pub fn bits(&mut self, width: u32) -> u32 {
        let value = self.peek(width);
        *self = self.ahead(width);
        value
    }

    /// Returns a copy of the reader that has skipped `bits` bits.
    #[inline]
    pub fn ahead(self, bits: u32) -> Self {
        Self { position: self.position + bits as usize, ..self }
    }

    /// Returns the next `width` bits without consuming them.
    #[inline]
    pub fn peek(self, width: u32) -> u32 {
        self.peek_word() as u32 & low_mask(width)
    }

    /// Returns at least the next [`WORD_BITS`](Self::WORD_BITS) bits without consuming them.
    #[inline]
    pub fn peek_word(self) -> u64 {
        let rest = self.bytes.get(self.position / 8..).unwrap_or_default();
        let word = match rest.first_chunk() {
            Some(word) => u64::from_le_bytes(*word),
            None => rest.iter().rev().fold(0, |word, &byte| word << 8 | u64::from(byte)),
        };
        word >> (self.position % 8)
    }

    /// Reads one bit.
    #[inline]
    pub fn flag(&mut self) -> bool {
        self.bits(1) == 1
    }

    /// Reads a LEB128 varint. Fails if it is truncated or does not fit in 32 bits.
    #[inline]
    pub fn varint(&mut self) -> Result<u32, Malformed> {
        let mut value = 0u64;
        for shift in (0..35).step_by(7) {
            let group = self.bits(8);
            value |= u64::from(group & 0x7f) << shift;
            if group < 0x80 {
                self.check()?;
                return u32::try_from(value).map_err(|_| Malformed);
            }
        }
        Err(Malformed)
    }

    /// Skips to the next byte boundary and borrows `len` bytes.
    #[inline]
    pub(crate) fn bytes(&mut self, len: usize) -> Result<&'a [u8], Malformed> {
        let start = self.position.div_ceil(8);
        let bytes = self.bytes.get(start..).and_then(|rest| rest.get(..len)).ok_or(Malformed)?;
        self.position = (start + len) * 8;
        Ok(bytes)
    }

    /// Returns the number of unread bits.
    #[inline]
    pub fn bits_left(&self) -> usize {
        (self.bytes.len() * 8).saturating_sub(self.position)
    }

    /// Fails if anything was read past the end.
    #[inline]
    pub fn check(&self) -> Result<(), Malformed> {
        if self.position <= self.bytes.len() * 8 { Ok(()) } else { Err(Malformed) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_width_round_trips_at_every_offset() {
        let value = |width: u32| 0x9e37_79b9u32.rotate_left(width);
        for offset in 0..8 {
            let mut bytes = Vec::new();
            let mut writer = BitWriter::new(&mut bytes);
            writer.bits(0, offset);
            for width in 0..=32 {
                writer.bits(value(width), width);
            }
            writer.varint(u32::MAX);
            writer.align();

            let mut reader = BitReader::new(&bytes);
            reader.bits(offset);
            for width in 0..=32 {
                assert_eq!(reader.bits(width), value(width) & low_mask(width));
            }
            assert_eq!(reader.varint(), Ok(u32::MAX));
        }
    }

    #[test]
    fn reading_past_the_end_gives_zeros_and_fails_the_check() {
        let mut reader = BitReader::new(&[0xff]);
        assert_eq!((reader.bits(8), reader.check()), (0xff, Ok(())));
        assert_eq!((reader.bits(1), reader.check()), (0, Err(Malformed)));
    }
}
