using System;
using System.Diagnostics;
using System.Linq;
using System.Reflection;

namespace Roomcast.Tests
{
    /// <summary>
    /// Runs every public static method of the classes named *Tests, or those whose names hold an argument. Run it
    /// from the repository's root.
    /// </summary>
    internal static class Program
    {
        private static int Main(string[] filters)
        {
            var tests = Assembly.GetExecutingAssembly().GetTypes()
                .Where(type => type.Name.EndsWith("Tests", StringComparison.Ordinal))
                .SelectMany(type => type.GetMethods(BindingFlags.Public | BindingFlags.Static))
                .Select(method => (Name: $"{method.DeclaringType!.Name}.{method.Name}", Method: method))
                .Where(test => filters.Length == 0 || filters.Any(test.Name.Contains))
                .ToList();
            int failed = tests.Count(test => !Run(test.Name, (Action)test.Method.CreateDelegate(typeof(Action))));
            Console.WriteLine($"{tests.Count} tests, {failed} failed");
            return failed == 0 && tests.Count > 0 ? 0 : 1;
        }

        private static bool Run(string name, Action test)
        {
            var watch = Stopwatch.StartNew();
            try
            {
                test();
                Console.WriteLine($"ok      {name} ({watch.ElapsedMilliseconds} ms)");
            }
            catch (SkipException skip)
            {
                Console.WriteLine($"skipped {name}: {skip.Message}");
            }
            catch (Exception error)
            {
                Console.WriteLine($"FAILED  {name}\n{error}");
                return false;
            }
            return true;
        }
    }

    internal sealed class SkipException : Exception
    {
        public SkipException(string why) : base(why) { }
    }
}
