//! What the server knows about one client's copy of one chunk, and the choice of the entry to send for it.
//!
//! A window entry decodes against any version since the client's last ack, so it grows with the round trip. A delta
//! entry assumes that the earlier entries arrive, so it does not. Deltas need the client to hold each slot's last
//! step, and sending those steps costs bytes once. So a subscription switches to deltas when they would have saved
//! that much, and back when their saving is used up.

use super::chunk::{Chunk, Window};
use super::entry_cache::{EntryCache, Form, Span};
use super::format::{ChunkId, MAX_ENTRY_BYTES};
use super::redundancy::Redundancy;
use super::replicator::Replicator;

/// A window entry can be decoded after any loss, so it is preferred unless it is more than this much longer.
const WINDOW_PREFERENCE_BYTES: i32 = 4;

/// The limit of [`Subscription::saved_bytes`].
const MAX_SAVED_BYTES: i32 = MAX_ENTRY_BYTES as i32;

/// An unacked entry of a far chunk is not repeated in every tick, but only after this many ticks.
const FAR_RESEND_TICKS: u32 = 8;

/// What a client has acked of one chunk.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Stage {
    /// The client has acked nothing.
    Adding,
    /// The client holds `acked_version` or a later version.
    Held,
    /// The chunk is not visible, and the client has not yet acked its removal.
    Removing,
    /// The client has acked the removal. The next scan drops the subscription.
    Removed,
}

#[derive(Debug, Clone, Copy)]
pub(super) struct Subscription {
    /// The commit of the newest entry that the client is known to have applied. Acks of older entries are ignored.
    acked_commit: u64,
    /// The commit in which the last window entry was sent. The deltas after it build on it.
    window_commit: u64,
    pub(super) chunk: ChunkId,
    acked_version: u32,
    sent_version: u32,
    sent_commit: u32,
    /// How many bytes deltas have saved, or would have saved, compared with window entries.
    saved_bytes: u16,
    pub(super) distance: u8,
    pub(super) stage: Stage,
    /// Whether the last window entry carried steps, so that deltas can follow it.
    has_steps: bool,
    /// Whether the client has missed an entry, so that it needs a window entry.
    needs_repair: bool,
    /// Whether the next window entry is sent twice, because it repairs a loss.
    doubles_repair: bool,
}

/// The entry that has been chosen for a subscription.
#[derive(Debug, Clone, Copy)]
pub(super) struct Choice {
    pub(super) entry: Span,
    pub(super) version: u32,
    /// Whether entities have entered or left the chunk since the client's last ack.
    pub(super) reshapes: bool,
    /// For a delta entry, how many ticks ago its base version was made.
    base_age: Option<u16>,
    has_steps: bool,
    saved_bytes: u16,
}

/// An entry in flight.
#[derive(Debug, Clone, Copy)]
pub(super) struct SentEntry {
    pub(super) chunk: ChunkId,
    version: u32,
    /// The index of the chunk's subscription when the entry was sent. It is usually still correct.
    pub(super) index: u16,
    /// The client can apply the entry if it has applied an entry that is at most this many ticks older. It is zero
    /// for a window entry, which the client can always apply.
    reach_ticks: u16,
}

impl Subscription {
    pub(super) fn new(chunk: ChunkId, stage: Stage, commit_number: u64) -> Self {
        Self {
            acked_commit: commit_number - 1,
            window_commit: commit_number,
            chunk,
            acked_version: 0,
            sent_version: 0,
            sent_commit: (commit_number - 1) as u32,
            saved_bytes: 0,
            distance: 0,
            stage,
            has_steps: false,
            needs_repair: true,
            doubles_repair: false,
        }
    }

    /// Returns the entry to send in this tick, or `None` if the client needs none.
    #[inline]
    pub(super) fn choose(
        &self,
        replicator: &Replicator,
        cache: &mut EntryCache,
        redundancy: Redundancy,
    ) -> Option<Choice> {
        let chunk = &replicator.chunks[self.chunk as usize];
        let mut choice = Choice {
            entry: Span::default(),
            version: chunk.version,
            reshapes: true,
            base_age: None,
            has_steps: false,
            saved_bytes: 0,
        };
        let window = match self.stage {
            Stage::Held if self.acked_version == chunk.version => return None,
            Stage::Held => {
                choice.reshapes = chunk.is_reshaped_within(chunk.age(self.acked_version));
                if chunk.key.is_far && !choice.reshapes && self.is_in_flight(chunk, replicator.commit_number)
                {
                    return None;
                }
                chunk.window(self.acked_version)
            }
            Stage::Adding => Window::FULL,
            Stage::Removing => return Some(choice),
            Stage::Removed => return None,
        };
        choice.entry = cache.get(replicator, self.chunk, Form::Window(window));
        if let Some((deltas, base_age)) = self.deltas(replicator, chunk, cache, redundancy) {
            let saving = i32::from(choice.entry.len) - i32::from(deltas.len) - WINDOW_PREFERENCE_BYTES;
            // Old savings fade when deltas stop paying, so that the subscription soon returns to window entries.
            let fading = if saving < 0 { self.saved_bytes / 8 } else { 0 };
            choice.saved_bytes =
                (i32::from(self.saved_bytes - fading) + saving).clamp(0, MAX_SAVED_BYTES) as u16;
            if choice.saved_bytes > 0 && self.has_steps && !self.needs_repair {
                return Some(Choice { entry: deltas, base_age: Some(base_age), has_steps: true, ..choice });
            }
        }
        if choice.saved_bytes > 0 {
            let with_steps = cache.get(replicator, self.chunk, Form::WindowWithSteps(window));
            let is_worthwhile = self.has_steps || with_steps.len - choice.entry.len <= choice.saved_bytes;
            if is_worthwhile && usize::from(with_steps.len) <= MAX_ENTRY_BYTES {
                return Some(Choice { entry: with_steps, has_steps: true, ..choice });
            }
        }
        Some(choice)
    }

    /// Returns whether the chunk's current version was sent recently, and is not known to be lost.
    #[inline]
    fn is_in_flight(&self, chunk: &Chunk, commit_number: u64) -> bool {
        self.sent_version == chunk.version
            && !self.needs_repair
            && (commit_number as u32).wrapping_sub(self.sent_commit) < FAR_RESEND_TICKS
    }

    /// Returns the delta entry that follows the last entry sent, with the age of its base, if there is one.
    #[inline]
    fn deltas(
        &self,
        replicator: &Replicator,
        chunk: &Chunk,
        cache: &mut EntryCache,
        redundancy: Redundancy,
    ) -> Option<(Span, u16)> {
        // A far chunk's next sample comes about as late as a repair does, so redundancy would gain little.
        let redundancy = if chunk.key.is_far { Redundancy::None } else { redundancy };
        if redundancy == Redundancy::Windows {
            return None;
        }
        let current = u32::from(chunk.is_changed_in(replicator.commit_number));
        // A repair is a window entry. Then this only estimates what the deltas after it will cost.
        let unsent = if self.needs_repair { current } else { chunk.age(self.sent_version) };
        let is_previous_unacked = self.stage == Stage::Adding || chunk.age(self.acked_version) > current;
        let with_previous = unsent > current || redundancy == Redundancy::Doubled && is_previous_unacked;
        let (count, base_age) = chunk.recent_deltas(replicator.commit_number, with_previous)?;
        if count < unsent {
            return None;
        }
        let entry = cache.get(replicator, self.chunk, Form::Deltas { with_previous: count > current });
        (usize::from(entry.len) <= MAX_ENTRY_BYTES).then_some((entry, base_age))
    }

    /// Records that the chosen entry was sent. `index` is the subscription's own index.
    #[inline]
    pub(super) fn on_sent(&mut self, choice: &Choice, index: usize, commit_number: u64) -> SentEntry {
        self.sent_commit = commit_number as u32;
        self.sent_version = choice.version;
        self.saved_bytes = choice.saved_bytes;
        let reach_ticks = match choice.base_age {
            Some(base_age) => (commit_number - self.window_commit).min(base_age.into()) as u16,
            None => {
                self.window_commit = commit_number;
                self.has_steps = choice.has_steps;
                self.needs_repair = std::mem::take(&mut self.doubles_repair);
                0
            }
        };
        SentEntry { chunk: self.chunk, version: choice.version, index: index as u16, reach_ticks }
    }

    /// Records the ack of an entry that was sent in `commit_number`.
    ///
    /// An ack does not say whether the client could apply a delta entry, but the server can tell from the earlier
    /// acks. For that, a client does not ack an entry that arrives after a later entry which needed it.
    #[inline]
    pub(super) fn on_acked(&mut self, entry: &SentEntry, commit_number: u64) {
        if commit_number <= self.acked_commit {
            return;
        }
        if entry.reach_ticks > 0 && commit_number - self.acked_commit > entry.reach_ticks.into() {
            return self.on_missed(commit_number);
        }
        self.acked_commit = commit_number;
        self.acked_version = entry.version;
        self.stage = match self.stage {
            Stage::Adding | Stage::Held => Stage::Held,
            Stage::Removing | Stage::Removed => Stage::Removed,
        };
    }

    /// Records that the client did not get, or could not apply, the entry that was sent in `commit_number`.
    pub(super) fn on_missed(&mut self, commit_number: u64) {
        if commit_number > self.acked_commit && commit_number >= self.window_commit {
            self.needs_repair = true;
            self.doubles_repair = true;
        }
    }

    /// Returns the number of ticks since the chunk was last sent, weighted by how useful the entry is to the client.
    pub(super) fn priority(&self, choice: &Choice, commit_number: u64) -> u32 {
        let waited = (commit_number as u32).wrapping_sub(self.sent_commit).min(1 << 16);
        let nearness = 256 >> (2 * self.distance.min(3));
        let is_in_flight = choice.version == self.sent_version && !self.needs_repair;
        let reshape_factor = if choice.reshapes { 2 } else { 1 };
        let in_flight_divisor = if is_in_flight { 4 } else { 1 };
        waited * nearness * reshape_factor / in_flight_divisor
    }
}
