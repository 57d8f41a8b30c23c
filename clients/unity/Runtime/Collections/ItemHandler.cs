#nullable enable
using Roomcast.Room;

namespace Roomcast.Collections
{
    /// <summary>Turns the edits of one list or map into events for the game's subscribers.</summary>
    internal abstract class ItemHandler
    {
        /// <summary>Works out the event of an edit that is about to be applied. Returns false if there is none.</summary>
        public bool Prepare(Entity entity, Replica replica, in Edit edit)
        {
            bool hasOld = edit.Type is EditType.Replace or EditType.Remove;
            if (edit.Type == EditType.Clear || (hasOld && edit.Index >= replica.Items.Count))
            {
                return false;
            }
            RawItem? old = hasOld ? replica.Layout.ToClient(replica.Items[edit.Index]) : null;
            RawItem? now = edit.HasItem ? replica.Layout.ToClient(edit.Item) : null;

            // The edit may have changed only what this client's schema lacks.
            bool isSame = edit.Type == EditType.Replace && (old == null ? now == null : now != null && old.Value.HasSameBytes(now.Value));
            return !isSame && Prepare(entity, edit, old, now);
        }

        /// <summary>Raises the event that was prepared last.</summary>
        public abstract void Raise(EventDispatcher events);

        /// <summary>The items are in the client's schema. Each is null if there is none, or if the client cannot read it.</summary>
        protected abstract bool Prepare(Entity entity, in Edit edit, RawItem? old, RawItem? now);
    }

    /// <summary>An item that the client cannot read keeps its place in a list, so that the indices are the server's.</summary>
    internal sealed class ListHandler<T> : ItemHandler
    {
        private readonly ListField<T> _field;
        private ListChange<T> _change;

        public ListHandler(ListField<T> field) => _field = field;

        public Subscribers<ListChange<T>> Subscribers { get; } = new();

        public override void Raise(EventDispatcher events) => events.Raise(Subscribers, _change);

        protected override bool Prepare(Entity entity, in Edit edit, RawItem? old, RawItem? now)
        {
            T item = default!;
            bool isReadable = (edit.HasItem ? now : old) is RawItem raw && _field.Item.TryRead(raw.Value, out item);
            ItemAction action = edit.Type == EditType.Insert ? ItemAction.Added : edit.HasItem ? ItemAction.Changed : ItemAction.Removed;
            _change = new ListChange<T>(entity, action, edit.Index, item, isReadable);
            return true;
        }
    }

    /// <summary>A map hides an entry that the client cannot read.</summary>
    internal sealed class MapHandler<TKey, TValue> : ItemHandler
    {
        private readonly MapField<TKey, TValue> _field;
        private MapChange<TKey, TValue> _change;

        public MapHandler(MapField<TKey, TValue> field) => _field = field;

        public Subscribers<MapChange<TKey, TValue>> Subscribers { get; } = new();

        public override void Raise(EventDispatcher events) => events.Raise(Subscribers, _change);

        protected override bool Prepare(Entity entity, in Edit edit, RawItem? old, RawItem? now)
        {
            if ((now ?? old) is not RawItem raw || !_field.Key.TryRead(raw.Key, out TKey key) || !_field.Value.TryRead(raw.Value, out TValue value))
            {
                return false;
            }
            ItemAction action = old == null ? ItemAction.Added : now == null ? ItemAction.Removed : ItemAction.Changed;
            _change = new MapChange<TKey, TValue>(entity, action, key, value);
            return true;
        }
    }
}
