using System;
using System.Collections.Generic;
using System.IO;
using System.Linq;
using System.Xml.Linq;
using static Roomcast.Tests.Check;

namespace Roomcast.Tests
{
    /// <summary>
    /// Checks for name clashes. If two imported namespaces have the same type name, a script that uses the name does
    /// not compile.
    /// </summary>
    internal static class NameTests
    {
        private static readonly HashSet<string> ReservedNames = new(File.ReadLines("crates/schema/src/csharp_types.txt")
            .Where(line => !line.StartsWith('#'))
            .SelectMany(line => line.Split(' ')));

        public static void No_public_type_has_the_name_of_one_in_UnityEngine_or_System()
        {
            That(ReservedNames.IsSupersetOf(new[] { "Motion", "EntityId", "Action" }), "both lists");

            // The package's core, its engine layer with the sample, and the code generated for these tests.
            var ours = new[] { typeof(RoomClient), typeof(Engine.RoomConnection), typeof(Interop.Protocol) }
                .SelectMany(type => type.Assembly.GetExportedTypes())
                .Where(type => !type.IsNested && !type.Namespace!.StartsWith("Unity", StringComparison.Ordinal))
                // These schemas belong to the Rust tests, and one of their calls is named `Ping`.
                .Where(type => !type.Namespace!.StartsWith("Rpg", StringComparison.Ordinal));
            Same(Array.Empty<string>(), ours.Where(type => ReservedNames.Contains(type.Name.Split('`')[0])).Select(type => type.FullName));
        }

        public static void No_type_in_the_schema_of_a_demo_or_an_example_has_a_UnityEngine_or_System_name()
        {
            var declared = Directory.GetDirectories("examples").Append("schemas")
                .SelectMany(folder => Directory.GetFiles(folder, "*.xml"))
                .SelectMany(path => XElement.Load(path).Elements().Attributes("name"))
                .Select(name => name.Value)
                .ToList();
            That(declared.Contains("S_Tagged"), "the tutorial's types among them");
            Same(Array.Empty<string>(), declared.Where(ReservedNames.Contains));
        }
    }
}
