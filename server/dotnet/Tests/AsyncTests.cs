using static Roomcast.Server.Tests.Scenario;

namespace Roomcast.Server.Tests;

internal static class AsyncTests
{
    public static void TimersAndDelaysFollowTheRoomsClock()
    {
        using var s = new Scenario();
        List<string> seen = [];
        s.InRoom(async room =>
        {
            Tick start = room.Tick;
            TimeSpan began = room.Time;
            void See(string what) => seen.Add($"{what} {room.Tick.Since(start)}");
            RoomTimer every = room.Every(Seconds(0.2), () => See("every"));
            room.After(Seconds(0.3), () => See("after"));
            Check.That(room.After(Seconds(0.1), () => See("cancelled")).Cancel(), "a timer to be cancelled");
            await Task.Yield();
            await room.Delay(Seconds(0.5));
            See($"delay {(room.Time - began).TotalMilliseconds:F0} {every.Cancel()} {every.Cancel()}");
        });
        s.Settle();
        Check.Same(["every 6", "after 9", "every 12", "delay 500 True False 15"], seen);
    }

    public static void AJobReturnsItsResultOrItsErrorAndItsWorkerIsDisposedOf()
    {
        var database = new Database();
        List<object> seen = [];
        using (var s = new Scenario(configure: app => app.AddWorker(() => database)))
        {
            s.InRoom(async room =>
            {
                seen.Add(await room.RunJob(() => new Saved("é", new Vector3(1, 2, 3))));
                await room.RunJob((Database db) => db.Rows.Add(5));
                seen.Add(await room.RunJob(async (Database db) => await Task.Run(db.Rows.Sum)));
                foreach (Func<Task> job in new Func<Task>[] { () => room.RunJob(() => room.Players.Length), () => room.RunJob(() => new PlayerId(3)) })
                {
                    try
                    {
                        await job();
                    }
                    catch (JobException error)
                    {
                        seen.Add(error.Message.Contains("outside its own hooks") ? "no room" : error.Message.Contains("as JSON") ? "not JSON" : error);
                    }
                }
                seen.Add(Check.Throws<InvalidOperationException>(() => room.RunJob((string none) => 1)).Message.Contains("AddWorker"));
            });
            s.Settle();
        }
        Check.Same([new Saved("é", new Vector3(1, 2, 3)), 5, "no room", "not JSON", true], seen);
        Check.That(database.IsDisposed, "the worker to be disposed of");
    }

    public static void TheNextJoinWaitsForASaveThatRetries()
    {
        using var s = new Scenario();
        List<string> order = s.Game.Hooks;
        s.Game.Leave = async player =>
        {
            for (int tries = 1; ; tries++)
            {
                try
                {
                    await s.Game.Room.RunJob(() => tries < 10 ? throw new IOException("busy") : 0);
                    order.Add("saved");
                    return;
                }
                catch (JobException)
                {
                }
            }
        };
        s.Sim.Join(clientId: 11, userData: [1]);
        Check.Same(["saved", "join 3 11 [1]"], order.TakeLast(2));
    }

    public static void AwaitingATaskThatTheRoomDoesNotCompleteClosesTheRoomAndNamesTheCode()
    {
        using var s = new Scenario();
        var elsewhere = new TaskCompletionSource();
        bool hasResumed = false;
        s.InRoom(async room =>
        {
            await elsewhere.Task;
            hasResumed = true;
        });
        elsewhere.SetResult();
        string message = Check.Throws<InvalidOperationException>(s.Settle).Message;
        Check.That(!hasResumed && message.Contains("Room.RunJob") && message.Contains(nameof(AwaitingATaskThatTheRoomDoesNotCompleteClosesTheRoomAndNamesTheCode)), message);
    }

    public static void TheSameSeedGivesTheSameRandomNumbers()
    {
        List<long> Draw()
        {
            using var s = new Scenario();
            List<long> drawn = [];
            s.InRoom(room => drawn.AddRange(Enumerable.Range(0, 200).Select(_ => room.Random.Next(-2, 3) + (long)room.Random.NextDouble())));
            return drawn;
        }
        Check.Same(Draw(), Draw());
        Check.Same([-2, -1, 0, 1, 2], Draw().Distinct().Order());
    }

    private sealed record Saved(string Name, Vector3 Position);

    private sealed class Database : IDisposable
    {
        public List<int> Rows { get; } = [];

        public bool IsDisposed { get; private set; }

        public void Dispose() => IsDisposed = true;
    }
}
