#nullable enable
using System;

namespace Roomcast.Collections
{
    /// <summary>
    /// The encoded items of one list or map, in one array. A map is a list whose items are sorted by the bytes of their
    /// keys. An item that it returns is valid until the next edit.
    /// </summary>
    internal sealed class RawItems
    {
        private byte[] _bytes = Array.Empty<byte>();

        // The offset of each item, and then that of the end.
        private int[] _starts = new int[1];

        public int Count { get; private set; }

        public int AllocatedBytes => _bytes.Length + sizeof(int) * _starts.Length;

        public RawItem this[int index]
        {
            get
            {
                var reader = new BitReader(_bytes, _starts[index], _starts[index + 1] - _starts[index]);
                return RawItem.Read(ref reader);
            }
        }

        public void Clear() => Count = 0;

        /// <summary>Replaces the items with encoded ones. Returns false if those are malformed, or too many.</summary>
        public bool Read(ArraySegment<byte> bytes, int maxItems)
        {
            var reader = new BitReader(bytes.Array, bytes.Offset, bytes.Count);
            Clear();
            while (reader.BitsLeft > 0)
            {
                var edit = new Edit(EditType.Insert, Count, RawItem.Read(ref reader));
                if (reader.Failed || !Apply(edit, maxItems, Limits.CollectionBytes))
                {
                    return false;
                }
            }
            return true;
        }

        /// <summary>Returns the index of a map's key, or -1.</summary>
        public int Search(ArraySegment<byte> key)
        {
            for (int low = 0, high = Count - 1; low <= high;)
            {
                int middle = (low + high) / 2;
                int order = RawItem.Compare(this[middle].Key, key);
                if (order == 0)
                {
                    return middle;
                }
                (low, high) = order < 0 ? (middle + 1, high) : (low, middle - 1);
            }
            return -1;
        }

        /// <summary>Applies an edit. If its index is wrong or the result is too large, returns false and changes nothing.</summary>
        public bool Apply(in Edit edit, int maxItems, int maxBytes)
        {
            if (edit.Type == EditType.Clear)
            {
                Clear();
                return true;
            }
            int next = edit.Index + (edit.Type == EditType.Insert ? 0 : 1);
            if (next > Count)
            {
                return false;
            }
            int start = _starts[edit.Index];
            int end = _starts[Count];
            int addedItems = edit.Index + (edit.HasItem ? 1 : 0) - next;
            int addedBytes = start + (edit.HasItem ? edit.Item.EncodedBytes : 0) - _starts[next];
            if (Count + addedItems > maxItems || end + addedBytes > maxBytes)
            {
                return false;
            }
            Reserve(ref _bytes, end + addedBytes);
            Reserve(ref _starts, Count + addedItems + 1);
            Buffer.BlockCopy(_bytes, _starts[next], _bytes, _starts[next] + addedBytes, end - _starts[next]);
            Array.Copy(_starts, next, _starts, next + addedItems, Count + 1 - next);
            Count += addedItems;
            for (int i = next + addedItems; i <= Count; i++)
            {
                _starts[i] += addedBytes;
            }
            if (edit.HasItem)
            {
                edit.Item.Write(_bytes.AsSpan(start));
            }
            return true;
        }

        /// <summary>
        /// Appends the edits that turn these items into the newer ones. In a map, an entry that both have is kept or
        /// replaced. In a list, the items that are equal at both ends are kept.
        /// </summary>
        public void WriteDifference(RawItems newer, BitWriter writer)
        {
            int oldEnd = Count;
            int newEnd = newer.Count;
            while (oldEnd > 0 && newEnd > 0 && this[oldEnd - 1].HasSameBytes(newer[newEnd - 1]))
            {
                oldEnd--;
                newEnd--;
            }
            for (int old = 0, index = 0; old < oldEnd || index < newEnd;)
            {
                int order = old == oldEnd ? 1 : index == newEnd ? -1 : RawItem.Compare(this[old].Key, newer[index].Key);
                if (order < 0)
                {
                    new Edit(EditType.Remove, index).Write(writer);
                }
                else if (order > 0 || !this[old].HasSameBytes(newer[index]))
                {
                    new Edit(order > 0 ? EditType.Insert : EditType.Replace, index, newer[index]).Write(writer);
                }
                old += order <= 0 ? 1 : 0;
                index += order >= 0 ? 1 : 0;
            }
        }

        private static void Reserve<T>(ref T[] array, int length)
        {
            if (array.Length < length)
            {
                Array.Resize(ref array, Math.Max(length + length / 2, 16));
            }
        }
    }
}
