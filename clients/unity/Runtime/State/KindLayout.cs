#nullable enable
using System;
using System.Collections.Generic;
using System.Linq;
using System.Numerics;
using Roomcast.Collections;
using Roomcast.Evolution;

namespace Roomcast.State
{
    /// <summary>The parts and the collections of one of the client's kinds, on one server.</summary>
    internal sealed class KindLayout
    {
        /// <summary>The shapes are those of the kind in the two schemas, if the client translates.</summary>
        public KindLayout(Kind kind, KindShape? own = null, KindShape? theirs = null)
        {
            FieldShape? serverRotation = theirs?.Fields.FirstOrDefault(TurnsChildren);
            var masks = new ulong[EntityPart.Count];
            var collections = new List<CollectionLayout>();
            for (int i = 0; i < kind.Fields.Count; i++)
            {
                FieldDef field = kind.Fields[i];
                int serverIndex = theirs?.Fields.IndexOf(field.Name) ?? i;

                // A field that the server lacks is in part 0, so that it has its default whenever the client has the entity.
                masks[serverIndex < 0 ? 0 : (int)field.Audience] |= kind.ComponentMask(i);
                bool isRotation = field.Audience == Audience.Everyone && field.Type is FieldType<Quaternion> or FieldType<Spin>;
                if (isRotation && (theirs == null || field.Name == serverRotation?.Name))
                {
                    RotationField ??= i;
                }
                if (field.Type is CollectionType && serverIndex >= 0)
                {
                    collections.Add(new CollectionLayout(kind, i, serverIndex, theirs?.Fields[serverIndex].Shape, own?.Fields[i].Shape));
                }
            }
            Kind = kind;
            HasUnknownRotation = serverRotation != null && RotationField == null;
            Parts = Enumerable.Range(0, EntityPart.Count).Select(part => new EntityPart(this, part, masks[part])).ToArray();
            Collections = collections.ToArray();
        }

        public Kind Kind { get; }

        public EntityPart[] Parts { get; }

        /// <summary>The lists and the maps that the server has too.</summary>
        public CollectionLayout[] Collections { get; }

        /// <summary>The index of the field that turns an entity's children: the server's first public rotation or spin.</summary>
        public int? RotationField { get; }

        /// <summary>True if the server turns the children by a field that the client's schema lacks.</summary>
        public bool HasUnknownRotation { get; }

        private static bool TurnsChildren(FieldShape field) => field.Audience == Audience.Everyone
            && (field.Shape.Label.StartsWith("rotation", StringComparison.Ordinal) || field.Shape.Label.StartsWith("spin", StringComparison.Ordinal));
    }

    /// <summary>
    /// The components of a kind that one audience receives. Each part is replicated in its own chunks.
    /// </summary>
    internal sealed class EntityPart
    {
        public const int Count = 3;

        public EntityPart(KindLayout layout, int index, ulong componentMask)
        {
            Layout = layout;
            Index = index;
            ComponentMask = componentMask;
            Components = Enumerable.Range(0, Kind.ComponentCount)
                .Where(component => (componentMask >> component & 1) != 0).ToArray();
        }

        public KindLayout Layout { get; }

        public Kind Kind => Layout.Kind;

        /// <summary>
        /// The index of the part. Part 0 holds the position, and an entity exists on a client only while the client has
        /// that part.
        /// </summary>
        public int Index { get; }

        public ulong ComponentMask { get; }

        /// <summary>For each component of the part, its index among the components of the kind.</summary>
        public int[] Components { get; }
    }
}
