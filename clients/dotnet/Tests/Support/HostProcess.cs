using System;
using System.Diagnostics;

namespace Roomcast.Tests
{
    /// <summary>The Rust program in <c>Host</c>, in a mode in which it answers each command with one line.</summary>
    internal class HostProcess : IDisposable
    {
        private readonly Process _process;

        public HostProcess(string arguments) => _process = Process.Start(new ProcessStartInfo(ServerProcess.Executable, arguments)
        {
            RedirectStandardInput = true,
            RedirectStandardOutput = true,
            UseShellExecute = false,
        });

        public static string ToHex(ArraySegment<byte> bytes) => BitConverter.ToString(bytes.ToArray()).Replace("-", "");

        public string SendCommand(string command)
        {
            _process.StandardInput.WriteLine(command);
            _process.StandardInput.Flush();
            return _process.StandardOutput.ReadLine() ?? throw new InvalidOperationException($"the host failed at: {command}");
        }

        public void Dispose()
        {
            _process.StandardInput.Close();
            _process.WaitForExit();
            _process.Dispose();
        }
    }
}
