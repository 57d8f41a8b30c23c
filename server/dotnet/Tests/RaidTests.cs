using Raid2;

namespace Roomcast.Server.Tests;

/// <summary>One game that uses many features at once. Ada has the older schema and delays her events, and the link is bad.</summary>
internal static class RaidTests
{
    public static void AnOlderRiderShootsAPredictedBoltAtATurningBotWhileASpectatorWatches()
    {
        using Simulator sim = Start(out RoomClient ada);
        RoomClient eve = sim.Join(userData: [1]);
        var predictor = new Predictor<Raid1.C_Steer, NoState>(ada,
            (ref Vector3 position, ref NoState _, in Raid1.C_Steer steer, float seconds) => position.X += steer.Walk * seconds);
        List<ushort> merged = [], withdrawn = [];
        List<bool> expectedHits = [];
        ada.SpawnMerged += (key, bolt) => merged.Add(bolt.Get(Raid1.Bolt.Runes).Count == 1 ? key : default);
        ada.SpawnWithdrawn += withdrawn.Add;
        PlayerId bot = default;
        sim.WithGame<RaidGame>("lobby", game => bot = game.Bot);
        ushort shot = 0;
        for (int frame = 1; frame <= 1500; frame++)
        {
            sim.Run(TimeSpan.FromMilliseconds(10));
            float side = frame < 200 ? 0 : Math.Abs(Vector3.Transform(Vector3.UnitZ, ada.Drawn(ada.Find(bot)!, Raid1.Player.Facing)).Z);

            // The bot's shield faces the ray or is parallel to it.
            if (frame is > 200 and < 1300 && frame % 20 == 0 && shot == 0 && side is > 0.85f or < 0.3f)
            {
                shot = ada.PredictSpawn(Raid1.Bolt.Key, new LinearMotion(predictor.Position!.Value, RaidGame.BoltVelocity))!.Value;
                expectedHits.Add(side > 0.85f);
            }
            shot = predictor.Update(new Raid1.C_Steer { Shot = shot }) > 0 ? default : shot;
        }
        Check.That(expectedHits.Contains(true) && expectedHits.Contains(false), "shots of both sorts");
        sim.WithGame<RaidGame>("lobby", game => Check.Same(expectedHits, game.Hits));
        Check.Same(Enumerable.Range(1, expectedHits.Count).Select(key => (ushort)key), merged.Order());
        Check.Same([], withdrawn);
        Check.Same(merged.Order(), ada.Find(ada.Id())!.Get(Raid1.Player.Bag).Select(stack => stack.Item));
        Check.That(Vector3.Distance(predictor.Position!.Value, ada.DrawnPosition(DeckOf(ada))) < 0.05f, "the rider on the drawn deck");
        Check.That(eve.Find(bot) != null && !eve.Find(ada.Id())!.Has(Player.Bag), "a spectator who sees the bot and no bag");
    }

    public static void AnEntityHasItsItemsUntilItIsGone()
    {
        using Simulator sim = Start(out RoomClient ada);
        RoomClient bo = sim.Join(schema: Raid1.Protocol.Schema);
        sim.Run(TimeSpan.FromSeconds(2));
        MapView<string, byte> cargo = DeckOf(ada).Get(Raid1.Deck.Cargo);
        List<string> log = [];
        foreach ((string name, RoomClient client) in new[] { ("ada", ada), ("bo", bo) })
        {
            client.On(Raid1.Deck.Cargo, change => log.Add($"{name} {change.Action} {change.Key}"));
            client.EntityAppeared += deck => log.Add($"{name} sees {deck.Get(Raid1.Deck.Cargo).Count}");
            client.EntityGone += deck => log.Add($"{name} loses {deck.Get(Raid1.Deck.Cargo).Count}");
        }
        for (int round = 0; round < 21; round++)
        {
            sim.WithGame<RaidGame>("lobby", game => Array.ForEach([ada, bo], client =>
                _ = round < 20 ? game.Room.SetHiddenFrom(game.Ship, client.Id(), round % 2 == 0) : game.Room.Despawn(game.Ship)));
            sim.Run(TimeSpan.FromSeconds(1));
            Check.Same(round % 2 == 0 ? ["ada loses 1", "bo loses 1"] : ["ada sees 1", "bo sees 1"], log.Order());
            Check.Equal(round % 2, cargo.Count);
            log.Clear();
        }
    }

    private static Entity DeckOf(RoomClient client) => client.Entities.Single(entity => entity.Kind == Raid1.Deck.Kind);

    private static Simulator Start(out RoomClient ada)
    {
        var sim = new Simulator(new App(GameBase.Schema, _ => new RaidGame()));
        sim.SetConditions(new Conditions(Latency: TimeSpan.FromMilliseconds(75), Loss: 0.05f));
        ada = sim.Join(schema: Raid1.Protocol.Schema);
        ada.Interpolation = new Interpolation { DelayEvents = true };
        return sim;
    }

    private sealed class RaidGame : GameBase
    {
        public static readonly Vector3 BoltVelocity = new(0, 0, 40);

        private static readonly Hitbox Shield = Hitbox.Cuboid(new Vector3(2, 2, 0.1f)).TurnedBy(Player.Facing);

        public RaidGame()
        {
            Room.SetMaxSpectators(1);
            Room.SetRewind(TimeSpan.FromMilliseconds(500));
            Room.RewindField(Player.Facing);
            Room.UseInputs((ref Vector3 position, ref NoState _, in C_Steer steer, float seconds) => position.X += steer.Walk * seconds)
                .Applied += Shoot;
            Ship = Room.Spawn(Deck.Kind, Vector3.Zero)!.Value;
            Room.Get(Ship, Deck.Cargo).Set("rum", 2);
            Room.Spawn(Trap.Kind, Vector3.One);
            Bot = Room.AddBot()!.Value;
            Room.SetPosition(Bot, new Vector3(50, 0, 10));
        }

        public NetworkEntityId Ship { get; }

        public PlayerId Bot { get; }

        public List<bool> Hits { get; } = [];

        protected override bool JoinsAsSpectator(ulong clientId, ReadOnlySpan<byte> userData) => userData is [1];

        protected override void OnJoin(Joiner joiner)
        {
            Room.SetPosition(joiner.Player, Room.Position(Ship)!.Value);
            Room.Set(joiner.Player, Player.Deck, Ship);
        }

        protected override void OnTick()
        {
            float seconds = (float)Room.Time.TotalSeconds;
            Room.SetPosition(Ship, new Vector3(0, 0, -4 * seconds));
            Room.Set(Bot, Player.Facing, Quaternion.CreateFromAxisAngle(Vector3.UnitY, 3 * seconds));
        }

        private async void Shoot(PlayerId player, C_Steer steer)
        {
            if (steer.Shot == 0)
            {
                return;
            }
            Hits.Add(Room.AsSeenBy(player).Raycast(Player.Kind, Shield, new Vector3(50.6f, 0, 0), Vector3.UnitZ, 20) != null);
            Room.Get(player, Player.Bag).Add(new Stack { Bound = true, Item = steer.Shot });
            Vector3 muzzle = Room.Position(player)!.Value;
            NetworkEntityId bolt = Room.Spawn(Bolt.Kind, muzzle)!.Value;
            Room.Set(bolt, Bolt.Position, new LinearMotion(muzzle, BoltVelocity));
            Room.Set(bolt, Bolt.Key, steer.Shot);
            Room.SetOwner(bolt, player);
            Room.Get(bolt, Bolt.Runes).Add(1);
            await Room.Delay(TimeSpan.FromSeconds(1));
            Room.Despawn(bolt);
        }
    }
}
