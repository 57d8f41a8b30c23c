#nullable enable
// Snapshot interpolation: entities are drawn slightly in the past, between ticks that have arrived. The receive thread
// writes the interpolation buffers, so this code reads them under the session's lock.

using System;
using System.Numerics;
using Roomcast.State;

namespace Roomcast
{
    public sealed partial class RoomClient
    {
        private Interpolation? _interpolation;
        private ReplicatedState? _renderedState;

        /// <summary>
        /// The interpolation settings, or null for no interpolation. When you set this property, the client starts to
        /// buffer the recent ticks of every visible entity. Messages, calls and inputs then also carry the render time,
        /// which the room uses for lag compensation.
        /// </summary>
        public Interpolation? Interpolation
        {
            get => _interpolation;
            set
            {
                lock (_session.SyncRoot)
                {
                    _interpolation = value;
                    _session.Inbound.SetHistoryEnabled(value != null);
                }
            }
        }

        /// <summary>
        /// The estimated room time on the server at the last poll. The estimate assumes that the latency is the same in
        /// both directions.
        /// </summary>
        public Moment? ServerTime { get; private set; }

        /// <summary>
        /// The room time at which entities are drawn until the next poll. Null unless the client is in a room and
        /// interpolation is on.
        /// </summary>
        public Moment? RenderTime { get; private set; }

        /// <summary>How far <see cref="RenderTime"/> is behind the ticks that are arriving.</summary>
        public TimeSpan InterpolationDelay { get; private set; }

        /// <summary>
        /// Returns the interpolated position at which to draw an entity in this frame. If interpolation is off, returns
        /// the latest position. An entity that has a parent is drawn in its place on the drawn parent.
        /// </summary>
        public Vector3 DrawnPosition(Entity entity) => DrawnPosition(entity, Limits.ParentDepth) + MergeOffset(entity);

        /// <summary>
        /// Returns the interpolated value of a field for this frame. A field that only a team or an owner sees is not
        /// interpolated, so its latest value is returned.
        /// </summary>
        /// <exception cref="InvalidOperationException">The entity does not have the field on this client.</exception>
        public Quaternion Drawn(Entity entity, Field<Quaternion> field) =>
            Sample(entity, field, static (from, to, fraction) => Slerp(from, to, fraction));

        /// <inheritdoc cref="Drawn(Entity, Field{Quaternion})"/>
        public float Drawn(Entity entity, Field<float> field) => Sample(entity, field, static (from, to, fraction) => from + (to - from) * fraction);

        /// <inheritdoc cref="Drawn(Entity, Field{Quaternion})"/>
        public Vector3 Drawn(Entity entity, Field<Vector3> field) => Sample(entity, field, static (from, to, fraction) => Vector3.Lerp(from, to, fraction));

        /// <inheritdoc cref="Drawn(Entity, Field{Quaternion})"/>
        public LinearMotion Drawn(Entity entity, Field<LinearMotion> field) =>
            Sample(entity, field, static (from, to, fraction) => new LinearMotion(Vector3.Lerp(from.Position, to.Position, fraction), to.Velocity));

        /// <inheritdoc cref="Drawn(Entity, Field{Quaternion})"/>
        public Spin Drawn(Entity entity, Field<Spin> field) =>
            Sample(entity, field, static (from, to, fraction) => new Spin(Slerp(from.Rotation, to.Rotation, fraction), to.Velocity));

        private static Quaternion Slerp(Quaternion from, Quaternion to, float fraction) => Quaternion.Normalize(Quaternion.Slerp(from, to, fraction));

        private static double TicksFrom(Tick earlier, in Moment time) => time.Tick.Since(earlier) + (double)time.Fraction;

        private static InterpolationBuffer? HistoryOf(Entity entity) =>
            entity.Record?.GameEntity == entity && entity.Record.History is { Count: > 0 } history ? history : null;

        private void BeginFrame(long nowUs)
        {
            AdvanceClocks(nowUs);
            AdvancePredictedSpawns(nowUs);
        }

        private void AdvanceClocks(long nowUs)
        {
            ServerTime = null;
            RenderTime = null;
            _renderedState = null;
            lock (_session.SyncRoot)
            {
                if (Self == null || _epoch != _session.Inbound.Epoch)
                {
                    return;
                }
                RoomClock clock = _session.Inbound.State.Clock;
                int rate = _ticksPerSecond;
                double maxTicks = Math.Min((_interpolation?.MaxDelay.TotalSeconds ?? 0) * rate, Timeline.MaxDelayTicks);
                _frameTicks += clock.Advance(nowUs, rate, (_interpolation?.MinDelay.TotalSeconds ?? 0) * rate, maxTicks);
                if (clock.IsRunning)
                {
                    _renderedState = _session.Inbound.State;
                    _renderedState.Progress.RoundTripTicks = Stats.RoundTrip.TotalSeconds * rate;
                    ServerTime = clock.ArrivalTime(_renderedState.Progress.RoundTripTicks / 2, rate);
                    RenderTime = _interpolation == null ? null : clock.RenderTime(rate);
                    InterpolationDelay = Durations.FromMicroseconds((long)(clock.DelayTicks * Durations.SecondUs / rate));
                    Tick? horizon = _interpolation is { DelayEvents: true } ? RenderTime?.Tick : null;
                    _renderedState.Progress.Timeline.Advance(horizon, _renderedState.Progress.Newest);
                }
            }
        }

        private T Sample<T>(Entity entity, Field<T> field, Func<T, T, float, T> blend) where T : struct
        {
            lock (_session.SyncRoot)
            {
                return (entity.Has(field) && field.Kind.Fields[field.Index].Audience == Audience.Everyone && ClampedRenderTime() is Moment time
                    ? Sample(entity, field.Index, time, field, static (source, samples, age, at) => source.Read(samples.Components, samples.OffsetOf(age), at), blend)
                    : null) ?? entity.Get(field);
            }
        }

        /// <summary>
        /// Returns a field's value at a time. <paramref name="read"/> reads the field from the sample of a given age, and
        /// evaluates it at a given time. Hold the session's lock.
        /// </summary>
        private T? Sample<T, TSource>(
            Entity entity, int field, Moment time, TSource source, Func<TSource, InterpolationBuffer, int, Moment, T> read, Func<T, T, float, T> blend)
            where T : struct
        {
            if (HistoryOf(entity) is not InterpolationBuffer history)
            {
                return null;
            }
            if (DelayedRemoval(entity.Record!) is Tick removed && TicksFrom(removed, time) > 0)
            {
                // An entity stops where it was removed, while its removal waits for a retransmitted message.
                time = new Moment(removed, 0, _ticksPerSecond);
            }
            int age = history.AgeAt(time.Tick);
            if (TicksFrom(history.TickOf(age), time) < 0)
            {
                bool hasStarted = _renderedState!.Progress.Timeline.Horizon != null && TicksFrom(Timeline.FirstTick(entity.Kind, history), time) >= 0;
                return read(source, history, age, hasStarted ? time : TimeOfSample(history, age));
            }

            int farInterval = entity.Record!.FarInterval;
            bool hasEarlierStep = age + 1 < history.Count && entity.Kind.Fields[field].Type is not (FieldType<LinearMotion> or FieldType<Spin>);
            if (age == 0)
            {
                return AlongStep(hasEarlierStep && MayHaveMovedSince(entity.Record, history.TickOf(0)) ? 1 : 0);
            }
            T interpolated = AlongStep(age);

            // A far entity is extrapolated until its next sample arrives, one interpolation delay before that sample is
            // drawn. In that time the extrapolated path fades into the interpolated one, so that the entity does not jump.
            double delayTicks = _renderedState!.Clock.DelayTicks;
            Tick later = history.TickOf(age - 1);
            bool isFading = farInterval > delayTicks && delayTicks > 0 && later.Since(history.TickOf(age)) <= farInterval
                && !IsTeleport(entity.Kind, history, age);
            return isFading
                ? blend(AlongStep(hasEarlierStep ? age + 1 : 0), interpolated, (float)Math.Max(1 + TicksFrom(later, time) / delayTicks, 0))
                : interpolated;

            // Interpolates along the step from a sample to the next newer one, or extrapolates past it. If there is no
            // such step, returns the last value before the render time.
            T AlongStep(int from)
            {
                if (from == 0 || !history.ChangesAfter(from, entity.Kind.ComponentMask(field)) || IsTeleport(entity.Kind, history, from))
                {
                    return read(source, history, age, time);
                }
                int stepTicks = history.TickOf(from - 1).Since(history.TickOf(from));
                double maxTicks = stepTicks + farInterval + _interpolation!.MaxExtrapolation.TotalSeconds * _ticksPerSecond;
                return blend(
                    read(source, history, from, TimeOfSample(history, from)),
                    read(source, history, from - 1, TimeOfSample(history, from - 1)),
                    (float)(Math.Min(TicksFrom(history.TickOf(from), time), maxTicks) / stepTicks));
            }
        }

        /// <summary>
        /// Returns the tick in which an entity was removed, if events are delayed and a full tick shows that the entity has
        /// not just changed its chunk.
        /// </summary>
        private Tick? DelayedRemoval(EntityRecord record) =>
            _renderedState!.Progress is { Timeline: { Horizon: not null }, FullyReceived: Tick full }
                && record.Parts[0] is { SlotCount: 0, SlotReleasedAt: Tick removed } && full.Since(removed) >= 0
                ? removed
                : null;

        private Moment TimeOfSample(InterpolationBuffer history, int age) => new(history.TickOf(age), 0, _ticksPerSecond);

        /// <summary>Returns the render time, clamped to the newest tick plus the maximum extrapolation.</summary>
        private Moment? ClampedRenderTime()
        {
            if (RenderTime is not Moment time || _interpolation == null || _renderedState?.Progress.Newest is not Tick newest)
            {
                return null;
            }
            double maxTicksAhead = _interpolation.MaxExtrapolation.TotalSeconds * _ticksPerSecond;
            return TicksFrom(newest, time) > maxTicksAhead ? RoomClock.After(newest, maxTicksAhead, _ticksPerSecond) : time;
        }

        // Returns true if an entity may have moved although it has no newer sample. The server sends ticks until it has an
        // ack for its last change. So if the RTT is at least one tick, a full tick follows after an entity stops. If the RTT
        // is shorter, an entity that stops simply has no more updates. An entity whose removal is delayed keeps moving until
        // that removal is drawn.
        private bool MayHaveMovedSince(EntityRecord record, Tick last)
        {
            TickProgress progress = _renderedState!.Progress;
            if (DelayedRemoval(record) is Tick removed && removed.Since(last) <= Timeline.MaxGapTicks
                && progress.Timeline.FirstCompleteFrom(last.Plus(1)).Since(removed) >= 0)
            {
                return true;
            }
            int farInterval = record.FarInterval;
            if (progress.Newest?.Since(last) is not int age)
            {
                return false;
            }
            return farInterval > 0
                ? !InterpolationBuffer.IsFarSampleOverdue(age, farInterval, progress.RoundTripTicks)
                : age < Limits.InterpolationSamples && !(progress.FullyReceived?.Since(last) > 0) && progress.RoundTripTicks >= 1;
        }

        private bool IsTeleport(Kind kind, InterpolationBuffer history, int from)
        {
            // Both samples are evaluated at the same time, so a linear motion counts only the distance by which it has
            // left its extrapolated path.
            Moment at = TimeOfSample(history, from - 1);
            float step = Vector3.Distance(
                kind.Position(history.Components, history.OffsetOf(from), at), kind.Position(history.Components, history.OffsetOf(from - 1), at));
            return step > _interpolation!.TeleportSpeed * at.Tick.Since(history.TickOf(from)) / _ticksPerSecond
                || history.ChangesAfter(from, _interpolation.TeleportComponents(kind));
        }
    }
}
