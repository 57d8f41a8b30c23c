namespace Roomcast.Server;

/// <summary>The result of <see cref="Room.Hit"/>. A refused hit changes nothing.</summary>
public enum HitResult
{
    /// <summary>The target has reacted, and the hit has been published.</summary>
    Landed,

    /// <summary>The attacker does not exist, or may not act.</summary>
    CannotAct,

    /// <summary>The target does not exist, or cannot be hit.</summary>
    NoTarget,

    /// <summary>The target is the attacker, or it has the same team or owner and friendly fire is off.</summary>
    Friendly,

    /// <summary>The target is out of range, or there is no line of sight.</summary>
    OutOfReach,

    /// <summary>The attacker's last hit with this weapon is too recent.</summary>
    CoolingDown,
}

/// <summary>Converts a <see cref="HitResult"/>.</summary>
public static class HitResults
{
    /// <summary>Returns the refusal to give the client that asked for the hit. It is <see cref="Refusal.None"/> if the hit landed.</summary>
    public static Refusal ToRefusal(this HitResult result) => result switch
    {
        HitResult.Landed => Refusal.None,
        HitResult.NoTarget => Refusal.NotFound,
        HitResult.CoolingDown => Refusal.TooFrequent,
        _ => Refusal.NotAllowed,
    };
}

/// <summary>A hit that has landed, as it is published on the room's bus. The target may be gone when a subscriber runs.</summary>
/// <param name="Attacker">The attacking entity.</param>
/// <param name="Player">The player who owns the attacking entity.</param>
/// <param name="Target">The entity that was hit.</param>
/// <param name="TargetKind">The target's kind.</param>
/// <param name="Point">The target's position. With lag compensation, it is the position that the attacker saw.</param>
/// <param name="Time">The room's time at the hit.</param>
/// <param name="Detail">What the weapon's <c>detail</c> function returned for the target.</param>
public readonly record struct Hit<TDetail>(
    NetworkEntityId Attacker, PlayerId? Player, NetworkEntityId Target, Kind TargetKind, Vector3 Point, TimeSpan Time, TDetail Detail);

/// <summary>One type of attack. Create it once, and use it for all attackers. The room tracks each attacker's cooldown.</summary>
/// <param name="range">The longest distance to a target.</param>
/// <param name="cooldown">The shortest time between two hits of one attacker.</param>
/// <param name="detail">Returns what subscribers need to know about a target, such as its type of ore, or null if it cannot be hit.</param>
public sealed class Weapon<TDetail>(float range, TimeSpan cooldown, Func<NetworkEntityId, TDetail?> detail) where TDetail : struct
{
    /// <summary>Whether the weapon hits entities that have the attacker's team or owner.</summary>
    public bool FriendlyFire { get; init; }

    /// <summary>Whether the checks use the position at which the attacker's player saw the target (lag compensation).</summary>
    public bool IsCompensated { get; init; }

    /// <summary>Returns whether an attacker may act. By default, every attacker may.</summary>
    public Func<NetworkEntityId, bool>? MayAct { get; init; }

    /// <summary>Returns whether there is a line of sight between two points. By default, there always is.</summary>
    public Func<Vector3, Vector3, bool>? CanReach { get; init; }

    /// <summary>Applies a hit to its target. It runs before any subscriber receives the hit.</summary>
    public Action<Hit<TDetail>>? React { get; init; }

    internal float Range => range;

    internal TimeSpan Cooldown => cooldown;

    internal TDetail? Detail(NetworkEntityId target) => detail(target);
}

public sealed unsafe partial class Room
{
    // The number by which the native room knows each weapon.
    private readonly Dictionary<object, uint> _weapons = [];

    /// <summary>Validates a hit and applies it. If it lands, the target reacts and a <see cref="Hit{TDetail}"/> is published.</summary>
    public HitResult Hit<TDetail>(Weapon<TDetail> weapon, Subject attacker, Subject target) where TDetail : struct
    {
        if (Find(attacker) is not EntityInfo source || weapon.MayAct?.Invoke(source.id) == false)
        {
            return HitResult.CannotAct;
        }
        if (Find(target) is not EntityInfo victim || KindOf(target) is not Kind kind || weapon.Detail(victim.id) is not TDetail detail)
        {
            return HitResult.NoTarget;
        }
        Vector3 from, to;
        HitOutcome outcome = Native.rc_hit(Scope, NumberOf(weapon), attacker, target, weapon.CanReach == null, &from, &to);
        if (outcome == HitOutcome.NeedsLineOfSight)
        {
            bool canReach = weapon.CanReach!(from, to);
            outcome = canReach ? Native.rc_hit(Scope, NumberOf(weapon), attacker, target, true, &from, &to) : HitOutcome.OutOfReach;
        }
        if (outcome == HitOutcome.Landed)
        {
            var hit = new Hit<TDetail>(source.id, source.owner.OrNull(), victim.id, kind, to, Time, detail);
            weapon.React?.Invoke(hit);
            Publish(hit);
        }
        return (HitResult)outcome;
    }

    /// <summary>Returns true if an attacker's cooldown with a weapon has ended.</summary>
    public bool IsReady<TDetail>(Weapon<TDetail> weapon, Subject attacker) where TDetail : struct =>
        Find(attacker) is EntityInfo source && Native.rc_is_weapon_ready(Scope, NumberOf(weapon), source.id);

    private uint NumberOf<TDetail>(Weapon<TDetail> weapon) where TDetail : struct
    {
        if (_weapons.TryGetValue(weapon, out uint number))
        {
            return number;
        }
        if (!Native.rc_add_weapon(Scope, weapon.Range, weapon.Cooldown, weapon.FriendlyFire, weapon.IsCompensated))
        {
            throw new InvalidOperationException($"The room has used {_weapons.Count} weapons. Keep one for each type of attack.");
        }
        return _weapons[weapon] = (uint)_weapons.Count;
    }
}
