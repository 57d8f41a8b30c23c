#nullable enable
using System;
using System.Collections.Generic;

namespace Roomcast.Reliability
{
    /// <summary>Room for one bundle or fragment, and how its sending stands.</summary>
    internal sealed class Block
    {
        private readonly byte[] _bytes = new byte[Limits.BlockBytes];

        public SegmentKind Kind { get; private set; }

        public int Length { get; private set; }

        public bool IsDue { get; set; }

        /// <summary>The latest packet that carried it. Only that one's loss calls for a resend.</summary>
        public ulong SentIn { get; set; }

        public ReadOnlySpan<byte> Bytes => _bytes.AsSpan(0, Length);

        public Block Fill(SegmentKind kind, ReadOnlySpan<byte> bytes)
        {
            bytes.CopyTo(_bytes);
            (Kind, Length, IsDue) = (kind, bytes.Length, false);
            return this;
        }

        public bool TryBundle(ReadOnlySpan<byte> message)
        {
            var writer = new ByteWriter(_bytes.AsSpan(Length));
            if (Kind != SegmentKind.Bundle || ByteWriter.VarintBytes((uint)message.Length) + message.Length > writer.Left)
            {
                return false;
            }
            writer.Varint((uint)message.Length);
            writer.Bytes(message);
            Length += writer.Length;
            return true;
        }
    }

    /// <summary>One link's spare blocks. It keeps a window's worth, so a burst does not hold its memory for ever.</summary>
    internal sealed class BlockPool
    {
        private const int FirstBlocks = 32;

        private readonly Stack<Block> _idle = new(Limits.Window);

        public BlockPool()
        {
            while (_idle.Count < FirstBlocks)
            {
                _idle.Push(new Block());
            }
        }

        public Block Get(SegmentKind kind, ReadOnlySpan<byte> bytes) =>
            (_idle.Count > 0 ? _idle.Pop() : new Block()).Fill(kind, bytes);

        public Block GetBundle(ReadOnlySpan<byte> firstMessage)
        {
            Block block = Get(SegmentKind.Bundle, default);
            block.TryBundle(firstMessage);
            return block;
        }

        public void Release(Block block)
        {
            if (_idle.Count < Limits.Window)
            {
                _idle.Push(block);
            }
        }
    }
}
