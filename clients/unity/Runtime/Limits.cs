#nullable enable
namespace Roomcast
{
    /// <summary>All the limits of the client, each with its unit and its reason.</summary>
    public static class Limits
    {
        /// <summary>The maximum size, in bytes, of an answer over HTTP. It holds the largest page of a listing.</summary>
        public const int HttpAnswerBytes = 4 << 20;

        /// <summary>The maximum nesting of the JSON in an answer over HTTP. The answers of a server have four levels.</summary>
        public const int JsonDepth = 16;

        /// <summary>The maximum size, in bytes, of one reliable message, or of a call's arguments or result.</summary>
        public const int MessageBytes = 1 << 20;

        /// <summary>
        /// The maximum size, in bytes, of one unreliable or newest-only message, including its header. Such a message
        /// is not fragmented, so it must fit in one block together with its length prefix.
        /// </summary>
        public const int UnfragmentedBytes = BlockBytes - 2;

        /// <summary>The maximum number of message types on the newest-only channel, in each direction.</summary>
        public const int NewestKeys = 64;

        /// <summary>
        /// The maximum bytes of received messages that can wait for a poll. Above this limit, the client stops acking
        /// reliable messages (backpressure).
        /// </summary>
        public const int UnpolledBytes = 8 << 20;

        /// <summary>
        /// The maximum number of calls (RPCs) that can wait for a response at the same time. Above this limit, a call
        /// fails at once with <see cref="CallFailure.Unsent"/>.
        /// </summary>
        public const int OpenCalls = 4096;

        /// <summary>The maximum length of the name of an effect pool, in bytes of UTF-8.</summary>
        public const int EffectNameBytes = 128;

        /// <summary>The maximum size of one input, in bytes.</summary>
        public const int InputBytes = 64;

        /// <summary>The maximum number of predicted spawns that have not been merged or withdrawn.</summary>
        public const int PredictedSpawns = 256;

        /// <summary>The maximum number of ancestors of an entity.</summary>
        public const int ParentDepth = 8;

        /// <summary>
        /// The number of recent inputs that one message can repeat. This many inputs of the maximum size fit in a
        /// datagram.
        /// </summary>
        internal const int InputsPerMessage = 16;

        /// <summary>
        /// The number of inputs that a predictor keeps for replay: one second at the highest tick rate.
        /// </summary>
        internal const int UnackedInputs = 256;

        /// <summary>The maximum size of a player's predicted state, in bytes.</summary>
        internal const int PredictedBytes = 128;

        /// <summary>
        /// The number of samples in each entity's interpolation buffer. The interpolation delay is at most this many
        /// ticks minus four.
        /// </summary>
        internal const int InterpolationSamples = 32;

        /// <summary>
        /// When more bytes of messages than this wait for a poll, new unreliable messages are dropped, because they
        /// would be stale.
        /// </summary>
        internal const int UnpolledUnreliableBytes = 1 << 20;

        /// <summary>
        /// The maximum bytes of non-ordered messages that can wait for a poll. The rest of the space is reserved, so
        /// that a roster on the ordered channel can still arrive.
        /// </summary>
        internal const int UnpolledNonOrderedBytes = 6 << 20;

        /// <summary>The maximum size of the encoded items of one list or map, in bytes.</summary>
        internal const int CollectionBytes = 256 << 10;

        /// <summary>The maximum memory of all the lists and maps that a client has, in bytes. Above it, the client disconnects.</summary>
        internal const int ClientCollectionBytes = 256 << 20;

        /// <summary>The maximum size of a schema's description, in bytes.</summary>
        internal const int DescriptionBytes = 1 << 20;

        /// <summary>The maximum number of kinds in a schema.</summary>
        internal const int Kinds = 250;

        /// <summary>The maximum number of structs, of messages and of calls in a schema.</summary>
        internal const int SchemaDeclarations = 10_000;

        /// <summary>The maximum number of values in an enum, and in a message with its structs written out.</summary>
        internal const int SchemaValues = 4096;

        /// <summary>
        /// The deepest nesting in a description, which limits the stack that translation needs. A schema has up to 16
        /// levels, and each is at most an optional list of optional structs.
        /// </summary>
        internal const int ShapeDepth = 4 * (16 + 2);

        /// <summary>
        /// The maximum number of values that the translation of one message may visit: four for each bit of the largest
        /// message. Values that have no bits could otherwise keep it busy for minutes.
        /// </summary>
        internal const int TranscodingSteps = 4 * 8 * MessageBytes;

        /// <summary>The maximum size of the detail of a disconnect, in bytes of UTF-8.</summary>
        internal const int DetailBytes = 256;

        /// <summary>The maximum number of effect pools in one room.</summary>
        internal const int EffectPools = 1024;

        /// <summary>
        /// The maximum number of entities in one room, and therefore of players. The index in an entity id has 16 bits.
        /// </summary>
        internal const int Entities = 1 << 16;

        /// <summary>The maximum number of sectors in one room.</summary>
        internal const int Sectors = 1 << 16;

        /// <summary>
        /// The maximum number of entity records: a full room, plus the same number that are gone but not yet reported.
        /// </summary>
        internal const int EntityRecords = 2 * Entities;

        /// <summary>
        /// The number of removed entities that are kept between polls, so that an entity that exists for only one tick
        /// is still reported.
        /// </summary>
        internal const int UnreportedRemovals = 4096;

        /// <summary>The number of chunk ids: twice the maximum number of entity parts and far slots.</summary>
        internal const int ChunkIds = 8 * Entities;

        /// <summary>
        /// The maximum number of chunks in memory. It is twice the number that can be visible, to allow for chunks
        /// whose removal was in a lost packet.
        /// </summary>
        internal const int ChunkCopies = 2 * 8192;

        /// <summary>
        /// The maximum size of the body of one payload packet, in bytes. The netcode standard sets this limit.
        /// </summary>
        internal const int PayloadBytes = 1200;

        /// <summary>
        /// The maximum size of one datagram, in bytes: a prefix, the longest sequence number, a full payload and its
        /// AEAD tag.
        /// </summary>
        internal const int DatagramBytes = 1 + 8 + PayloadBytes + 16;

        /// <summary>
        /// The maximum size of one fragment or bundle, in bytes. A block of this size fits in a payload after the
        /// longest header.
        /// </summary>
        internal const int BlockBytes = 1152;

        /// <summary>
        /// The maximum size of a reliable message together with the room protocol's header, in bytes.
        /// </summary>
        internal const int LinkMessageBytes = MessageBytes + 16;

        /// <summary>
        /// The size of three windows: packets in flight, segments in flight on one channel, and netcode's replay
        /// window.
        /// </summary>
        internal const int Window = 256;

        /// <summary>
        /// The number of blocks in the send queue of one reliable channel. This is enough for four messages of the
        /// maximum size.
        /// </summary>
        internal const int SendQueueBlocks = 4 * (LinkMessageBytes / BlockBytes + 1);

        /// <summary>
        /// The number of blocks in the send queue for unreliable messages. In a longer queue, messages would be stale
        /// before they were sent.
        /// </summary>
        internal const int UnreliableQueueBlocks = 64;

        /// <summary>The bytes that a new connection may have in flight before its first ack.</summary>
        internal const int InitialCongestionWindowBytes = 6_000;

        /// <summary>The lowest rate that congestion control chooses, in bytes per second.</summary>
        internal const int MinSendRate = 4_000;

        /// <summary>The highest rate that congestion control chooses, in bytes per second.</summary>
        internal const int MaxSendRate = 16_000_000;
    }
}
