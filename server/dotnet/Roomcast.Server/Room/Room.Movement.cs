namespace Roomcast.Server;

/// <summary>How a room treats the moves that clients request. A refused move changes nothing.</summary>
public readonly struct Movement
{
    private Movement(MovementKind kind, float topSpeed = 0)
    {
        Kind = kind;
        Speed = topSpeed;
    }

    /// <summary>A player may move to any position within the bounds. This is the default.</summary>
    public static Movement Teleport => new(MovementKind.Teleport);

    /// <summary>Only the game moves players. Every move from a client is refused.</summary>
    public static Movement Server => new(MovementKind.Server);

    internal MovementKind Kind { get; }

    internal float Speed { get; }

    /// <summary>A player may move at most this distance in a second.</summary>
    public static Movement TopSpeed(float speed) => new(MovementKind.TopSpeed, speed);
}

public sealed unsafe partial class Room
{
    private IInputs? _inputs;

    /// <summary>Sets how the room treats the moves that clients request.</summary>
    public void SetMovement(Movement movement) => Native.rc_set_movement(Scope, movement.Kind, movement.Speed);

    /// <summary>
    /// Makes players send inputs in place of moves, and moves each player with the same <paramref name="step"/> that
    /// the clients' <see cref="Predictor{TInput, TState}"/> uses.
    /// </summary>
    public Inputs<TInput, TState> UseInputs<TInput, TState>(PredictionStep<TInput, TState> step, TState initial = default)
        where TInput : struct, IMessageToServer
        where TState : struct, IValue
    {
        Native.rc_set_movement(Scope, MovementKind.Inputs, 0);
        var inputs = new Inputs<TInput, TState>(this, step, initial);
        _inputs = inputs;
        return inputs;
    }

    internal void SetPredicted<T>(PlayerId player, T state) where T : struct, IValue
    {
        InvalidValue error = Encode(state, out ReadOnlySpan<byte> bytes);
        if (error != InvalidValue.None)
        {
            LogMistake("the predicted state", typeof(T), error);
            return;
        }
        fixed (byte* start = bytes)
        {
            Native.rc_set_predicted(Scope, player, new Bytes(start, bytes.Length));
        }
    }
}
