//! A cache of the entries that have been encoded for one room in one tick. The rooms use the same cache, one after
//! another.

use roomcast_wire::SliceWriter;
use zerocopy::native_endian::U32;
use zerocopy::{FromBytes, Immutable, IntoBytes, KnownLayout, Unaligned};

use super::chunk::Window;
use super::format::{ChunkId, write_entry_header};
use super::replicator::Replicator;
use super::state_bytes::StateBytes;

/// The initial capacity, which is enough for 5,000 moving players at several windows each. Pages that are never
/// touched use no memory.
const RESERVED_BYTES: usize = 4 << 20;
const RESERVED_ENTRIES: usize = RESERVED_BYTES / 32;

/// Selects one of a chunk's entries.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Form {
    Deltas { with_previous: bool },
    Window(Window),
    WindowWithSteps(Window),
}

impl Form {
    const COUNT: usize = 2 + 2 * Window::COUNT;

    #[inline]
    fn index(self) -> usize {
        match self {
            Self::Deltas { with_previous } => with_previous.into(),
            Self::Window(window) => 2 + window.0,
            Self::WindowWithSteps(window) => 2 + Window::COUNT + window.0,
        }
    }
}

/// The location of some bytes in a buffer. No delta is empty, so the default value means "none". In the cache, it is
/// the empty entry, which removes a chunk.
#[derive(Debug, Clone, Copy, Default)]
pub(super) struct Span {
    start: u32,
    pub(super) len: u16,
}

impl Span {
    /// Calls `write`, and returns the location of what it has appended to `buffer`.
    pub(super) fn append(buffer: &mut Vec<u8>, write: impl FnOnce(&mut Vec<u8>)) -> Self {
        let start = buffer.len();
        write(buffer);
        Self { start: start as u32, len: (buffer.len() - start) as u16 }
    }

    #[inline]
    pub(super) fn of(self, buffer: &[u8]) -> &[u8] {
        &buffer[self.start as usize..][..self.len.into()]
    }

    #[inline]
    fn with_usage(self, buffer: &mut [u8]) -> (&mut [u8], &mut Usage) {
        let start = self.start as usize;
        let both = &mut buffer[start..start + usize::from(self.len) + size_of::<Usage>()];
        Usage::mut_from_suffix(both).expect("the slice is long enough")
    }
}

/// The counters that follow an entry in the cache, where they cost no further lookup and no further cache miss.
#[derive(Debug, Default, FromBytes, IntoBytes, KnownLayout, Immutable, Unaligned)]
#[repr(C)]
struct Usage {
    copies: U32,
    /// The headers of all the copies.
    header_bytes: U32,
}

#[derive(Debug, Clone, Copy, Default)]
#[repr(C)]
struct Encoded {
    generation: u64,
    entries: [Span; Form::COUNT],
}

#[derive(Debug)]
pub(crate) struct EntryCache {
    generation: u64,
    /// The entries, each followed by its [`Usage`]. The first is the empty entry.
    bytes: Vec<u8>,
    by_chunk: Vec<Encoded>,
    entries: Vec<(ChunkId, Span)>,
    /// The size of each component of each entry, in the order of `entries`.
    component_bits: Vec<u16>,
}

impl EntryCache {
    pub(crate) fn new() -> Self {
        Self {
            generation: 0,
            bytes: Vec::with_capacity(RESERVED_BYTES),
            by_chunk: Vec::new(),
            entries: Vec::with_capacity(RESERVED_ENTRIES),
            component_bits: Vec::with_capacity(RESERVED_BYTES / 2),
        }
    }

    /// Clears the cache, for use by a room that has just committed.
    pub(crate) fn begin(&mut self, replicator: &Replicator) {
        self.generation += 1;
        self.bytes.clear();
        self.bytes.extend_from_slice(Usage::default().as_bytes());
        self.by_chunk.resize(self.by_chunk.len().max(replicator.chunks.len()), Encoded::default());
        self.entries.clear();
        self.component_bits.clear();
    }

    /// Returns an entry. Encodes it if no earlier client has needed it.
    #[inline]
    pub(super) fn get(&mut self, replicator: &Replicator, chunk: ChunkId, form: Form) -> Span {
        let encoded = &self.by_chunk[chunk as usize];
        let entry = encoded.entries[form.index()];
        if encoded.generation == self.generation && entry.len > 0 {
            entry
        } else {
            self.encode(replicator, chunk, form)
        }
    }

    #[inline(never)]
    fn encode(&mut self, replicator: &Replicator, chunk: ChunkId, form: Form) -> Span {
        let encoded = &mut self.by_chunk[chunk as usize];
        if encoded.generation != self.generation {
            *encoded = Encoded { generation: self.generation, ..Encoded::default() };
        }
        let first_size = self.component_bits.len();
        self.component_bits.resize(first_size + replicator.contents(chunk).1.len(), 0);
        let sizes = &mut self.component_bits[first_size..];
        let entry = Span::append(&mut self.bytes, |out| replicator.encode(chunk, form, out, sizes));
        self.bytes.extend_from_slice(Usage::default().as_bytes());
        self.entries.push((chunk, entry));
        encoded.entries[form.index()] = entry;
        entry
    }

    /// Copies an entry of `chunk` into a packet. `expected` is the previous entry's chunk id plus 1.
    #[inline]
    pub(super) fn write(&mut self, entry: Span, expected: ChunkId, chunk: ChunkId, out: &mut SliceWriter) {
        let (bytes, usage) = entry.with_usage(&mut self.bytes);
        usage.copies += 1;
        usage.header_bytes += write_entry_header(out, expected, chunk, bytes.len()) as u32;
        out.put(bytes);
    }

    /// Adds the entries that have been sent to the totals. Call it once, after the room's last client.
    pub(crate) fn finish(&mut self, replicator: &Replicator, totals: &mut StateBytes) {
        let mut sizes = &self.component_bits[..];
        for &(chunk, entry) in &self.entries {
            let (kind, components) = replicator.contents(chunk);
            let bits = sizes.split_off(..components.len()).expect("each entry has added its sizes");
            let (_, usage) = entry.with_usage(&mut self.bytes);
            let copies = usage.copies.get();
            if copies > 0 {
                let bytes = copies * u32::from(entry.len) + usage.header_bytes.get();
                totals.add_entry(kind, components.start, bits, copies, bytes);
            }
        }
    }
}
