using System.Numerics;
using Roomcast;
using Roomcast.Server;

namespace Quarry;

/// <summary>Players mine ore for coins, and buy drones that mine for them. They keep both. Monsters chase the players.</summary>
public sealed class QuarryGame : GameBase
{
    public const uint DronePrice = 5;
    public const float Reach = 3;
    public static readonly Refusal TooFewCoins = Refusals.Game(1);

    private const float Sight = 20;
    private const float MonsterSpeed = 2;
    private const float DroneSpeed = 8;

    private readonly Weapon<Metal> _pick;

    public QuarryGame()
    {
        Room.SetSectors(size: 32);
        Room.SetMovement(Movement.TopSpeed(10));

        // Only ore has a metal, so the pick hits nothing else.
        _pick = new Weapon<Metal>(Reach, TimeSpan.FromSeconds(0.5), target => Room.Get(target, Ore.Metal)) { React = Chip };

        // The subscribers know nothing of each other, or of whether a player or a drone has hit the ore.
        Room.Topic<Hit<Metal>>().Published += hit => Room.PlayEffect("spark", hit.Point);
        Room.Topic<Hit<Metal>>().Published += Pay;
    }

    protected override void OnJoin(Joiner joiner)
    {
        // A player's drones are despawned when it leaves. Their number is saved.
        for (int count = 0; count < Room.Get(joiner.Player, Player.Drones); count++)
        {
            SpawnDrone(joiner.Player);
        }
    }

    protected override Refusal OnChat(PlayerId from, C_Chat message)
    {
        Room.Send(To.Everyone, new S_Chat { From = from, Text = message.Text });
        return Refusal.None;
    }

    protected override Reply<NoResult> OnMine(PlayerId from, Mine call) => Room.Hit(_pick, from, call.Ore).ToRefusal();

    protected override Reply<BuyDroneResult> OnBuyDrone(PlayerId from, BuyDrone call) => BuildDrone(from);

    protected override void OnSector(Sector sector, SectorChange change)
    {
        if (change == SectorChange.Loaded)
        {
            Room.AddSpawner(sector, Monster.Kind, count: 2);
            Room.AddSpawner(sector, Ore.Kind, count: 6);
        }
    }

    protected override void OnMonsterSpawned(NetworkEntityId monster, Sector sector)
    {
        if (Room.KindOf(monster) == Ore.Kind)
        {
            Room.Set(monster, Ore.Metal, Room.Random.Next(4) == 0 ? Metal.Gold : Metal.Iron);
            Room.Set(monster, Ore.HitsLeft, 3);
        }
    }

    protected override void OnTick()
    {
        foreach (FoundEntity monster in Room.Entities(Monster.Kind))
        {
            Approach(monster, Player.Kind, MonsterSpeed);
        }
        foreach (FoundEntity drone in Room.Entities(Drone.Kind))
        {
            if (Approach(drone, Ore.Kind, DroneSpeed) is FoundEntity ore)
            {
                Room.Hit(_pick, drone, ore);
            }
        }
    }

    private async Task<Reply<BuyDroneResult>> BuildDrone(PlayerId buyer)
    {
        await Room.Delay(TimeSpan.FromSeconds(1));

        // Anything can change during an await, so the checks come after it.
        if (Room.Get(buyer, Player.Coins) is not (>= DronePrice and uint coins))
        {
            return TooFewCoins;
        }
        if (SpawnDrone(buyer) is not NetworkEntityId drone)
        {
            return Refusal.Exhausted;
        }
        Room.Set(buyer, Player.Coins, coins - DronePrice);
        Room.Set(buyer, Player.Drones, (ushort)(Room.Get(buyer, Player.Drones)!.Value + 1));

        // Both changes are committed together. The buyer is answered when no crash can undo them.
        await Room.WhenSaved();
        return new BuyDroneResult { Drone = drone };
    }

    private NetworkEntityId? SpawnDrone(PlayerId owner)
    {
        if (Room.Spawn(Drone.Kind, Room.Position(owner)!.Value) is not NetworkEntityId drone)
        {
            return null;
        }
        Room.SetOwner(drone, owner);
        return drone;
    }

    /// <summary>Moves an entity towards the nearest entity of a kind. Returns that one when it is within reach.</summary>
    private FoundEntity? Approach(FoundEntity mover, Kind kind, float speed)
    {
        FoundEntity? nearest = null;
        float distance = float.MaxValue;
        foreach (FoundEntity found in Room.Near(kind, mover.Position, Sight))
        {
            if (Vector3.Distance(found.Position, mover.Position) < distance)
            {
                nearest = found;
                distance = Vector3.Distance(found.Position, mover.Position);
            }
        }
        if (nearest is FoundEntity goal && distance > Reach / 2)
        {
            Room.SetPosition(mover, Vector3.Lerp(mover.Position, goal.Position, Math.Min(speed * Room.TickSeconds / distance, 1)));
        }
        return distance <= Reach ? nearest : null;
    }

    private void Chip(Hit<Metal> hit)
    {
        if (Room.Get(hit.Target, Ore.HitsLeft) is > 1 and byte hitsLeft)
        {
            Room.Set(hit.Target, Ore.HitsLeft, (byte)(hitsLeft - 1));
        }
        else
        {
            Room.Despawn(hit.Target);
        }
    }

    private void Pay(Hit<Metal> hit)
    {
        if (hit.Player is PlayerId player && Room.Get(player, Player.Coins) is uint coins)
        {
            Room.Set(player, Player.Coins, coins + (hit.Detail == Metal.Gold ? 5u : 1u));
        }
    }
}
