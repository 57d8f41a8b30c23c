#nullable enable
using System;
using System.Collections.Generic;
using System.Numerics;
using Roomcast.Room;

namespace Roomcast
{
    /// <summary>
    /// Applies one input to the player for one tick, which lasts <c>seconds</c>. It must compute the same result as the
    /// room does on the server. The predictor runs it many times for the same input, so it must change nothing except
    /// <c>position</c> and <c>state</c>.
    /// </summary>
    public delegate void PredictionStep<TInput, TState>(ref Vector3 position, ref TState state, in TInput input, float seconds);

    /// <summary>
    /// Use this type as the predicted state when the prediction step needs only the player's position.
    /// </summary>
    public readonly struct NoState : IValue
    {
        void IValue.Write(BitWriter writer) { }

        void IValue.Read(ref BitReader reader) { }
    }

    /// <summary>
    /// Client-side prediction and reconciliation for the local player. The predictor sends inputs at the room's tick
    /// rate, and computes where to draw the player without waiting for the server. <typeparamref name="TState"/> is the
    /// type of the predicted state that the room sets, or <see cref="NoState"/>.
    /// </summary>
    /// <remarks>
    /// The step always works in world space. If the player has a parent, the parent is extrapolated and carries the
    /// player between the steps, as it does in the room. The parent is drawn in the past, so the result is converted to
    /// an offset, and placed on the parent as it is drawn.
    /// </remarks>
    public sealed class Predictor<TInput, TState>
        where TInput : struct, IMessageToServer
        where TState : struct, IValue
    {
        private readonly RoomClient _client;
        private readonly PredictionStep<TInput, TState> _step;
        private readonly TState _initial;

        // The inputs that the room has not acked, with their numbers. They are quantised, as the room receives them.
        private readonly Queue<(uint Number, TInput Input)> _unacked = new(Limits.UnackedInputs);
        private readonly BitWriter _encoded = new(Limits.InputBytes);
        private readonly byte[] _ackedState = new byte[Limits.PredictedBytes];
        private int? _epoch;
        private float _tickSeconds;

        // The position and state after the last input. The player is drawn part of the way along the last step (the
        // phase gives the fraction), plus an error offset that decays.
        private Vector3 _position;
        private Vector3 _lastStep;
        private Vector3 _errorOffset;
        private TState _state;
        private double _phase;

        // The player's parent, as predicted for the last input.
        private Carrier? _carrier;

        // That parent and its drawn pose, if the client can see it. The last step and the error offset are relative to
        // that pose. Otherwise the pose is the identity.
        private NetworkEntityId? _drawnParent;
        private RigidTransform _drawnFrame = RigidTransform.Identity;

        /// <summary>
        /// Creates a predictor. In each room, the state is <paramref name="initial"/> until the room has acked an
        /// input.
        /// </summary>
        public Predictor(RoomClient client, PredictionStep<TInput, TState> step, TState initial = default)
        {
            _client = client;
            _step = step;
            _initial = initial;
        }

        /// <summary>The time in which the visible error of a correction decays to about one third.</summary>
        public TimeSpan Smoothing { get; set; } = TimeSpan.FromMilliseconds(100);

        /// <summary>A correction that is longer than this distance counts as a teleport, and is not smoothed.</summary>
        public float SnapDistance { get; set; } = 3;

        /// <summary>
        /// The position at which to draw the player in this frame. Null until the client has received the player's
        /// entity in the current room.
        /// </summary>
        public Vector3? Position => _epoch == null ? null : _drawnFrame.ToWorld(LocalPosition - _lastStep * (float)(1 - _phase) + _errorOffset);

        /// <summary>
        /// The position that the player will have on the server after the room has applied all the inputs sent so far.
        /// Use it as the origin when you aim.
        /// </summary>
        public Vector3 PredictedPosition => _position;

        /// <summary>
        /// The state that the player will have on the server after the room has applied all the inputs sent so far.
        /// </summary>
        public TState PredictedState => _state;

        /// <summary>
        /// The offset by which reconciliation with the server moved the predicted position in this frame.
        /// </summary>
        public Vector3 Correction { get; private set; }

        private Vector3 LocalPosition => ToLocal(_position, _carrier);

        /// <summary>
        /// Runs prediction for one frame. Call it after <see cref="RoomClient.Poll"/>. Returns the number of ticks for
        /// which the input was sent. In most frames that is zero, so keep a button press in the input until the result
        /// is above zero.
        /// </summary>
        /// <exception cref="ArgumentException">The input is not valid for its schema.</exception>
        public int Update(TInput input)
        {
            Correction = default;
            if (!TrackRoom())
            {
                return 0;
            }
            TInput quantised = Quantise(input);
            double ticks = Math.Min(_client.TakeFrameTicks(), Limits.InputsPerMessage / 2);
            Vector3 previous = LocalPosition;
            Reconcile();
            FollowParent(ref previous);
            if (LocalPosition != previous)
            {
                Correction = Vector3.Transform(LocalPosition - previous, _drawnFrame.Rotation);
                _errorOffset = ZeroIfTeleport(_errorOffset - (LocalPosition - previous));
            }
            _errorOffset *= (float)Math.Exp(-ticks * _tickSeconds / Math.Max(Smoothing.TotalSeconds, 1e-6));
            _errorOffset = _errorOffset.Length() > 1e-6f ? _errorOffset : Vector3.Zero;

            // The input for the current tick has already been sent. Draw the rest of that tick with the new input, so
            // that the player responds in this frame. The difference decays in the same way as a correction.
            if (!_client.IsLastInput(_encoded))
            {
                Vector3 ahead = _position;
                TState state = _state;
                Carrier? carrier = _carrier?.Advance(ref ahead);
                _step(ref ahead, ref state, quantised, _tickSeconds);
                _errorOffset += ZeroIfTeleport(ToLocal(ahead, carrier) - LocalPosition - _lastStep) * (float)Math.Min(ticks, 1 - _phase);
            }

            int due = (int)(_phase + ticks);
            int sent = 0;
            _phase += ticks - due;
            while (sent < due && _client.SendInput(input) == SendResult.Queued)
            {
                Advance(quantised);
                sent++;
            }
            return sent;
        }

        /// <summary>
        /// Resets the prediction when the client enters a room. Returns true if there is a player to predict.
        /// </summary>
        private bool TrackRoom()
        {
            if (_epoch != _client.Epoch)
            {
                _epoch = null;
                if (_client.Self is PlayerId self && _client.Find(self) is Entity avatar)
                {
                    _epoch = _client.Epoch;
                    _tickSeconds = 1f / _client.Now.TicksPerSecond;
                    _position = avatar.Position;
                    _state = _initial;
                    _carrier = null;
                    _drawnParent = null;
                    _drawnFrame = RigidTransform.Identity;
                    _lastStep = default;
                    _errorOffset = default;
                    _phase = 1;
                    _unacked.Clear();
                    _client.TakeFrameTicks();
                }
            }
            return _epoch != null;
        }

        private TInput Quantise(TInput input)
        {
            _encoded.Clear();
            InvalidValue error = Codec.Encode(input, _encoded);
            if (_encoded.Length > Limits.InputBytes)
            {
                error = InvalidValue.TooLong;
            }
            return error == InvalidValue.None && Codec.TryDecode(_encoded.Buffer, 0, _encoded.Length, out TInput quantised)
                ? quantised
                : throw new ArgumentException($"The input cannot be sent: {error}. Clamp it, or change the schema.", nameof(input));
        }

        /// <summary>Resets the prediction to the room's authoritative result, and replays the later inputs.</summary>
        private void Reconcile()
        {
            if (_client.TakeInputAck(_ackedState) is not InputAck ack)
            {
                return;
            }
            while (_unacked.Count > 0 && unchecked((int)(_unacked.Peek().Number - ack.Number)) <= 0)
            {
                _unacked.Dequeue();
            }

            // Until the room sets a state, there is none to decode.
            _state = _client.TryDecodeState(new ArraySegment<byte>(_ackedState, 0, ack.StateBytes), out TState state) ? state : _initial;
            _position = ack.Position;
            _carrier = ack.Carrier;
            foreach ((_, TInput input) in _unacked)
            {
                Step(input);
            }
        }

        /// <summary>
        /// Moves the drawn frame to where the player's parent is drawn now. If the player has boarded or left a parent,
        /// converts <paramref name="local"/> to the new frame.
        /// </summary>
        private void FollowParent(ref Vector3 local)
        {
            Entity? parent = _carrier is Carrier carrier ? _client.FindParent(carrier.Parent) : null;
            RigidTransform from = _drawnFrame;
            _drawnFrame = parent == null ? RigidTransform.Identity : _client.DrawnPose(parent);
            if (parent?.Id != _drawnParent)
            {
                Quaternion turn = Quaternion.Conjugate(_drawnFrame.Rotation) * from.Rotation;
                _drawnParent = parent?.Id;
                _lastStep = Vector3.Transform(_lastStep, turn);
                _errorOffset = Vector3.Transform(_errorOffset, turn);
                local = _drawnFrame.ToLocal(from.ToWorld(local));
            }
        }

        /// <summary>Converts a predicted position, which goes with a carrier, to the frame in which the player is drawn.</summary>
        private Vector3 ToLocal(Vector3 position, Carrier? carrier) =>
            _drawnParent != null && carrier != null ? carrier.Value.Pose.ToLocal(position) : position;

        private void Step(in TInput input)
        {
            _carrier = _carrier?.Advance(ref _position);
            _step(ref _position, ref _state, input, _tickSeconds);
        }

        private void Advance(in TInput input)
        {
            Vector3 from = LocalPosition;
            Step(input);
            _lastStep = ZeroIfTeleport(LocalPosition - from);
            if (_unacked.Count == Limits.UnackedInputs)
            {
                _unacked.Dequeue();
            }
            _unacked.Enqueue((_client.LastInput, input));
        }

        private Vector3 ZeroIfTeleport(Vector3 offset) => offset.Length() <= SnapDistance ? offset : default;
    }
}
