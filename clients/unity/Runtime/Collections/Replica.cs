#nullable enable
namespace Roomcast.Collections
{
    /// <summary>The client's copy of one list or map of one entity.</summary>
    internal sealed class Replica
    {
        // About the size of this object, and of its entry in a dictionary.
        private const int OverheadBytes = 192;

        public NetworkEntityId Entity { get; set; }

        public CollectionLayout Layout { get; set; } = null!;

        public RawItems Items { get; } = new();

        /// <summary>The server has stopped updating it. It stays readable while the client has the part that holds it.</summary>
        public bool IsForgotten { get; set; }

        /// <summary>True while it is in the queue of replicas that may have to be dropped.</summary>
        public bool IsWatched { get; set; }

        public int AllocatedBytes => OverheadBytes + Items.AllocatedBytes;
    }
}
