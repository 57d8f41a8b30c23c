namespace Roomcast.Server;

/// <summary>The collision shape of an entity: a sphere or an upright capsule.</summary>
public readonly struct Hitbox
{
    private Hitbox(Targets shape) => Shape = shape;

    internal Targets Shape { get; }

    /// <summary>Creates a sphere that is centred on the entity's position.</summary>
    public static Hitbox Sphere(float radius) => new(new() { radius = radius });

    /// <summary>Creates an upright capsule whose lowest point is the entity's position.</summary>
    public static Hitbox Capsule(float radius, float height) => new(new() { is_capsule = true, radius = radius, height = height });
}

/// <summary>The entity that a ray has hit, the point where the ray entered its hitbox, and the distance to that point.</summary>
public readonly record struct Struck(NetworkEntityId Entity, Vector3 Point, float Distance);

/// <summary>A view of a room in which each entity is where one player saw it (lag compensation).</summary>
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

    /// <summary>Returns the first entity of a kind that a ray hits. It ignores the viewer and hidden entities.</summary>
    public Struck? Raycast(Kind kind, Hitbox hitbox, Vector3 origin, Vector3 direction, float range)
    {
        Targets targets = TargetsOf(kind, hitbox);
        StruckInfo hit;
        return Native.rc_rewound_raycast(_room.Scope, &targets, origin, direction, range, &hit) ? new(hit.entity, hit.point, hit.distance) : null;
    }

    /// <summary>Finds the entities of a kind whose hitboxes overlap a sphere. It ignores the viewer and hidden entities.</summary>
    public FoundEntities Overlap(Kind kind, Hitbox hitbox, Vector3 centre, float radius)
    {
        Targets targets = TargetsOf(kind, hitbox);
        return new FoundEntities(Native.rc_rewound_overlap(_room.Scope, &targets, centre, radius));
    }

    private Targets TargetsOf(Kind kind, Hitbox hitbox) => hitbox.Shape with { viewer = _viewer, kind = _room.IndexOf(kind) };
}

public sealed unsafe partial class Room
{
    /// <summary>
    /// Enables lag compensation, which rewinds by at most <paramref name="cap"/>. If the clients' interpolation has its
    /// own teleport speed, pass the same one.
    /// </summary>
    public void SetRewind(TimeSpan cap, float? teleportSpeed = null) =>
        Native.rc_set_rewind(Scope, cap, teleportSpeed.HasValue, teleportSpeed ?? 0);

    /// <summary>Returns the world as a player's client was drawing it when it sent its last message, call or input.</summary>
    public Rewound AsSeenBy(PlayerId player) => new(this, player);
}
