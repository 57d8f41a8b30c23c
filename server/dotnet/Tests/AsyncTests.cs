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
            room.After(Timeout.InfiniteTimeSpan, () => See("never"));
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
                seen.Add((await ErrorOf(room.RunJob(() => room.Players.Length))).Contains("outside its own hooks"));
                seen.Add(Check.Throws<InvalidOperationException>(() => room.RunJob((string none) => 1)).Message.Contains("AddWorker"));
            });
            s.Settle();
        }
        Check.Same([new Saved("é", new Vector3(1, 2, 3)), 5, true, true], seen);
        Check.That(database.IsDisposed, "the worker to be disposed of");
    }

    public static void AJobsResultArrivesWholeOrFails()
    {
        using var s = new Scenario();
        bool isDone = false;
        s.InRoom(async room =>
        {
            var bag = await room.RunJob(() => new Bag(7) { Items = { [2] = new Sword(5) }, Owner = new PlayerId(3), Best = (float.NaN, "a") });
            Check.Equal((7, new Sword(5), new PlayerId(3), (float.NaN, "a")), (bag.Coins, (Sword)bag.Items[2], bag.Owner!.Value, bag.Best));
            Check.That((await ErrorOf(room.RunJob(() => new List<Item> { new Shield(1) }))).Contains("JsonDerivedType"), "no lost type");
            Check.That((await ErrorOf(room.RunJob(() => new object[] { 1 }))).Contains("real type"), "no untyped member");
            Check.That((await ErrorOf(room.RunJob(() => new Stack<int>([1, 2])))).Contains("changes"), "no reversed stack");
            Check.Throws<ArgumentException>(() => room.RunJob(() => ValueTask.FromResult(1)));
            isDone = true;
        });
        s.Sim.RunUntil(() => isDone);
    }

    public static void AFloodOfJobsAndASaveThatNeverSucceedsLeaveTheRoomOpen()
    {
        using var s = new Scenario();
        Room room = s.Game.Room;
        int tries = 0;
        Task<Reply<Proving.TwiceResult>> Flood()
        {
            async Task<Reply<Proving.TwiceResult>> Start() => await room.RunJob(() => default(Proving.TwiceResult));
            Task<Reply<Proving.TwiceResult>>[] jobs = [.. Enumerable.Range(0, 9000).Select(_ => Start())];
            room.Kick(s.Bo.Id(), "");
            return jobs[^1];
        }
        s.Game.Twice = (_, _) => Flood();
        s.Game.Leave = async _ =>
        {
            while (await ErrorOf(room.RunJob(() => tries++ < 0 ? 0 : throw new IOException("down"))) != "")
            {
            }
        };
        Check.Equal(Refusal.Exhausted, s.RefusalOf(s.Ada.CallAsync(default(Proving.Twice))));
        s.Sim.Run(Seconds(20));
        Check.That(tries is > 400 and < 500 && s.Ada.Ending == null, $"a try in each tick for 15 s, not {tries}");
    }

    public static void AJoinWhoseLoadCannotStartIsRefusedAndIsNotSaved()
    {
        using var s = new Scenario();
        s.Game.Join = async () =>
        {
            Task[] flood = [.. Enumerable.Range(0, 9000).Select(_ => s.Game.Room.RunJob(() => 0))];
            await flood[^1];
        };
        string refusal = $"{s.Sim.Join(clientId: 13).Ending}";
        Check.That(refusal.Contains("the server is busy"), refusal);
        s.Settle();
        Check.That(s.Ada.Ending == null && !s.Game.Hooks.Any(hook => hook.StartsWith("leave")), "nobody to leave");
    }

    public static void AJoinThatRetriesItsLoadWithoutEndIsRefused()
    {
        using var s = new Scenario();
        s.Game.Join = async () =>
        {
            Task[] flood = [.. Enumerable.Range(0, 8192).Select(_ => s.Game.Room.RunJob(() => 0))];
            for (bool isLoaded = false; !isLoaded;)
            {
                try
                {
                    isLoaded = await s.Game.Room.RunJob(() => true);
                }
                catch (Exception)
                {
                }
            }
        };
        string refusal = $"{s.Sim.Join(clientId: 13).Ending}";
        Check.That(refusal.Contains("the server is busy"), $"a refusal, not '{refusal}'");
    }

    public static void ASaveThatCatchesEveryExceptionStillEnds()
    {
        using var s = new Scenario();
        int tries = 0;
        s.Game.Leave = async _ =>
        {
            while (++tries < 100_000)
            {
                try
                {
                    await s.Game.Room.RunJob(() => tries < 0 ? 0 : throw new IOException("down"));
                }
                catch (Exception)
                {
                }
            }
        };
        s.InRoom(room => room.Kick(s.Bo.Id(), ""));
        s.Sim.Run(Seconds(20));
        Check.That(tries is > 1400 and < 1600 && s.Ada.Ending == null, $"15 s of tries and 1,024 refusals, not {tries}");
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

    private static async Task<string> ErrorOf(Task job)
    {
        try
        {
            await job;
            return "";
        }
        catch (JobException error)
        {
            return error.Message;
        }
    }

    [System.Text.Json.Serialization.JsonDerivedType(typeof(Sword), "sword")]
    private abstract record Weapon;

    private sealed record Sword(int Damage) : Weapon;

    private record Item;

    private sealed record Shield(int Armour) : Item;

    private sealed class Bag(int coins)
    {
        internal (float, string) Best;

        public int Coins => coins;

        public Dictionary<int, Weapon> Items { get; } = [];

        public PlayerId? Owner { get; init; }
    }

    private sealed record Saved(string Name, Vector3 Position);

    private sealed class Database : IDisposable
    {
        public List<int> Rows { get; } = [];

        public bool IsDisposed { get; private set; }

        public void Dispose() => IsDisposed = true;
    }
}
