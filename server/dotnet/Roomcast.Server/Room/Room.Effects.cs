using System.Text;

namespace Roomcast.Server;

public sealed unsafe partial class Room
{
    // The names of the pools that clients have used, so that a hook receives a name without allocating.
    private readonly List<(byte[] Utf8, string Name)> _effectNames = [];

    /// <summary>
    /// Adds a pool from which players and the game can play effects, unless the room has a pool of that name. The pool
    /// grows from <paramref name="count"/> to <paramref name="ceiling"/>. An effect plays for 2 s by default.
    /// </summary>
    public void AddEffectPool(string name, int count, int ceiling = 1024, TimeSpan? lifetime = null)
    {
        using var utf8 = new Utf8(name);
        ThrowUnless(Native.rc_add_effect_pool(Scope, utf8, checked((uint)count), checked((uint)ceiling), lifetime ?? TimeSpan.FromSeconds(2)));
    }

    /// <summary>Plays an effect that no player owns. Returns null if the pool is unknown or used up, or the position is out of bounds.</summary>
    public NetworkEntityId? PlayEffect(string name, Vector3 position)
    {
        using var utf8 = new Utf8(name);
        NetworkEntityId id;
        return Native.rc_play_effect(Scope, utf8, position, &id) ? id : null;
    }

    /// <summary>Ends an effect early, even if a player owns it.</summary>
    public bool EndEffect(NetworkEntityId effect) => Native.rc_end_effect(Scope, effect);

    /// <summary>Finds the effects of a pool that are playing.</summary>
    public FoundEntities Effects(string name)
    {
        using var utf8 = new Utf8(name);
        return new FoundEntities(Native.rc_effects(Scope, utf8));
    }

    /// <summary>Returns a pool's current size, and the number of its effects that are playing.</summary>
    public (int Size, int Active)? EffectCounts(string name)
    {
        using var utf8 = new Utf8(name);
        int size, active;
        return Native.rc_effect_counts(Scope, utf8, &size, &active) ? (size, active) : null;
    }

    /// <summary>Converts the name of a pool that exists.</summary>
    internal string EffectName(ReadOnlySpan<byte> utf8)
    {
        foreach ((byte[] known, string name) in _effectNames)
        {
            if (utf8.SequenceEqual(known))
            {
                return name;
            }
        }
        _effectNames.Add((utf8.ToArray(), Encoding.UTF8.GetString(utf8)));
        return _effectNames[^1].Name;
    }

    /// <summary>Throws the error of a native function that sets the room up.</summary>
    private static void ThrowUnless(bool hasSucceeded)
    {
        if (!hasSucceeded)
        {
            throw new InvalidOperationException($"The room cannot be set up in this way: {Native.ReplyText}.");
        }
    }
}
