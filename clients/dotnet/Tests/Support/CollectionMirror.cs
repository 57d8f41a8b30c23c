using System.Collections.Generic;
using System.Linq;

namespace Roomcast.Tests
{
    /// <summary>
    /// Keeps copies of lists and maps as a game would: it reads each when its entity appears, and then follows the
    /// events. After each event, it checks that the copy equals the client's collection.
    /// </summary>
    internal sealed class CollectionMirror
    {
        private readonly RoomClient _client;
        private readonly List<System.Action> _checks = new();

        public CollectionMirror(RoomClient client) => _client = client;

        /// <summary>The number of events of each <see cref="ItemAction"/>.</summary>
        public int[] Events { get; } = new int[3];

        /// <summary>The number of items that entities have appeared with.</summary>
        public int InitialItems { get; private set; }

        public void CheckAll() => _checks.ForEach(check => check());

        public CollectionMirror Follow<T>(ListField<T> field)
        {
            var copies = new Dictionary<NetworkEntityId, List<(bool, T)>>();
            List<(bool, T)> Read(Entity entity) => !entity.Has(field)
                ? new List<(bool, T)>()
                : Enumerable.Range(0, entity.Get(field).Count).Select(i => (entity.Get(field).TryGet(i, out T item), item)).ToList();
            _client.EntityAppeared += entity => InitialItems += (copies[entity.Id] = Read(entity)).Count;
            _client.On(field, change =>
            {
                List<(bool, T)> copy = copies[change.Entity.Id];
                (bool, T) item = (change.IsReadable, change.IsReadable ? change.Item : default!);
                Check.That(change.Action != ItemAction.Removed || copy[change.Index].Equals(item), "the last value of a removed item");
                if (change.Action != ItemAction.Added)
                {
                    copy.RemoveAt(change.Index);
                }
                if (change.Action != ItemAction.Removed)
                {
                    copy.Insert(change.Index, item);
                }
                Events[(int)change.Action]++;
                Check.Same(Read(change.Entity), copy);
            });
            _checks.Add(() => _client.Entities.ToList().ForEach(entity => Check.Same(Read(entity), copies[entity.Id])));
            return this;
        }

        public CollectionMirror Follow<TKey, TValue>(MapField<TKey, TValue> field)
        {
            var copies = new Dictionary<NetworkEntityId, Dictionary<TKey, TValue>>();
            void Compare(Entity entity)
            {
                Dictionary<TKey, TValue> copy = copies[entity.Id];
                MapView<TKey, TValue> map = entity.Has(field) ? entity.Get(field) : default;
                Check.Equal(copy.Count, map.Count);
                Check.Same(copy.Values, copy.Keys.Select(key => map[key]));
            }
            _client.EntityAppeared += entity =>
                InitialItems += (copies[entity.Id] = entity.Has(field) ? new Dictionary<TKey, TValue>(entity.Get(field)) : new()).Count;
            _client.On(field, change =>
            {
                Dictionary<TKey, TValue> copy = copies[change.Entity.Id];
                Check.Equal(change.Action != ItemAction.Added, copy.Remove(change.Key, out TValue old));
                if (change.Action == ItemAction.Removed)
                {
                    Check.Equal(old, change.Value);
                }
                else
                {
                    copy.Add(change.Key, change.Value);
                }
                Events[(int)change.Action]++;
                Compare(change.Entity);
            });
            _checks.Add(() => _client.Entities.ToList().ForEach(Compare));
            return this;
        }
    }
}
