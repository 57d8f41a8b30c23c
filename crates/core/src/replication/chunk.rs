//! One chunk on the server: the entities in its slots, and its change history.

use roomcast_wire::{PlayerId, bit_length};

use super::entry_cache::Span;
use super::format::{CHUNK_SLOTS, slots_of};
use crate::world::{Kind, Team};

/// A chunk with fewer entities has no deltas, because they would not be shorter than its window entries.
const MIN_SLOTS_FOR_DELTAS: u32 = 4;

/// The number of versions in a chunk's history. A client with an older baseline gets a full entry.
pub(super) const HISTORY: usize = 32;

/// The baseline ages, in versions, for which an entry can be encoded. Rounding up to a few sizes lets clients
/// share entries.
const WINDOWS: [u32; 10] = [1, 2, 3, 4, 6, 8, 12, 16, 24, HISTORY as u32];

/// For each baseline age, the index of the smallest window that covers it.
const WINDOW_BY_AGE: [u8; HISTORY + 1] = {
    let mut table = [0; HISTORY + 1];
    let mut age = 1;
    while age <= HISTORY {
        let previous = table[age - 1];
        table[age] = previous + (age as u32 > WINDOWS[previous as usize]) as u8;
        age += 1;
    }
    table
};

/// Selects one of a chunk's window entries: an index into [`WINDOWS`], or the full entry.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) struct Window(pub(super) usize);

impl Window {
    pub(super) const FULL: Self = Self(WINDOWS.len());
    pub(super) const COUNT: usize = WINDOWS.len() + 1;
}

/// The clients that may receive a chunk, among those that read its list.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Readers {
    All,
    Team(Team),
    Player(PlayerId),
}

/// The properties that all entities in a chunk share.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) struct ChunkKey {
    /// The list that holds the chunk: a sector's list, the room-wide list, or an owner's list.
    pub(super) list: u32,
    pub(super) readers: Readers,
    pub(super) kind: Kind,
    pub(super) part: u8,
    /// Whether this is a [far chunk](super::far).
    pub(super) is_far: bool,
    /// Whether the chunk is for one entity, which can be hidden from single viewers. That entity is in slot 0.
    pub(super) is_filtered: bool,
}

/// The largest step that each component of a chunk took in each recent version, over all its slots.
///
/// The difference between the two ends of a window cannot replace the sum of the steps. If an entity moves
/// away and returns, a client that holds a version from the middle would decode a wrong value.
pub(super) struct StepHistory<T>(pub(super) T);

impl StepHistory<&mut [u16]> {
    #[inline]
    pub(super) fn of(&mut self, version: u32) -> &mut [u16] {
        let components = self.0.len() / HISTORY;
        &mut self.0[version as usize % HISTORY * components..][..components]
    }
}

impl StepHistory<&[u16]> {
    /// Returns the number of low bits that identify a component's current value, for a client that holds any
    /// of the last `versions` versions before `version`.
    pub(super) fn width(&self, component: usize, version: u32, versions: u32) -> u32 {
        let components = self.0.len() / HISTORY;
        let step = |back: u32| {
            let row = version.wrapping_sub(back) as usize % HISTORY;
            match self.0[row * components + component] {
                u16::MAX => u64::from(u32::MAX),
                step => u64::from(step),
            }
        };
        bit_length(2 * (0..versions).map(step).sum::<u64>())
    }
}

/// The data of each slot. It is a separate allocation, because the rest of every visible chunk is read for
/// every client and must stay small.
#[derive(Debug)]
struct SlotData {
    entities: [u16; CHUNK_SLOTS],
    changed_in: [u32; CHUNK_SLOTS],
    occupied_in: [u32; CHUNK_SLOTS],
}

#[derive(Debug)]
pub(super) struct Chunk {
    /// The version keeps counting when the chunk is reused, so that an old ack never matches the new contents.
    pub(super) version: u32,
    first_version: u32,
    /// The last version in which a slot was occupied or vacated.
    reshaped_in: u32,
    pub(super) key: ChunkKey,
    /// The commits that made the last three versions, from the newest. It is 0 for a version before the first.
    commits: [u64; 3],
    /// The deltas of the last two versions, from the newest. Each is valid for two commits.
    pub(super) deltas: [Span; 2],
    pub(super) occupied: u64,
    /// For a far chunk, the last commit in which its values were sampled.
    pub(super) sampled_commit: u64,
    /// For a far chunk, the slots whose entities have changed since the last sample, and before it.
    unsampled: [u64; 2],
    slots: Box<SlotData>,
}

impl Chunk {
    pub(super) fn new(key: ChunkKey, last_version: u32) -> Self {
        Self {
            version: last_version,
            first_version: last_version.wrapping_add(1),
            reshaped_in: last_version,
            key,
            commits: [0; 3],
            deltas: Default::default(),
            occupied: 0,
            sampled_commit: 0,
            unsampled: [0; 2],
            slots: Box::new(SlotData {
                entities: [0; CHUNK_SLOTS],
                changed_in: [0; CHUNK_SLOTS],
                occupied_in: [0; CHUNK_SLOTS],
            }),
        }
    }

    /// Reuses an empty chunk with another key.
    pub(super) fn reopen(&mut self, key: ChunkKey, commit_number: u64) {
        self.first_version = self.version.wrapping_add(1);
        self.reshaped_in = self.version;
        self.commits = [0; 3];
        self.sampled_commit = commit_number;
        self.key = key;
    }

    #[inline]
    pub(super) fn is_changed_in(&self, commit_number: u64) -> bool {
        self.commits[0] == commit_number
    }

    pub(super) fn begin_version(&mut self, commit_number: u64) {
        self.version = self.version.wrapping_add(1);
        self.commits = [commit_number, self.commits[0], self.commits[1]];
        self.deltas = [Span::default(), self.deltas[0]];
    }

    pub(super) fn occupy(&mut self, slot: usize, entity: u16) {
        self.occupied |= 1 << slot;
        self.slots.entities[slot] = entity;
        self.slots.occupied_in[slot] = self.version;
        self.slots.changed_in[slot] = self.version;
        self.reshaped_in = self.version;
    }

    pub(super) fn vacate(&mut self, slot: usize) {
        self.occupied &= !(1 << slot);
        self.unsampled = self.unsampled.map(|slots| slots & self.occupied);
        self.reshaped_in = self.version;
    }

    /// Returns the index of the entity in a slot.
    #[inline]
    pub(super) fn entity(&self, slot: usize) -> u16 {
        self.slots.entities[slot]
    }

    /// Records that a slot changes in this version. Returns whether it had paused for exactly one version.
    #[inline]
    pub(super) fn note_change(&mut self, slot: usize) -> bool {
        let changed_in = std::mem::replace(&mut self.slots.changed_in[slot], self.version);
        self.age(changed_in) == 2
    }

    /// Records that a far chunk's next sample must include a slot.
    #[inline]
    pub(super) fn note_unsampled(&mut self, slot: usize) {
        self.unsampled[0] |= 1 << slot;
    }

    /// Takes the slots that a far chunk's sample must include. An entity that has stopped is included once more, so
    /// that clients stop extrapolating it.
    pub(super) fn take_unsampled(&mut self) -> u64 {
        let [changed, changed_before] = self.unsampled;
        self.unsampled = [0, changed];
        changed | changed_before
    }

    #[inline]
    pub(super) fn age(&self, version: u32) -> u32 {
        self.version.wrapping_sub(version)
    }

    /// Returns the window for a client whose baseline is the earlier version `acked`.
    #[inline]
    pub(super) fn window(&self, acked: u32) -> Window {
        let baseline_age = self.age(acked);
        if baseline_age > self.age(self.first_version) {
            return Window::FULL;
        }
        WINDOW_BY_AGE.get(baseline_age as usize).map_or(Window::FULL, |&window| Window(window.into()))
    }

    /// Returns how many versions a window covers, or `None` for the full entry.
    pub(super) fn versions_in(&self, window: Window) -> Option<u32> {
        WINDOWS.get(window.0).map(|&versions| versions.min(self.age(self.first_version)))
    }

    /// Returns whether entities have entered or left the chunk in its last `versions` versions.
    #[inline]
    pub(super) fn is_reshaped_within(&self, versions: u32) -> bool {
        self.age(self.reshaped_in) < versions
    }

    /// Returns the slots that were occupied in the last `versions` versions.
    pub(super) fn fresh_within(&self, versions: u32) -> u64 {
        if self.is_reshaped_within(versions) {
            self.within(&self.slots.occupied_in, versions, self.occupied)
        } else {
            0
        }
    }

    /// Returns the slots of `of` that changed in the last `versions` versions.
    pub(super) fn changed_within(&self, versions: u32, of: u64) -> u64 {
        self.within(&self.slots.changed_in, versions, of)
    }

    fn within(&self, when: &[u32; CHUNK_SLOTS], versions: u32, of: u64) -> u64 {
        slots_of(of).fold(0, |set, slot| set | u64::from(self.age(when[slot]) < versions) << slot)
    }

    /// Returns whether the current version gets a delta.
    #[inline]
    pub(super) fn has_delta(&self) -> bool {
        self.version != self.first_version && self.is_large()
    }

    #[inline]
    fn is_large(&self) -> bool {
        self.occupied.count_ones() >= MIN_SLOTS_FOR_DELTAS
    }

    /// Describes the delta entry that covers this commit and, if `with_previous` is set, the commit before it.
    /// Returns its number of deltas and the age of its base in ticks, or `None` if there is no such entry.
    #[inline]
    pub(super) fn recent_deltas(&self, commit_number: u64, with_previous: bool) -> Option<(u32, u16)> {
        let current = usize::from(self.is_changed_in(commit_number));
        let count = current + usize::from(with_previous && self.commits[current] + 1 == commit_number);
        let base_commit = self.commits[count];
        let exists = base_commit > 0 && self.deltas[..count].iter().all(|delta| delta.len > 0);
        let base_age = u16::try_from(commit_number - base_commit).ok()?;
        (exists && (count > 0 || self.is_large())).then_some((count as u32, base_age))
    }
}
