namespace Roomcast.Server;

/// <summary>The encoded items of one list or map of one entity, in the native library.</summary>
internal readonly unsafe struct NativeItems(Room room, Subject subject, CollectionField field)
{
    private readonly CollectionId _id = new() { subject = subject, kind = room.IndexOf(field.Kind), field = (byte)field.Index };

    public int Count => (int)Native.rc_item_count(room.Scope, _id);

    /// <summary>Returns the thread's writer, which is empty.</summary>
    public static BitWriter BeginItem()
    {
        BitWriter writer = ThreadState.Current.Writer;
        writer.Clear();
        return writer;
    }

    public static T Decode<T>(Bytes bytes, ItemCodec<T> codec)
    {
        codec.TryRead(ThreadState.Current.CopyValue(bytes.Items<byte>()), out T value);
        return value;
    }

    /// <summary>Gets an item's bytes, which are valid until the next native call.</summary>
    public bool TryGet(int index, out EncodedItem item)
    {
        EncodedItem found = default;
        bool exists = Native.rc_item(room.Scope, _id, (uint)index, &found);
        item = found;
        return exists;
    }

    /// <summary>Returns the index of a map's key, or -1. A key that does not fit the schema is in no map.</summary>
    public int IndexOf<TKey>(TKey key, ItemCodec<TKey> codec)
    {
        BitWriter writer = BeginItem();
        codec.Write(writer, key);
        uint index;
        fixed (byte* start = writer.Buffer)
        {
            return Native.rc_find_key(room.Scope, _id, new Bytes(start, writer.Length), &index) && writer.Error == InvalidValue.None ? (int)index : -1;
        }
    }

    /// <summary>Returns the index of the first entry after a key, which the map may have lost. The key's last index is a hint.</summary>
    public int IndexAfter<TKey>(TKey key, ItemCodec<TKey> codec, int lastIndex)
    {
        BitWriter writer = BeginItem();
        codec.Write(writer, key);
        ReadOnlySpan<byte> bytes = writer.Buffer.AsSpan(0, writer.Length);
        if (TryGet(lastIndex, out EncodedItem entry) && entry.key.Items<byte>().SequenceEqual(bytes))
        {
            return lastIndex + 1;
        }

        // A binary search, because the entries are sorted by the bytes of their keys.
        int low = 0;
        for (int high = Count; low < high;)
        {
            int middle = (low + high) / 2;
            TryGet(middle, out entry);
            (low, high) = entry.key.Items<byte>().SequenceCompareTo(bytes) <= 0 ? (middle + 1, high) : (low, middle);
        }
        return low;
    }

    /// <summary>Applies an edit that has no item.</summary>
    public Refusal Edit(EditKind kind, int index) => Native.rc_edit_items(room.Scope, _id, kind, (uint)index, default);

    /// <summary>Applies an edit. The writer holds the item's key, and then its value.</summary>
    public Refusal Edit(EditKind kind, int index, BitWriter writer, int keyBytes)
    {
        if (writer.Error != InvalidValue.None)
        {
            room.LogMistake("edit", field, writer.Error);
            return Refusal.Internal;
        }
        fixed (byte* start = writer.Buffer)
        {
            var item = new EncodedItem { key = new Bytes(start, keyBytes), value = new Bytes(start + keyBytes, writer.Length - keyBytes) };
            return Native.rc_edit_items(room.Scope, _id, kind, (uint)index, item);
        }
    }
}
