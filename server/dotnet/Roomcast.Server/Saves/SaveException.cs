namespace Roomcast.Server;

/// <summary>Why a room cannot confirm that its changes are durable.</summary>
public enum SaveFailure
{
    /// <summary>
    /// Another server has loaded the room or one of its players, so the room closes. The store has either all of the
    /// changes or none of them.
    /// </summary>
    Fenced = (int)SaveOutcome.Fenced,

    /// <summary>
    /// An exception has closed the room, or the server has stopped while the store was down. The store has either all of
    /// the changes or none of them.
    /// </summary>
    Interrupted = (int)SaveOutcome.Interrupted,

    /// <summary>The room has closed or has been handed over, and saves no more changes.</summary>
    Closed = (int)SaveOutcome.Closed,

    /// <summary>Too many tasks are waiting already. The changes are saved all the same.</summary>
    TooManyWaiters = (int)SaveOutcome.TooManyWaiters,
}

/// <summary>
/// Thrown by the task of <see cref="Room.WhenSaved"/>. If nothing catches it, it is logged and does not close the room. The
/// caller of a call then receives <see cref="Refusal.Internal"/>, if it is still connected.
/// </summary>
public sealed class SaveException : Exception
{
    internal SaveException(SaveOutcome outcome) => Failure = (SaveFailure)outcome;

    /// <summary>The cause.</summary>
    public SaveFailure Failure { get; }

    /// <inheritdoc/>
    public override string Message => Failure switch
    {
        SaveFailure.Fenced => "Another server has loaded this room's saved data.",
        SaveFailure.Closed => "The room has closed, and saves no more changes.",
        SaveFailure.TooManyWaiters => "Too many tasks are waiting for the store already.",
        _ => "The room has ended before its changes were saved.",
    };
}
