#nullable enable
namespace Roomcast
{
    /// <summary>The options of a <see cref="RoomClient"/>. The client reads them once, when it is created.</summary>
    public sealed class ClientOptions
    {
        /// <summary>
        /// Whether background threads do the network work. The default is true. If it is false, the client starts no
        /// thread, and <see cref="RoomClient.Poll"/> does that work. Use false to run many clients in one process.
        /// </summary>
        public bool UseThreads { get; set; } = true;
    }
}
