#nullable enable
using System;
using System.Numerics;
using System.Text;

namespace Roomcast.Room
{
    internal enum ToServer : byte
    {
        Hello = 1,
        Move,
        Leave,
        Message,
        Call,
        Answer,
        Inputs,
        Seen,
        Set,
        MoveOnParent,
        Verdict,
    }

    internal enum ToClient : byte
    {
        Epoch = 1,
        Mark,
        Roster,
        Message,
        Call,
        Answer,
        Entered,
        Left,
        MessageRefused,
        MoveRefused,
        EffectPool,
        LoadSector,
        UnloadSector,
        Redirect,
        Applied,
        Teleported,
        Relayed,
        SetRefused,
        AppliedOnParent,
        Schema,
        Items,
        EditItems,
        ForgetItems,
    }

    /// <summary>The constants of the room protocol, and readers for the values in its built-in messages.</summary>
    internal static class Protocol
    {
        public const uint Version = 2;
        public const int StateFrame = 16;
        public const int CloseFrame = 17;
        public const int FenceFrame = 18;
        public const int EmptyTickFrame = 19;
        public const uint MoveKey = 0;
        public const uint InputKey = 1;
        public const uint FirstMessageKey = 16;
        public const ushort FirstReservedId = 0xff00;

        public static string Text(ref this ByteReader reader) => Encoding.UTF8.GetString(reader.Bytes(reader.Varint()).ToArray());

        public static NetworkEntityId Entity(ref this ByteReader reader) => new((ushort)reader.Varint(), reader.Varint());

        public static Sector Sector(ref this ByteReader reader) => new((int)reader.UInt32(), (int)reader.UInt32());

        public static Refusal Refusal(ref this ByteReader reader) => reader.Varint() switch
        {
            var code and (<= (uint)Roomcast.Refusal.Internal or (>= Refusals.FirstGameCode and <= Refusals.LastGameCode)) =>
                (Refusal)code,
            _ => Roomcast.Refusal.Unknown,
        };

        public static PlayerInfo PlayerInfo(ref this ByteReader reader)
        {
            var info = new PlayerInfo
            {
                Player = new PlayerId(reader.Varint()),
                Avatar = reader.Entity(),
            };
            if (reader.Byte() != 0)
            {
                info.Position = reader.Vector();
            }
            return info;
        }

        /// <summary>Reads a vector. Returns null if it is not finite.</summary>
        public static Vector3? Vector(ref this ByteReader reader)
        {
            var vector = new Vector3(reader.Single(), reader.Single(), reader.Single());
            return float.IsFinite(vector.X) && float.IsFinite(vector.Y) && float.IsFinite(vector.Z) ? vector : null;
        }

        /// <summary>Reads a carrier. Returns null if either of its poses is not valid.</summary>
        public static Carrier? Carrier(ref this ByteReader reader) =>
            (reader.Entity(), reader.Pose(), reader.Pose()) is (var parent, RigidTransform pose, RigidTransform step)
                ? new Carrier(parent, pose, step)
                : null;

        public static SendResult ToSendResult(this InvalidValue error) => error switch
        {
            InvalidValue.NotFinite => SendResult.NotFinite,
            InvalidValue.OutOfRange => SendResult.OutOfRange,
            InvalidValue.TooLong => SendResult.TooLong,
            _ => SendResult.Queued,
        };

        private static RigidTransform? Pose(ref this ByteReader reader)
        {
            Vector3? position = reader.Vector();
            var rotation = new Quaternion(reader.Single(), reader.Single(), reader.Single(), reader.Single());
            return position != null && Room.Carrier.CanCarry(position.Value) && float.IsNormal(rotation.LengthSquared())
                ? new RigidTransform(position.Value, Quaternion.Normalize(rotation))
                : null;
        }

        private static float Single(ref this ByteReader reader) => BitConverter.Int32BitsToSingle((int)reader.UInt32());
    }

    internal struct PlayerInfo
    {
        public PlayerId Player;
        public NetworkEntityId Avatar;

        /// <summary>
        /// Set only if every player may see the position. Otherwise it arrives in snapshots, for the players who may
        /// see it.
        /// </summary>
        public Vector3? Position;
    }

    /// <summary>
    /// The part of a client's message before the body: the room epoch, an optional render timestamp, the type, and up
    /// to two varints.
    /// </summary>
    internal readonly struct MessageHeader
    {
        private readonly ToServer _type;
        private readonly uint? _first;
        private readonly uint? _second;
        private readonly uint? _timestamp;

        public MessageHeader(int epoch, ToServer type, uint? first = null, uint? second = null, uint? timestamp = null)
        {
            Epoch = epoch;
            _type = type;
            _first = first;
            _second = second;
            _timestamp = timestamp;
        }

        public int Epoch { get; }

        public uint NewestKey => _type switch
        {
            ToServer.Message => Protocol.FirstMessageKey + _first!.Value,
            ToServer.Inputs => Protocol.InputKey,
            _ => Protocol.MoveKey,
        };

        public void Write(BitWriter writer)
        {
            writer.Bits((byte)Epoch, 8);
            if (_timestamp is uint timestamp)
            {
                writer.Bits((byte)ToServer.Seen, 8);
                writer.Bits(timestamp, 32);
            }
            writer.Bits((byte)_type, 8);
            if (_first is uint first)
            {
                writer.Varint(first);
            }
            if (_second is uint second)
            {
                writer.Varint(second);
            }
        }
    }

    internal struct MoveBody : IValue
    {
        public Vector3 To;

        /// <summary>The number of the last teleport that was reported to the game.</summary>
        public uint Teleport;

        public readonly void Write(BitWriter writer)
        {
            writer.Vector(To);
            writer.Varint(Teleport);
        }

        public void Read(ref BitReader reader)
        {
            To = reader.Vector();
            Teleport = reader.Varint();
        }
    }

    internal struct MoveOnParentBody : IValue
    {
        public MoveBody Move;
        public NetworkEntityId Parent;
        public Vector3 Offset;

        public readonly void Write(BitWriter writer)
        {
            Move.Write(writer);
            writer.Varint(Parent.Index);
            writer.Varint(Parent.Generation);
            writer.Vector(Offset);
        }

        public readonly void Read(ref BitReader reader) => throw new NotSupportedException("only a server reads moves");
    }
}
