namespace Roomcast.Server;

/// <summary>The collision shape of an entity: a sphere, a capsule or a box. It can turn with the entity.</summary>
public readonly struct Hitbox
{
    private Hitbox(Targets shape, Kind? turnedKind = null)
    {
        Shape = shape;
        TurnedKind = turnedKind;
    }

    internal Targets Shape { get; }

    /// <summary>The kind whose field turns the shape.</summary>
    internal Kind? TurnedKind { get; }

    /// <summary>Creates a sphere that is centred on the entity's position.</summary>
    public static Hitbox Sphere(float radius) => new(new() { shape = HitboxShape.Sphere, radius = radius });

    /// <summary>Creates an upright capsule whose lowest point is the entity's position.</summary>
    public static Hitbox Capsule(float radius, float height) => new(new() { shape = HitboxShape.Capsule, radius = radius, height = height });

    /// <summary>Creates a box that is centred on the entity's position. The size has the full length of each side.</summary>
    public static Hitbox Cuboid(Vector3 size) => new(new() { shape = HitboxShape.Cuboid, size = size });

    /// <summary>Gives the shape a local position and a normalised local rotation, like those of a child transform.</summary>
    public Hitbox At(Vector3 position, Quaternion rotation) =>
        new(Shape with { is_placed = true, position = position, rotation = rotation }, TurnedKind);

    /// <summary>
    /// Makes the shape turn around the entity's position (an oriented hitbox). Pass the same field to
    /// <see cref="Room.RewindField"/>, or the current rotation is used.
    /// </summary>
    public Hitbox TurnedBy(Field<Quaternion> field) => new(Shape with { rotation_field = (byte)field.Index }, field.Kind);

    /// <inheritdoc cref="TurnedBy(Field{Quaternion})"/>
    public Hitbox TurnedBy(Field<Spin> field) => new(Shape with { rotation_field = (byte)field.Index }, field.Kind);
}
