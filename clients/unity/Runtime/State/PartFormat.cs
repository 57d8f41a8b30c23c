#nullable enable
using System;
using System.Collections.Generic;
using Roomcast.Evolution;

namespace Roomcast.State
{
    /// <summary>
    /// One part of one of the server's kinds, as a chunk encodes it. If the server has another version of the schema,
    /// each slot's values are converted before they are stored, so all later code sees only the client's own layout.
    /// </summary>
    internal sealed class PartFormat
    {
        // Where each of the client's components comes from. It is null if the client does not translate.
        private readonly Source[]? _sources;

        public PartFormat(EntityPart part)
        {
            Index = part.Index;
            Bits = Array.ConvertAll(part.Components, part.Kind.ComponentBits);
            Part = part;
        }

        /// <summary>Creates the conversion from a server's kind to the client's kind of the same name, if there is one.</summary>
        public PartFormat(Audience audience, KindShape theirs, KindShape? own, KindLayout? layout)
        {
            var bits = new List<int>();
            var starts = new int[theirs.Fields.Count];
            for (int i = 0; i < starts.Length; i++)
            {
                starts[i] = bits.Count;
                if (theirs.Fields[i].Audience == audience)
                {
                    bits.AddRange(Array.ConvertAll(theirs.Fields[i].Shape.Widths, width => (int)width));
                }
            }
            var sources = new List<Source>();
            foreach (FieldShape field in own?.Fields ?? new NamedList<FieldShape>())
            {
                int index = theirs.Fields.IndexOf(field.Name);
                for (int i = 0; i < field.Initial.Count && audience == (index < 0 ? Audience.Everyone : field.Audience); i++)
                {
                    sources.Add(index < 0
                        ? new Source { Component = -1, Default = field.Initial[i] }
                        : new Source { Component = starts[index] + i, From = theirs.Fields[index].Shape.Enum, To = field.Shape.Enum });
                }
            }
            Index = (int)audience;
            Bits = bits.ToArray();
            Part = sources.Count > 0 ? layout!.Parts[Index] : null;
            _sources = sources.ToArray();
        }

        public int Index { get; }

        /// <summary>The width of each of the server's components.</summary>
        public int[] Bits { get; }

        /// <summary>The client's part. If the client knows none of the fields, it is null, and the chunk is only decoded.</summary>
        public EntityPart? Part { get; }

        /// <summary>Returns the client's components for the server's. The result may be in <paramref name="buffer"/>.</summary>
        public Span<uint> Convert(Span<uint> values, Span<uint> buffer)
        {
            if (_sources == null)
            {
                return values;
            }
            for (int i = 0; i < _sources.Length; i++)
            {
                Source source = _sources[i];
                buffer[i] = source.Component < 0 ? source.Default : values[source.Component];
                if (source.From != null)
                {
                    // An unknown value keeps its number, which the client's enum does not define.
                    int number = unchecked(source.From.Min + (int)buffer[i]);
                    buffer[i] = unchecked((uint)((source.From.Resolve(number, source.To) ?? number) - source.To.Min));
                }
            }
            return buffer.Slice(0, _sources.Length);
        }

        private struct Source
        {
            /// <summary>The index among the server's components, or -1 if the server lacks the field.</summary>
            public int Component;
            public uint Default;
            public EnumShape? From;
            public EnumShape To;
        }
    }
}
