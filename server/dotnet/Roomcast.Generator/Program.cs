// Runs the native library's code generator for a build. Roomcast.Server.targets starts this program.

using System.Runtime.InteropServices;
using System.Runtime.Loader;
using Roomcast.Server.Interop;

if (args is not [string schema, string sharedOutput, string serverOutput, string codeNamespace])
{
    Console.Error.WriteLine("Give four arguments: the schema, the shared output, the server's output and the namespace.");
    return 2;
}

// MSBuild reads UTF-8. Setting Console.OutputEncoding would throw on Windows if the build has no console.
using var output = new StreamWriter(Console.OpenStandardOutput()) { AutoFlush = true };

// In the package, the library is not next to this program, but in the folder of its platform.
AssemblyLoadContext.Default.ResolvingUnmanagedDll += (_, name) =>
{
    (string system, string file) =
        OperatingSystem.IsWindows() ? ("win", $"{name}.dll") : OperatingSystem.IsMacOS() ? ("osx", $"lib{name}.dylib") : ("linux", $"lib{name}.so");
    string platform = $"{system}-{RuntimeInformation.ProcessArchitecture}".ToLowerInvariant();
    string path = Path.Combine(AppContext.BaseDirectory, "..", "runtimes", platform, "native", file);
    if (!File.Exists(path))
    {
        output.WriteLine($"{schema}: error ROOMCAST: This copy of the package Roomcast.Server has no native library for {platform}.");
        Environment.Exit(1);
    }
    return NativeLibrary.Load(path);
};

using Utf8 input = new(schema), shared = new(sharedOutput), server = new(serverOutput), space = new(codeNamespace);
bool hasSucceeded = Native.rc_generate(input, shared, server, space);
output.Write(Native.ReplyText);
return hasSucceeded ? 0 : 1;
