namespace Roomcast.Server;

/// <summary>
/// One player of a load test. Give it to <see cref="App.UseBot"/>, and the command <c>swarm</c> runs hundreds of them.
/// </summary>
/// <remarks>
/// All the bots run on one thread, so a bot must not block. The code after an <c>await</c> runs on that thread too. An
/// exception that leaves a tick, an event handler or an <c>async void</c> method ends the run.
/// </remarks>
public abstract unsafe class Bot
{
    private readonly BotDriver _driver;

    /// <summary>Creates a bot. Only the function that was given to <see cref="App.UseBot"/> can do this.</summary>
    protected Bot() => _driver = BotDriver.TakeNew();

    /// <summary>
    /// The bot's client. The swarm connects it and polls it. Subscribe to its events in the constructor.
    /// </summary>
    protected RoomClient Client => _driver.Client;

    /// <summary>The bot's own random numbers, which depend on <c>--seed</c>.</summary>
    protected Random Random => _driver.Random;

    /// <summary>The bot's number, from 0. Use it to give the bots different roles.</summary>
    protected int Index => _driver.Index;

    /// <summary>The time since the swarm started.</summary>
    protected TimeSpan Now => _driver.Now;

    /// <summary>The bot's player, from when it has entered a room.</summary>
    protected PlayerId Self => _driver.Self;

    /// <summary>
    /// The position from which the bot walks on. It is the target of its last move, or the server's position if the room has
    /// refused a move or teleported the player. In a game that is moved by inputs, use a predictor.
    /// </summary>
    protected Vector3 Position
    {
        get
        {
            Vector3 position;
            Native.rc_bot_position(_driver.UseScope(), &position);
            return position;
        }
    }

    internal void Tick() => OnTick();

    /// <summary>
    /// Plays for one tick. It is called at the client's send times, while the bot is in a room. It is not called while the
    /// swarm checks the views. It may be <c>async</c>, and the next tick then does not wait for it.
    /// </summary>
    protected abstract void OnTick();

    /// <summary>Sends the move of one tick in a straight line towards a goal, within the range of a player's position.</summary>
    /// <exception cref="ArgumentException">An argument is not finite, or the speed is negative.</exception>
    protected void WalkTowards(Vector3 goal, float metresPerSecond)
    {
        Vector3 step;
        bool hasStep;
        if (!Native.rc_bot_step_towards(_driver.UseScope(), goal, metresPerSecond, &step, &hasStep))
        {
            throw new ArgumentException(Native.ReplyText);
        }
        if (hasStep)
        {
            Client.Move(step);
        }
    }

    /// <summary>Sends the move of one tick towards a random point near where the game has placed the player, at walking speed.</summary>
    protected void Wander()
    {
        Vector3 step;
        if (Native.rc_bot_wander(_driver.UseScope(), &step))
        {
            Client.Move(step);
        }
    }

    /// <summary>Adds to a counter of the report. All the bots share the counters.</summary>
    /// <exception cref="InvalidOperationException">The report would have more than 1,000 counters.</exception>
    protected void Count(string name, ulong amount = 1)
    {
        using var text = new Utf8(name);
        if (!Native.rc_bot_count(_driver.UseScope(), text, amount))
        {
            throw new InvalidOperationException(Native.ReplyText);
        }
    }
}
