namespace Roomcast.Server;

/// <summary>The limits that this package applies itself. The native library applies all others.</summary>
internal static class ServerLimits
{
    /// <summary>The most events, or continuations, that one event may cause in one hook. More is an infinite loop.</summary>
    public const int ChainedEvents = 65_536;

    /// <summary>The most jobs and saves that fail at once in one hook. More is a loop that retries without waiting.</summary>
    public const int RefusedTasksPerHook = 1024;
}
