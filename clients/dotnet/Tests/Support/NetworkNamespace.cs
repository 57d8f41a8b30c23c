using System;
using System.Diagnostics;
using System.Reflection;
using System.Runtime.CompilerServices;

namespace Roomcast.Tests
{
    /// <summary>A private network namespace for one test, which may change its addresses and routes.</summary>
    internal sealed class NetworkNamespace
    {
        private const string Isolated = "ROOMCAST_TESTS_ISOLATED";

        private NetworkNamespace() => Run("ip link set lo up");

        /// <summary>
        /// Runs the calling test again in a new namespace. The body runs only in that second process.
        /// </summary>
        public static void Isolate(Action<NetworkNamespace> body, [CallerMemberName] string test = "")
        {
            if (Environment.GetEnvironmentVariable(Isolated) != null)
            {
                body(new NetworkNamespace());
                return;
            }
            if (Environment.OSVersion.Platform != PlatformID.Unix || Shell("unshare --net --mount ip -V").Status != 0)
            {
                throw new SkipException("a network namespace needs root, unshare and iproute2", "ROOMCAST_REQUIRE_NAMESPACES");
            }
            (int status, string report) = Shell($"{Isolated}=1 unshare --net --mount {Program.Runtime} \"$TESTS\" {test}");
            Check.That(status == 0 && report.Contains("1 tests, 0 failed, 0 skipped"), $"it to pass in its namespace:\n{report}");
        }

        public NetworkNamespace Run(string line)
        {
            (int status, string output) = Shell(line);
            Check.That(status == 0, $"`{line}` to succeed: {output}");
            return this;
        }

        /// <summary>Adds one entry to the hosts file, for the processes in this namespace only.</summary>
        public NetworkNamespace Resolve(string name, string address) =>
            Run($"hosts=$(mktemp) && echo '{address} {name}' >$hosts && mount --bind $hosts /etc/hosts && rm $hosts");

        private static (int Status, string Output) Shell(string line)
        {
            // The command is sent through standard input, because Mono and .NET pass arguments differently.
            var start = new ProcessStartInfo("sh") { RedirectStandardInput = true, RedirectStandardOutput = true, UseShellExecute = false };
            start.EnvironmentVariables["TESTS"] = Assembly.GetExecutingAssembly().Location;
            using Process process = Process.Start(start);
            process.StandardInput.Write($"exec 2>&1; {line}\n");
            process.StandardInput.Close();
            string output = process.StandardOutput.ReadToEnd();
            process.WaitForExit();
            return (process.ExitCode, output);
        }
    }
}
