#nullable enable
using System;
using System.Collections.Generic;
using System.Globalization;
using System.Linq;
using Roomcast.Lobby;

namespace Roomcast
{
    /// <summary>Chooses the public rooms that <see cref="LobbyClient.ListRoomsAsync"/> returns. Each method adds a condition.</summary>
    public sealed class RoomFilter
    {
        private readonly Dictionary<string, string> _parameters = new();

        /// <summary>Keeps the rooms of one type.</summary>
        public RoomFilter OfType<T>() where T : struct, IRoomOptions => With("type", default(T).Name);

        /// <summary>Keeps the rooms of this type that have the same values for the named options, or for all options if none is named.</summary>
        /// <param name="options">The type, and the values to look for.</param>
        /// <param name="names">The options to compare, as the schema spells them.</param>
        public RoomFilter WithOptions(IRoomOptions options, params string[] names)
        {
            JsonObject values = OptionMapper.ToJson(options)!;
            foreach (string name in names.Length > 0 ? names : values.Keys.ToArray())
            {
                object value = values.Find<object>(name) ?? throw new ArgumentException(
                    $"{options.Name} has no option {name}. Its options are: {string.Join(", ", values.Keys)}.", nameof(names));
                With($"options.{name}", JsonObject.ToText(value));
            }
            return With("type", options.Name);
        }

        /// <summary>Keeps the rooms whose game has set this value in its metadata.</summary>
        public RoomFilter WithMetadata(string key, string value) => With($"metadata.{key}", value);

        /// <summary>Keeps the rooms that are not full and not locked.</summary>
        public RoomFilter Joinable() => With("joinable", "true");

        /// <summary>Sets the most rooms on one page.</summary>
        public RoomFilter Limit(int rooms) => With("limit", rooms.ToString(CultureInfo.InvariantCulture));

        internal string ToQuery(string? after)
        {
            IEnumerable<KeyValuePair<string, string>> all = after == null ? _parameters : _parameters.Append(new("after", after));
            return string.Join("&", all.Select(each => $"{Uri.EscapeDataString(each.Key)}={Uri.EscapeDataString(each.Value)}"));
        }

        private RoomFilter With(string name, string value)
        {
            _parameters[name] = value;
            return this;
        }
    }

    /// <summary>One page of public rooms.</summary>
    public sealed class RoomPage
    {
        internal RoomPage(JsonObject answer)
        {
            Rooms = answer.Get<List<object?>>("rooms").ConvertAll(room => new RoomListing(room as JsonObject ?? new JsonObject()));
            Next = answer.Find<string>("next");
        }

        /// <summary>The rooms on this page.</summary>
        public IReadOnlyList<RoomListing> Rooms { get; }

        /// <summary>The cursor with which you ask for the next page. Null on the last page.</summary>
        public string? Next { get; }
    }

    /// <summary>A public room, as it was a moment ago. Other players can choose its texts, so show them as plain text.</summary>
    public sealed class RoomListing
    {
        private readonly JsonObject _options;

        internal RoomListing(JsonObject room)
        {
            Name = room.Get<string>("name");
            Type = room.Find<string>("type");
            Players = (int)room.Get<JsonNumber>("players").ToDecimal();
            MaxPlayers = room.Find<JsonNumber>("max_players") is JsonNumber max ? (int)Math.Min(max.ToDecimal(), int.MaxValue) : null;
            IsLocked = room.Get<bool>("locked");
            JsonObject metadata = room.Find<JsonObject>("metadata") ?? new JsonObject();
            Metadata = metadata.Keys.ToDictionary(key => key, metadata.Get<string>);
            _options = room.Find<JsonObject>("options") ?? new JsonObject();
        }

        /// <summary>The room's name.</summary>
        public string Name { get; }

        /// <summary>The name of the room's type, or null if it has none.</summary>
        public string? Type { get; }

        /// <summary>The number of players.</summary>
        public int Players { get; }

        /// <summary>The room's capacity, or null if it has none.</summary>
        public int? MaxPlayers { get; }

        /// <summary>True if the room admits no new players.</summary>
        public bool IsLocked { get; }

        /// <summary>What the room's game has published about it.</summary>
        public IReadOnlyDictionary<string, string> Metadata { get; }

        /// <summary>
        /// Returns the room's options. Returns null if its type is not <typeparamref name="T"/>, or if it has a value that this
        /// version of the schema does not know.
        /// </summary>
        public T? Options<T>() where T : struct, IRoomOptions => default(T).Name == Type ? OptionMapper.FromJson<T>(_options) : null;
    }
}
