using Rpg2;

namespace Roomcast.Server.Tests;

/// <summary>A game with the second of the three schemas in <c>tests/growth/schemas</c>.</summary>
internal sealed class RpgGame : GameBase
{
    public RpgGame() => Room.SetGracePeriod(TimeSpan.FromMinutes(1));

    /// <summary>The schema version of each client that has joined or has asked to resume.</summary>
    public List<uint> Versions { get; } = [];

    public Action? Tick { get; set; }

    /// <summary>What the game adds to each purchase. A replay with another value has other items.</summary>
    public int Bonus { get; init; }

    public static App CreateApp(int bonus = 0) => new(Schema, _ => new RpgGame { Bonus = bonus });

    protected override void OnJoin(Joiner joiner) => Versions.Add(joiner.SchemaVersion);

    protected override bool AllowResume(Joiner joiner)
    {
        Versions.Add(joiner.SchemaVersion);
        return true;
    }

    protected override void OnTick() => Tick?.Invoke();

    protected override Reply<BuyResult> OnBuy(PlayerId from, Buy call) =>
        Room.Get(from, Player.Bag).Add(new Stack { Gem = call.Gem, Count = (ushort)(call.Count + Bonus) }) is not Refusal.None and var refusal
            ? refusal
            : new BuyResult { Price = call.Count };
}
