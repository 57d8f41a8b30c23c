using Proving;
using static Roomcast.Server.Tests.Scenario;

namespace Roomcast.Server.Tests;

internal static class ViewerTests
{
    public static void AnEntityIsHiddenFromOnePlayerAndShownAgain()
    {
        using var s = new Scenario();
        NetworkEntityId thing = default;
        s.InRoom(room => thing = room.Spawn(Thing.Kind, Vector3.One)!.Value);
        foreach (bool isHidden in new[] { true, false, true })
        {
            s.InRoom(room =>
            {
                Check.That(room.SetHiddenFrom(thing, s.Ada.Id(), isHidden) && !room.SetHiddenFrom(thing, default, true), "only a real viewer");
                Check.Equal((isHidden, false), (room.IsHiddenFrom(thing, s.Ada.Id()), room.IsHiddenFrom(thing, s.Bo.Id())));
            });
            s.Settle();
            Check.Equal((!isHidden, true), (s.Ada.Find(thing) != null, s.Bo.Find(thing) != null));
        }
    }

    public static void ABotIsAnOrdinaryPlayerToClientsAndRunsNoHook()
    {
        using var s = new Scenario(game => game.Room.SetMaxPlayers(3));
        PlayerId bot = default;
        NetworkEntityId avatar = default;
        s.InRoom(room =>
        {
            bot = room.AddBot()!.Value;
            avatar = room.Avatar(bot)!.Value;
            room.SetPosition(bot, Vector3.UnitX);
            Check.That(room.IsBot(bot) && !room.IsBot(s.Ada.Id()) && room.ClientId(bot) == null, "a bot without a client");
            Check.Same([s.Ada.Id(), s.Bo.Id(), bot], room.Players);
        });
        RoomClient cy = s.Sim.Join(clientId: 13);
        s.Settle();
        Check.That(new[] { s.Ada, cy }.All(client => client.Find(avatar)?.Position == Vector3.UnitX), "the bot to be visible");
        s.InRoom(room => room.Kick(bot, ""));
        s.Settle();
        Check.Equal(null, s.Ada.Find(avatar));
        Check.Same(["join 1 11 []", "join 2 12 []", "join 4 13 []"], s.Game.Hooks);
    }

    public static void ASpectatorWatchesAFullRoomFromItsViewpoint()
    {
        using var s = new Scenario(game =>
        {
            game.Room.SetSectors(10);
            game.Room.SetMaxPlayers(2);
            game.Room.SetMaxSpectators(1);
        });
        RoomClient eve = s.Sim.Join(clientId: 13, userData: [9]);
        Check.Equal(DisconnectReason.Full, s.Sim.Join(userData: [9]).Ending!.Value.Reason);
        List<string> notes = eve.Notes();
        var far = new Vector3(90, 0, 90);
        NetworkEntityId thing = default;
        s.InRoom(room =>
        {
            Check.Same([s.Ada.Id(), s.Bo.Id()], room.Players);
            Check.Same([eve.Id()], room.Spectators);
            Check.That(room.IsSpectator(eve.Id()) && !room.IsSpectator(s.Ada.Id()) && room.Avatar(eve.Id()) == null, "no avatar");
            thing = room.Spawn(Thing.Kind, far)!.Value;
            room.Send(To.Everyone, new Note { Text = "hello" });
        });
        s.Settle();
        Check.Same(["hello"], notes);
        Check.Equal(null, eve.Find(thing));
        s.InRoom(room => Check.That(room.SetViewpoint(eve.Id(), far) && room.Viewpoint(eve.Id()) == far, "a new viewpoint"));
        s.Settle();
        Check.That(eve.Find(thing) != null && s.Ada.Find(thing) == null, "only the spectator to see that far");
        s.InRoom(room => room.Close());
        s.Settle();
        Check.That(s.Game.Hooks.Contains("join 3 13 [9]") && s.Game.Hooks.Contains("leave 3 RoomClosed"), "the spectator's hooks");
    }
}
