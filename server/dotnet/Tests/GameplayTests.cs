using Proving;
using static Roomcast.Server.Tests.Scenario;

namespace Roomcast.Server.Tests;

internal static class GameplayTests
{
    public static void AHitIsCheckedThenTheTargetReactsAndThenItIsPublished()
    {
        using var s = new Scenario();
        s.InRoom(room =>
        {
            PlayerId ada = s.Ada.Id(), bo = s.Bo.Id();
            NetworkEntityId Thing(float x) => room.Spawn(Proving.Thing.Kind, new Vector3(x, 0, 0))!.Value;
            NetworkEntityId near = Thing(1), walled = Thing(-1), far = Thing(9), own = Thing(1), last = Thing(2);
            room.SetOwner(own, ada);
            List<string> order = [];
            var weapon = new Weapon<Mood>(5, Seconds(1), target => room.Get(target, Proving.Thing.Mood))
            {
                MayAct = attacker => attacker != room.Avatar(bo),
                CanReach = (from, to) => from.X < to.X,
                React = hit => order.Add($"react {room.Despawn(hit.Target)}"),
            };
            room.Topic<Hit<Mood>>().Published += hit => order.Add($"{hit.Player} hit a {hit.Detail} {hit.TargetKind} at {hit.Point.X}");
            Check.Same(
                [HitResult.CannotAct, HitResult.NoTarget, HitResult.Friendly, HitResult.OutOfReach, HitResult.OutOfReach, HitResult.Landed, HitResult.CoolingDown],
                new (Subject By, Subject On)[] { (bo, near), (ada, bo), (ada, own), (ada, far), (ada, walled), (ada, near), (ada, last) }
                    .Select(attack => room.Hit(weapon, attack.By, attack.On)));
            Check.Same(["react True", "1 hit a Calm Thing at 1"], order);
            Check.Equal((false, true), (room.IsReady(weapon, ada), room.IsReady(weapon, bo)));
        });
    }

    public static void TheBusDeliversInOrderDespiteAFailingSubscriber()
    {
        using var s = new Scenario();
        List<string> order = [];
        s.InRoom(room =>
        {
            void Removed(int number) => order.Add("removed");
            room.Topic<int>().Published += number =>
            {
                room.Topic<int>().Published -= Removed;
                if (number == 1)
                {
                    room.Publish(2);
                }
                throw new InvalidDataException("a subscriber's own failure");
            };
            room.Topic<int>().Published += Removed;
            room.Topic<int>().Published += number => order.Add($"got {number}");
            room.Publish(1);
            room.Topic<string>().Published += room.Publish;
            Check.Throws<InvalidOperationException>(() => room.Publish("again"));
        });
        Check.Same(["got 1", "got 2"], order);
    }

    public static void ARewoundViewHoldsWhatTheShooterSaw()
    {
        using var s = new Scenario(game => game.Room.SetRewind(Seconds(1)));
        s.Sim.SetConditions(new Conditions(Latency: Seconds(0.1)));
        s.Ada.Interpolation = new Interpolation();
        NetworkEntityId runner = default;
        s.InRoom(room => runner = room.Spawn(Thing.Kind, new Vector3(-50, 0, 10))!.Value);
        s.Game.Tick = () => s.Game.Room.SetPosition(runner, s.Game.Room.Position(runner)!.Value + Vector3.UnitX / 3);
        s.Sim.Run(Seconds(4));
        Vector3 drawn = s.Ada.DrawnPosition(s.Ada.Find(runner)!);
        s.Game.Twice = (from, _) =>
        {
            Rewound seen = s.Game.Room.AsSeenBy(from);
            Check.That(seen.Age > Seconds(0.2) && Vector3.Distance(seen.Position(runner)!.Value, drawn) < 0.05, "the drawn position");
            Check.Equal(runner, seen.Raycast(Thing.Kind, Hitbox.Sphere(0.3f), Vector3.Zero, drawn, 100)?.Entity);
            Check.Equal(null, seen.Raycast(Thing.Kind, Hitbox.Sphere(0.3f), Vector3.Zero, s.Game.Room.Position(runner)!.Value, 100));
            Check.Equal(1, seen.Overlap(Thing.Kind, Hitbox.Capsule(0.3f, 2), drawn + 2 * Vector3.UnitY, 0.1f).Count);
            return Refusal.None;
        };
        s.Sim.Wait(s.Ada.CallAsync(default(Twice)));
    }

    public static void ARewoundHitboxIsTurnedAsTheShooterSawIt()
    {
        using var s = new Scenario(game =>
        {
            game.Room.SetRewind(Seconds(1));
            game.Room.RewindField(Thing.Facing);
            game.Room.RewindField(Thing.Friend);
        });
        s.Sim.SetConditions(new Conditions(Latency: Seconds(0.1)));
        s.Ada.Interpolation = new Interpolation();
        NetworkEntityId door = default;
        Quaternion quarter = Quaternion.CreateFromAxisAngle(Vector3.UnitY, MathF.PI / 2);
        s.InRoom(room => door = room.Spawn(Thing.Kind, Vector3.Zero)!.Value);
        s.InRoom(room => Check.That(room.Set(door, Thing.Facing, quarter) && room.Set(door, Thing.Friend, s.Bo.Id()), "the first values"));
        s.Sim.Run(Seconds(4));
        s.InRoom(room => Check.That(room.Set(door, Thing.Facing, Quaternion.Identity) && room.Set(door, Thing.Friend, s.Ada.Id()), "new values"));
        s.Game.Twice = (from, _) =>
        {
            Rewound seen = s.Game.Room.AsSeenBy(from);
            Check.That(Quaternion.Dot(seen.Get(door, Thing.Facing)!.Value, quarter) > 0.999, "the drawn rotation");
            Check.Equal(s.Bo.Id(), seen.Get(door, Thing.Friend));
            // The leaf reaches 4 along z. A quarter turn lays it along x.
            Hitbox leaf = Hitbox.Cuboid(new Vector3(4, 2, 0.2f)).At(2 * Vector3.UnitZ, quarter).TurnedBy(Thing.Facing);
            Check.That(seen.Raycast(Thing.Kind, leaf, new Vector3(3, 0, -5), Vector3.UnitZ, 9)?.Distance is > 4.85f and < 4.95f, "a hit on the leaf");
            Check.Equal(0, seen.Overlap(Thing.Kind, leaf, 3 * Vector3.UnitZ, 0.5f).Count);
            Check.Equal(1, s.Game.Room.AsSeenBy(s.Bo.Id()).Overlap(Thing.Kind, leaf, 3 * Vector3.UnitZ, 0.5f).Count);
            return Refusal.None;
        };
        s.Sim.Wait(s.Ada.CallAsync(default(Twice)));
    }

    public static void AMonsterWalksAroundAWallOfALevel()
    {
        Level level = Level.Build([(new(-10, -1, -10), new(10, 0, 10)), (new(2, 0, -3), new(3, 3, 6))]);
        var body = new Character(0.5f, 1.8f);
        var mesh = new NavMesh(level, body, 0.25f);
        Vector3 at = Vector3.Zero, goal = new(5, 0, 0);
        Check.That(!level.LineOfSight(Vector3.UnitY, goal + Vector3.UnitY) && level.MoveCharacter(body, at, goal) is { IsBlocked: true, IsGrounded: true }, "a wall");
        Check.Equal(new RayHit(2, new(2, 1, 0), -Vector3.UnitX), level.Raycast(Vector3.UnitY, Vector3.UnitX, 9));
        Check.That(mesh.NearestPoint(Vector3.UnitY / 2)?.Y < 0.1 && mesh.NearestPoint(new Vector3(99)) == null, "the ground");

        using var s = new Scenario();
        var path = new NavPath();
        PathFinder finder = null!;
        s.InRoom(room =>
        {
            finder = new PathFinder(room, mesh, workPerTick: 200, workPerSearch: 200);
            Check.Same([PathResult.ReachesGoal, PathResult.OutOfBudget], [finder.Find(at, goal, path), finder.Find(at, goal, path)]);
        });
        s.Game.Tick = () => at = level.MoveCharacter(body, at, path.NextStep(at, 0.2f)).Position;
        s.Sim.RunUntil(() => Vector3.Distance(at, goal) < 0.1);
        s.InRoom(_ => Check.Equal(PathResult.GoalOffMesh, finder.Find(at, new Vector3(99), path)));
        Check.Throws<InvalidOperationException>(() => finder.Find(at, goal, path));

        Check.Equal(-4, Level.FromBytes("v 0 0 0\nv 4 0 0\nv 0 0 4\nf 1 2 3"u8).Bounds.Min.X);
        Check.Equal(4, Level.Build([], [new(0, 0, 0), new(4, 0, 0), new(0, 0, 4)], [0, 1, 2]).Bounds.Max.X);
        Check.That(Check.Throws<InvalidDataException>(() => Level.Load("없음.obj")).Message.Contains("없음.obj"), "the file's name");
        Check.Throws<InvalidDataException>(() => Level.Build([], [default], [0, -1, 7]));
    }

    public static void AnObjectPoolGrowsToItsCeilingAndRefusesASecondReturn()
    {
        var pool = new ObjectPool<List<int>>(() => [], count: 1, ceiling: 2) { Reset = list => list.Clear() };
        List<int> first = pool.Take()!;
        first.Add(1);
        Check.That(pool.Take() != null && pool.Take() == null, "a ceiling of two");
        Check.Same([true, false, false], [pool.Return(first), pool.Return(first), pool.Return([])]);
        Check.That(pool is { Size: 2, Active: 1 } && pool.Take() == first && first.Count == 0, "a reset object to be reused");
    }
}
