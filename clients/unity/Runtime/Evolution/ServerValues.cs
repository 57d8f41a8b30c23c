#nullable enable
// What a client sends in place of its own values, when the server has another version of the schema.

using System;

namespace Roomcast.Evolution
{
    /// <summary>The body of a message, a call or an answer in the server's schema, with the id to send it with.</summary>
    internal readonly struct ServerBody : IValue
    {
        public ServerBody(uint id, ArraySegment<byte> bytes, bool isKnown)
        {
            Id = (ushort)id;
            Bytes = bytes;
            IsKnown = isKnown;
        }

        public ushort Id { get; }

        public ArraySegment<byte> Bytes { get; }

        /// <summary>False if the value has no form in the server's schema.</summary>
        public bool IsKnown { get; }

        public void Write(BitWriter writer) => writer.Raw(Bytes);

        public void Read(ref BitReader reader) => throw new NotSupportedException("Only the room reads this body.");
    }

    /// <summary>A field's new value, with the server's indices. The number replaces the value of an enum.</summary>
    internal readonly struct ServerUpdate : IValue
    {
        private static readonly FieldCodec<long> Integer = FieldCodec.Ranged(static number => number);

        private readonly int _kind;
        private readonly int _field;
        private readonly IFieldUpdate _update;
        private readonly long? _number;

        public ServerUpdate(int kind, int field, IFieldUpdate update, long? number)
        {
            _kind = kind;
            _field = field;
            _update = update;
            _number = number;
        }

        /// <summary>Returns the number in the update of an enum.</summary>
        public static int NumberOf(IFieldUpdate update)
        {
            var writer = new BitWriter(16);
            update.WriteValue(writer);
            var reader = new BitReader(writer.Buffer, 0, writer.Length);
            return (int)Integer.Read(ref reader);
        }

        public void Write(BitWriter writer)
        {
            writer.Bits((uint)_kind, 8);
            writer.Bits((uint)_field, 8);
            if (_number is long number)
            {
                Integer.Write(writer, number);
            }
            else
            {
                _update.WriteValue(writer);
            }
        }

        public void Read(ref BitReader reader) => throw new NotSupportedException("Only the room reads an update.");
    }
}
