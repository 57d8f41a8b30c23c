using Proving;
using static Roomcast.Server.Tests.Scenario;

namespace Roomcast.Server.Tests;

internal static class MessageTests
{
    public static void AMessageReachesOnlyItsRecipients()
    {
        using var s = new Scenario();
        List<string> ada = s.Ada.Notes(), bo = s.Bo.Notes();
        s.InRoom(room =>
        {
            room.SetTeam(s.Bo.Id(), 3);
            room.SetPosition(s.Ada.Id(), new Vector3(50, 0, 0));
            foreach ((To to, string text) in new (To, string)[]
            {
                (To.Everyone, "all"), (s.Ada.Id(), "one"), (To.EveryoneBut(s.Ada.Id()), "but"), (To.Team(3), "team"),
                (To.Group([default, s.Bo.Id(), new PlayerId(9)]), "group"), (To.Near(new Vector3(49, 0, 0), 2), "near"), (default, "nobody"),
            })
            {
                Check.Equal(SendResult.Queued, room.Send(to, new Note { Text = text }));
            }
            Check.Equal(SendResult.TooLong, room.Send(To.Everyone, new Note { Text = new string('n', 21) }));
        });
        s.Settle();
        Check.Same(["all", "one", "near"], ada);
        Check.Same(["all", "but", "team", "group"], bo);
    }

    public static void AHandlerRefusesAMessageAndAKeptMessageStaysWhole()
    {
        using var s = new Scenario();
        List<Note> kept = [];
        List<Refusal> refusals = [];
        s.Ada.MessageRefused += (_, refusal) => refusals.Add(refusal);
        s.Game.Note = (_, note) =>
        {
            kept.Add(note);
            return note.Text == "throw" ? throw new CallException(Refusal.NotFound) : Refusals.Game(9);
        };
        s.Ada.Send(new Note { Text = "first" });
        s.Ada.Send(new Note { Text = "throw" });
        s.Ada.Send(default(C_Steer));
        s.Settle();
        Check.Same([Refusals.Game(9), Refusal.NotFound, Refusal.Unknown], refusals);
        Check.Same(["first", "throw"], kept.Select(note => note.Text));
    }

    public static void ACallIsAnsweredAtOnceOrAfterAwaitingTheOtherClient()
    {
        using var s = new Scenario();
        s.Bo.Answer<Twice, TwiceResult>(call => call.Number switch
        {
            4 => throw new CallException(Refusals.Game(4)),
            5 => new TaskCompletionSource<TwiceResult>().Task,
            _ => Task.FromResult(new TwiceResult { Number = 2 * call.Number }),
        });
        async Task<Reply<TwiceResult>> AskBo(Twice call) => await s.Game.Room.CallAsync(s.Bo.Id(), call);
        s.Game.Twice = (_, call) => call.Number switch
        {
            0 => new TwiceResult { Number = 100 },
            1 => new TwiceResult { Number = 101 },
            2 => Refusal.NotAllowed,
            _ => AskBo(call),
        };
        Task<TwiceResult> Call(int number) => s.Ada.CallAsync(new Twice { Number = number });
        Check.Same([100, 6], [s.Sim.Wait(Call(0)).Number, s.Sim.Wait(Call(3)).Number]);
        Check.Same([Refusal.Internal, Refusal.NotAllowed, Refusals.Game(4)], [s.RefusalOf(Call(1)), s.RefusalOf(Call(2)), s.RefusalOf(Call(4))]);

        Task<TwiceResult> unanswered = null!, toNobody = null!;
        s.InRoom(room => (unanswered, toNobody) = (room.CallAsync(s.Bo.Id(), new Twice { Number = 5 }), room.CallAsync(new PlayerId(9), default(Twice))));
        Check.Equal(CallFailure.Disconnected, Check.Throws<CallException>(() => s.Sim.Wait(toNobody)).Failure);
        Check.Equal(CallFailure.TimedOut, Check.Throws<CallException>(() => s.Sim.Wait(unanswered)).Failure);
    }

    public static void AClientThatIgnoresACallCannotCloseTheRoom()
    {
        using var s = new Scenario();
        s.InRoom(async room => await room.CallAsync(s.Bo.Id(), default(Twice)));
        s.Sim.Run(Seconds(3));
        Check.That(s.Ada.Ending == null, "the room to stay open");
    }
}
