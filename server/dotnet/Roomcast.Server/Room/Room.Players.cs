using System.Collections.Immutable;

namespace Roomcast.Server;

public sealed unsafe partial class Room
{
    private ImmutableArray<PlayerId> _players = [];

    /// <summary>
    /// The players, in the order in which they joined, including bots and those who are away. The array never
    /// changes, so you may keep it.
    /// </summary>
    public ImmutableArray<PlayerId> Players => Refresh(ref _players, Native.rc_players(Scope));

    /// <summary>Returns the entity that represents a player. A spectator has none.</summary>
    public NetworkEntityId? Avatar(PlayerId player) => Find(player)?.id;

    /// <summary>Returns the client id from a player's connect token. A bot has none.</summary>
    public ulong? ClientId(PlayerId player)
    {
        ulong id;
        return Native.rc_client_id(Scope, player, &id) ? id : null;
    }

    /// <summary>Returns the version of the schema that a player's client has. A bot has none.</summary>
    public uint? SchemaVersion(PlayerId player)
    {
        uint version;
        return Native.rc_schema_version(Scope, player, &version) ? version : null;
    }

    /// <summary>Returns true if a player has lost its connection, and is in its grace period.</summary>
    public bool IsAway(PlayerId player) => Native.rc_is_away(Scope, player);

    /// <summary>Sets the room's capacity. It affects only later joins. Bots and spectators do not count.</summary>
    public void SetMaxPlayers(int max) => Native.rc_set_max_players(Scope, checked((uint)max));

    /// <summary>Sets whether quick match may send players here. By default, it may only if it opened the room.</summary>
    public void SetPublic(bool isPublic) => Native.rc_set_public(Scope, isPublic);

    /// <summary>Sets how long a player keeps its id and its entities after its connection is lost.</summary>
    public void SetGracePeriod(TimeSpan grace) => Native.rc_set_grace_period(Scope, grace);

    /// <summary>Disconnects a player after the running hook returns. Its client receives the text.</summary>
    public void Kick(PlayerId player, string why)
    {
        using var text = new Utf8(why);
        Native.rc_kick(Scope, player, text);
    }

    /// <summary>
    /// Moves a player to another room after the running hook returns. That room receives the user data in its
    /// <see cref="Joiner"/>.
    /// </summary>
    public bool Transfer(PlayerId player, string room, ReadOnlySpan<byte> userData = default)
    {
        using var name = new Utf8(room);
        fixed (byte* start = userData)
        {
            return Native.rc_transfer(Scope, player, name, new Bytes(start, userData.Length));
        }
    }

    /// <summary>
    /// Adds a bot, which is a player without a connection. The clients see an ordinary player, at the origin. No hook
    /// runs for it, and <see cref="Kick"/> removes it. Returns null if the room has too many bots or entities.
    /// </summary>
    public PlayerId? AddBot() => Native.rc_add_bot(Scope).OrNull();

    /// <summary>Returns true if a player is a bot.</summary>
    public bool IsBot(PlayerId player) => Native.rc_is_bot(Scope, player);

    /// <summary>Copies a native list of ids, unless the last copy is still correct.</summary>
    private static ImmutableArray<PlayerId> Refresh(ref ImmutableArray<PlayerId> copy, Bytes list)
    {
        // A new id is higher than all earlier ones. So the length and the last id identify the list.
        ReadOnlySpan<PlayerId> current = list.Items<PlayerId>();
        bool isSame = current.Length == copy.Length && (current.IsEmpty || current[^1] == copy[^1]);
        return isSame ? copy : copy = [.. current];
    }
}
