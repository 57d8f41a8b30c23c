//! A cache of the entries that have been encoded for one room in one tick. The rooms use the same cache, one after
//! another.

use roomcast_wire::SliceWriter;

use super::chunk::Window;
use super::format::{ChunkId, write_entry};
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

/// The location of some bytes in a buffer. No delta is empty, so the default value means "none".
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
}

/// Refers to an entry in the cache. The default value is the empty entry, which removes a chunk.
#[derive(Debug, Clone, Copy, Default)]
pub(super) struct EntryRef {
    index: u32,
    pub(super) len: u16,
}

#[derive(Debug, Clone, Copy, Default)]
struct CachedEntry {
    span: Span,
    chunk: ChunkId,
    /// How many clients have been sent the entry, and how many bytes that took with its headers.
    copies: u32,
    bytes_sent: u32,
}

#[derive(Debug, Clone, Copy, Default)]
#[repr(C)]
struct Encoded {
    generation: u64,
    entries: [EntryRef; Form::COUNT],
}

#[derive(Debug)]
pub(crate) struct EntryCache {
    generation: u64,
    bytes: Vec<u8>,
    by_chunk: Vec<Encoded>,
    /// The first is the empty entry.
    entries: Vec<CachedEntry>,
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
        self.by_chunk.resize(self.by_chunk.len().max(replicator.chunks.len()), Encoded::default());
        self.entries.clear();
        self.entries.push(CachedEntry::default());
        self.component_bits.clear();
    }

    /// Returns an entry. Encodes it if no earlier client has needed it.
    #[inline]
    pub(super) fn get(&mut self, replicator: &Replicator, chunk: ChunkId, form: Form) -> EntryRef {
        let encoded = &self.by_chunk[chunk as usize];
        let entry = encoded.entries[form.index()];
        if encoded.generation == self.generation && entry.len > 0 {
            entry
        } else {
            self.encode(replicator, chunk, form)
        }
    }

    #[inline(never)]
    fn encode(&mut self, replicator: &Replicator, chunk: ChunkId, form: Form) -> EntryRef {
        let encoded = &mut self.by_chunk[chunk as usize];
        if encoded.generation != self.generation {
            *encoded = Encoded { generation: self.generation, ..Encoded::default() };
        }
        let first_size = self.component_bits.len();
        self.component_bits.resize(first_size + replicator.contents(chunk).1.len(), 0);
        let sizes = &mut self.component_bits[first_size..];
        let span = Span::append(&mut self.bytes, |out| replicator.encode(chunk, form, out, sizes));
        let entry = EntryRef { index: self.entries.len() as u32, len: span.len };
        self.entries.push(CachedEntry { span, chunk, copies: 0, bytes_sent: 0 });
        encoded.entries[form.index()] = entry;
        entry
    }

    /// Copies an entry of `chunk` into a packet. `expected` is the previous entry's chunk id plus 1.
    #[inline]
    pub(super) fn write(
        &mut self,
        entry: EntryRef,
        expected: ChunkId,
        chunk: ChunkId,
        out: &mut SliceWriter,
    ) {
        let cached = &mut self.entries[entry.index as usize];
        let start = out.len();
        write_entry(out, expected, chunk, cached.span.of(&self.bytes));
        cached.copies += 1;
        cached.bytes_sent += (out.len() - start) as u32;
    }

    /// Adds the entries that have been sent to the totals. Call it once, after the room's last client.
    pub(crate) fn finish(&self, replicator: &Replicator, totals: &mut StateBytes) {
        let mut sizes = &self.component_bits[..];
        for entry in &self.entries[1..] {
            let (kind, components) = replicator.contents(entry.chunk);
            let bits = sizes.split_off(..components.len()).expect("each entry has added its sizes");
            if entry.copies > 0 {
                totals.add_entry(kind, components.start, bits, entry.copies, entry.bytes_sent);
            }
        }
    }
}
