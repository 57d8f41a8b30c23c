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

    public static void TheServerChecksASchemaAgainstAnOlderOne()
    {
        using Child grown = new(Child.Self, "generate", "tests/growth/schemas/rpg3.xml", "--compatible-with", "tests/growth/schemas/rpg1.xml");
        using Child shrunk = new(Child.Self, "generate", "tests/growth/schemas/rpg1.xml", "--compatible-with", "tests/growth/schemas/rpg2.xml");
        Check.Equal(0, grown.Finish().Status);
        Check.That(shrunk.Finish() is (1, _, string errors) && errors.Contains("the field `Player.level` was removed or renamed"), "the change's name");
    }
}
