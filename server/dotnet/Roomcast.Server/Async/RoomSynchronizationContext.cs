using System.Runtime.ExceptionServices;

namespace Roomcast.Server;

/// <summary>
/// Keeps the code after an <c>await</c> inside its room's hooks. The room completes its own tasks (delays, calls, jobs,
/// saves and transfers) in a hook, so that code runs on the room's thread, at a point that a replay reproduces.
/// </summary>
/// <remarks>
/// Any other task completes at a time that no recording holds, and no login waits for it, so a save could be lost. The
/// code after it is therefore never run, and the room fails in its next tick.
/// </remarks>
internal sealed class RoomSynchronizationContext(Room room) : SynchronizationContext
{
    private readonly Queue<(SendOrPostCallback Callback, object? State)> _posted = new();
    private volatile Exception? _failure;

    public override void Post(SendOrPostCallback d, object? state)
    {
        if (room.IsInHook)
        {
            _posted.Enqueue((d, state));
            return;
        }
        // The state is the exception of an async void method, or the continuation of an async method.
        _failure ??= (state as ExceptionDispatchInfo)?.SourceException ?? new InvalidOperationException(
            "The game awaited a task that its room does not complete, such as Task.Delay, Task.Run or I/O. "
            + $"Await Room.Delay, or do the work in Room.RunJob. The code that awaited is in {(state as Delegate)?.Target?.GetType()}.");
    }

    public override void Send(SendOrPostCallback d, object? state) => throw new NotSupportedException("No thread can wait for a room.");

    public override SynchronizationContext CreateCopy() => this;

    public void ThrowIfResumedElsewhere()
    {
        if (_failure is Exception failure)
        {
            ExceptionDispatchInfo.Throw(failure);
        }
    }

    /// <summary>Runs what the hook has posted. That includes the exception of each async void method that has failed.</summary>
    /// <returns>False if such a method has ended because its job was not started.</returns>
    public bool RunPosted()
    {
        bool hasStartedJobs = true;
        for (int count = 0; _posted.TryDequeue(out var posted); count++)
        {
            try
            {
                if (count == ServerLimits.ChainedEvents)
                {
                    throw new InvalidOperationException("The game yields without end. Await Room.Delay to continue in a later tick.");
                }
                posted.Callback(posted.State);
            }
            catch (CallException error)
            {
                room.LogMistake("await", "a call that has no result", error);
            }
            catch (SaveException error)
            {
                // Failing the room would discard its last commit.
                room.LogMistake("await", "WhenSaved", error.Message);
            }
            catch (GroupRefusedException error)
            {
                room.LogMistake("await", "TransferGroup", error.Message);
            }
            catch (JobNotStartedException)
            {
                // It has been logged. A client or an outage can cause it, and neither should close the room.
                hasStartedJobs = false;
            }
        }
        return hasStartedJobs;
    }

    /// <summary>Drops what a failed hook has left, so that the hooks that then save the players do not run it.</summary>
    public void DiscardPosted() => _posted.Clear();
}
