namespace Roomcast.Server.Tests;

internal static class SchemaVersionTests
{
    public static void ClientsOfThreeVersionsPlayAndTheGameReadsTheirVersions()
    {
        using var sim = new Simulator(RpgGame.CreateApp());
        RoomClient oldest = sim.Join(clientId: 1, schema: Rpg1.Protocol.Schema), same = sim.Join(), newest = sim.Join(schema: Rpg3.Protocol.Schema);
        Check.Equal(1u, sim.Wait(oldest.CallAsync(new Rpg1.Buy { Gem = Rpg1.Gem.Opal })).Price);
        sim.Wait(newest.CallAsync(new Rpg3.Buy { Gem = Rpg3.Gem.Pearl, Count = 4 }));
        Check.Equal(Rpg3.Gem.Jade, newest.Find(newest.Id())!.Get(Rpg3.Player.Bag)[0].Gem);
        sim.WithGame<RpgGame>("lobby", game => Check.Same(
            [1u, 2u, 3u, null, null],
            new[] { oldest.Id(), same.Id(), newest.Id(), game.Room.AddBot()!.Value, default }.Select(game.Room.SchemaVersion)));

        // The first player updates the app, and resumes.
        PlayerId player = oldest.Id();
        RoomClient updated = sim.Join(clientId: 1, schema: Rpg3.Protocol.Schema);
        sim.RunUntil(() => updated.Find(player)?.Get(Rpg3.Player.Bag).Count == 1);
        sim.WithGame<RpgGame>("lobby", game =>
        {
            Check.Same([1u, 2u, 3u, 3u], game.Versions);
            Check.Equal(3u, game.Room.SchemaVersion(player));
        });
    }

    public static void ClientsOfOtherVersionsReadAFarEntity()
    {
        using var sim = new Simulator(new App(Rpg2.GameBase.Schema, room =>
        {
            room.SetSectors(10);
            room.SetFarDetail(Rpg2.Wolf.Kind, intervalTicks: 4, precision: 0.16f);
            room.SetFarDetail(Rpg2.Player.Kind, intervalTicks: 4, precision: 0.16f);
            room.SetFarDetail(Rpg2.Chest.Kind, intervalTicks: 4, precision: 0.16f);
            return new RpgGame();
        }));
        sim.SetConditions(new Conditions(Latency: TimeSpan.FromMilliseconds(75), Loss: 0.05f));
        RoomClient oldest = sim.Join(schema: Rpg1.Protocol.Schema), newest = sim.Join(schema: Rpg3.Protocol.Schema);
        PlayerId bot = default;
        NetworkEntityId wolf = default;
        sim.WithGame<RpgGame>("lobby", game =>
        {
            bot = game.Room.AddBot()!.Value;
            wolf = game.Room.Spawn(Rpg2.Wolf.Kind, new Vector3(90, 0, 0))!.Value;
            game.Room.Spawn(Rpg2.Chest.Kind, new Vector3(90, 0, 0));
        });
        foreach (byte x in new byte[] { 90, 80, 5, 70 })
        {
            var place = new Vector3(x + 0.05f, 0, 0);
            sim.WithGame<RpgGame>("lobby", game =>
            {
                game.Room.SetPosition(wolf, place);
                game.Room.SetPosition(bot, place);
                game.Room.Set(wolf, Rpg2.Wolf.Rage, x);
                game.Room.Set(bot, Rpg2.Player.Hp, x);
                game.Room.Set(bot, Rpg2.Player.Charm, Rpg2.Gem.Jade);
                game.Room.Get(wolf, Rpg2.Wolf.Loot).Set(Rpg2.Gem.Opal, x);
            });
            sim.Run(TimeSpan.FromSeconds(2));
            Entity old = oldest.Find(wolf)!, oldBot = oldest.Find(bot)!, newBot = newest.Find(bot)!;
            Check.That(new[] { old, oldBot, newBot }.All(entity => Vector3.Distance(entity.Position, place) < 0.3f), $"each at {place}");
            Check.Equal((x, x), (old.Get(Rpg1.Wolf.Rage), old.Get(Rpg1.Wolf.Loot)[Rpg1.Gem.Opal]));
            Check.Equal(((ushort)x, Rpg1.Gem.Opal), (oldBot.Get(Rpg1.Player.Hp), oldBot.Get(Rpg1.Player.Charm)));
            Check.Equal(((ushort)x, Rpg3.Gem.Jade, 4.5f), (newBot.Get(Rpg3.Player.Hp), newBot.Get(Rpg3.Player.Charm), newBot.Get(Rpg3.Player.Speed)));
        }
    }

    public static void TheServerChecksASchemaAgainstAnOlderOne()
    {
        using Child grown = new(Child.Self, "generate", "tests/growth/schemas/rpg3.xml", "--compatible-with", "tests/growth/schemas/rpg1.xml");
        using Child shrunk = new(Child.Self, "generate", "tests/growth/schemas/rpg1.xml", "--compatible-with", "tests/growth/schemas/rpg2.xml");
        Check.Equal(0, grown.Finish().Status);
        Check.That(shrunk.Finish() is (1, _, string errors) && errors.Contains("the field `Player.level` was removed or renamed"), "the change's name");
    }
}
