#nullable enable
// A schema as data. A server sends its description to a client that has another version of the schema, and that client
// translates between the two. `docs/protocol/schemas.md` gives the format and the rules.

using System;
using System.Collections.Generic;

namespace Roomcast.Evolution
{
    /// <summary>The names and the encodings of everything that a schema declares. It does not change after it is read.</summary>
    internal sealed class Description
    {
        public List<EnumShape> Enums { get; } = new();

        /// <summary>The sequences of fields in messages. Each comes after the records that it contains.</summary>
        public List<Shape> Records { get; } = new();

        public NamedList<Declaration> Structs { get; set; } = null!;

        /// <summary>The first has the id 1.</summary>
        public NamedList<Declaration> Messages { get; set; } = null!;

        /// <summary>The first has the id 1.</summary>
        public NamedList<Declaration> Calls { get; set; } = null!;

        public NamedList<KindShape> Kinds { get; set; } = null!;
    }

    /// <summary>Something that two versions of a schema match by its name.</summary>
    internal abstract class Named
    {
        public string Name { get; set; } = "";
    }

    internal sealed class NamedList<T> : List<T> where T : Named
    {
        private readonly Dictionary<string, int> _indices = new(StringComparer.Ordinal);

        public bool HasDistinctNames => _indices.Count == Count;

        public new void Add(T item)
        {
            _indices[item.Name] = Count;
            base.Add(item);
        }

        /// <summary>Returns the index of the item with this name, or -1.</summary>
        public int IndexOf(string name) => _indices.TryGetValue(name, out int index) ? index : -1;

        public T? Find(string name) => _indices.TryGetValue(name, out int index) ? this[index] : null;
    }

    /// <summary>The first byte of an encoded shape.</summary>
    internal enum ShapeType
    {
        Fixed,
        Bytes,
        Player,
        Entity,
        Enum,
        Record,
        Optional,
        List,
        Map,
    }

    /// <summary>The encoding of a value. Its type decides which of the other properties it has.</summary>
    internal sealed class Shape
    {
        public ShapeType Type { get; set; }

        /// <summary>A fixed type or a string in words, with its range. Two types are the same if their labels are.</summary>
        public string Label { get; set; } = "";

        /// <summary>The width of each component in bits, if a replicated field can have this shape.</summary>
        public byte[] Widths { get; set; } = Array.Empty<byte>();

        public EnumShape Enum { get; set; } = null!;

        /// <summary>The fields of a record.</summary>
        public NamedList<Member> Members { get; set; } = null!;

        public Shape Key { get; set; } = null!;

        /// <summary>An optional value, the item of a list, or the value of a map.</summary>
        public Shape Item { get; set; } = null!;

        public uint MaxItems { get; set; }

        /// <summary>The number of values in the shape, with its records written out.</summary>
        public int Values { get; set; } = 1;

        public int Depth { get; set; }
    }

    internal sealed class EnumValue : Named
    {
        public int Number { get; set; }

        /// <summary>The number that stands for this one in a schema that lacks it. If there is none, it is the value's own.</summary>
        public int Fallback { get; set; }
    }

    internal sealed class EnumShape
    {
        private readonly int[] _numbers;

        /// <summary>There must be at least one value, and they must be sorted by number.</summary>
        public EnumShape(NamedList<EnumValue> values)
        {
            Values = values;
            _numbers = values.ConvertAll(value => value.Number).ToArray();
        }

        public NamedList<EnumValue> Values { get; }

        public int Min => _numbers[0];

        public int Max => _numbers[_numbers.Length - 1];

        public bool Has(int number) => Array.BinarySearch(_numbers, number) >= 0;

        /// <summary>Returns the same number if the other enum has it, and otherwise its first fallback that the other has.</summary>
        public int? Resolve(int number, EnumShape other)
        {
            // The fallbacks may form a cycle.
            for (int step = 0; step < _numbers.Length; step++)
            {
                if (other.Has(number))
                {
                    return number;
                }
                int index = Array.BinarySearch(_numbers, number);
                if (index < 0 || Values[index].Fallback == number)
                {
                    break;
                }
                number = Values[index].Fallback;
            }
            return null;
        }
    }

    /// <summary>A field of a record.</summary>
    internal sealed class Member : Named
    {
        public Shape Shape { get; set; } = null!;

        /// <summary>The encoded value that the field has when a peer lacks it. A record and an id have none.</summary>
        public byte[] Default { get; set; } = null!;
    }

    /// <summary>A struct, a message or a call.</summary>
    internal sealed class Declaration : Named
    {
        public int Direction { get; set; }

        public int Channel { get; set; }

        /// <summary>The fields, which for a call are its arguments.</summary>
        public Shape Record { get; set; } = null!;

        public Shape Result { get; set; } = null!;
    }

    internal sealed class KindShape : Named
    {
        /// <summary>The replicated fields. The position is first.</summary>
        public NamedList<FieldShape> Fields { get; set; } = null!;
    }

    /// <summary>A replicated field.</summary>
    internal sealed class FieldShape : Named
    {
        public Audience Audience { get; set; }

        public Shape Shape { get; set; } = null!;

        /// <summary>The components that the field has when the server lacks it.</summary>
        public List<uint> Initial { get; } = new();
    }
}
