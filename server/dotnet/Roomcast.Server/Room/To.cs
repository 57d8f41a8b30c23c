namespace Roomcast.Server;

/// <summary>The recipients of a message. A player's id converts to this type. Players who have left or are away are skipped.</summary>
public readonly struct To
{
    private To(Recipients recipients, IReadOnlyList<PlayerId>? players = null)
    {
        Recipients = recipients;
        Players = players;
    }

    /// <summary>All players in the room.</summary>
    public static To Everyone => new(new() { kind = RecipientsKind.Everyone });

    internal Recipients Recipients { get; }

    internal IReadOnlyList<PlayerId>? Players { get; }

    /// <summary>One player.</summary>
    public static implicit operator To(PlayerId player) => new(new() { kind = RecipientsKind.Player, player = player });

    /// <summary>All players except this one.</summary>
    public static To EveryoneBut(PlayerId player) => new(new() { kind = RecipientsKind.EveryoneBut, player = player });

    /// <summary>These players.</summary>
    public static To Group(IReadOnlyList<PlayerId> players) => new(new() { kind = RecipientsKind.Group }, players);

    /// <summary>The players on a team.</summary>
    public static To Team(ushort team) => new(new() { kind = RecipientsKind.Team, team = team });

    /// <summary>The players within a distance of a point.</summary>
    public static To Near(Vector3 point, float distance) => new(new() { kind = RecipientsKind.Near, point = point, distance = distance });
}
