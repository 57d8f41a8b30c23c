#nullable enable
using System;
using System.Collections.Generic;
using System.Linq;
using System.Text;

namespace Roomcast.Evolution
{
    /// <summary>
    /// Decides whether one schema is a growth of another, and names each change that prevents it. Everything is matched
    /// by name, so a rename is a removal. The wording is that of <c>generate --compatible-with</c>.
    /// </summary>
    internal sealed class SchemaComparison
    {
        // The pairs of records and of enums that have been compared, so that each change is reported once.
        private readonly HashSet<(object Older, object Newer)> _compared = new();
        private readonly StringBuilder _text;
        private int _changes;

        private SchemaComparison(string olderEnd, Description older, string newerEnd, Description newer)
        {
            _text = new StringBuilder($"from the {olderEnd}'s schema to the {newerEnd}'s, ");
            CompareDeclarations(older, newer);
        }

        /// <summary>
        /// Returns why neither schema is a growth of the other, or null if one is. If the versions are equal, either
        /// schema may be the older one.
        /// </summary>
        public static string? FindProblem(uint clientVersion, Description client, uint serverVersion, Description server)
        {
            SchemaComparison? forward = clientVersion <= serverVersion ? new("client", client, "server", server) : null;
            SchemaComparison? backward = serverVersion <= clientVersion ? new("server", server, "client", client) : null;
            SchemaComparison best = forward == null || backward?._changes < forward._changes ? backward! : forward;
            return best._changes == 0 ? null : Truncate(best._text.ToString());
        }

        /// <summary>
        /// Returns, for each of the client's records, the one that the server has in the same fields. That is null if those
        /// fields hold different records.
        /// </summary>
        public static Dictionary<Shape, Shape?> PairRecords(Description client, Description server)
        {
            var records = new Dictionary<Shape, Shape?>();
            foreach ((object own, object theirs) in new SchemaComparison("client", client, "server", server)._compared)
            {
                if (own is Shape record)
                {
                    records[record] = records.ContainsKey(record) ? null : (Shape)theirs;
                }
            }
            return records;
        }

        private static string Truncate(string text)
        {
            byte[] bytes = Encoding.UTF8.GetBytes(text);
            int length = Math.Min(bytes.Length, Limits.DetailBytes);
            while (length < bytes.Length && (bytes[length] & 0xc0) == 0x80)
            {
                length--;
            }
            return Encoding.UTF8.GetString(bytes, 0, length);
        }

        // A name from the server can be very long, and a detail never shows more than its start.
        private static string Shorten(string name) => name.Length > Limits.DetailBytes ? name.Substring(0, Limits.DetailBytes) : name;

        private static string Describe(Shape shape) => shape.Type switch
        {
            ShapeType.Player => "player",
            ShapeType.Entity => "entity",
            ShapeType.Enum => "enum",
            ShapeType.Record => "struct",
            ShapeType.Optional => $"optional {Describe(shape.Item)}",
            ShapeType.List => $"list max={shape.MaxItems}",
            ShapeType.Map => $"map max={shape.MaxItems}",
            _ => Shorten(shape.Label),
        };

        private static bool HasDefault(Shape shape) => shape.Type == ShapeType.Record
            ? shape.Members.TrueForAll(member => HasDefault(member.Shape))
            : shape.Type is not (ShapeType.Player or ShapeType.Entity);

        private void Report(string change)
        {
            if (_text.Length < Limits.DetailBytes)
            {
                _text.Append(_changes == 0 ? "" : "; ").Append(change);
            }
            _changes++;
        }

        private void Require(bool isSame, string what, string path)
        {
            if (!isSame)
            {
                Report($"the {what} of `{path}` changed");
            }
        }

        /// <summary>Pairs each older item with the newer item of the same name, and reports those that have none.</summary>
        private List<(string Path, T Older, T Newer)> Pair<T>(string what, string prefix, NamedList<T> older, NamedList<T> newer)
            where T : Named
        {
            var pairs = new List<(string, T, T)>();
            foreach (T item in older)
            {
                string path = prefix + Shorten(item.Name);
                if (newer.Find(item.Name) is T found)
                {
                    pairs.Add((path, item, found));
                }
                else
                {
                    Report($"the {what} `{path}` was removed or renamed");
                }
            }
            return pairs;
        }

        private void CompareDeclarations(Description older, Description newer)
        {
            foreach ((string path, Declaration was, Declaration now) in Pair("packet", "", older.Messages, newer.Messages))
            {
                Require(was.Direction == now.Direction, "direction", path);
                Require(was.Channel == now.Channel, "channel", path);
                CompareShapes(path, was.Record, now.Record);
            }
            foreach ((string path, Declaration was, Declaration now) in Pair("call", "", older.Calls, newer.Calls))
            {
                Require(was.Direction == now.Direction, "direction", path);
                CompareShapes(path, was.Record, now.Record);
                CompareShapes($"{path}.result", was.Result, now.Result);
            }
            Require(older.Kinds[0].Name == newer.Kinds[0].Name, "name", Shorten(older.Kinds[0].Name));
            foreach ((string path, KindShape was, KindShape now) in Pair("entity", "", older.Kinds, newer.Kinds))
            {
                CompareFields(path, was.Fields, now.Fields);
            }

            // A struct that nothing contains is found by its name, as a predicted state.
            var used = new HashSet<object>(_compared.Select(pair => pair.Older));
            foreach (Declaration was in older.Structs)
            {
                if (newer.Structs.Find(was.Name) is Declaration now)
                {
                    CompareShapes(was.Name, was.Record, now.Record);
                }
                else if (!used.Contains(was.Record))
                {
                    Report($"the struct `{Shorten(was.Name)}` was removed or renamed");
                }
            }
        }

        private void CompareFields(string kind, NamedList<FieldShape> older, NamedList<FieldShape> newer)
        {
            Require(older[0].Name == newer[0].Name, "position", kind);
            foreach ((string path, FieldShape was, FieldShape now) in Pair("field", $"{kind}.", older, newer))
            {
                Require(was.Audience == now.Audience, "audience", path);
                CompareShapes(path, was.Shape, now.Shape);
            }
        }

        private void CompareShapes(string path, Shape older, Shape newer)
        {
            bool isSame = older.Type == newer.Type && older.Label == newer.Label && older.MaxItems == newer.MaxItems
                && (older.Type != ShapeType.Fixed || Enumerable.SequenceEqual(older.Widths, newer.Widths));
            if (!isSame)
            {
                Report($"`{path}` changed from <{Describe(older)}> to <{Describe(newer)}>");
                return;
            }
            switch (older.Type)
            {
                case ShapeType.Enum when _compared.Add((older.Enum, newer.Enum)):
                    foreach ((string name, EnumValue was, EnumValue now) in Pair("enum value", $"{path}.", older.Enum.Values, newer.Enum.Values))
                    {
                        Require(was.Number == now.Number, "number", name);
                    }
                    break;
                case ShapeType.Record when _compared.Add((older, newer)):
                    CompareMembers(path, older.Members, newer.Members);
                    break;
                case ShapeType.Map:
                    CompareShapes($"{path}.key", older.Key, newer.Key);
                    CompareShapes(path, older.Item, newer.Item);
                    break;
                case ShapeType.Optional or ShapeType.List:
                    CompareShapes(path, older.Item, newer.Item);
                    break;
            }
        }

        private void CompareMembers(string path, NamedList<Member> older, NamedList<Member> newer)
        {
            var pairs = Pair("field", $"{path}.", older, newer);
            IEnumerable<string> kept = newer.Select(member => member.Name).Where(name => older.IndexOf(name) >= 0);
            Require(pairs.Count < older.Count || kept.SequenceEqual(older.Select(member => member.Name)), "order of the fields", path);
            foreach (Member added in newer.Where(member => older.IndexOf(member.Name) < 0 && !HasDefault(member.Shape)))
            {
                Report($"the new field `{path}.{Shorten(added.Name)}` holds an id, so it must be optional");
            }
            foreach ((string name, Member was, Member now) in pairs)
            {
                CompareShapes(name, was.Shape, now.Shape);
            }
        }
    }
}
