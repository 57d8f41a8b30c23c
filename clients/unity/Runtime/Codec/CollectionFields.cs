// The handles by which a game refers to a replicated list or map. Generated code creates them.

using System;

namespace Roomcast
{
    /// <summary>A replicated list or map.</summary>
    public abstract class CollectionField
    {
        private protected CollectionField(Kind kind, int index)
        {
            Kind = kind;
            Index = index;
        }

        /// <summary>The kind that has this field.</summary>
        public Kind Kind { get; }

        /// <summary>The field's index among the fields of its kind.</summary>
        public int Index { get; }

        /// <inheritdoc/>
        public override string ToString() => $"{Kind}.{Kind.Fields[Index].Name}";
    }

    /// <summary>A replicated list whose items have the type <typeparamref name="T"/>.</summary>
    public sealed class ListField<T> : CollectionField
    {
        internal ListField(Kind kind, int index, ItemCodec<T> item) : base(kind, index) => Item = item;

        internal ItemCodec<T> Item { get; }
    }

    /// <summary>A replicated map from keys to values.</summary>
    public sealed class MapField<TKey, TValue> : CollectionField
    {
        internal MapField(Kind kind, int index, ItemCodec<TKey> key, ItemCodec<TValue> value) : base(kind, index)
        {
            Key = key;
            Value = value;
        }

        internal ItemCodec<TKey> Key { get; }

        internal ItemCodec<TValue> Value { get; }
    }

    /// <summary>The type of a list or a map. Its items are sent separately, so its one component has no bits.</summary>
    internal sealed class CollectionType : FieldType
    {
        public CollectionType(int maxItems, bool isMap) : base(new[] { (0, 0u) })
        {
            MaxItems = maxItems;
            IsMap = isMap;
        }

        public int MaxItems { get; }

        public bool IsMap { get; }
    }

    /// <summary>The encoding of a list's items, or of a map's keys or values.</summary>
    internal sealed class ItemCodec<T>
    {
        readonly Action<BitWriter, T> write;
        readonly ItemReader<T> read;

        public ItemCodec(Action<BitWriter, T> write, ItemReader<T> read)
        {
            this.write = write;
            this.read = read;
        }

        /// <summary>Appends a value, padded to a whole byte. An invalid value sets <see cref="BitWriter.Error"/>.</summary>
        public void Write(BitWriter writer, T value)
        {
            write(writer, value);
            writer.Align();
        }

        /// <summary>Decodes a value that uses all of the given bytes.</summary>
        public bool TryRead(ArraySegment<byte> bytes, out T value)
        {
            var reader = new BitReader(bytes.Array, bytes.Offset, bytes.Count);
            value = read(ref reader);
            if (!reader.Failed && reader.BitsLeft < 8) return true;
            value = default;
            return false;
        }
    }
}
