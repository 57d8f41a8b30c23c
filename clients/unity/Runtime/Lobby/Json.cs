#nullable enable
// .NET Standard 2.1 has no JSON, and Unity's own needs the engine.

using System;
using System.Collections.Generic;
using System.Globalization;
using System.Linq;
using System.Text;

namespace Roomcast.Lobby
{
    /// <summary>A JSON number. It keeps its digits, because a double cannot hold every 64-bit integer.</summary>
    internal sealed class JsonNumber
    {
        private readonly string _digits;

        public JsonNumber(string digits) => _digits = digits;

        public JsonNumber(decimal value) : this(value.ToString(CultureInfo.InvariantCulture)) { }

        public decimal ToDecimal() => decimal.Parse(_digits, NumberStyles.Float, CultureInfo.InvariantCulture);

        public float ToSingle() => float.Parse(_digits, NumberStyles.Float, CultureInfo.InvariantCulture);

        public override string ToString() => _digits;
    }

    /// <summary>
    /// A JSON object. Each value is null, a bool, a string, a <see cref="JsonNumber"/>, a list of values or another object.
    /// </summary>
    internal sealed class JsonObject : Dictionary<string, object?>
    {
        public T? Find<T>(string name) where T : class => TryGetValue(name, out object? value) ? value as T : null;

        /// <exception cref="FormatException">The member is missing, or has another type.</exception>
        public T Get<T>(string name) =>
            TryGetValue(name, out object? value) && value is T typed ? typed : throw new FormatException($"it has no valid \"{name}\"");

        /// <summary>Returns the JSON, without the members that are null. It cannot write a list.</summary>
        public override string ToString() =>
            "{" + string.Join(",", this.Where(member => member.Value != null).Select(member => $"{Write(member.Key)}:{Write(member.Value!)}")) + "}";

        /// <summary>Returns a plain value as it appears in a query string.</summary>
        public static string ToText(object value) => value is bool flag ? (flag ? "true" : "false") : value.ToString();

        private static string Write(object value) => value is string text ? $"\"{string.Concat(text.Select(Escape))}\"" : ToText(value);

        private static string Escape(char c) =>
            c is < ' ' or '"' or '\\' ? "\\u" + ((int)c).ToString("x4", CultureInfo.InvariantCulture) : c.ToString();
    }

    /// <summary>A recursive-descent parser of JSON. Text that it cannot read throws a <see cref="FormatException"/>.</summary>
    internal sealed class JsonReader
    {
        private readonly string _text;
        private int _at;

        private JsonReader(string text) => _text = text;

        public static JsonObject ParseObject(string text)
        {
            var reader = new JsonReader(text.TrimEnd());
            return reader.Value(depth: 0) is JsonObject result && reader._at == reader._text.Length ? result : throw Malformed();
        }

        private static FormatException Malformed() => new("it is not a JSON object");

        private object? Value(int depth)
        {
            if (depth > Limits.JsonDepth)
            {
                throw Malformed();
            }
            if (Take("{"))
            {
                var members = new JsonObject();
                for (bool isFirst = true; HasItem("}", isFirst); isFirst = false)
                {
                    Expect("\"");
                    string name = RestOfString();
                    Expect(":");
                    members[name] = Value(depth + 1);
                }
                return members;
            }
            if (Take("["))
            {
                var items = new List<object?>();
                while (HasItem("]", items.Count == 0))
                {
                    items.Add(Value(depth + 1));
                }
                return items;
            }
            return Take("\"") ? RestOfString() : Take("true") ? true : Take("false") ? false : Take("null") ? null : (object)Number();
        }

        private bool HasItem(string end, bool isFirst)
        {
            if (Take(end))
            {
                return false;
            }
            Expect(isFirst ? "" : ",");
            return true;
        }

        private JsonNumber Number()
        {
            int start = _at;
            while (_at < _text.Length && _text[_at] is (>= '0' and <= '9') or '-' or '+' or '.' or 'e' or 'E')
            {
                _at++;
            }
            return _at > start ? new JsonNumber(_text[start.._at]) : throw Malformed();
        }

        private string RestOfString()
        {
            var text = new StringBuilder();
            for (char next = Next(); next != '"'; next = Next())
            {
                text.Append(next != '\\' ? next : Next() switch
                {
                    'b' => '\b',
                    'f' => '\f',
                    'n' => '\n',
                    'r' => '\r',
                    't' => '\t',
                    'u' => (char)ushort.Parse($"{Next()}{Next()}{Next()}{Next()}", NumberStyles.AllowHexSpecifier, CultureInfo.InvariantCulture),
                    char other => other,
                });
            }
            return text.ToString();
        }

        private char Next() => _at < _text.Length ? _text[_at++] : throw Malformed();

        private void Expect(string token)
        {
            if (!Take(token))
            {
                throw Malformed();
            }
        }

        /// <summary>Skips white space, and then the token if it comes next.</summary>
        private bool Take(string token)
        {
            while (_at < _text.Length && _text[_at] is ' ' or '\t' or '\r' or '\n')
            {
                _at++;
            }
            bool isNext = string.CompareOrdinal(_text, _at, token, 0, token.Length) == 0;
            _at += isNext ? token.Length : 0;
            return isNext;
        }
    }
}
