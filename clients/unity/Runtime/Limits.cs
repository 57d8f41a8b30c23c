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

        /// <summary>Bytes of messages that may wait for a poll. Past it, the client stops acking reliable ones.</summary>
        public const int UnpolledBytes = 8 << 20;

        /// <summary>Calls that a client awaits at once. Past it, a call ends at once as unsent.</summary>
        public const int OpenCalls = 4096;

        /// <summary>Bytes of UTF-8 in the name of an effect's pool.</summary>
        public const int EffectNameBytes = 128;

        /// <summary>Bytes in one input.</summary>
        public const int InputBytes = 64;

        /// <summary>The last inputs that one message repeats: as many of the largest as fit a datagram.</summary>
        internal const int InputsPerMessage = 16;

        /// <summary>Inputs that a predictor keeps to run again: a second at the fastest tick rate.</summary>
        internal const int UnansweredInputs = 256;

        /// <summary>Bytes of a player's predicted state.</summary>
        internal const int PredictedBytes = 128;

        /// <summary>Samples that an interpolating client keeps of each entity. Its delay is at most four ticks fewer.</summary>
        internal const int TrailSamples = 32;

        /// <summary>Bytes of messages that may wait for a poll before unreliable ones are dropped as stale.</summary>
        internal const int UnpolledUnreliableBytes = 1 << 20;

        /// <summary>Bytes that may wait from channels other than the ordered one, whose roster must still find room.</summary>
        internal const int UnpolledLooseBytes = 6 << 20;

        /// <summary>Effect pools in one room.</summary>
        internal const int EffectPools = 1024;

        /// <summary>Entities, and so players, in one room: an id's index is 16 bits.</summary>
        internal const int Entities = 1 << 16;

        /// <summary>Sectors in one room.</summary>
        internal const int Sectors = 1 << 16;

        /// <summary>Entities held at once: a full room, and as many again that are gone but not yet reported.</summary>
        internal const int Records = 2 * Entities;

        /// <summary>Departures kept between polls, so that an entity that lives for one tick is still shown.</summary>
        internal const int UnseenDepartures = 4096;

        /// <summary>Chunk ids: twice as many as there are parts of entities.</summary>
        internal const int ChunkIds = 6 * Entities;

        /// <summary>Chunks held at once: twice what can be in sight, for those whose going was lost on the way.</summary>
        internal const int ChunkCopies = 2 * 8192;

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
