using System.Collections.Immutable;

namespace Roomcast.Server;

public sealed unsafe partial class Room
{
    private ImmutableArray<PlayerId> _players = [];

    /// <summary>
    /// The players, in the order in which they joined, including those who are away. The array never changes, so you
    /// may keep it.
    /// </summary>
    public ImmutableArray<PlayerId> Players
    {
        get
        {
            // A new player has a higher id than all earlier ones. So the length and the last id identify the list.
            ReadOnlySpan<PlayerId> current = Native.rc_players(Scope).Items<PlayerId>();
            bool isSame = current.Length == _players.Length && (current.IsEmpty || current[^1] == _players[^1]);
            return isSame ? _players : _players = [.. current];
        }
    }

    /// <summary>Returns the entity that represents a player.</summary>
    public NetworkEntityId? Avatar(PlayerId player) => Find(player)?.id;

    /// <summary>Returns the client id from a player's connect token.</summary>
    public ulong? ClientId(PlayerId player)
    {
        ulong id;
        return Native.rc_client_id(Scope, player, &id) ? id : null;
    }

    /// <summary>Returns true if a player has lost its connection, and is in its grace period.</summary>
    public bool IsAway(PlayerId player) => Native.rc_is_away(Scope, player);

    /// <summary>Sets the room's capacity. It affects only later joins.</summary>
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
}
