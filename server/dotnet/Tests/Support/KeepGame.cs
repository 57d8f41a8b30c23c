using System.Text;
using Keep;

namespace Roomcast.Server.Tests;

/// <summary>A game with a town and dungeons, which logs what other rooms tell it.</summary>
internal sealed class KeepGame : GameBase
{
    private readonly List<string> _log;

    private KeepGame(List<string> log)
    {
        _log = log;
        if (Room.Options<Dungeon>() is Dungeon dungeon)
        {
            Room.SetMaxPlayers(dungeon.Size);
            Room.SetMetadata("phase", $"{dungeon.Map} & more");
        }
        Room.JoinTopic("global");
    }

    public static App CreateApp(List<string> log) => new App(Schema, _ => new KeepGame(log))
        .RefuseCreate<Dungeon>((id, dungeon) => dungeon is { Map: Map.DarkForest, Size: 8 } ? $"too small for {id}" : null)
        .RefuseCreate<Dungeon>((_, dungeon) => dungeon.Size == 7 ? throw new NotSupportedException("seven is private") : null);

    protected override string? RefuseGroup(ReadOnlySpan<ulong> clientIds, ReadOnlySpan<byte> userData) =>
        userData.SequenceEqual("rowdy"u8) ? $"not {string.Join(" and ", clientIds.ToArray())}" : null;

    protected override void OnJoin(Joiner joiner)
    {
        if (joiner.UserData.Length > 0)
        {
            _log.Add($"{joiner.ClientId} brings {Encoding.UTF8.GetString(joiner.UserData)}");
        }
    }

    protected override void OnTopicMessage(Chat message, string topic) => _log.Add($"{Room.Name} hears {message.Text} on {topic}");

    protected override bool AllowDirectMessage(Chat message, PlayerId player) => message.Text != $"spam for {Room.ClientId(player)}";

    protected override Reply<NoResult> OnTravel(PlayerId from, Travel call) => TravelAsync(call.Room);

    protected override Reply<CountResult> OnBackendCall(Count call) => Room.IsLocked ? Refusals.Game(7) : call.Later ? CountLater() : CountNow();

    private Reply<CountResult> CountNow() => new CountResult { Players = (uint)Room.Players.Length };

    private async Task<Reply<CountResult>> CountLater()
    {
        await Room.Delay(TimeSpan.FromSeconds(0.2));
        return CountNow();
    }

    private async Task<Reply<NoResult>> TravelAsync(string room)
    {
        await Room.TransferGroup(Room.Players, room);
        return Refusal.None;
    }
}
