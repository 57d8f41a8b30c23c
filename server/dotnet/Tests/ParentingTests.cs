using Proving;
using static Roomcast.Server.Tests.Scenario;

namespace Roomcast.Server.Tests;

internal static class ParentingTests
{
    public static void AChildMovesAndTurnsWithItsParentUntilTheParentIsDespawned()
    {
        using var s = new Scenario();
        var place = new Vector3(10, 0, -2);
        s.InRoom(room =>
        {
            NetworkEntityId cart = room.Spawn(Thing.Kind, Vector3.Zero)!.Value;
            room.SetPosition(s.Ada.Id(), new Vector3(2, 0, 0));
            Check.That(room.Set(s.Ada.Id(), Player.Mount, cart) && room.Get(s.Ada.Id(), Player.Mount) == cart, "a parent");
            room.SetPosition(cart, new Vector3(10, 0, 0));
            room.Set(cart, Thing.Facing, Quaternion.CreateFromAxisAngle(Vector3.UnitY, MathF.PI / 2));
            room.Despawn(cart);
            Check.Equal(null, room.Get(s.Ada.Id(), Player.Mount));
            Check.That(!room.Set(s.Ada.Id(), Player.Mount, cart), "no parent that has gone");
        });
        s.Settle();
        Check.That(Vector3.Distance(s.Bo.Find(s.Ada.Id())!.Position, place) < 0.02f, "the rider where the cart left it");
    }

    public static void ACycleIsRefusedAndNullLeavesTheParent()
    {
        using var s = new Scenario();
        s.InRoom(room =>
        {
            Check.That(room.Set(s.Ada.Id(), Player.Mount, room.Avatar(s.Bo.Id())), "a player as a parent");
            Check.That(!room.Set(s.Bo.Id(), Player.Mount, room.Avatar(s.Ada.Id())), "no cycle");
            Check.That(room.Set(s.Ada.Id(), Player.Mount, (NetworkEntityId?)null), "no parent");
            room.SetPosition(s.Bo.Id(), Vector3.One);
            Check.Equal(Vector3.Zero, room.Position(s.Ada.Id()));
        });
    }

    public static void APlayerWhoWalksOnAMovingParentIsPredictedWithoutCorrections()
    {
        static void Step(ref Vector3 position, ref NoState state, in C_Steer steer, float seconds) => position.X += steer.Walk * seconds;
        using var s = new Scenario(game => game.Room.UseInputs<C_Steer, NoState>(Step));
        s.Sim.SetConditions(new Conditions(Latency: Seconds(0.075), Loss: 0.05f));
        s.InRoom(room =>
        {
            NetworkEntityId cart = room.Spawn(Thing.Kind, Vector3.Zero)!.Value;
            room.Set(s.Ada.Id(), Player.Mount, cart);
            s.Game.Tick = () => room.SetPosition(cart, room.Position(cart)!.Value + Vector3.UnitZ * 4 * room.TickSeconds);
        });
        var predictor = new Predictor<C_Steer, NoState>(s.Ada, Step);
        float corrected = 0;
        for (int frame = 0; frame < 500; frame++)
        {
            s.Sim.Run(Seconds(0.01));
            predictor.Update(new C_Steer { Walk = 1 });
            corrected += frame < 200 ? 0 : predictor.Correction.Length();
        }
        Check.That(corrected < 0.01f, $"no corrections, not {corrected} m");
        Check.That(predictor.Position is { X: > 4, Z: > 18 }, $"a walk and a ride, not {predictor.Position}");
    }
}
