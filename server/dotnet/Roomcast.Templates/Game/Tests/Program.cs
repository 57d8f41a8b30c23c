// `dotnet run --project Tests` runs this test. The same code also works in xUnit or NUnit.
// The simulator runs the real server and real clients on a virtual clock, so the test never waits.

using System.Numerics;
using System.Runtime.CompilerServices;
using MyGame;
using Roomcast;
using Roomcast.Server;

using var sim = new Simulator(TagGame.CreateApp());
sim.SetConditions(new Conditions(Latency: TimeSpan.FromMilliseconds(50), Loss: 0.2f));
RoomClient ada = sim.Join(), bo = sim.Join();
PlayerId adaId = ada.Self!.Value, boId = bo.Self!.Value;

// Chat reaches the other player. RunUntil throws if its condition never becomes true.
string? heard = null;
bo.On<S_Chat>(chat => heard = chat.Text);
ada.Send(new C_Chat { Text = "run!" });
sim.RunUntil(() => heard == "run!");

// Ada joined first, so she is "it". Bo cannot catch her, and she cannot catch him from far away.
Check(TryCatch(bo, adaId) == Refusal.NotAllowed);
sim.WithGame<TagGame>("lobby", game => game.Room.SetPosition(boId, new Vector3(10, 0, 0)));
Check(TryCatch(ada, boId) == Refusal.NotAllowed);

// When he is near, she catches him and scores. He cannot catch her back at once.
sim.WithGame<TagGame>("lobby", game => game.Room.SetPosition(boId, new Vector3(1, 0, 0)));
Check(TryCatch(ada, boId) == Refusal.None);
Check(TryCatch(bo, adaId) == Refusal.TooFrequent);
sim.RunUntil(() => bo.Find(adaId)?.Get(Player.Score) == 1 && bo.Find(boId)?.Get(Player.It) == true);

// When Bo leaves, Ada is "it" again.
bo.Leave();
sim.RunUntil(() => ada.Players.Count == 1 && ada.Find(adaId)?.Get(Player.It) == true);

Console.WriteLine("The test passed.");

Refusal TryCatch(RoomClient client, PlayerId target)
{
    try
    {
        sim.Wait(client.CallAsync(new Catch { Target = target }));
        return Refusal.None;
    }
    catch (CallException error) when (error.Failure == CallFailure.Refused)
    {
        return error.Refusal;
    }
}

static void Check(bool isTrue, [CallerArgumentExpression(nameof(isTrue))] string condition = "")
{
    if (!isTrue)
    {
        throw new InvalidOperationException($"The test failed: {condition}");
    }
}
