#nullable enable
using System;

namespace Roomcast.Reliability
{
    /// <summary>What a link hands upwards. The bytes are borrowed for the call.</summary>
    internal interface ILinkSink
    {
        /// <summary>While this is false, what is reliable goes unacked, and the peer sends it again later.</summary>
        bool HasRoomOn(Channel channel);

        void OnMessage(Channel channel, ReadOnlySpan<byte> message);

        /// <summary>Takes a frame of the layers above. False leaves its packet unacked.</summary>
        bool OnFrame(int type, ReadOnlySpan<byte> body);
    }

    /// <summary>Added to a reliable channel's first frame type, it gives a segment's.</summary>
    internal enum SegmentKind
    {
        Bundle,
        Fragment,
        LastFragment,
    }

    /// <summary>The frames of a payload, and the bundles of small messages in them.</summary>
    internal static class Frames
    {
        public const int Unreliable = 1, Newest = 2, Unordered = 3, Ordered = 6, FirstOfLayersAbove = 16;
        public const int ToTheEnd = 128;

        /// <summary>Writes a frame's type and length, if its body will fit behind them.</summary>
        public static bool TryBegin(ref ByteWriter writer, int type, int bodyBytes)
        {
            if (1 + ByteWriter.VarintBytes((uint)bodyBytes) + bodyBytes > writer.Left)
            {
                return false;
            }
            writer.Byte(type);
            writer.Varint((uint)bodyBytes);
            return true;
        }

        public static bool IsBundle(ReadOnlySpan<byte> bytes)
        {
            var reader = new ByteReader(bytes);
            while (reader.Left > 0)
            {
                reader.Bytes(reader.Varint());
            }
            return !reader.Failed && bytes.Length <= Limits.BlockBytes;
        }

        /// <summary>Delivers the messages of what has passed <see cref="IsBundle"/>.</summary>
        public static void Deliver(ReadOnlySpan<byte> bundle, Channel channel, ILinkSink sink)
        {
            var reader = new ByteReader(bundle);
            while (reader.Left > 0)
            {
                sink.OnMessage(channel, reader.Bytes(reader.Varint()));
            }
        }
    }
}
