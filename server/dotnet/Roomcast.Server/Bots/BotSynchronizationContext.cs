using System.Collections.Concurrent;

namespace Roomcast.Server;

/// <summary>Keeps the code after a bot's <c>await</c> on the swarm's thread, and inside that bot's own turn.</summary>
internal sealed class BotSynchronizationContext : SynchronizationContext
{
    private readonly ConcurrentQueue<(SendOrPostCallback Callback, object? State)> _posted = new();

    public override void Post(SendOrPostCallback d, object? state) => _posted.Enqueue((d, state));

    public override void Send(SendOrPostCallback d, object? state) => throw new NotSupportedException("No thread can wait for a bot.");

    public override SynchronizationContext CreateCopy() => this;

    /// <summary>
    /// Runs what has been posted so far, which includes the exception of each async void method that has failed. What that
    /// posts waits for the next turn, so a bot that yields in a loop does not stop the others.
    /// </summary>
    public void RunPosted()
    {
        for (int left = _posted.Count; left > 0 && _posted.TryDequeue(out var posted); left--)
        {
            posted.Callback(posted.State);
        }
    }
}
