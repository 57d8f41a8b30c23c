using Sandbox;

namespace Roomcast.Server.Tests;

internal static class AuthorityTests
{
    public static void AGameVetoesEachChangeThatTheSchemaAllows()
    {
        using var sim = new Simulator(new App(GameBase.Schema, _ => new Strict()));
        RoomClient ada = sim.Join(), bo = sim.Join();
        List<Refusal> refusals = [];
        List<string> heard = [];
        ada.MessageRefused += (_, refusal) => refusals.Add(refusal);
        ada.SetRefused += set => refusals.Add(set.Refusal);
        bo.On<Chat>((from, chat) => heard.Add($"{from}: {chat.Text}"));
        void Refused(Task call) => refusals.Add(Check.Throws<CallException>(() => sim.Wait(call)).Refusal);

        NetworkEntityId box = sim.Wait(ada.SpawnAsync(Crate.Kind, Vector3.One, Crate.Paint.With(Paint.Red), Crate.Height.With(-2)));
        ada.Send(new Chat { Text = "rude" });
        ada.Send(new Chat { Text = "kind" });
        ada.Set(box, Crate.Paint, Paint.Gold);
        Refused(ada.SpawnAsync(Ball.Kind, Vector3.One));
        Refused(ada.DespawnAsync(box));
        Refused(ada.SetOwnerAsync(box, null));
        sim.Wait(ada.SetOwnerAsync(box, bo.Self));
        sim.Run(TimeSpan.FromSeconds(1));
        Check.Same(new ushort[] { 1, 2, 3, 4, 5 }.Select(Refusals.Game), refusals);
        Check.Same(["1: kind"], heard);
        Check.Equal((Paint.Red, -2, bo.Self), (bo.Find(box)!.Get(Crate.Paint), bo.Find(box)!.Get(Crate.Height), bo.Find(box)!.Owner));
    }

    public static void TwoClientsPlayASchemaWithNoServerCodeAndItsRecordingVerifies()
    {
        DirectoryInfo folder = Directory.CreateTempSubdirectory();
        using Child server = Child.Serve("roomcast", "--schema", "schemas/sandbox.xml", "--record", folder.FullName, "--drain-seconds", "0");
        using RoomClient ada = server.Join(Protocol.Schema), bo = server.Join(Protocol.Schema);
        (PlayerId, int)? voice = null;
        (NetworkEntityId, string, Refusal)? refused = null;
        bo.On<Voice>((from, frame) => voice = (from, frame.Frame.Length));
        bo.SetRefused += set => refused = (set.Entity, set.Field, set.Refusal);

        Task<NetworkEntityId> spawn = ada.SpawnAsync(Crate.Kind, Vector3.One);
        Child.PollUntil(() => spawn.IsCompleted, ada);
        NetworkEntityId box = spawn.Result;
        bo.Set(box, Crate.Height, 1);
        ada.Set(box, Crate.Height, 4);
        Child.PollUntil(() => ada.Send(new Voice { Frame = [1, 2] }) == SendResult.Queued && voice != null, ada, bo);
        Child.PollUntil(() => refused != null && bo.Find(box)?.Get(Crate.Height) == 4, ada, bo);
        Check.Equal((ada.Id(), 2), voice);
        Check.Equal((box, "height", Refusal.NotAllowed), refused);

        server.Terminate();
        Check.Equal(0, server.Finish().Status);
        using var replay = new Child("roomcast", "replay", folder.GetFiles("*.rcrec").Single().FullName, "--verify", "--schema", "schemas/sandbox.xml");
        Check.That(replay.Finish() is (0, var output, _) && output.Contains("verified"), "the recording to verify");
        folder.Delete(recursive: true);
    }

    private sealed class Strict : GameBase
    {
        protected override Refusal AllowChat(PlayerId from, Chat message) => message.Text == "rude" ? Refusals.Game(1) : Refusal.None;

        protected override Refusal AllowSet(PlayerId player, NetworkEntityId entity, FieldChange change)
        {
            // Reading a field uses a buffer too, and must not disturb the change.
            Room.Get(entity, Crate.Height);
            return change.Is(Crate.Paint, out Paint paint) && paint == Paint.Gold ? Refusals.Game(2) : Refusal.None;
        }

        protected override Refusal AllowSpawn(PlayerId player, NetworkEntityId entity) => Room.KindOf(entity) == Ball.Kind ? Refusals.Game(3) : Refusal.None;

        protected override Refusal AllowDespawn(PlayerId player, NetworkEntityId entity) => Refusals.Game(4);

        protected override Refusal AllowOwner(PlayerId player, NetworkEntityId entity, PlayerId? newOwner) => newOwner == null ? Refusals.Game(5) : Refusal.None;
    }
}
