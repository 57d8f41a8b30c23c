#nullable enable
using System;

namespace Roomcast.Evolution
{
    /// <summary>
    /// Rewrites an encoded value from one version of a schema to another, when one is a growth of the other. It walks
    /// both shapes together, and copies bits without interpreting them. The decoder of the result checks every range.
    /// </summary>
    internal sealed class Transcoder
    {
        private readonly BitWriter _writer;
        private int _steps;
        private bool _isUnknown;

        private Transcoder(int capacityBytes) => _writer = new BitWriter(capacityBytes);

        /// <summary>
        /// Returns <see cref="Refusal.Unknown"/> if the value holds an enum value that has no form in the other schema, and
        /// <see cref="Refusal.Malformed"/> if the bytes are not a value, or the result is larger than any message.
        /// </summary>
        public static Refusal Transcode(Shape from, Shape to, ArraySegment<byte> bytes, out ArraySegment<byte> result)
        {
            var transcoder = new Transcoder(bytes.Count + 16);
            var reader = new BitReader(bytes.Array, bytes.Offset, bytes.Count);
            transcoder.Copy(from, to, ref reader);
            transcoder._writer.Align();
            bool isValid = !reader.Failed && reader.BitsLeft < 8;
            result = new ArraySegment<byte>(transcoder._writer.Buffer, 0, isValid ? transcoder._writer.Length : 0);
            return isValid ? Refusal.None : transcoder._isUnknown ? Refusal.Unknown : Refusal.Malformed;
        }

        /// <summary>Returns bytes that are not a value of a shape: none, unless such a value has no bits.</summary>
        public static byte[] MalformedValue(Shape shape) =>
            new byte[Transcode(shape, shape, Array.Empty<byte>(), out _) == Refusal.None ? 1 : 0];

        /// <summary>Copies one value, or skips it if <paramref name="to"/> is null. Every error fails the reader.</summary>
        private void Copy(Shape from, Shape? to, ref BitReader reader)
        {
            if (reader.Failed || ++_steps > Limits.TranscodingSteps || _writer.Length > Limits.LinkMessageBytes)
            {
                reader.Fail();
                return;
            }
            BitWriter? writer = to == null ? null : _writer;
            switch (from.Type)
            {
                case ShapeType.Fixed:
                    foreach (byte width in from.Widths)
                    {
                        uint bits = reader.Bits(width);
                        writer?.Bits(bits, width);
                    }
                    break;
                case ShapeType.Bytes:
                    ArraySegment<byte> bytes = reader.Borrow(int.MaxValue);
                    writer?.Bytes(bytes, int.MaxValue);
                    break;
                case ShapeType.Player:
                    PlayerId player = reader.Player();
                    writer?.Player(player);
                    break;
                case ShapeType.Entity:
                    NetworkEntityId entity = reader.Entity();
                    writer?.Entity(entity);
                    break;
                case ShapeType.Enum:
                    CopyEnum(from.Enum, to?.Enum, isOptional: false, ref reader);
                    break;
                case ShapeType.Record:
                    CopyRecord(from.Members, to?.Members, ref reader);
                    break;
                case ShapeType.Optional when !reader.Bool():
                    writer?.Bool(false);
                    break;
                case ShapeType.Optional when from.Item.Type == ShapeType.Enum:
                    CopyEnum(from.Item.Enum, to?.Item.Enum, isOptional: true, ref reader);
                    break;
                case ShapeType.Optional:
                    writer?.Bool(true);
                    Copy(from.Item, to?.Item, ref reader);
                    break;
                case ShapeType.List:
                    CopyList(from, to, ref reader);
                    break;
                default:
                    reader.Fail();
                    break;
            }
        }

        private void CopyEnum(EnumShape from, EnumShape? to, bool isOptional, ref BitReader reader)
        {
            int number = (int)reader.Ranged(from.Min, from.Max);
            if (to == null)
            {
                return;
            }
            if (reader.Failed || !from.Has(number))
            {
                reader.Fail();
                return;
            }
            int? resolved = from.Resolve(number, to);
            if (isOptional)
            {
                _writer.Bool(resolved != null);
            }
            if (resolved != null)
            {
                _writer.Ranged(resolved.Value, to.Min, to.Max);
            }
            else if (!isOptional)
            {
                _isUnknown = true;
                reader.Fail();
            }
        }

        // The fields of the shorter record are in the longer one too, in the same order.
        private void CopyRecord(NamedList<Member> from, NamedList<Member>? to, ref BitReader reader)
        {
            int next = 0;
            if (to == null || from.Count > to.Count)
            {
                foreach (Member member in from)
                {
                    Copy(member.Shape, next < to?.Count && to![next].Name == member.Name ? to[next++].Shape : null, ref reader);
                }
                return;
            }
            foreach (Member member in to)
            {
                if (next < from.Count && from[next].Name == member.Name)
                {
                    Copy(from[next++].Shape, member.Shape, ref reader);
                }
                else if (!reader.Failed && !WriteDefault(member))
                {
                    reader.Fail();
                }
            }
        }

        // An item that has no bits is followed by one bit, in the source and in the result.
        private void CopyList(Shape from, Shape? to, ref BitReader reader)
        {
            uint count = reader.Varint();
            if (count > from.MaxItems)
            {
                reader.Fail();
            }
            if (to != null)
            {
                _writer.Varint(count);
            }
            for (; count > 0 && !reader.Failed; count--)
            {
                long unread = reader.BitsLeft;
                long written = _writer.Position;
                Copy(from.Item, to?.Item, ref reader);
                if (reader.BitsLeft == unread)
                {
                    reader.Bool();
                }
                if (to != null && _writer.Position == written)
                {
                    _writer.Bool(false);
                }
            }
        }

        private bool WriteDefault(Member member)
        {
            if (member.Shape.Type == ShapeType.Record)
            {
                return ++_steps <= Limits.TranscodingSteps && member.Shape.Members.TrueForAll(WriteDefault);
            }
            var reader = new BitReader(member.Default, 0, member.Default.Length);
            Copy(member.Shape, member.Shape, ref reader);
            return !reader.Failed;
        }
    }
}
