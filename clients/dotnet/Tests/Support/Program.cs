using System;
using System.Linq;

namespace Roomcast.Tests
{
    /// <summary>Runs the tests, or plays as the client whose process a test stops.</summary>
    internal static class Program
    {
        /// <summary>The command that runs this program.</summary>
        public static string Runtime => Type.GetType("Mono.Runtime") == null ? "dotnet" : "mono";

        private static int Main(string[] arguments)
        {
            if (arguments.FirstOrDefault() != PausableClient.Argument)
            {
                return TestRunner.RunAll(arguments);
            }
            PausableClient.Play(new Uri(arguments[1]));
            return 0;
        }
    }
}
