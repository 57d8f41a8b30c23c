#nullable enable
namespace Roomcast
{
    /// <summary>Every bound in the client, with its unit and its reason.</summary>
    public static class Limits
    {
        /// <summary>Bytes in one reliable message, or in a call's arguments or result.</summary>
        public const int MessageBytes = 1 << 20;

        /// <summary>Bytes in one unreliable or newest-only message, with its header: a block, less a length.</summary>
        public const int UnfragmentedBytes = BlockBytes - 2;

        /// <summary>Message types on the newest-only channel, each way.</summary>
        public const int NewestKeys = 64;

        /// <summary>Bytes in the body of one payload packet, as netcode sets it.</summary>
        internal const int PayloadBytes = 1200;

        /// <summary>Bytes in one datagram: a prefix, the longest sequence, a full payload and its tag.</summary>
        internal const int DatagramBytes = 1 + 8 + PayloadBytes + 16;

        /// <summary>Bytes in one fragment or bundle: what fits a payload behind the longest header.</summary>
        internal const int BlockBytes = 1152;

        /// <summary>Bytes in a reliable message with the room's header before it.</summary>
        internal const int LinkMessageBytes = MessageBytes + 16;

        /// <summary>Packets in flight, segments in flight on one channel, and netcode's replay window.</summary>
        internal const int Window = 256;

        /// <summary>Blocks that may wait on one reliable channel: four of the largest messages.</summary>
        internal const int SendQueueBlocks = 4 * (LinkMessageBytes / BlockBytes + 1);

        /// <summary>Blocks of unreliable messages that may wait. More would be stale before they left.</summary>
        internal const int UnreliableQueueBlocks = 64;
    }
}
