//! The interpolation buffer: a ring buffer of recent samples for each entity. It stores only part 0.

use roomcast_wire::Tick;
use roomcast_wire::limits::INTERPOLATION_SAMPLES;

use super::record::RecordIndex;

/// An entity's components as of a tick.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Sample<'a> {
    pub(crate) tick: Tick,
    pub(crate) components: &'a [u32],
}

#[derive(Debug, Clone, Copy, Default)]
struct Ring {
    newest: usize,
    len: usize,
}

#[derive(Debug)]
pub(crate) struct InterpolationBuffer {
    /// The number of words in one sample: its tick, and then its components.
    width: usize,
    rings: Vec<Ring>,
    words: Vec<u32>,
    /// The newest whole tick. An entity that had no update in that tick had not changed.
    pub(super) newest_whole: Option<Tick>,
    pub(crate) round_trip_ticks: f64,
}

impl InterpolationBuffer {
    pub(super) fn new(stride: usize, newest_whole: Option<Tick>) -> Self {
        Self { width: 1 + stride, rings: Vec::new(), words: Vec::new(), newest_whole, round_trip_ticks: 0.0 }
    }

    /// Iterates over an entity's samples, from the newest.
    pub(crate) fn samples(&self, record_index: RecordIndex) -> impl Iterator<Item = Sample<'_>> {
        let Ring { newest, len } = self.rings.get(record_index as usize).copied().unwrap_or_default();
        (0..len).map(move |age| {
            let words =
                &self.words[self.start(record_index, newest + INTERPOLATION_SAMPLES - age)..][..self.width];
            Sample { tick: Tick(words[0]), components: &words[1..] }
        })
    }

    /// Returns an entity's newest sample whose tick `is_due` accepts, or else its oldest sample.
    pub(crate) fn at(&self, record_index: RecordIndex, is_due: impl Fn(Tick) -> bool) -> Option<Sample<'_>> {
        self.samples(record_index)
            .find(|sample| is_due(sample.tick))
            .or_else(|| self.samples(record_index).last())
    }

    /// Adds a sample, which replaces the newest one unless it is later. If `is_first` is set, the record's earlier
    /// samples are discarded. `far_interval` is 0 unless the sample is from a far chunk.
    #[inline(never)]
    pub(super) fn record(
        &mut self,
        record_index: RecordIndex,
        tick: Tick,
        components: &[u32],
        is_first: bool,
        far_interval: u8,
    ) {
        if record_index as usize >= self.rings.len() {
            self.rings.resize(record_index as usize + 1, Ring::default());
            self.words.resize(self.rings.len() * INTERPOLATION_SAMPLES * self.width, 0);
        }
        if is_first {
            self.rings[record_index as usize].len = 0;
        }
        let last = self.samples(record_index).next().map(|last| last.tick);
        let mut start = self.start(record_index, self.rings[record_index as usize].newest);
        let tick = last.filter(|last| last.since(tick) > 0).unwrap_or(tick);
        let interval = far_interval.max(1);
        let was_still = last.is_some_and(|last| {
            tick.since(last) > interval.into() && self.was_still(record_index, last, tick, far_interval)
        });
        if was_still {
            // The entity stood still, so its movement starts one interval before this sample and not at its last
            // sample.
            let from = start;
            let to = self.push(record_index);
            self.words.copy_within(from..from + self.width, to);
            self.words[to] = tick.0.wrapping_sub(interval.into());
        }
        if last != Some(tick) {
            start = self.push(record_index);
        }
        self.words[start] = tick.0;
        self.words[start + 1..][..components.len()].copy_from_slice(components);
    }

    /// Returns whether a far entity whose newest sample has this age has stopped. One that stops gets a second sample
    /// with the same values, but a repair can merge the two. So it also counts as stopped when a lost sample would
    /// have been repaired.
    pub(crate) fn is_far_sample_overdue(&self, age_ticks: i32, far_interval: u8) -> bool {
        f64::from(age_ticks) > 2.0 * f64::from(far_interval) + self.round_trip_ticks + 2.0
    }

    /// Returns whether an entity is known to have stood still after its newest sample, which is from the tick `last`.
    fn was_still(&self, record_index: RecordIndex, last: Tick, next: Tick, far_interval: u8) -> bool {
        if far_interval == 0 {
            return self.newest_whole.is_some_and(|whole| whole.since(last) > 0);
        }
        let mut samples = self.samples(record_index).map(|sample| sample.components);
        self.is_far_sample_overdue(next.since(last), far_interval)
            || samples.next().zip(samples.next()).is_none_or(|(newest, earlier)| newest == earlier)
    }

    fn push(&mut self, record_index: RecordIndex) -> usize {
        let ring = &mut self.rings[record_index as usize];
        *ring = Ring {
            newest: (ring.newest + 1) % INTERPOLATION_SAMPLES,
            len: INTERPOLATION_SAMPLES.min(ring.len + 1),
        };
        self.start(record_index, self.rings[record_index as usize].newest)
    }

    fn start(&self, record_index: RecordIndex, position: usize) -> usize {
        (record_index as usize * INTERPOLATION_SAMPLES + position % INTERPOLATION_SAMPLES) * self.width
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_far_entity_counts_as_stopped_only_when_a_repair_would_have_arrived() {
        for (round_trip_ticks, ticks) in [(6.0, &[14, 4, 2][..]), (0.0, &[14, 12, 4, 2])] {
            let mut buffer = InterpolationBuffer::new(1, None);
            buffer.round_trip_ticks = round_trip_ticks;
            for tick in [2, 4, 14] {
                buffer.record(0, Tick(tick), &[tick], false, 2);
            }
            assert_eq!(buffer.samples(0).map(|sample| sample.tick.0).collect::<Vec<_>>(), ticks);
        }
    }
}
