using System.Numerics;
using Roomcast;
using Roomcast.Server;

namespace MyGame;

/// <summary>
/// The rules of one room. One player is "it", and scores by catching another player, who then becomes "it".
/// The build generates the base class from game.xml.
/// </summary>
public sealed class TagGame : GameBase
{
    public const float Reach = 1.5f;
    private const float TopSpeed = 6;
    private static readonly TimeSpan Truce = TimeSpan.FromSeconds(2);

    private PlayerId _it;
    private TimeSpan _truceEnd;

    public TagGame() => Room.SetMovement(Movement.TopSpeed(TopSpeed));

    public static App CreateApp() => new(Schema, room => new TagGame());

    // This runs 30 times a second. If nobody in the room is "it", the player who joined first becomes "it".
    protected override void OnTick()
    {
        if (!Room.Players.IsEmpty && !Room.Players.Contains(_it))
        {
            MakeIt(Room.Players[0]);
        }
    }

    protected override Refusal OnChat(PlayerId from, C_Chat message)
    {
        Room.Send(To.Everyone, new S_Chat { From = from, Text = message.Text });
        return Refusal.None;
    }

    // The server is authoritative: a client only asks, and the server decides with its own positions.
    protected override Reply<NoResult> OnCatch(PlayerId from, Catch call)
    {
        if (Room.Position(from) is not Vector3 here || Room.Position(call.Target) is not Vector3 there)
        {
            return Refusal.NotFound;
        }
        if (from != _it || call.Target == from || Vector3.Distance(here, there) > Reach)
        {
            return Refusal.NotAllowed;
        }
        if (Room.Time < _truceEnd)
        {
            return Refusal.TooFrequent;
        }
        _truceEnd = Room.Time + Truce;
        Room.Set(from, Player.Score, (Room.Get(from, Player.Score) ?? 0) + 1);
        Room.Set(from, Player.It, false);
        MakeIt(call.Target);
        Room.Send(To.Everyone, new S_Caught { By = from, Target = call.Target });
        return Refusal.None;
    }

    private void MakeIt(PlayerId player)
    {
        _it = player;
        Room.Set(player, Player.It, true);
    }
}
