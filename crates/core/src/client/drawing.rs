//! Snapshot interpolation: the methods that return entities as they should be drawn, slightly in the past and
//! between two received ticks.

use std::time::Duration;

use glam::Vec3;
use roomcast_wire::limits::{INTERPOLATION_SAMPLES, MAX_PARENT_DEPTH};
use roomcast_wire::{Tick, TickTime};

use super::Client;
use super::clock::RoomTime;
use super::interpolation::{Blend, Interpolation};
use super::timeline::{MAX_DELAY_TICKS, MAX_GAP_TICKS, first_tick};
use crate::replication::{RecordIndex, Sample};
use crate::world::{Field, Subject};

impl Client {
    /// Turns on snapshot interpolation. The client then keeps the recent snapshots of every visible entity,
    /// for [`drawn_position`](Self::drawn_position) and [`drawn`](Self::drawn).
    ///
    /// Messages, calls and inputs then also carry the client's render time, which
    /// [`Room::as_seen_by`](crate::Room::as_seen_by) uses for lag compensation.
    pub fn set_interpolation(&mut self, interpolation: Interpolation) {
        self.room_view.interpolation = Some(interpolation);
        self.room_view.state.enable_history();
    }

    /// Advances the clocks to a new frame. Call it once per frame, after you pass in the received datagrams
    /// and before you poll events, draw or predict.
    pub fn begin_frame(&mut self, now: Duration) {
        let Some(rate) = self.ticks_per_second() else { return };
        let delay =
            self.room_view.interpolation.as_ref().map(|settings| settings.delay.clone()).unwrap_or_default();
        let max_ticks = (delay.end.as_secs_f64() * rate).min(MAX_DELAY_TICKS.into());
        self.room_view.clock.advance(now, rate, (delay.start.as_secs_f64() * rate, max_ticks));
        let round_trip = self.stats().map_or(Duration::ZERO, |stats| stats.round_trip);
        if let Some(history) = &mut self.room_view.state.records.history {
            history.round_trip_ticks = round_trip.as_secs_f64() * rate;
        }
        self.room_view.advance_timeline();
        self.advance_predicted_spawns(now, round_trip);
    }

    /// Returns an estimate of the room's time on the server in this frame. It assumes that the latency is the
    /// same in both directions.
    pub fn server_time(&self) -> Option<RoomTime> {
        let one_way_seconds = self.stats()?.round_trip.as_secs_f64() / 2.0;
        self.room_view.clock.arriving(one_way_seconds * self.ticks_per_second()?)
    }

    /// Returns the render time: the room's time that this frame draws. Returns `None` if interpolation is
    /// off.
    pub fn render_time(&self) -> Option<RoomTime> {
        self.room_view.active_epoch()?;
        self.room_view.interpolation.as_ref()?;
        self.room_view.clock.drawn()
    }

    /// Returns how far the render time is behind the snapshots that are arriving.
    pub fn interpolation_delay(&self) -> Option<Duration> {
        Some(Duration::from_secs_f64(self.room_view.clock.delay_ticks()? / self.ticks_per_second()?))
    }

    /// Returns the position at which to draw a player or an entity in this frame. If interpolation is off, it
    /// returns the newest position. An entity that has a parent is drawn in its place on the drawn parent.
    pub fn drawn_position(&self, subject: impl Into<Subject>) -> Option<Vec3> {
        let record_index = self.room_view.find(subject.into())?;
        let position = self.drawn_position_of(record_index, MAX_PARENT_DEPTH);
        let offset = self.room_view.spawns.offset(self.room_view.state.records.get(record_index).id);
        Some(offset.map_or(position, |offset| position + offset))
    }

    /// Returns the interpolated value of a field, such as a rotation, for this frame. A field that only a
    /// team or an owner can see is not interpolated, and has its newest value.
    pub fn drawn<T: Blend>(&self, subject: impl Into<Subject>, field: Field<T>) -> Option<T> {
        let subject = subject.into();
        let record_index = self.room_view.find(subject)?;
        let state = &self.room_view.state;
        let layout = state.layout.field(state.records.get(record_index).kind, field)?;
        let load =
            |sample: Sample<'_>, at| T::load(&layout.ty, &sample.components[layout.components.clone()], at);
        let time = self.bounded_time().filter(|_| layout.part == 0);
        let drawn = time.and_then(|time| self.interpolate(record_index, field.index.into(), time, load));
        drawn.or_else(|| self.get(subject, field))
    }

    pub(super) fn ticks_per_second(&self) -> Option<f64> {
        self.room_view.active_epoch().map(|epoch| epoch.ticks_per_second.into())
    }

    /// Returns a field's value at `time`. `load` reads the field from a sample, and evaluates it at a given time.
    pub(super) fn interpolate<T: Blend>(
        &self,
        record_index: RecordIndex,
        field: usize,
        time: RoomTime,
        load: impl Fn(Sample<'_>, TickTime) -> Option<T>,
    ) -> Option<T> {
        let state = &self.room_view.state;
        // An entity stops where it was removed, while its removal waits for a retransmitted message.
        let removed = self.delayed_removal(record_index).filter(|&removed| time.since(removed) > 0.0);
        let time = removed.map_or(time, |removed| RoomTime::after(removed, 0.0));
        let far_interval = state.records.get(record_index).far_interval;
        let kind = state.layout.kind(state.records.get(record_index).kind);
        let field = &kind.fields[field];
        let now = self.room_view.now();
        let load_sample = |sample: Sample<'_>| load(sample, TickTime { tick: sample.tick, ..now });
        let at = TickTime { tick: time.tick, fraction: time.fraction, ..now };

        let mut samples = state.records.history.as_ref()?.samples(record_index);
        let mut later = None;
        let held = loop {
            match samples.next() {
                Some(sample) if time.since(sample.tick) < 0.0 => later = Some(sample),
                Some(sample) => break sample,
                None if self.room_view.horizon().is_some() && time.since(first_tick(kind, later?)) >= 0.0 => {
                    return load(later?, at);
                }
                None => return load_sample(later?),
            }
        };
        let earlier = samples.next().map(|earlier| (earlier, held)).filter(|_| !field.ty.is_extrapolated());
        let differs = |(from, to): &(Sample, Sample)| {
            from.components[field.components.clone()] != to.components[field.components.clone()]
        };
        let along = |span: Option<(Sample, Sample)>| {
            let (from, to) =
                span.filter(differs).filter(|&(from, to)| !self.is_teleport(record_index, from, to))?;
            let max_ticks = f64::from(to.tick.since(from.tick))
                + f64::from(far_interval)
                + self.max_extrapolation_ticks()?;
            let share = time.since(from.tick).min(max_ticks) / f64::from(to.tick.since(from.tick));
            Some(load_sample(from)?.blend(load_sample(to)?, share as f32))
        };
        let or_held = |value: Option<T>| value.or_else(|| load(held, at));
        let Some(later) = later else {
            return or_held(along(earlier.filter(|_| self.may_have_moved_since(record_index, held))));
        };
        let interpolated = or_held(along(Some((held, later))))?;
        // A far entity is extrapolated until its next sample arrives, one interpolation delay before that sample is
        // drawn. In that time the extrapolated path fades into the interpolated one, so that the entity does not jump.
        let delay_ticks = self.room_view.clock.delay_ticks()?;
        let is_fading = f64::from(far_interval) > delay_ticks
            && delay_ticks > 0.0
            && later.tick.since(held.tick) <= far_interval.into()
            && !self.is_teleport(record_index, held, later);
        if !is_fading {
            return Some(interpolated);
        }
        let share = (1.0 + time.since(later.tick) / delay_ticks).max(0.0);
        Some(or_held(along(earlier))?.blend(interpolated, share as f32))
    }

    /// Returns the tick in which an entity was removed, if events are delayed.
    fn delayed_removal(&self, record_index: RecordIndex) -> Option<Tick> {
        self.room_view.horizon()?;
        self.room_view.state.removed_at(record_index)
    }

    fn max_extrapolation_ticks(&self) -> Option<f64> {
        Some(
            self.room_view.interpolation.as_ref()?.max_extrapolation.as_secs_f64()
                * self.ticks_per_second()?,
        )
    }

    /// Returns the render time, limited to the newest tick plus the maximum extrapolation.
    pub(super) fn bounded_time(&self) -> Option<RoomTime> {
        let time = self.render_time()?;
        let newest = self.room_view.state.newest()?;
        let max_ticks = self.max_extrapolation_ticks()?;
        Some(if time.since(newest) > max_ticks { RoomTime::after(newest, max_ticks) } else { time })
    }

    /// Returns whether an entity may have moved although it has no newer sample.
    ///
    /// The server sends ticks until it has an ack for its last change. If the RTT is at least a tick, an entity that
    /// stops is therefore followed by a whole tick that shows it. If the RTT is shorter, a missing sample usually means
    /// that the entity has stopped. An entity whose removal is delayed keeps moving until that removal is drawn.
    fn may_have_moved_since(&self, record_index: RecordIndex, last: Sample<'_>) -> bool {
        let state = &self.room_view.state;
        if let Some(removed) = self.delayed_removal(record_index)
            && removed.since(last.tick) <= MAX_GAP_TICKS
            && state.first_complete_from(last.tick.plus(1)).since(removed) >= 0
        {
            return true;
        }
        let far_interval = state.records.get(record_index).far_interval;
        let Some(age) = state.newest().map(|newest| newest.since(last.tick)) else { return false };
        if far_interval > 0
            && let Some(history) = &state.records.history
        {
            return !history.is_far_sample_overdue(age, far_interval);
        }
        age < INTERPOLATION_SAMPLES as i32
            && state.newest_whole().is_none_or(|whole| whole.since(last.tick) <= 0)
            && self.stats().map(|stats| stats.round_trip) >= self.tick_period()
    }

    fn is_teleport(&self, record_index: RecordIndex, from: Sample<'_>, to: Sample<'_>) -> bool {
        let Some(settings) = &self.room_view.interpolation else { return false };
        let state = &self.room_view.state;
        let kind = state.records.get(record_index).kind;
        let layout = state.layout.kind(kind);
        let at = TickTime { tick: to.tick, ..self.room_view.now() };
        // Both samples are evaluated at the same time, so a `Motion` counts only the distance by which it
        // left its predicted path.
        let step = layout.position(from.components, at).distance(layout.position(to.components, at));
        let seconds = to.tick.since(from.tick) as f32 / f32::from(at.ticks_per_second);
        let teleport_fields = settings.teleport_fields.iter().filter(|(of, _)| *of == kind);
        let mut teleport_fields = teleport_fields
            .filter_map(|&(_, index)| layout.fields.get(index))
            .filter(|field| field.part == 0);
        step > settings.teleport_speed * seconds
            || teleport_fields.any(|field| {
                from.components[field.components.clone()] != to.components[field.components.clone()]
            })
    }
}
