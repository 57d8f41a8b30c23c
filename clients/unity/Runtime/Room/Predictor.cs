#nullable enable
using System;
using System.Collections.Generic;
using System.Numerics;
using Roomcast.Room;

namespace Roomcast
{
    /// <summary>
    /// Does to the player what the room does with an input, in one tick of so many seconds. It runs many times for one
    /// input, so it must change nothing else.
    /// </summary>
    public delegate void PredictionStep<TInput, TState>(ref Vector3 position, ref TState state, in TInput input, float seconds);

    /// <summary>The state of a player whose step needs only its position.</summary>
    public readonly struct NoState : IValue
    {
        void IValue.Write(BitWriter writer) { }

        void IValue.Read(ref BitReader reader) { }
    }

    /// <summary>
    /// Sends a player's inputs at the room's pace, and says where to draw it without waiting for the room.
    /// <typeparamref name="TState"/> is what the room sets as predicted, or <see cref="NoState"/>.
    /// </summary>
    public sealed class Predictor<TInput, TState>
        where TInput : struct, IMessageToServer
        where TState : struct, IValue
    {
        private readonly RoomClient _client;
        private readonly PredictionStep<TInput, TState> _step;
        private readonly TState _initial;

        // With their numbers, and rounded as the room receives them.
        private readonly Queue<(uint Number, TInput Input)> _unanswered = new(Limits.UnansweredInputs);
        private readonly BitWriter _encoded = new(Limits.InputBytes);
        private readonly byte[] _answeredState = new byte[Limits.PredictedBytes];
        private int? _visit;
        private float _seconds;

        // After the last input. The player is drawn so far along the stride that led there, plus an offset that fades.
        private Vector3 _position, _stride, _offset;
        private TState _state;
        private double _phase;

        /// <summary>A predictor whose state is <paramref name="initial"/> in each room, until that room has answered.</summary>
        public Predictor(RoomClient client, PredictionStep<TInput, TState> step, TState initial = default) =>
            (_client, _step, _initial) = (client, step, initial);

        /// <summary>The time in which a correction fades to about a third.</summary>
        public TimeSpan Smoothing { get; set; } = TimeSpan.FromMilliseconds(100);

        /// <summary>The size past which a correction is a teleport, and is not smoothed.</summary>
        public float SnapDistance { get; set; } = 3;

        /// <summary>Where to draw the player in this frame. Null until it has been seen in its room.</summary>
        public Vector3? Position => _visit == null ? null : _position - _stride * (float)(1 - _phase) + _offset;

        /// <summary>Where the room will have the player once it has applied every input so far. Aim from here.</summary>
        public Vector3 PredictedPosition => _position;

        /// <summary>The state that it will have then.</summary>
        public TState PredictedState => _state;

        /// <summary>By how much the room's answer moved the prediction in this frame.</summary>
        public Vector3 Correction { get; private set; }

        /// <summary>
        /// Runs one frame, after <see cref="RoomClient.Poll"/>. Gives how many ticks the input was sent for: in most frames
        /// none, so keep a press in it until that is above zero.
        /// </summary>
        /// <exception cref="ArgumentException">The input does not fit its schema.</exception>
        public int Update(TInput input)
        {
            Correction = default;
            if (!Follow())
            {
                return 0;
            }
            TInput rounded = Round(input);
            double ticks = Math.Min(_client.TakeFrameTicks(), Limits.InputsPerMessage / 2);
            Reconcile();
            _offset *= (float)Math.Exp(-ticks * _seconds / Math.Max(Smoothing.TotalSeconds, 1e-6));
            _offset = _offset.Length() > 1e-6f ? _offset : default;

            // The running tick's input has been sent. What is left of it is drawn as the present input would have it, so
            // that the player answers in this frame, and the difference fades like a correction.
            if (!_client.IsLastInput(_encoded))
            {
                (Vector3 ahead, TState state) = (_position, _state);
                _step(ref ahead, ref state, rounded, _seconds);
                _offset += UnlessFar(ahead - _position - _stride) * (float)Math.Min(ticks, 1 - _phase);
            }

            int due = (int)(_phase + ticks), sent = 0;
            _phase += ticks - due;
            for (; sent < due && _client.SendInput(input) == SendResult.Queued; sent++)
            {
                Advance(rounded);
            }
            return sent;
        }

        /// <summary>Starts afresh in each room. Says whether there is a player to predict.</summary>
        private bool Follow()
        {
            if (_visit != _client.Visit)
            {
                _visit = null;
                if (_client.Self is PlayerId self && _client.Find(self) is Entity avatar)
                {
                    (_visit, _seconds) = (_client.Visit, 1f / _client.Now.TicksPerSecond);
                    (_position, _state, _stride, _offset, _phase) = (avatar.Position, _initial, default, default, 1);
                    _unanswered.Clear();
                    _client.TakeFrameTicks();
                }
            }
            return _visit != null;
        }

        private TInput Round(TInput input)
        {
            _encoded.Clear();
            InvalidValue error = Codec.Encode(input, _encoded);
            error = _encoded.Length > Limits.InputBytes ? InvalidValue.TooLong : error;
            return error == InvalidValue.None && Codec.TryDecode(_encoded.Buffer, 0, _encoded.Length, out TInput rounded)
                ? rounded
                : throw new ArgumentException($"The input cannot be sent: {error}. Clamp it, or change the schema.", nameof(input));
        }

        /// <summary>Goes back to the room's answer, and runs the later inputs again.</summary>
        private void Reconcile()
        {
            if (_client.TakeApplied(_answeredState) is not Applied applied)
            {
                return;
            }
            while (_unanswered.Count > 0 && unchecked((int)(_unanswered.Peek().Number - applied.Number)) <= 0)
            {
                _unanswered.Dequeue();
            }

            // Until the room sets a state, there is none to decode.
            Vector3 former = _position;
            _state = Codec.TryDecode(_answeredState, 0, applied.StateBytes, out TState state) ? state : _initial;
            _position = applied.Position;
            foreach ((_, TInput input) in _unanswered)
            {
                _step(ref _position, ref _state, input, _seconds);
            }
            Correction = _position - former;
            _offset = UnlessFar(_offset - Correction);
        }

        private void Advance(in TInput input)
        {
            Vector3 from = _position;
            _step(ref _position, ref _state, input, _seconds);
            _stride = UnlessFar(_position - from);
            if (_unanswered.Count == Limits.UnansweredInputs)
            {
                _unanswered.Dequeue();
            }
            _unanswered.Enqueue((_client.LastInput, input));
        }

        private Vector3 UnlessFar(Vector3 way) => way.Length() <= SnapDistance ? way : default;
    }
}
