using Proving;

namespace Roomcast.Server.Tests;

/// <summary>A game for bots. The room's name chooses its rules.</summary>
internal sealed class GymGame : GameBase
{
    public GymGame()
    {
        Room.SetMovement(Movement.TopSpeed(Room.Name == "slow" ? 0.5f : 6));
        if (Room.Name == "far")
        {
            Room.SetSectors(32);
            Room.SetFarDetail(Player.Kind, 4, 0.64f);
        }
    }

    public static App CreateApp() => new(Schema, _ => new GymGame());

    protected override void OnJoin(Joiner joiner)
    {
        if (Room.Name == "far")
        {
            Room.SetPosition(joiner.Player, Vector3.UnitX * (Room.Players.Length % 2 == 0 ? 60 : -60));
        }
        if (Room.Name == "fog")
        {
            Room.SetPosition(joiner.Player, Vector3.One);
        }
    }

    protected override void OnTick()
    {
        if (Room.Name == "gate" && Room.Players.Length > 2)
        {
            Room.Transfer(Room.Players[0], "garden");
        }
        if (Room.Name == "strict" && Room.Time.TotalSeconds > 1 && !Room.Players.IsEmpty)
        {
            Room.Kick(Room.Players[0], "closing time");
        }
        if (Room.Name == "fog")
        {
            foreach (PlayerId player in Room.Players)
            {
                Room.SetHidden(player, Room.Time.Milliseconds % 500 < 250);
            }
        }
    }

    protected override Reply<TwiceResult> OnTwice(PlayerId from, Twice call) => new TwiceResult { Number = 2 * call.Number };
}

/// <summary>Walks to a place of its own, and makes one call. The room's name can give it a fault.</summary>
internal sealed class GymBot : Bot
{
    private bool _hasCalled;

    public GymBot()
    {
        Client.Joined += _ => Count("rosters");
        Client.PlayerMoved += (_, _) => ThrowIn("handler");
        Client.PlayerMoved += (_, _) => Count("positions");
    }

    public static GymBot Announce()
    {
        Console.WriteLine("a new bot");
        return new GymBot();
    }

    protected override async void OnTick()
    {
        ThrowIn("tick");
        if (Client.RoomName == "fog")
        {
            return;
        }
        if (Client.RoomName is "far" or "slow" or "gate" or "garden")
        {
            Wander();
            return;
        }
        WalkTowards(new Vector3(500, 0, Index), 5);
        if (!_hasCalled || Client.RoomName is "busy" or "strict")
        {
            _hasCalled = true;
            Count("dice", (ulong)Random.Next(1_000_000));
            Count("doubled", (ulong)(await Client.CallAsync(new Twice { Number = 3 })).Number);
            await Task.Delay(10);
            Count("delays");
            ThrowIn("continuation");
            if (Client.RoomName == "thread")
            {
                await Task.Run(Wander);
            }
        }
    }

    private void ThrowIn(string room)
    {
        if (Client.RoomName == room && Index == 1)
        {
            throw new FormatException($"a bug in a {room}");
        }
    }
}
