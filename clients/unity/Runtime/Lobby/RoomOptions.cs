#nullable enable
using System;
using System.ComponentModel;
using System.Globalization;
using Roomcast.Lobby;

namespace Roomcast
{
    /// <summary>A room's type, with a value for each of its options. Each <c>room-type</c> of a schema generates such a struct.</summary>
    public interface IRoomOptions : IStruct
    {
        /// <summary>Passes each option to the mapper, and keeps what it returns.</summary>
        void Map(OptionMapper mapper);
    }

    /// <summary>Converts a room's options to JSON or from JSON. Only generated code uses this type.</summary>
    [EditorBrowsable(EditorBrowsableState.Never)]
    public sealed class OptionMapper
    {
        private readonly JsonObject _json;
        private readonly bool _isWriting;

        private OptionMapper(JsonObject json, bool isWriting)
        {
            _json = json;
            _isWriting = isWriting;
        }

        /// <summary>Converts a bool.</summary>
        public bool Flag(string name, bool value) => Exchange(name, value);

        /// <summary>Converts an integer of any width.</summary>
        public decimal Whole(string name, decimal value) => Exchange(name, new JsonNumber(value)).ToDecimal();

        /// <summary>Converts a float.</summary>
        public float Real(string name, float value) => float.IsFinite(value)
            ? Exchange(name, new JsonNumber(value.ToString("R", CultureInfo.InvariantCulture))).ToSingle()
            : throw new ArgumentException($"The option {name} is not a finite number.");

        /// <summary>Converts a string.</summary>
        public string Text(string name, string? value) => Exchange(name, value ?? "");

        /// <summary>Converts an enum, by the names of its values.</summary>
        public int Enumerated(string name, int value, params (string Name, int Number)[] values)
        {
            // A number that has no name is sent as text, and the server then says what is wrong with it.
            string text = Exchange(name, Array.Find(values, each => each.Number == value).Name ?? value.ToString(CultureInfo.InvariantCulture));
            int index = Array.FindIndex(values, each => each.Name == text);
            return index >= 0 ? values[index].Number : _isWriting ? value : throw new FormatException($"{name} has an unknown value");
        }

        internal static JsonObject? ToJson(IRoomOptions? options)
        {
            var json = new JsonObject();
            options?.Map(new OptionMapper(json, isWriting: true));
            return options == null ? null : json;
        }

        /// <summary>Returns null if a value does not fit this version of the schema.</summary>
        internal static T? FromJson<T>(JsonObject json) where T : struct, IRoomOptions
        {
            try
            {
                T options = default;
                options.Map(new OptionMapper(json, isWriting: false));
                return options;
            }
            catch (Exception error) when (error is FormatException or OverflowException)
            {
                return null;
            }
        }

        // An option that the server's version of the schema does not have keeps its value.
        private T Exchange<T>(string name, T value)
        {
            if (_isWriting)
            {
                _json[name] = value;
            }
            return _json.ContainsKey(name) ? _json.Get<T>(name) : value;
        }
    }
}
