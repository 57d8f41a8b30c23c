namespace Roomcast.Server;

/// <summary>A timer that a room has set.</summary>
public readonly struct RoomTimer
{
    private readonly Room? _room;
    private readonly ulong _tag;

    internal RoomTimer(Room room, ulong tag)
    {
        _room = room;
        _tag = tag;
    }

    /// <summary>Cancels the timer. Returns false if it was already cancelled, or was a one-time timer that has fired.</summary>
    public bool Cancel() => _room?.CancelTimer(_tag) ?? false;
}

/// <summary>A call, a job or a save whose end the game awaits.</summary>
internal interface IAwaited
{
    void Complete(in Hook hook, ArraySegment<byte> bytes);
}

public sealed unsafe partial class Room
{
    private readonly Dictionary<ulong, (Action Fire, bool Repeats)> _timers = [];
    private readonly Dictionary<ulong, IAwaited> _awaited = [];

    // The native room knows each timer, call, job and save by a number, which is its tag.
    private ulong _lastTag;

    /// <summary>The number of jobs and saves that the running hook could not begin to wait for.</summary>
    private int _refusedTasks;

    /// <summary>Runs an action once. The delay is rounded up to whole ticks.</summary>
    public RoomTimer After(TimeSpan delay, Action action) => SetTimer(delay, action, repeats: false);

    /// <summary>Runs an action repeatedly. The period is rounded up to whole ticks.</summary>
    public RoomTimer Every(TimeSpan period, Action action) => SetTimer(period, action, repeats: true);

    /// <summary>
    /// Returns a task that completes after a delay on the room's clock, rounded up to whole ticks. If the room closes
    /// or is handed over first, the task never completes.
    /// </summary>
    public Task Delay(TimeSpan delay)
    {
        var source = new TaskCompletionSource();
        After(delay, source.SetResult);
        return source.Task;
    }

    internal bool CancelTimer(ulong tag) => Native.rc_cancel_timer(Scope, tag) && _timers.Remove(tag);

    private RoomTimer SetTimer(TimeSpan delay, Action action, bool repeats)
    {
        Native.rc_set_timer(Scope, delay, repeats, NextTag());
        _timers.Add(_lastTag, (action, repeats));
        return new RoomTimer(this, _lastTag);
    }

    private void FireTimer(ulong tag)
    {
        (Action fire, bool repeats) = _timers[tag];
        if (!repeats)
        {
            _timers.Remove(tag);
        }
        fire();
    }

    private ulong NextTag() => ++_lastTag;

    // A loop that catches every exception would never yield. A task that never completes ends it.
    private Task<T> FailAtOnce<T>(Exception error) =>
        ++_refusedTasks <= ServerLimits.RefusedTasksPerHook ? Task.FromException<T>(error) : new TaskCompletionSource<T>().Task;

    /// <summary>Registers the call, the job or the save that has the last tag.</summary>
    private T Await<T>(T awaited) where T : IAwaited
    {
        _awaited.Add(_lastTag, awaited);
        return awaited;
    }
}
