using System;
using System.Diagnostics;
using System.Linq;
using System.Reflection;

namespace Roomcast.Tests
{
    /// <summary>
    /// Runs every public static method of the classes named *Tests. With arguments, runs only the tests whose names
    /// contain one of them. Run it from the repository's root.
    /// </summary>
    internal static class TestRunner
    {
        private enum Outcome
        {
            Passed,
            Skipped,
            Failed,
        }

        public static int RunAll(string[] filters)
        {
            var tests = Assembly.GetExecutingAssembly().GetTypes()
                .Where(type => type.Name.EndsWith("Tests", StringComparison.Ordinal))
                .SelectMany(type => type.GetMethods(BindingFlags.Public | BindingFlags.Static))
                .Select(method => (Name: $"{method.DeclaringType!.Name}.{method.Name}", Method: method))
                .Where(test => filters.Length == 0 || filters.Any(test.Name.Contains))
                .ToList();
            var outcomes = tests.ConvertAll(test => Run(test.Name, (Action)test.Method.CreateDelegate(typeof(Action))));
            int failed = outcomes.Count(outcome => outcome == Outcome.Failed);
            int skipped = outcomes.Count(outcome => outcome == Outcome.Skipped);
            Console.WriteLine($"{tests.Count} tests, {failed} failed, {skipped} skipped");
            return failed == 0 && tests.Count > 0 ? 0 : 1;
        }

        private static Outcome Run(string name, Action test)
        {
            var watch = Stopwatch.StartNew();
            try
            {
                test();
                Console.WriteLine($"ok      {name} ({watch.ElapsedMilliseconds} ms)");
                return Outcome.Passed;
            }
            catch (SkipException skip) when (!skip.IsRequired)
            {
                Console.WriteLine($"skipped {name}: {skip.Message}");
                return Outcome.Skipped;
            }
            catch (Exception error)
            {
                Console.WriteLine($"FAILED  {name}\n{error}");
                return Outcome.Failed;
            }
        }
    }

    /// <summary>
    /// Thrown when a test cannot run on this machine. The test fails instead if the environment variable that requires
    /// it is set.
    /// </summary>
    internal sealed class SkipException : Exception
    {
        public SkipException(string why, string requiredBy) : base($"{why}, which fails the test if {requiredBy} is set") =>
            IsRequired = Environment.GetEnvironmentVariable(requiredBy) != null;

        public bool IsRequired { get; }
    }
}
