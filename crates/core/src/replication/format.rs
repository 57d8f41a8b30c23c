//! The wire format that the encoder and the decoder share: the state frame's header, its entries, and sets of
//! slots.

use roomcast_wire::limits::{MAX_ENTITIES, MAX_PAYLOAD_BYTES};
use roomcast_wire::{BitReader, BitWriter, Cursor, Malformed, SliceWriter, Tick, varint_len};
use zerocopy::little_endian::U32;
use zerocopy::{FromBytes, Immutable, IntoBytes, KnownLayout, Unaligned};

use super::far::MAX_FAR_HEADER_BITS;
use super::fence::{FENCE_BYTES, write_fence};
use super::rice::{read_code, write_code};
use crate::reliability::{FIRST_FOREIGN_FRAME, MAX_HEADER_BYTES, open_last_frame};
use crate::world::PARTS;

/// The type of the frame that carries state.
pub const STATE_FRAME: u8 = FIRST_FOREIGN_FRAME;

/// The type of a frame that repeats a tick without entries, between two ticks.
pub(crate) const EMPTY_TICK_FRAME: u8 = FIRST_FOREIGN_FRAME + 3;

pub(super) type ChunkId = u32;

/// The limit for chunk ids. An entity uses one slot for each of its parts and one far slot, and a chunk is freed when
/// it is empty.
pub(super) const MAX_CHUNKS: usize = 2 * (PARTS.len() + 1) * MAX_ENTITIES;
pub(super) const CHUNK_SLOTS: usize = 64;

/// The largest size of an entry's bits: the space that is left in a payload after the longest headers.
pub(super) const MAX_ENTRY_BYTES: usize =
    MAX_PAYLOAD_BYTES - MAX_HEADER_BYTES - 1 - size_of::<StateHeader>() - MAX_ENTRY_HEADER_BYTES;
pub(super) const MAX_ENTRY_HEADER_BYTES: usize = 2 + varint_len(MAX_CHUNKS as u32);

/// The header of the state in one datagram (a *piece*). A tick's state may need several pieces, and each can
/// be decoded alone.
#[derive(Debug, Clone, Copy, FromBytes, IntoBytes, KnownLayout, Immutable, Unaligned)]
#[repr(C)]
pub(crate) struct StateHeader {
    flags: u8,
    /// The room epoch, which counts the rooms that this connection has entered.
    pub(crate) epoch: u8,
    tick: U32,
}

impl StateHeader {
    /// The most datagrams that one tick's state may use.
    pub(super) const MAX_PIECES: usize = 64;
    /// This piece is the tick's last.
    pub(super) const LAST: u8 = 0x40;
    /// This tick omits a chunk that entities have entered or left.
    pub(super) const WITHHELD: u8 = 0x80;

    pub(super) fn new(flags: u8, epoch: u8, tick: Tick) -> Self {
        Self { flags, epoch, tick: tick.0.into() }
    }

    pub(crate) fn tick(&self) -> Tick {
        Tick(self.tick.get())
    }

    pub(super) fn piece(&self) -> u8 {
        self.flags % Self::MAX_PIECES as u8
    }

    pub(crate) fn is_last(&self) -> bool {
        self.flags & Self::LAST != 0
    }

    pub(super) fn is_withheld(&self) -> bool {
        self.flags & Self::WITHHELD != 0
    }
}

/// The most bytes that [`write_empty_tick`] writes.
pub(crate) const EMPTY_TICK_BYTES: usize = FENCE_BYTES + 1 + size_of::<StateHeader>();

/// Ends a payload with a frame which says that the client needed no entry in `tick`.
pub(crate) fn write_empty_tick(fence: Option<u16>, epoch: u8, tick: Tick, out: &mut SliceWriter) {
    if let Some(fence) = fence {
        write_fence(fence, out);
    }
    open_last_frame(out, EMPTY_TICK_FRAME);
    out.put(StateHeader::new(StateHeader::LAST, epoch, tick).as_bytes());
}

/// An entry whose first byte is at least this value has the long form, which includes the chunk id.
const LONG_FORM: usize = 0xf0;

/// Writes the header of an entry of `len` bytes, and returns the header's size. `expected` is the previous entry's chunk
/// id plus 1. An empty entry means that the chunk is gone.
#[inline]
pub(super) fn write_entry_header(
    out: &mut SliceWriter,
    expected: ChunkId,
    chunk: ChunkId,
    len: usize,
) -> usize {
    if chunk == expected && len < LONG_FORM {
        out.u8(len as u8);
        1
    } else {
        out.put(&((LONG_FORM << 8 | len) as u16).to_be_bytes());
        out.varint(chunk);
        2 + varint_len(chunk)
    }
}

#[inline]
pub(super) fn read_entry<'a>(
    body: &mut Cursor<'a>,
    expected: ChunkId,
) -> Result<(ChunkId, &'a [u8]), Malformed> {
    let (len, chunk) = match usize::from(body.u8()?) {
        len @ ..LONG_FORM => (len, expected),
        high => ((high - LONG_FORM) << 8 | usize::from(body.u8()?), body.varint()?),
    };
    if chunk as usize >= MAX_CHUNKS {
        return Err(Malformed);
    }
    Ok((chunk, body.take(len)?))
}

/// Iterates over the slots in a bit set, from the lowest.
#[inline]
pub(super) fn slots_of(mut set: u64) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let slot = (set != 0).then(|| set.trailing_zeros() as usize);
        set &= set.wrapping_sub(1);
        slot
    })
}

/// Writes the set of occupied slots: how many slots it spans, and then its subset of those.
pub(super) fn write_set(writer: &mut BitWriter, set: u64) {
    let span = 64 - set.leading_zeros();
    writer.bits(span, 7);
    write_subset(writer, set, first_slots(span));
}

pub(super) fn read_set(reader: &mut BitReader) -> Result<u64, Malformed> {
    let span = Some(reader.bits(7)).filter(|&span| span <= 64).ok_or(Malformed)?;
    read_subset(reader, first_slots(span))
}

fn first_slots(count: u32) -> u64 {
    ((1u128 << count) - 1) as u64
}

/// The most bits that [`write_subset`] writes.
const MAX_SUBSET_BITS: usize = 96;

/// Writes a subset of `of`. It lists the slots that are in the subset or those that are not, whichever are fewer, by
/// the gaps between them.
pub(super) fn write_subset(writer: &mut BitWriter, subset: u64, of: u64) {
    writer.flag(subset == of);
    if subset == of {
        return;
    }
    let is_inverted = 2 * subset.count_ones() > of.count_ones();
    let listed = if is_inverted { of & !subset } else { subset };
    writer.flag(is_inverted);
    write_code(writer, listed.count_ones(), 1);
    let parameter = gap_parameter(listed.count_ones(), of);
    let mut next_rank = 0;
    for slot in slots_of(listed) {
        let rank = (of & first_slots(slot as u32)).count_ones();
        write_code(writer, rank - next_rank, parameter);
        next_rank = rank + 1;
    }
}

#[inline]
pub(super) fn read_subset(reader: &mut BitReader, of: u64) -> Result<u64, Malformed> {
    if reader.flag() {
        return Ok(of);
    }
    let is_inverted = reader.flag();
    let count = Some(read_code(reader, 1)?).filter(|&count| count <= of.count_ones()).ok_or(Malformed)?;
    let parameter = gap_parameter(count, of);
    let mut candidates = slots_of(of);
    let mut listed = 0;
    for _ in 0..count {
        listed |= 1 << candidates.nth(read_code(reader, parameter)? as usize).ok_or(Malformed)?;
    }
    Ok(if is_inverted { of & !listed } else { listed })
}

/// Returns the Rice parameter for the gaps between `count` slots of `of`.
#[inline]
fn gap_parameter(count: u32, of: u64) -> u32 {
    ((of.count_ones() - count) / (count + 1)).max(1).ilog2()
}

/// Writes `width`: how many of a component's `bits` are sent for each slot.
pub(super) fn write_width(writer: &mut BitWriter, width: u32, bits: u32) {
    writer.flag(width > 0);
    if width > 0 {
        writer.flag(width == bits);
        if width < bits {
            writer.bits(width, 5);
        }
    }
}

#[inline]
pub(super) fn read_width(reader: &mut BitReader, bits: u32) -> u32 {
    match reader.flag() {
        false => 0,
        true if reader.flag() => bits,
        true => reader.bits(5).min(bits),
    }
}

/// Returns how many slots a chunk may use, so that any window entry without steps fits in a datagram. `bits` holds the
/// full width of each component.
///
/// The result also leaves space for a fence.
pub(super) fn slots_that_fit(bits: &[u32]) -> usize {
    let header_bits = 3 + 8 + 2 + MAX_FAR_HEADER_BITS + 7 + 3 * MAX_SUBSET_BITS + 7 * bits.len();
    let record_bits = 16 + 2 * 8 * varint_len(u32::MAX) + bits.iter().sum::<u32>() as usize;
    ((MAX_ENTRY_BYTES * 8 - header_bits) / record_bits).min(CHUNK_SLOTS)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::rng::Rng;

    #[test]
    fn any_subset_round_trips_within_its_limit() {
        let mut rng = Rng::new(1);
        let every = |period: u32| (0..64).step_by(period as usize).fold(0, |set, slot| set | 1u64 << slot);
        let mut cases: Vec<_> =
            (1..64).flat_map(|n| [every(n), first_slots(n), every(6) | first_slots(n)]).collect();
        cases.extend((0..3000).map(|n| (0..=n % 4).fold(u64::MAX, |set, _| set & rng.bits())));
        for set in cases {
            for (subset, of) in [(set, u64::MAX), (!set, u64::MAX), (set & rng.bits(), set), (0, set), (0, 0)]
            {
                let mut bytes = Vec::new();
                let mut writer = BitWriter::new(&mut bytes);
                write_subset(&mut writer, subset, of);
                assert!(writer.align().len() <= MAX_SUBSET_BITS / 8, "{subset:x} of {of:x}");
                assert_eq!(read_subset(&mut BitReader::new(&bytes), of), Ok(subset));
            }
        }
    }

    #[test]
    fn a_chunk_of_positions_uses_all_its_slots() {
        assert_eq!(slots_that_fit(&[14; 3]), CHUNK_SLOTS);
    }
}
