// The table of a game's entity kinds and their replicated fields, which the server and the client share. Generated code
// builds it once, and it does not change afterwards.

using System;
using System.Collections.Generic;
using System.Numerics;

namespace Roomcast
{
    /// <summary>The players who receive an entity or a field.</summary>
    public enum Audience : byte
    {
        /// <summary>Every player whose area of interest includes the entity's sector.</summary>
        Everyone,

        /// <summary>Every player on the entity's team whose area of interest includes the entity's sector.</summary>
        Team,

        /// <summary>The entity's owner, at any distance.</summary>
        Owner,
    }

    /// <summary>
    /// The definitions that a game's server and clients share. The first kind is the kind of the entities that
    /// represent players.
    /// </summary>
    public sealed class Schema
    {
        /// <summary>
        /// Creates a schema. The <see cref="Kind.Index"/> of each kind must equal its position in
        /// <paramref name="kinds"/>.
        /// </summary>
        public Schema(string name, ulong fingerprint, params Kind[] kinds)
            : this(name, fingerprint, version: 1, oldestVersion: 1, Array.Empty<byte>(), kinds)
        {
        }

        /// <summary>
        /// Creates a schema that also works with other versions of itself. Only generated code can supply the description.
        /// </summary>
        public Schema(string name, ulong fingerprint, uint version, uint oldestVersion, byte[] description, params Kind[] kinds)
        {
            if (kinds.Length == 0) throw new ArgumentException("a schema has at least the players' kind");
            for (int i = 0; i < kinds.Length; i++)
                if (kinds[i].Index != i) throw new ArgumentException($"the kind {kinds[i].Name} is out of its place");
            Name = name;
            Fingerprint = fingerprint;
            Version = version;
            OldestVersion = oldestVersion;
            Description = (byte[])description.Clone();
            DescriptionHash = description.Length == 0 ? 0 : Fnv1a(description);
            Kinds = (Kind[])kinds.Clone();
        }

        /// <summary>The game's name.</summary>
        public string Name { get; }

        /// <summary>A hash of the schema. The server compares it with its own when the client connects.</summary>
        public ulong Fingerprint { get; }

        /// <summary>The kinds, by <see cref="Kind.Index"/>.</summary>
        public IReadOnlyList<Kind> Kinds { get; }

        /// <summary>The schema's version.</summary>
        public uint Version { get; }

        /// <summary>The oldest version that the other end's schema may have.</summary>
        public uint OldestVersion { get; }

        /// <summary>The schema as data. If it is empty, the client works only with a server that has the same fingerprint.</summary>
        internal byte[] Description { get; }

        internal ulong DescriptionHash { get; }

        static ulong Fnv1a(byte[] bytes)
        {
            ulong hash = 0xcbf29ce484222325;
            foreach (byte next in bytes) hash = unchecked((hash ^ next) * 0x100000001b3);
            return hash;
        }
    }

    /// <summary>The definition of one replicated field. A <see cref="Kind"/> is built from these definitions.</summary>
    public readonly struct FieldDef
    {
        /// <summary>Creates the definition of a field. If it has a default, <paramref name="initial"/> holds its components.</summary>
        public FieldDef(string name, FieldType type, Audience audience = Audience.Everyone, bool isParent = false, uint[] initial = null)
        {
            Initial = initial;
            IsParent = isParent;
            Name = name;
            Type = type;
            Audience = audience;
        }

        /// <summary>The field's name in the schema.</summary>
        public string Name { get; }

        /// <summary>The field's type.</summary>
        public FieldType Type { get; }

        /// <summary>The players who receive the field.</summary>
        public Audience Audience { get; }

        /// <summary>True if the field holds the entity's parent, which carries it.</summary>
        public bool IsParent { get; }

        internal uint[] Initial { get; }
    }

    /// <summary>
    /// A kind (type) of entity. Each field is stored as one or more quantised integer components. An entity's
    /// components are those of its fields, in order. The first field is the position.
    /// </summary>
    public sealed class Kind
    {
        /// <summary>The maximum number of components in one kind.</summary>
        public const int MaxComponents = 64;

        readonly FieldDef[] fields;
        readonly int[] firstComponents;
        readonly (int Bits, uint Initial)[] layout;
        readonly ulong[] audienceComponents = new ulong[3];

        /// <summary>Creates the kind that has the given index in its schema.</summary>
        public Kind(int index, string name, Audience audience, bool everywhere, params FieldDef[] fields)
        {
            if (fields.Length == 0 || !(fields[0].Type is FieldType<Vector3> || fields[0].Type is FieldType<LinearMotion>))
                throw new ArgumentException("a kind's first field is its position: a vector or a motion");
            Index = index;
            Name = name;
            Audience = audience;
            Everywhere = everywhere;
            this.fields = (FieldDef[])fields.Clone();
            firstComponents = new int[fields.Length];
            var components = new List<(int, uint)>();
            for (int i = 0; i < fields.Length; i++)
            {
                firstComponents[i] = components.Count;
                foreach ((int bits, uint initial) in fields[i].Type.Components)
                    components.Add((bits, fields[i].Initial?[components.Count - firstComponents[i]] ?? initial));
                audienceComponents[(int)fields[i].Audience] |= ComponentMask(i);
                if (fields[i].IsParent) ParentField = Field<NetworkEntityId?>(fields[i].Name);
            }
            if (components.Count > MaxComponents)
                throw new ArgumentException($"the kind {name} has more than {MaxComponents} components");
            layout = components.ToArray();
        }

        /// <summary>The kind's index in the schema.</summary>
        public int Index { get; }

        /// <summary>The kind's name in the schema.</summary>
        public string Name { get; }

        /// <summary>The players who receive an entity of this kind when it is spawned.</summary>
        public Audience Audience { get; }

        /// <summary>True if entities of this kind are visible from every sector.</summary>
        public bool Everywhere { get; }

        /// <summary>The kind's fields, in order.</summary>
        public IReadOnlyList<FieldDef> Fields => fields;

        /// <summary>The number of components in one entity.</summary>
        public int ComponentCount => layout.Length;

        /// <summary>The field that holds the entity's parent, or null.</summary>
        internal Field<NetworkEntityId?> ParentField { get; }

        /// <summary>Returns the width of a component, in bits.</summary>
        public int ComponentBits(int component) => layout[component].Bits;

        /// <summary>Returns the value that a component has in a new entity.</summary>
        public uint InitialComponent(int component) => layout[component].Initial;

        /// <summary>Returns the index of the first component of the field at an index.</summary>
        public int FirstComponent(int field) => firstComponents[field];

        /// <summary>Returns a mask with a bit for each component of the field at an index.</summary>
        public ulong ComponentMask(int field) => ((1UL << fields[field].Type.Components.Length) - 1) << firstComponents[field];

        /// <summary>
        /// Returns a mask with a bit for each component of the fields that have exactly this audience.
        /// </summary>
        public ulong ComponentMask(Audience audience) => audienceComponents[(int)audience];

        /// <summary>
        /// Returns the position of the entity whose components start at <paramref name="offset"/>.
        /// </summary>
        public Vector3 Position(uint[] components, int offset, in Moment at) =>
            fields[0].Type is FieldType<Vector3> vector
                ? vector.Read(components, offset, at)
                : ((FieldType<LinearMotion>)fields[0].Type).Read(components, offset, at).Position;

        /// <summary>Returns the rotation that a rotation field or a spin field of an entity holds.</summary>
        internal Quaternion Rotation(int field, uint[] components, int offset, in Moment at) =>
            fields[field].Type is FieldType<Quaternion> rotation
                ? rotation.Read(components, offset + firstComponents[field], at)
                : ((FieldType<Spin>)fields[field].Type).Read(components, offset + firstComponents[field], at).Rotation;

        /// <summary>Returns the field with this name.</summary>
        /// <exception cref="ArgumentException">The kind has no such field, or the field has another type.</exception>
        public Field<T> Field<T>(string name)
        {
            for (int i = 0; i < fields.Length; i++)
                if (fields[i].Name == name && fields[i].Type is FieldType<T> type) return new Field<T>(this, i, type);
            throw new ArgumentException($"the kind {Name} has no field {name} of this type");
        }

        /// <summary>Returns the list with this name, whose items have the given encoding.</summary>
        /// <exception cref="ArgumentException">The kind has no such list.</exception>
        public ListField<T> ListField<T>(string name, Action<BitWriter, T> write, ItemReader<T> read) =>
            new ListField<T>(this, FindCollection(name, isMap: false), new ItemCodec<T>(write, read));

        /// <summary>Returns the map with this name, whose keys and values have the given encodings.</summary>
        /// <exception cref="ArgumentException">The kind has no such map.</exception>
        public MapField<TKey, TValue> MapField<TKey, TValue>(
            string name, Action<BitWriter, TKey> writeKey, ItemReader<TKey> readKey, Action<BitWriter, TValue> writeValue, ItemReader<TValue> readValue) =>
            new MapField<TKey, TValue>(
                this, FindCollection(name, isMap: true), new ItemCodec<TKey>(writeKey, readKey), new ItemCodec<TValue>(writeValue, readValue));

        /// <inheritdoc/>
        public override string ToString() => Name;

        int FindCollection(string name, bool isMap)
        {
            for (int i = 0; i < fields.Length; i++)
                if (fields[i].Name == name && fields[i].Type is CollectionType type && type.IsMap == isMap) return i;
            throw new ArgumentException($"the kind {Name} has no {(isMap ? "map" : "list")} {name}");
        }
    }

    /// <summary>A replicated field whose values have the type <typeparamref name="T"/>.</summary>
    public sealed class Field<T>
    {
        readonly FieldType<T> type;
        readonly int firstComponent;

        internal Field(Kind kind, int index, FieldType<T> type)
        {
            Kind = kind;
            Index = index;
            ComponentMask = kind.ComponentMask(index);
            firstComponent = kind.FirstComponent(index);
            this.type = type;
        }

        /// <summary>The kind that has this field.</summary>
        public Kind Kind { get; }

        /// <summary>The field's index among the fields of its kind.</summary>
        public int Index { get; }

        /// <summary>A mask with a bit for each component of the kind that belongs to this field.</summary>
        public ulong ComponentMask { get; }

        internal FieldCodec<T> Codec => type.Codec;

        /// <summary>
        /// Reads the field's value from the entity whose components start at <paramref name="offset"/>.
        /// </summary>
        public T Read(uint[] components, int offset, in Moment at) => type.Read(components, offset + firstComponent, at);
    }
}
