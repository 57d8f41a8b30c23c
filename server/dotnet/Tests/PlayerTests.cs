using Proving;
using static Roomcast.Server.Tests.Scenario;

namespace Roomcast.Server.Tests;

internal static class PlayerTests
{
    public static void TheHooksFollowAPlayerFromJoinToClose()
    {
        using var s = new Scenario(game => game.Room.SetGracePeriod(Seconds(30)));
        Check.Equal("no zeros", s.Sim.Join(userData: [0]).Ending!.Value.Detail);
        s.Sim.SetLink(s.Ada, new Conditions(Loss: 1));
        s.Sim.RunUntil(() => s.Game.Hooks.Contains("away 1"));
        s.InRoom(room => Check.That(room.IsAway(room.Players[0]) && room.ClientId(room.Players[0]) == 11, "Ada to be away"));
        Check.Equal(1u, s.Sim.Join(clientId: 11).Id().Number);
        Check.Equal(4u, s.Sim.Join(clientId: 11, userData: [7]).Id().Number);
        s.InRoom(room => room.Kick(s.Bo.Id(), "잘 가"));
        s.Settle();
        Check.Equal("잘 가", s.Bo.Ending!.Value.Detail);
        s.Sim.Drain();
        s.InRoom(room => room.Close());
        s.Settle();
        Check.Same(
            ["join 1 11 []", "join 2 12 []", "away 1", "resume 1", "leave 1 Replaced", "join 4 11 [7]", "leave 2 Kicked", "drain", "leave 4 RoomClosed", "close"],
            s.Game.Hooks.Where((hook, index) => index < 4 || hook != "away 1"));
    }

    public static void ATransferCarriesUserDataAndAFullRoomRefuses()
    {
        using var s = new Scenario(game => game.Room.SetMaxPlayers(2));
        Check.Equal(DisconnectReason.Full, s.Sim.Join().Ending!.Value.Reason);
        s.InRoom(room => Check.That(!room.Transfer(s.Ada.Id(), new string('n', 99)) && room.Transfer(s.Ada.Id(), "cave", [4, 2]), "one transfer"));
        s.Sim.RunUntil(() => s.Ada.RoomName == "cave");
        Check.Same(["join 1 11 [4,2]"], s.Games["cave"].Hooks);
        s.InRoom(room => Check.Same([s.Bo.Id()], room.Players));
    }

    public static void AHookChangesOrRefusesAMove()
    {
        using var s = new Scenario(game => game.Room.SetMovement(Movement.TopSpeed(20)));
        List<Refusal> refusals = [];
        s.Ada.MoveRefused += refusals.Add;
        foreach (float x in new[] { 2, 13, 90 })
        {
            s.Ada.Move(new Vector3(x, 5, 3));
            s.Settle();
        }
        s.InRoom(room => Check.Equal(new Vector3(2, 0, 3), room.Position(s.Ada.Id())));
        Check.Same([Refusals.Game(13), Refusal.NotAllowed], refusals);
    }

    public static void OneStepServesTheServerAndThePredictor()
    {
        static void Step(ref Vector3 position, ref Pace pace, in C_Steer steer, float seconds)
        {
            pace.Speed = Math.Clamp(pace.Speed + steer.Walk * 20 * seconds, -40, 40);
            position.X += pace.Speed * seconds;
        }
        Inputs<C_Steer, Pace> inputs = null!;
        using var s = new Scenario(game => inputs = game.Room.UseInputs<C_Steer, Pace>(Step));
        s.Sim.SetConditions(new Conditions(Latency: Seconds(0.05), Loss: 0.05f));
        int applied = 0;
        inputs.Applied += (_, _) => applied++;
        var predictor = new Predictor<C_Steer, Pace>(s.Ada, Step);
        float Play(double seconds)
        {
            float corrected = 0;
            for (int frame = 0; frame < seconds * 1000; frame++)
            {
                s.Sim.Run(Seconds(0.001));
                predictor.Update(new C_Steer { Walk = 1 });
                corrected += predictor.Correction.Length();
            }
            return corrected;
        }
        Check.Equal(0, Play(2));
        Check.That(applied > 50 && predictor.PredictedPosition.X > 30, $"the player to walk, not to be at {predictor.PredictedPosition}");
        s.InRoom(room => inputs[s.Ada.Id()] = new Pace { Speed = -30 });
        Check.That(Play(0.5) > 1 && predictor.PredictedState.Speed < 0, "the predictor to take the server's state");
        Play(7);
        s.InRoom(room => Check.Equal(100, room.Position(s.Ada.Id())!.Value.X));
    }
}
