namespace Roomcast.Server;

/// <summary>The entity that a ray has hit, the point where the ray entered its hitbox, and the distance to that point.</summary>
public readonly record struct Struck(NetworkEntityId Entity, Vector3 Point, float Distance);

/// <summary>A view of a room in which each entity is as one player saw it (lag compensation).</summary>
public readonly unsafe struct Rewound
{
    private readonly Room _room;
    private readonly PlayerId _viewer;

    internal Rewound(Room room, PlayerId viewer)
    {
        _room = room;
        _viewer = viewer;
    }

    /// <summary>How far in the past this view is.</summary>
    public TimeSpan Age => Native.rc_rewound_age(_room.Scope, _viewer);

    /// <summary>Returns an entity's rewound position.</summary>
    public Vector3? Position(Subject subject)
    {
        Vector3 position;
        return Native.rc_rewound_position(_room.Scope, _viewer, subject, &position) ? position : null;
    }

    /// <summary>
    /// Returns the rewound value of a field that <see cref="Room.RewindField"/> has chosen, and the current value of any
    /// other field. It is interpolated as a client draws it. A discrete field has its value from the tick before.
    /// </summary>
    public T? Get<T>(Subject subject, Field<T> field) where T : struct => TryGet(subject, field, out T value) ? value : null;

    /// <summary>Returns the rewound value of a field that holds the id of a player or of an entity.</summary>
    public T? Get<T>(Subject subject, Field<T?> field) where T : struct => TryGet(subject, field, out T? value) ? value : null;

    /// <summary>Returns the first entity of a kind that a ray hits. It ignores the viewer and entities that are hidden from everyone.</summary>
    public Struck? Raycast(Kind kind, Hitbox hitbox, Vector3 origin, Vector3 direction, float range)
    {
        Targets targets = TargetsOf(kind, hitbox);
        StruckInfo hit;
        return Native.rc_rewound_raycast(_room.Scope, &targets, origin, direction, range, &hit) ? new(hit.entity, hit.point, hit.distance) : null;
    }

    /// <summary>Finds the entities of a kind whose hitboxes overlap a sphere. It ignores the viewer and entities that are hidden from everyone.</summary>
    public FoundEntities Overlap(Kind kind, Hitbox hitbox, Vector3 centre, float radius)
    {
        Targets targets = TargetsOf(kind, hitbox);
        return new FoundEntities(Native.rc_rewound_overlap(_room.Scope, &targets, centre, radius));
    }

    private bool TryGet<T>(Subject subject, Field<T> field, out T value) =>
        Room.TryDecode(Native.rc_rewound_get(_room.Scope, _viewer, subject, _room.IndexOf(field.Kind), (byte)field.Index), field, out value);

    private Targets TargetsOf(Kind kind, Hitbox hitbox) =>
        hitbox.Shape with { viewer = _viewer, kind = _room.IndexOf(kind), is_turned = hitbox.TurnedKind == kind };
}

public sealed unsafe partial class Room
{
    /// <summary>
    /// Enables lag compensation, which rewinds by at most <paramref name="cap"/>. If the clients' interpolation has its
    /// own teleport speed, pass the same one.
    /// </summary>
    public void SetRewind(TimeSpan cap, float? teleportSpeed = null) =>
        Native.rc_set_rewind(Scope, cap, teleportSpeed.HasValue, teleportSpeed ?? 0);

    /// <summary>
    /// Keeps a field in the history of <see cref="SetRewind"/>, for <see cref="Rewound"/> and for hitboxes that turn. Call
    /// it as the room opens, because a new field discards the history of all fields.
    /// </summary>
    public void RewindField<T>(Field<T> field) => Native.rc_rewind_field(Scope, IndexOf(field.Kind), (byte)field.Index);

    /// <summary>Returns the world as a player's client was drawing it when it sent its last message, call or input.</summary>
    public Rewound AsSeenBy(PlayerId player) => new(this, player);
}
