#nullable enable
using System;
using System.Collections.Generic;
using System.Linq;

namespace Roomcast.Evolution
{
    /// <summary>
    /// Reads a description from an untrusted peer. It checks every index, size and depth, so that no later step can
    /// throw or overflow the stack.
    /// </summary>
    internal sealed class DescriptionReader
    {
        private const int Any = Limits.DescriptionBytes;
        private const int Directions = 3;
        private const int Channels = 4;
        private const int Audiences = 3;

        private static readonly byte[] CollectionWidths = { 0 };

        private readonly Description _description = new();
        private BitReader _reader;

        private DescriptionReader(byte[] bytes) => _reader = new BitReader(bytes, 0, bytes.Length);

        /// <summary>Returns null if the bytes are malformed.</summary>
        public static Description? Read(byte[] bytes)
        {
            try
            {
                return bytes.Length <= Limits.DescriptionBytes ? new DescriptionReader(bytes).ReadDescription() : null;
            }
            catch (FormatException)
            {
                return null;
            }
        }

        private Description ReadDescription()
        {
            for (int left = ReadCount(Any); left > 0; left--)
            {
                _description.Enums.Add(ReadEnum());
            }
            for (int left = ReadCount(Any); left > 0; left--)
            {
                _description.Records.Add(ReadRecord());
            }
            _description.Structs = ReadDistinct(Limits.SchemaDeclarations, () => new Declaration { Record = ReadRecordIndex() });
            _description.Messages = ReadDistinct(Limits.SchemaDeclarations, () => new Declaration
            {
                Direction = ReadCount(Directions - 1),
                Channel = ReadCount(Channels - 1),
                Record = ReadRecordIndex(),
            });
            _description.Calls = ReadDistinct(Limits.SchemaDeclarations, () => new Declaration
            {
                Direction = ReadCount(Directions - 1),
                Record = ReadRecordIndex(),
                Result = ReadRecordIndex(),
            });
            _description.Kinds = ReadDistinct(Limits.Kinds, ReadKind);
            Require(_description.Kinds.Count > 0 && _reader.BitsLeft == 0);
            return _description;
        }

        private void Require(bool isValid)
        {
            if (!isValid || _reader.Failed)
            {
                throw new FormatException();
            }
        }

        private int ReadCount(int max)
        {
            uint count = _reader.Varint();
            Require(count <= max);
            return (int)count;
        }

        private T ReadIndex<T>(List<T> items) => items[ReadCount(items.Count - 1)];

        private Shape ReadRecordIndex() => ReadIndex(_description.Records);

        /// <summary>Reads a list in which each item is a name, followed by what <paramref name="read"/> reads.</summary>
        private NamedList<T> ReadNamed<T>(int max, Func<T> read) where T : Named
        {
            var items = new NamedList<T>();
            for (int left = ReadCount(max); left > 0; left--)
            {
                string name = _reader.Text(Any);
                T item = read();
                Require(!_reader.Failed);
                item.Name = name;
                items.Add(item);
            }
            return items;
        }

        // Two versions are matched by name, so a second item with the same name would never be compared.
        private NamedList<T> ReadDistinct<T>(int max, Func<T> read) where T : Named
        {
            NamedList<T> items = ReadNamed(max, read);
            Require(items.HasDistinctNames);
            return items;
        }

        private EnumShape ReadEnum()
        {
            NamedList<EnumValue> values = ReadNamed(
                Limits.SchemaValues, () => new EnumValue { Number = (int)_reader.Whole(32), Fallback = (int)_reader.Whole(32) });
            Require(values.Count > 0 && Enumerable.Range(1, values.Count - 1).All(i => values[i - 1].Number < values[i].Number));
            return new EnumShape(values);
        }

        private Shape ReadRecord()
        {
            NamedList<Member> members = ReadDistinct(
                Limits.SchemaValues, () => new Member { Shape = ReadShape(nesting: 0), Default = _reader.Bytes(Any) });
            int values = 0;
            int depth = 0;
            foreach (Member member in members)
            {
                Require(member.Shape.Type != ShapeType.Map);
                values += member.Shape.Values;
                depth = Math.Max(depth, member.Shape.Depth);
            }
            Require(values <= Limits.SchemaValues && depth <= Limits.ShapeDepth);
            return new Shape { Type = ShapeType.Record, Members = members, Values = Math.Max(values, 1), Depth = depth + 1 };
        }

        /// <summary>Reads a shape that is inside a number of other shapes.</summary>
        private Shape ReadShape(int nesting)
        {
            var shape = new Shape { Type = (ShapeType)_reader.Bits(8) };
            Require(nesting <= Limits.ShapeDepth && shape.Type <= (nesting == 0 ? ShapeType.Map : ShapeType.List));
            switch (shape.Type)
            {
                case ShapeType.Fixed:
                    shape.Label = _reader.Text(Any);
                    shape.Widths = _reader.Bytes(Kind.MaxComponents);
                    Require(shape.Widths.Length > 0 && shape.Widths.All(width => width <= 32));
                    break;
                case ShapeType.Bytes:
                    shape.Label = _reader.Text(Any);
                    break;
                case ShapeType.Enum:
                    shape.Enum = ReadIndex(_description.Enums);
                    shape.Widths = new[] { (byte)Scale.BitLength((ulong)((long)shape.Enum.Max - shape.Enum.Min)) };
                    break;
                case ShapeType.Record:
                    return ReadRecordIndex();
                case ShapeType.Optional or ShapeType.List or ShapeType.Map:
                    shape.Key = shape.Type == ShapeType.Map ? ReadShape(nesting + 1) : null!;
                    shape.Item = ReadShape(nesting + 1);
                    shape.Values = shape.Item.Values;
                    shape.Depth = shape.Item.Depth + 1;
                    if (shape.Type != ShapeType.Optional)
                    {
                        shape.MaxItems = _reader.Bits(32);
                        shape.Widths = CollectionWidths;
                    }
                    break;
            }
            return shape;
        }

        private KindShape ReadKind()
        {
            NamedList<FieldShape> fields = ReadDistinct(Kind.MaxComponents, ReadField);
            Require(fields.Count > 0 && fields[0].Audience == Audience.Everyone && fields[0].Initial.Count >= 3);
            Require(fields.Sum(field => field.Initial.Count) <= Kind.MaxComponents);
            return new KindShape { Fields = fields };
        }

        private FieldShape ReadField()
        {
            var field = new FieldShape { Audience = (Audience)ReadCount(Audiences - 1), Shape = ReadShape(nesting: 0) };
            for (int left = ReadCount(Kind.MaxComponents); left > 0; left--)
            {
                field.Initial.Add(_reader.Varint());
            }
            Require(field.Shape.Widths.Length > 0 && field.Initial.Count == field.Shape.Widths.Length);
            return field;
        }
    }
}
