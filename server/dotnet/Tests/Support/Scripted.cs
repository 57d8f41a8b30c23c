using Proving;

namespace Roomcast.Server.Tests;

/// <summary>A game whose hooks are delegates, and which lists the hooks that have run.</summary>
internal sealed class Scripted : GameBase
{
    public List<string> Hooks { get; } = [];

    public Action? Tick { get; set; }

    public Action? Join { get; set; }

    public Action<PlayerId>? Leave { get; set; }

    public Func<PlayerId, Note, Refusal> Note { get; set; } = (_, _) => Refusal.None;

    public Func<PlayerId, Twice, Reply<TwiceResult>> Twice { get; set; } = (_, _) => Refusal.Unknown;

    protected override bool JoinsAsSpectator(ulong clientId, ReadOnlySpan<byte> userData) => userData is [9];

    protected override string? RefuseJoin(Joiner joiner) => joiner.UserData is [0] ? "no zeros" : null;

    protected override void OnJoin(Joiner joiner)
    {
        Hooks.Add($"join {joiner.Player} {joiner.ClientId} [{string.Join(',', joiner.UserData)}]");
        Join?.Invoke();
    }

    protected override void OnLeave(PlayerId player, DisconnectReason reason)
    {
        Hooks.Add($"leave {player} {reason}");
        Leave?.Invoke(player);
    }

    protected override void OnAway(PlayerId player) => Hooks.Add($"away {player}");

    protected override void OnResume(PlayerId player) => Hooks.Add($"resume {player}");

    protected override void OnDrain() => Hooks.Add("drain");

    protected override void OnClose() => Hooks.Add("close");

    protected override void OnTick() => Tick?.Invoke();

    protected override Refusal AllowMove(PlayerId player, ref Vector3 position)
    {
        position.Y = 0;
        return position.X == 13 ? Refusals.Game(13) : Refusal.None;
    }

    protected override Refusal AllowEffect(PlayerId player, string name, Vector3 position) =>
        name == "secret" && position.X > 0 ? Refusal.NotAllowed : Refusal.None;

    protected override Refusal OnNote(PlayerId from, Note message) => Note(from, message);

    protected override Reply<TwiceResult> OnTwice(PlayerId from, Twice call) => Twice(from, call);
}

/// <summary>A simulator that runs <see cref="Scripted"/> games, with two players in the lobby.</summary>
internal sealed class Scenario : IDisposable
{
    public Scenario(Action<Scripted>? open = null, Action<App>? configure = null)
    {
        var app = new App(GameBase.Schema, room =>
        {
            Games[room.Name] = new Scripted();
            open?.Invoke(Games[room.Name]);
            return Games[room.Name];
        });
        configure?.Invoke(app);
        Sim = new Simulator(app);
        Ada = Sim.Join(clientId: 11);
        Bo = Sim.Join(clientId: 12);
    }

    public Simulator Sim { get; }

    public Dictionary<string, Scripted> Games { get; } = [];

    public Scripted Game => Games["lobby"];

    public RoomClient Ada { get; }

    public RoomClient Bo { get; }

    public static TimeSpan Seconds(double seconds) => TimeSpan.FromSeconds(seconds);

    public void InRoom(Action<Room> action) => Sim.WithGame<Scripted>("lobby", game => action(game.Room));

    public void Settle() => Sim.Run(Seconds(1));

    public Refusal RefusalOf(Task call) => Check.Throws<CallException>(() => Sim.Wait(call)).Refusal;

    public void Dispose() => Sim.Dispose();
}

internal static class Clients
{
    public static PlayerId Id(this RoomClient client) => client.Self!.Value;

    public static List<string> Notes(this RoomClient client)
    {
        List<string> notes = [];
        client.On<Note>(note => notes.Add(note.Text));
        return notes;
    }
}
