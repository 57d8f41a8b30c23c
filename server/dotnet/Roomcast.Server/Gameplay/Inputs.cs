namespace Roomcast.Server;

internal interface IInputs
{
    Refusal Apply(Request input);

    void Forget(PlayerId player);
}

/// <summary>
/// The server's half of client-side prediction. It applies each player's inputs with the shared step, one in each tick,
/// and holds each player's predicted state. <see cref="Room.UseInputs"/> creates it.
/// </summary>
public sealed class Inputs<TInput, TState> : IInputs
    where TInput : struct, IMessageToServer
    where TState : struct, IValue
{
    private readonly Room _room;
    private readonly PredictionStep<TInput, TState> _step;
    private readonly TState _initial;
    private readonly Dictionary<PlayerId, TState> _states = [];

    internal Inputs(Room room, PredictionStep<TInput, TState> step, TState initial)
    {
        _room = room;
        _step = step;
        _initial = initial;
    }

    /// <summary>
    /// Raised after an input has moved its player. Do here what only the server does, such as firing a weapon or
    /// correcting the position with a level.
    /// </summary>
    public event Action<PlayerId, TInput>? Applied;

    /// <summary>Called before each input is applied. Return a refusal to skip the input, for example of a stunned player.</summary>
    public Func<PlayerId, TInput, Refusal>? Allow { get; set; }

    /// <summary>A player's predicted state, such as its velocity. That player's predictor receives a change.</summary>
    public TState this[PlayerId player]
    {
        get => _room.ClientId(player) == null ? _initial : _states.GetValueOrDefault(player, _initial);
        set
        {
            if (_room.ClientId(player) != null)
            {
                _states[player] = value;
                _room.SetPredicted(player, value);
            }
        }
    }

    Refusal IInputs.Apply(Request request)
    {
        PlayerId player = request.From;
        if (request.Id != default(TInput).Id)
        {
            return Refusal.Unknown;
        }
        if (!request.TryRead(out TInput input))
        {
            return Refusal.Malformed;
        }
        if (Allow?.Invoke(player, input) is Refusal refusal and not Refusal.None)
        {
            return refusal;
        }
        Vector3 position = _room.Position(player) ?? default;
        TState state = this[player];
        _step(ref position, ref state, input, _room.TickSeconds);
        _room.SetPosition(player, Vector3.Clamp(position, _room.Bounds.Min, _room.Bounds.Max));
        this[player] = state;
        Applied?.Invoke(player, input);
        return Refusal.None;
    }

    void IInputs.Forget(PlayerId player) => _states.Remove(player);
}
