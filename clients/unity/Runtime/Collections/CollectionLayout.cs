#nullable enable
using System;
using Roomcast.Evolution;

namespace Roomcast.Collections
{
    /// <summary>
    /// One of the client's lists or maps, on one server. Items are stored as the server sent them. If the server has
    /// another version of the schema, this class translates each item when the game reads it.
    /// </summary>
    internal sealed class CollectionLayout
    {
        private readonly Shape? _theirs;
        private readonly Shape? _own;

        /// <summary>The shapes are those of the field in the two schemas, if the client translates.</summary>
        public CollectionLayout(Kind kind, int field, int serverField, Shape? theirs, Shape? own)
        {
            Id = IdOf(kind, field);
            ServerField = serverField;
            Part = (int)kind.Fields[field].Audience;
            Type = (CollectionType)kind.Fields[field].Type;
            _theirs = theirs;
            _own = own;
        }

        public int Id { get; }

        public int ServerField { get; }

        public int Part { get; }

        public CollectionType Type { get; }

        public bool IsTranslated => _theirs != null;

        /// <summary>Returns a number that identifies a field in the client's schema.</summary>
        public static int IdOf(Kind kind, int field) => kind.Index * Kind.MaxComponents + field;

        /// <summary>Returns an item in the client's schema, or null if it holds an enum value that the client lacks.</summary>
        public RawItem? ToClient(RawItem item)
        {
            if (_theirs == null)
            {
                return item;
            }
            ArraySegment<byte> key = item.Key;
            return (!Type.IsMap || TranslateKey(_theirs.Key, _own!.Key, ref key))
                && Transcoder.Transcode(_theirs.Item, _own!.Item, item.Value, out ArraySegment<byte> value) == Refusal.None
                ? new RawItem(key, value)
                : null;
        }

        /// <summary>Replaces a key with the server's form of it. Returns false if it has none.</summary>
        public bool KeyToServer(ref ArraySegment<byte> key) => _theirs == null || TranslateKey(_own!.Key, _theirs.Key, ref key);

        // A key must translate back to itself, so an enum's fallback never makes two keys equal.
        private static bool TranslateKey(Shape from, Shape to, ref ArraySegment<byte> key)
        {
            ArraySegment<byte> original = key;
            return Transcoder.Transcode(from, to, original, out key) == Refusal.None
                && Transcoder.Transcode(to, from, key, out ArraySegment<byte> back) == Refusal.None
                && RawItem.Compare(back, original) == 0;
        }
    }
}
