#nullable enable
// The wire format of the items of a list or a map, and of the edits that change them. `docs/protocol/collections.md`
// describes it.

using System;

namespace Roomcast.Collections
{
    /// <summary>One encoded item. In a list, its key is empty.</summary>
    internal readonly struct RawItem
    {
        public RawItem(ArraySegment<byte> key, ArraySegment<byte> value)
        {
            Key = key;
            Value = value;
        }

        public ArraySegment<byte> Key { get; }

        public ArraySegment<byte> Value { get; }

        public int EncodedBytes => ByteWriter.VarintBytes((uint)Key.Count) + Key.Count + ByteWriter.VarintBytes((uint)Value.Count) + Value.Count;

        public static RawItem Read(ref BitReader reader) => new(reader.Borrow(int.MaxValue), reader.Borrow(int.MaxValue));

        /// <summary>Compares bytes in the order in which a map sorts its keys.</summary>
        public static int Compare(ArraySegment<byte> a, ArraySegment<byte> b) => a.AsSpan().SequenceCompareTo(b.AsSpan());

        public bool HasSameBytes(in RawItem other) => Compare(Key, other.Key) == 0 && Compare(Value, other.Value) == 0;

        public void Write(Span<byte> bytes)
        {
            var writer = new ByteWriter(bytes);
            writer.Varint((uint)Key.Count);
            writer.Bytes(Key);
            writer.Varint((uint)Value.Count);
            writer.Bytes(Value);
        }
    }

    internal enum EditType
    {
        Insert,
        Replace,
        Remove,
        Clear,
    }

    /// <summary>One change to a list or a map.</summary>
    internal readonly struct Edit
    {
        public Edit(EditType type, int index, RawItem item = default)
        {
            Type = type;
            Index = index;
            Item = item;
        }

        public EditType Type { get; }

        public int Index { get; }

        public RawItem Item { get; }

        public bool HasItem => Type is EditType.Insert or EditType.Replace;

        public static Edit Read(ref BitReader reader)
        {
            uint head = reader.Varint();
            var type = (EditType)(head & 3);
            return new Edit(type, (int)(head >> 2), type is EditType.Insert or EditType.Replace ? RawItem.Read(ref reader) : default);
        }

        public void Write(BitWriter writer)
        {
            writer.Varint((uint)Index << 2 | (uint)Type);
            if (HasItem)
            {
                writer.Bytes(Item.Key, int.MaxValue);
                writer.Bytes(Item.Value, int.MaxValue);
            }
        }
    }
}
