using Vault1;
using static Roomcast.Server.Tests.Scenario;

namespace Roomcast.Server.Tests;

internal static class SaveTests
{
    public static void ACrashKeepsAllOfATradeOrNoneAndEveryConfirmedOne()
    {
        HashSet<(bool IsSaved, bool IsConfirmed)> outcomes = [];
        for (int milliseconds = 0; milliseconds < 300; milliseconds += 10)
        {
            using var v = new Vault();
            v.Sim.SetStoreLatency(Seconds(0.05));
            v.Sim.SetLink(v.Ada, new Conditions(Latency: Seconds(0.02)));
            Task call = v.Pay(30);
            v.Sim.Run(TimeSpan.FromMilliseconds(milliseconds));
            var saved = v.CrashAndLoad();
            Check.That(saved is (100, 100, 0) or (70, 130, 1), $"a whole trade or none, not {saved}");
            outcomes.Add((saved.Trades == 1, call.IsCompletedSuccessfully));
        }
        Check.That(outcomes.Contains((false, false)) && outcomes.Contains((true, true)), "crashes before and after the commit");
        Check.That(!outcomes.Contains((false, true)), "no confirmed trade to be lost");
    }

    public static void WhenSavedWaitsForASlowStoreAndForOneThatIsDown()
    {
        using var v = new Vault();
        v.Sim.SetStoreLatency(Seconds(2));
        Task<PayResult> slow = v.Pay(1);
        v.Sim.Run(Seconds(1.9));
        Check.Equal((false, 99u), (slow.IsCompleted, GoldOf(v.Ada)));
        Check.Equal(1u, v.Sim.Wait(slow).Trades);

        v.Sim.SetStoreLatency(TimeSpan.Zero);
        v.Sim.SetStoreDown(true);
        Task<PayResult> first = v.Pay(1), second = v.Pay(1);
        Check.Equal(DisconnectReason.StoreUnavailable, v.Sim.Join(clientId: 13).Ending?.Reason);
        v.Sim.Run(Seconds(10));
        Check.That(!first.IsCompleted && !second.IsCompleted, "no answer while the store is down");
        v.Sim.SetStoreDown(false);
        Check.Equal((2u, 3u), (v.Sim.Wait(first).Trades, v.Sim.Wait(second).Trades));
        Check.Equal((97, 103, 3), v.CrashAndLoad());
    }

    public static void WhenSavedCompletesAfterALongOutageHasClosedTheRoomAndThenRefusesToWaitAgain()
    {
        using var v = new Vault();
        List<SaveFailure> failures = [];
        v.Sim.SetStoreDown(true);
        v.Sim.WithGame<VaultGame>("lobby", async game =>
        {
            game.AddGold(v.Ada.Id(), 5);
            await game.Room.WhenSaved();
            while (true)
            {
                failures.Add(await FailureOf(game.Room.WhenSaved()));
            }
        });
        v.Sim.RunUntil(() => v.Ada.Ending != null);
        Check.Equal((DisconnectReason.StoreUnavailable, 0), (v.Ada.Ending!.Value.Reason, failures.Count));
        v.Sim.SetStoreDown(false);
        v.Sim.Run(Seconds(1));
        Check.Same(Enumerable.Repeat(SaveFailure.Closed, 1024), failures);
        Check.Equal((105, 100, 0), v.CrashAndLoad());
    }

    public static void WhenSavedFailsIfAnExceptionClosesTheRoomFirst()
    {
        using var v = new Vault();
        SaveFailure? failure = null;
        v.Sim.WithGame<VaultGame>("lobby", async game => failure = await FailureOf(game.Room.WhenSaved()));
        // Nothing catches this one's exception, and the simulator would throw it if it failed the room again.
        v.Sim.WithGame<VaultGame>("lobby", async game => await game.Room.WhenSaved());
        v.Game.During = hook => Check.That(hook != "tick", "this failure");
        Check.Throws<InvalidOperationException>(() => v.Sim.Run(Seconds(1)));
        v.Sim.Run(Seconds(1));
        Check.Equal(SaveFailure.Interrupted, failure);
    }

    public static void TooManyWaitersRefuseACallAndLeaveTheRoomOpen()
    {
        using var v = new Vault();
        v.Sim.SetStoreDown(true);
        v.Sim.WithGame<VaultGame>("lobby", game =>
        {
            game.Trades++;
            Task refused = Enumerable.Range(0, 100_000).Select(_ => game.Room.WhenSaved()).First(task => task.IsCompleted);
            Check.Equal(SaveFailure.TooManyWaiters, FailureOf(refused).Result);
        });
        Check.Equal(Refusal.Internal, Check.Throws<CallException>(() => v.Sim.Wait(v.Pay(1))).Refusal);
        v.Sim.SetStoreDown(false);
        v.Sim.Run(Seconds(1));
        Check.Equal(3u, v.Sim.Wait(v.Pay(1)).Trades);
    }

    public static void AHookThatThrowsInTheMiddleOfATradeIsNotCommitted()
    {
        foreach (string failing in new[] { "tick", "pay", "join", "leave", "close" })
        {
            using var v = new Vault();
            PlayerId ada = v.Ada.Id();
            v.Game.During = hook =>
            {
                if (hook == failing)
                {
                    v.Game.During = null;
                    HalfATrade(v.Game, ada);
                }
            };
            Action? cause = failing switch
            {
                "pay" => () => v.Pay(30),
                "join" => () => v.Sim.Connect(),
                "leave" => v.Bo.Leave,
                "close" => () => v.Sim.WithGame<VaultGame>("lobby", game => game.Room.Close()),
                _ => null,
            };
            cause?.Invoke();
            v.CheckThatNothingIsCommittedAfter<TradeException>();
        }
    }

    public static void ATimerASubscriberOrTheCodeAfterAnAwaitThatThrowsIsNotCommitted()
    {
        static async void After(Task task, Action then)
        {
            await task;
            then();
        }
        Action<Room, Action>[] places =
        [
            (room, fail) => room.After(Seconds(0.1), fail),
            (room, fail) => After(room.Delay(Seconds(0.1)), fail),
            (room, fail) => After(room.RunJob(() => 1), fail),
            (room, fail) => After(room.WhenSaved(), fail),
            (room, fail) =>
            {
                room.Topic<int>().Published += _ => fail();
                room.After(Seconds(0.1), () => room.Publish(1));
            },
        ];
        foreach (Action<Room, Action> place in places)
        {
            using var v = new Vault();
            v.Sim.WithGame<VaultGame>("lobby", game => place(game.Room, () => HalfATrade(game, v.Ada.Id())));
            v.CheckThatNothingIsCommittedAfter<TradeException>();
        }
    }

    public static void AStateThatCannotBeSavedClosesTheRoomAndCommitsNothing()
    {
        (Action<VaultGame> Mistake, string Message)[] cases =
        [
            (_ => throw new InvalidOperationException("its own"), "its own"),
            (game => game.Trades = 1001, "does not fit the schema"),
            (game => game.Room.DeleteSave(), "OnSave"),
        ];
        foreach ((Action<VaultGame> mistake, string message) in cases)
        {
            using var v = new Vault();
            v.Sim.WithGame<VaultGame>("lobby", game => game.AddGold(v.Ada.Id(), 5));
            v.Game.During = hook => (hook == "save" ? mistake : null)?.Invoke(v.Game);
            Check.That(v.CheckThatNothingIsCommittedAfter<InvalidOperationException>().Message.Contains(message), message);
        }
    }

    public static void ARoomIsRestoredWithItsStateAndItsTimeUntilItsSaveIsDeleted()
    {
        using var v = new Vault();
        v.Sim.Run(Seconds(5));
        v.Sim.Wait(v.Pay(10));
        NetworkEntityId chest = ChestOf(v.Ada).Id;
        Check.Equal((90, 110, 1), v.CrashAndLoad());
        Check.Equal((chest, 1), (ChestOf(v.Ada).Id, ChestOf(v.Ada).Get(Chest.Gems).Single()));
        v.Sim.WithGame<VaultGame>("lobby", game =>
        {
            Check.That(game.Room.IsRestored && game.Room.Time > Seconds(6), "the saved time");
            game.Room.DeleteSave();
            game.Room.Close();
        });
        v.Sim.Run(Seconds(1));
        Check.Equal((90, 110, 0), v.CrashAndLoad());
        v.Sim.WithGame<VaultGame>("lobby", game => Check.That(!game.Room.IsRestored && game.Room.Time < Seconds(2), "a new room"));
    }

    public static void AHandoverKeepsIdsItemsAndPredictionAndRunsNoHookForLeavingOrJoining()
    {
        using var v = new Vault();
        v.Sim.SetConditions(new Conditions(Latency: Seconds(0.04), Loss: 0.05f));
        v.Ada.Interpolation = new Interpolation();
        v.Bo.Interpolation = new Interpolation { DelayEvents = true };
        var predictor = new Predictor<C_Steer, NoState>(v.Ada, VaultGame.Step);
        void Walk(sbyte walk)
        {
            for (int frame = 0; frame < 200; frame++)
            {
                v.Sim.Run(Seconds(0.01));
                predictor.Update(new C_Steer { Walk = walk });
            }
        }
        object Ids() => (v.Ada.Self, v.Bo.Self, v.Bo.Find(v.Ada.Id())!.Id, ChestOf(v.Bo).Id);
        v.Sim.Wait(v.Pay(10));
        Walk(1);
        (object ids, VaultGame old) = (Ids(), v.Game);
        Task? saved = null, delay = null;
        v.Sim.WithGame<VaultGame>("lobby", game =>
        {
            game.Room.Get(ChestOf(v.Ada).Id, Chest.Gems).Add(2);
            game.Trades++;
            (saved, delay) = (game.Room.WhenSaved(), game.Room.Delay(Seconds(0.1)));
        });

        v.Sim.HandOver();
        Walk(1);
        v.Sim.WithGame<VaultGame>("lobby", game => game.Room.Get(ChestOf(v.Ada).Id, Chest.Gems).Add(3));
        Walk(0);
        Check.Same(["join", "join", "dispose"], old.Hooks);
        Check.Same(["resume", "resume"], v.Game.Hooks);
        Check.Equal((ids, true, false), (Ids(), saved!.IsCompletedSuccessfully, delay!.IsCompleted));
        Check.Same<byte>([1, 2, 3], ChestOf(v.Bo).Get(Chest.Gems));
        Vector3 drawn = v.Bo.DrawnPosition(v.Bo.Find(v.Ada.Id())!);
        Check.That(drawn.X > 3 && Vector3.Distance(drawn, predictor.Position!.Value) < 0.02f, $"both walks in both views, not {drawn}");
        Check.Equal(3u, v.Sim.Wait(v.Pay(10)).Trades);
        Check.Equal((80, 120, 3), v.CrashAndLoad());
    }

    public static void OnlyAnOpenAndSavedRoomIsHandedOver()
    {
        using var s = new Scenario();
        Check.That(Check.Throws<InvalidOperationException>(() => s.Sim.HandOver("attic")).Message.Contains("is not open"), "the cause");
        Check.That(Check.Throws<InvalidOperationException>(() => s.Sim.HandOver()).Message.Contains("does not save"), "the cause");
    }

    public static void WhenSavedCompletesInAGameThatSavesNothing()
    {
        Task? saved = null;
        using var s = new Scenario(game => saved = game.Room.WhenSaved());
        s.Sim.Wait(saved!);
    }

    public static void AMigrationCannotBeAsync() =>
        Check.Throws<ArgumentException>(() => new App(GameBase.Schema, _ => new VaultGame()).Migration(2, async _ => await Task.Yield()));

    private static void HalfATrade(VaultGame game, PlayerId payer)
    {
        game.Trades++;
        game.Room.Set(payer, Player.Gold, 70u);
        throw new TradeException();
    }

    private static async Task<SaveFailure> FailureOf(Task saved)
    {
        try
        {
            await saved;
        }
        catch (SaveException error)
        {
            return error.Failure;
        }
        throw new InvalidOperationException("expected a SaveException");
    }

    private static uint GoldOf(RoomClient client) => client.Find(client.Id())!.Get(Player.Gold);

    private static Entity ChestOf(RoomClient client) => client.Entities.Single(entity => entity.Kind == Chest.Kind);

    private sealed class TradeException : Exception;

    /// <summary>A simulator of <see cref="VaultGame"/> with two players, whose first gold has been saved.</summary>
    private sealed class Vault : IDisposable
    {
        public Vault()
        {
            Sim = new Simulator(new App(GameBase.Schema, _ => Game = new VaultGame()));
            Join();
        }

        public Simulator Sim { get; }

        public VaultGame Game { get; private set; } = null!;

        public RoomClient Ada { get; private set; } = null!;

        public RoomClient Bo { get; private set; } = null!;

        public Task<PayResult> Pay(uint gold) => Ada.CallAsync(new Pay { To = Bo.Id(), Gold = gold });

        public (long Ada, long Bo, long Trades) CrashAndLoad()
        {
            Sim.Crash();
            Join();
            return (GoldOf(Ada), GoldOf(Bo), Game.Trades);
        }

        public T CheckThatNothingIsCommittedAfter<T>() where T : Exception
        {
            T error = Check.Throws<T>(() => Sim.Run(Seconds(1)));
            Sim.Run(Seconds(1));
            Check.Equal((100, 100, 0), CrashAndLoad());
            return error;
        }

        public void Dispose() => Sim.Dispose();

        private void Join()
        {
            (Ada, Bo) = (Sim.Join(clientId: 11), Sim.Join(clientId: 12));
            Sim.Run(Seconds(1));
        }
    }
}
