using Keep;

namespace Roomcast.Server.Tests;

/// <summary>Tests a room's options, group transfers and messages between rooms, in the simulator.</summary>
internal static class LobbyTests
{
    private static readonly TimeSpan Second = TimeSpan.FromSeconds(1);

    public static void ARoomHasItsOptionsAndTheGameChecksThemFirst()
    {
        using var sim = new Simulator(KeepGame.CreateApp([]));
        var options = new Dungeon { Map = Map.DarkForest, Size = 1 };
        Check.Equal("d", sim.CreateRoom("d", options).RoomName);
        In(sim, "d", room => Check.That(options.Equals(room.Options<Dungeon>()) && room.Options<Race>() == null, "only its own type"));
        Check.Equal(DisconnectReason.Full, sim.Join("d").Ending?.Reason);
        sim.Join("plain");
        In(sim, "plain", room => Check.Equal(null, room.Options<Dungeon>()));

        string Refusal(string room, Dungeon dungeon) => Check.Throws<InvalidOperationException>(() => sim.CreateRoom(room, dungeon, 5)).Message;
        Check.Equal("too small for 5", Refusal("e", options with { Size = 8 }));
        Check.That(Refusal("d", options).Contains("exists"), "a refusal of the same name");
        Check.Throws<ArgumentException>(() => sim.CreateRoom("e", options with { Size = 9 }));
    }

    public static void ALockedRoomRefusesStrangersAndMetadataHasALimit()
    {
        using var sim = new Simulator(KeepGame.CreateApp([]));
        sim.Join("a", clientId: 1);
        In(sim, "a", room =>
        {
            room.IsLocked = true;
            Check.Equal((true, true, false), (room.IsLocked, room.SetMetadata("motd", "hello"), room.SetMetadata("motd", new string('x', 2000))));
        });
        Check.Equal(DisconnectReason.Locked, sim.Join("a").Ending?.Reason);
        Check.That(sim.Join("a", clientId: 1).Self != null, "its own player to resume");
    }

    public static void AGroupOpensARoomWithOptionsOrStaysWithTheReason()
    {
        List<string> log = [];
        using var sim = new Simulator(KeepGame.CreateApp(log));
        RoomClient ada = sim.Join("town", clientId: 1), bo = sim.Join("town", clientId: 2);
        sim.CreateRoom("small", new Dungeon { Size = 2 });
        Task Send(string to, byte[] userData, IRoomOptions? options = null, PlayerId[]? members = null)
        {
            Task transfer = null!;
            In(sim, "town", room => transfer = room.TransferGroup(members ?? [ada.Id(), bo.Id()], to, options, userData));
            return transfer;
        }
        GroupRefusedException Refused(Task transfer) => Check.Throws<GroupRefusedException>(() => sim.Wait(transfer));

        Check.Equal(DisconnectReason.Full, Refused(Send("small", [])).Reason);
        Check.Equal("not 1 and 2", Refused(Send("d", [.. "rowdy"u8])).Message);
        Check.Equal(DisconnectReason.Left, Refused(Send("d", [], members: [ada.Id(), default])).Reason);
        Check.That(Refused(Send("", [])).Message.Contains("name"), "the cause");
        Check.That(Refused(Send("d", [], new Dungeon { Size = 0 })).Message.Contains("OutOfRange"), "the cause");
        Check.Equal(Refusal.Exhausted, Check.Throws<CallException>(() => sim.Wait(ada.CallAsync(new Travel { Room = "small" }))).Refusal);
        In(sim, "town", async room => await room.TransferGroup(room.Players, "small"));
        sim.Run(Second);
        Check.Equal(("town", "town", true), (ada.RoomName, bo.RoomName, ada.Ending == null && bo.Ending == null));

        sim.Wait(Send("e", [.. "a key"u8], new Dungeon { Size = 3 }));
        sim.RunUntil(() => ada.RoomName == "e" && bo.RoomName == "e");
        Check.Same(["1 brings a key", "2 brings a key"], log);
        In(sim, "e", room => Check.Equal(3, room.Options<Dungeon>()!.Value.Size));
    }

    public static void ATopicReachesTheRoomsThatHaveJoinedItAndAWhisperOnePlayer()
    {
        List<string> log = [], heard = [];
        using var sim = new Simulator(KeepGame.CreateApp(log));
        foreach ((string room, ulong id) in new[] { ("a", 1ul), ("b", 2ul), ("c", 3ul) })
        {
            sim.Join(room, id).On<Chat>(chat => heard.Add($"{id}: {chat.Text}"));
        }
        In(sim, "c", room => Check.Equal((true, true, false), (room.LeaveTopic("global"), room.JoinTopic("길드"), room.JoinTopic(""))));
        In(sim, "a", room =>
        {
            Check.Equal(PostResult.Posted, room.Post("global", new Chat { Text = "one" }));
            room.Post("길드", new Chat { Text = "둘" });
            room.Post(2, new Chat { Text = "spam for 2" });
            room.Post(2, new Chat { Text = "hello" });
            Check.Equal(PostResult.InvalidTopic, room.Post("", new Chat { Text = "" }));
            Check.Equal(PostResult.TooLarge, room.Post(2, new Chat { Text = new string('x', 5000) }));
            Check.Equal(PostResult.InvalidValue, room.Post(2, new Chat { Text = new string('x', 5001) }));
            Check.That(Enumerable.Range(0, 2000).Any(_ => room.Post(99, new Chat { Text = "" }) == PostResult.TooFrequent), "a rate limit");
        });
        sim.Run(Second);
        Check.Same(["a hears one on global", "b hears one on global", "c hears 둘 on 길드"], log);
        Check.Same(["2: hello"], heard);
    }

    public static void ABackendGetsARoomsAnswerAndAClientCannotReachThatHandler()
    {
        using var sim = new Simulator(KeepGame.CreateApp([]));
        RoomClient ada = sim.Join("a");
        Check.Equal((1u, 1u), (sim.CallRoom("a", new Count()).Players, sim.CallRoom("a", new Count { Later = true }).Players));
        Refusal RefusalOf(Action call) => Check.Throws<CallException>(call).Refusal;
        Check.Equal(Refusal.Unknown, RefusalOf(() => sim.Wait(ada.CallAsync(new Count()))));
        Check.Equal(Refusal.Unknown, RefusalOf(() => sim.CallRoom("a", new Travel { Room = "b" })));
        Check.Equal(Refusal.NotFound, RefusalOf(() => sim.CallRoom("b", new Count())));
        In(sim, "a", room => room.IsLocked = true);
        Check.Equal(Refusals.Game(7), RefusalOf(() => sim.CallRoom("a", new Count())));
    }

    private static void In(Simulator sim, string room, Action<Room> action) => sim.WithGame<KeepGame>(room, game => action(game.Room));
}
