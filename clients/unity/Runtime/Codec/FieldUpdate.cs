using System;

namespace Roomcast
{
    /// <summary>
    /// A value for a field of the type <typeparamref name="T"/>. You never name this type, because a value converts to
    /// it. It lets the field alone decide the type, so that <c>100</c> can be passed for a <c>ushort</c>.
    /// </summary>
    public readonly struct FieldValue<T>
    {
        FieldValue(T value) => Value = value;

        internal T Value { get; }

        /// <summary>Wraps a value.</summary>
        public static implicit operator FieldValue<T>(T value) => new FieldValue<T>(value);
    }

    /// <summary>A first value for a field of an entity that a client spawns. <c>field.With(value)</c> creates it.</summary>
    public sealed class FieldUpdate
    {
        internal FieldUpdate(IFieldUpdate encoded) => Encoded = encoded;

        internal IFieldUpdate Encoded { get; }
    }

    /// <summary>Pairs fields with values.</summary>
    public static class FieldUpdates
    {
        /// <summary>Pairs a field with a value.</summary>
        public static FieldUpdate With<T>(this Field<T> field, FieldValue<T> value) => new FieldUpdate(field.Update(value.Value));

        /// <summary>Pairs a text field with a value.</summary>
        public static FieldUpdate With(this Field<Label> field, string value) => new FieldUpdate(field.Update(value));

        internal static FieldUpdate<T> Update<T>(this Field<T> field, T value) =>
            new FieldUpdate<T>(field.Kind, field.Index, field.Codec, value);

        internal static FieldUpdate<string> Update(this Field<Label> field, string value) =>
            new FieldUpdate<string>(field.Kind, field.Index, FieldCodec.String, value);
    }

    /// <summary>A field and its new value, as they are sent.</summary>
    internal interface IFieldUpdate : IValue
    {
        Kind Kind { get; }

        int Index { get; }

        /// <summary>Writes the value without the indices of its kind and its field.</summary>
        void WriteValue(BitWriter writer);
    }

    internal readonly struct FieldUpdate<T> : IFieldUpdate
    {
        readonly FieldCodec<T> codec;
        readonly T value;

        public FieldUpdate(Kind kind, int index, FieldCodec<T> codec, T value)
        {
            Kind = kind;
            Index = index;
            this.codec = codec;
            this.value = value;
        }

        public Kind Kind { get; }

        public int Index { get; }

        public void WriteValue(BitWriter writer) => codec.Write(writer, value);

        public void Write(BitWriter writer)
        {
            writer.Bits((uint)Kind.Index, 8);
            writer.Bits((uint)Index, 8);
            WriteValue(writer);
        }

        public void Read(ref BitReader reader) => throw new NotSupportedException("Only the room reads an update.");
    }
}
