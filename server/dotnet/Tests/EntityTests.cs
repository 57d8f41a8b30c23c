using Proving;

namespace Roomcast.Server.Tests;

internal static class EntityTests
{
    public static void EveryTypeOfFieldTravelsFromTheServerAndFromAnOwner()
    {
        using var s = new Scenario();
        NetworkEntityId ofServer = default, ofAda = s.Sim.Wait(s.Ada.SpawnAsync(Thing.Kind, Vector3.One));
        s.InRoom(room => ofServer = room.Spawn(Thing.Kind, Vector3.One)!.Value);
        void Travels<T>(Field<T> field, T value, Func<Room, Subject, T?> get, Func<T, T, bool>? same = null)
        {
            same ??= EqualityComparer<T>.Default.Equals;
            s.InRoom(room => Check.That(room.Set(ofServer, field, value), $"{value} to be set"));
            Check.Equal(SendResult.Queued, s.Ada.Set(ofAda, field, value));
            s.Settle();
            foreach (NetworkEntityId id in new[] { ofServer, ofAda })
            {
                Check.That(same(value, s.Bo.Find(id)!.Get(field)), $"the client to see {value}");
                s.InRoom(room => Check.That(same(value, get(room, id)!), $"the room to hold {value}"));
            }
        }
        void Plain<T>(Field<T> field, T value, Func<T, T, bool>? same = null) where T : struct =>
            Travels(field, value, (room, id) => room.Get(id, field)!.Value, same);

        Quaternion turned = Quaternion.CreateFromAxisAngle(Vector3.UnitY, 1);
        Plain(Thing.Flag, true);
        Plain(Thing.Small, (sbyte)-100);
        Plain(Thing.Large, uint.MaxValue);
        Plain(Thing.Offset, -4_500_000_000);
        Plain(Thing.Wide, ulong.MaxValue - 1);
        Plain(Thing.Share, 0.75f);
        Plain(Thing.Mood, Mood.Grim);
        Plain(Thing.Position, new Vector3(1, -2, 3));
        Plain(Thing.Facing, turned, (a, b) => Quaternion.Dot(a, b) > 0.9999);
        Plain(Thing.Flight, new LinearMotion(Vector3.One, Vector3.UnitZ), (a, b) => Vector3.Distance(a.Velocity, b.Velocity) < 0.01 && b.Position.Z > 1.5);
        Plain(Thing.Spin, new Spin(turned, Vector3.UnitY), (a, b) => Vector3.Distance(a.Velocity, b.Velocity) < 0.01);
        Travels(Thing.Friend, s.Bo.Self, (room, id) => room.Get(id, Thing.Friend));
        Travels(Thing.Friend, null, (room, id) => room.Get(id, Thing.Friend));
        Travels(Thing.Target, ofAda, (room, id) => room.Get(id, Thing.Target));

        s.Ada.Set(ofAda, Thing.Title, "é이다");
        s.Settle();
        Check.Equal("é이다", s.Bo.Find(ofAda)!.Get(Thing.Title).ToString());
        Plain(Thing.Title, s.Bo.Find(ofAda)!.Get(Thing.Title));
    }

    public static void AMissingSubjectOrAWrongValueChangesNothingAndDoesNotThrow()
    {
        using var s = new Scenario();
        s.InRoom(room =>
        {
            NetworkEntityId thing = room.Spawn(Thing.Kind, Vector3.Zero)!.Value;
            Check.That(room.Set(s.Ada.Id(), Player.Hp, 7), "a plain number to fit a ushort");
            bool[] results =
            [
                room.Set(s.Ada.Id(), Player.Hp, 1001),
                room.Set(thing, Player.Hp, 1),
                room.Set(thing, Thing.Share, float.NaN),
                room.Set(thing, Thing.Title, "nine char"),
                room.Set(thing, Thing.Title, new string('n', 99)),
                room.Set(default(PlayerId), Player.Hp, 1),
                room.Set(default(Subject), Player.Hp, 1),
                room.SetPosition(thing, new Vector3(101)),
                room.SetOwner(thing, default(PlayerId)),
                room.Despawn(room.Avatar(s.Ada.Id())!.Value),
                room.Spawn(Player.Kind, Vector3.Zero) != null,
                room.Get(thing, Player.Hp) != null,
                room.Position(new NetworkEntityId(999, 0)) != null,
            ];
            Check.Same(new bool[results.Length], results);
            Check.Equal<ushort?>(7, room.Get(s.Ada.Id(), Player.Hp));
            Check.Throws<ArgumentException>(() => room.Entities(Sandbox.Marker.Kind));
            Check.Throws<ArgumentException>(() => room.Get(s.Ada.Id(), Sandbox.Player.Wins));
        });
    }

    public static void OwnersTeamsAndAudiencesDecideWhoSeesAnEntity()
    {
        using var s = new Scenario();
        NetworkEntityId thing = default;
        (bool, bool) Seen(Action<Room> change)
        {
            s.InRoom(change);
            s.Settle();
            return (s.Ada.Find(thing) != null, s.Bo.Find(thing) != null);
        }
        Check.Equal((true, true), Seen(room => thing = room.Spawn(Thing.Kind, Vector3.UnitX)!.Value));
        Check.Equal((false, true), Seen(room => _ = room.SetOwner(thing, s.Bo.Self) && room.SetAudience(thing, Audience.Owner)));
        Check.Equal((true, true), Seen(room => _ = room.SetTeam(thing, 0) && room.SetTeam(s.Ada.Id(), 0) && room.SetTeam(s.Bo.Id(), 0) && room.SetAudience(thing, Audience.Team)));
        Check.Equal((false, false), Seen(room => room.SetHidden(thing, true)));
        s.InRoom(room =>
        {
            Check.Equal((s.Bo.Self, (ushort?)0, Thing.Kind), (room.Owner(thing), room.Team(thing), room.KindOf(thing)!));
            Check.Same([new FoundEntity(thing, Vector3.UnitX)], room.Near(Thing.Kind, Vector3.Zero, 1));
            Check.Equal(0, room.Near(Thing.Kind, Vector3.Zero, 0.9f).Count);
        });
    }

    public static void FarDetailShowsAnEntityBeyondTheSightRadius()
    {
        foreach (bool hasFarDetail in new[] { false, true })
        {
            NetworkEntityId thing = default;
            using var s = new Scenario(game =>
            {
                game.Room.SetSectors(10);
                if (hasFarDetail)
                {
                    game.Room.SetFarDetail(Thing.Kind, 4, 0.16f);
                }
                thing = game.Room.Spawn(Thing.Kind, game.Room.RandomPoint(new Sector(8, -7)))!.Value;
            });
            s.Settle();
            Check.Equal(hasFarDetail, s.Ada.Find(thing) != null);
            s.InRoom(room => Check.Equal(new Sector(8, -7), room.SectorOf(thing)));
            Check.That(Check.Throws<InvalidOperationException>(() => s.InRoom(room => room.SetSectors(5))).Message.Contains("as the room opens"), "the cause");
        }
    }

    public static void EffectsPlayFromTheGameAndFromAClient()
    {
        using var s = new Scenario(game => game.Room.AddEffectPool("secret", 1, ceiling: 2, Scenario.Seconds(30)));
        Check.Equal(Refusal.NotAllowed, s.RefusalOf(s.Ada.PlayEffectAsync("secret", Vector3.One)));
        NetworkEntityId first = s.Sim.Wait(s.Ada.PlayEffectAsync("secret", Vector3.Zero));
        s.InRoom(room =>
        {
            NetworkEntityId second = room.PlayEffect("secret", Vector3.One)!.Value;
            Check.That(room.PlayEffect("secret", Vector3.One) == null && room.EndEffect(first) && !room.EndEffect(first), "a ceiling of two");
            Check.Equal((2, 1), room.EffectCounts("secret"));
            Check.Same([new FoundEntity(second, Vector3.One)], room.Effects("secret"));
        });
    }
}
