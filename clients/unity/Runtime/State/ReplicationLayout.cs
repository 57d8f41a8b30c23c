#nullable enable
using System;
using System.Collections.Generic;
using System.Linq;
using Roomcast.Collections;
using Roomcast.Evolution;

namespace Roomcast.State
{
    /// <summary>
    /// The parts of every kind that the server sends. One extra kind follows the kinds of the server's schema, and is
    /// used to replicate effects.
    /// </summary>
    internal sealed class ReplicationLayout
    {
        // Both are in the order of the server's kinds.
        private readonly List<PartFormat> _formats = new();
        private readonly List<CollectionLayout[]> _collections = new();

        public ReplicationLayout(Schema schema) : this(schema, CreateEffectKind(schema), null)
        {
        }

        private ReplicationLayout(Schema schema, Kind effect, Translation? translation)
        {
            Schema = schema;
            Effect = effect;
            EffectPool = effect.Field<int>("pool");
            EffectStart = effect.Field<Tick>("start");
            MaxComponents = schema.Kinds.Append(effect).Max(kind => kind.ComponentCount);
            IsTranslated = translation != null;
            for (int i = 0; i < (translation?.Server.Kinds.Count ?? schema.Kinds.Count); i++)
            {
                if (translation == null)
                {
                    Add(schema.Kinds[i]);
                }
                else
                {
                    Add(translation.Server.Kinds[i], translation.Client);
                }
            }
            Add(effect);
            HasCollections = _collections.Exists(collections => collections.Length > 0);
        }

        public Schema Schema { get; }

        public Kind Effect { get; }

        public Field<int> EffectPool { get; }

        public Field<Tick> EffectStart { get; }

        /// <summary>The most components that one of the client's kinds has.</summary>
        public int MaxComponents { get; }

        public bool HasCollections { get; }

        public bool IsTranslated { get; }

        /// <summary>Returns the layout of a server that has another version of the schema.</summary>
        public ReplicationLayout Translate(Translation translation) => new(Schema, Effect, translation);

        public PartFormat? Find(uint kind, uint part) =>
            kind < _collections.Count && part < EntityPart.Count && _formats[(int)(kind * EntityPart.Count + part)] is { Bits: { Length: > 0 } } found
                ? found
                : null;

        /// <summary>Returns the client's collection for the server's indices, or null if the client has none.</summary>
        public CollectionLayout? FindCollection(int kind, int field)
        {
            foreach (CollectionLayout collection in kind < _collections.Count ? _collections[kind] : Array.Empty<CollectionLayout>())
            {
                if (collection.ServerField == field)
                {
                    return collection;
                }
            }
            return null;
        }

        private static Kind CreateEffectKind(Schema schema) => new(schema.Kinds.Count, "effect", Audience.Everyone, everywhere: false,
            schema.Kinds[0].Fields[0],
            new FieldDef("pool", FieldType.Ranged(0, Limits.EffectPools - 1, number => (int)number)),
            new FieldDef("start", FieldType.Ranged(0, uint.MaxValue, number => new Tick((uint)number))));

        private void Add(Kind kind)
        {
            var layout = new KindLayout(kind);
            _formats.AddRange(layout.Parts.Select(part => new PartFormat(part)));
            _collections.Add(layout.Collections);
        }

        private void Add(KindShape theirs, Description client)
        {
            KindShape? own = client.Kinds.Find(theirs.Name);
            KindLayout? layout = own == null ? null : new KindLayout(Schema.Kinds[client.Kinds.IndexOf(own.Name)], own, theirs);
            _formats.AddRange(Enumerable.Range(0, EntityPart.Count).Select(part => new PartFormat((Audience)part, theirs, own, layout)));
            _collections.Add(layout?.Collections ?? Array.Empty<CollectionLayout>());
        }
    }
}
