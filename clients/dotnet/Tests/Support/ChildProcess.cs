using System;
using System.Collections.Concurrent;
using System.Diagnostics;
using System.Text.RegularExpressions;

namespace Roomcast.Tests
{
    /// <summary>A process whose output a test reads, and which the test can stop and continue.</summary>
    internal sealed class ChildProcess : IDisposable
    {
        private readonly BlockingCollection<string> _lines = new();
        private readonly Process _process;

        public ChildProcess(string program, string arguments)
        {
            if (Environment.OSVersion.Platform != PlatformID.Unix)
            {
                throw new SkipException("signals need Unix", "ROOMCAST_REQUIRE_NAMESPACES");
            }
            _process = Process.Start(new ProcessStartInfo(program, arguments) { RedirectStandardOutput = true, RedirectStandardError = true, UseShellExecute = false });
            _process.OutputDataReceived += (_, line) => _lines.Add(line.Data ?? "");
            _process.ErrorDataReceived += (_, line) => _lines.Add(line.Data ?? "");
            _process.BeginOutputReadLine();
            _process.BeginErrorReadLine();
        }

        /// <summary>Skips output until a line matches, and returns the match.</summary>
        public string Expect(string pattern)
        {
            string skipped = "";
            while (_lines.TryTake(out string line, TimeSpan.FromSeconds(60)))
            {
                if (Regex.Match(line, pattern) is { Success: true } match)
                {
                    return match.Value;
                }
                skipped += $"\n{line}";
            }
            throw new InvalidOperationException($"expected '{pattern}', and got:{skipped}");
        }

        public void Signal(string name)
        {
            using Process kill = Process.Start(new ProcessStartInfo("sh", $"-c \"kill -{name} {_process.Id}\"") { UseShellExecute = false });
            kill.WaitForExit();
        }

        public void Dispose()
        {
            if (!_process.HasExited)
            {
                _process.Kill();
            }
            _process.WaitForExit();
            _process.Dispose();
        }
    }
}
