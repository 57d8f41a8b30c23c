using System.Runtime.InteropServices;

namespace Roomcast.Server;

/// <summary>The shape of a walking character, which is an upright capsule, and the steps and slopes that it can climb.</summary>
public sealed class Character
{
    /// <summary>Creates a character. Lengths are in metres.</summary>
    public Character(float radius, float height, float stepHeight = 0.3f, float maxSlopeDegrees = 45)
    {
        if (!(radius >= 0.01f && float.IsFinite(height) && height >= 2 * radius))
        {
            throw new ArgumentException("A character's radius is at least 0.01 m, and its height is at least twice its radius.");
        }
        if (!(stepHeight >= 0 && stepHeight <= height && maxSlopeDegrees is >= 0 and <= 85))
        {
            throw new ArgumentException("A step is from zero to the character's height, and a slope is from 0 to 85 degrees.");
        }
        Info = new CharacterInfo { radius = radius, height = height, step_height = stepHeight, max_slope_degrees = maxSlopeDegrees };
    }

    internal CharacterInfo Info { get; }
}

/// <summary>The result of <see cref="Level.MoveCharacter"/>.</summary>
/// <param name="Position">The position of the character's feet.</param>
/// <param name="IsGrounded">Whether the character stands on something.</param>
/// <param name="IsBlocked">Whether a wall, a steep slope or a high step stopped or deflected the character.</param>
/// <param name="HitCeiling">Whether a surface above the character stopped it.</param>
public readonly record struct CharacterMove(Vector3 Position, bool IsGrounded, bool IsBlocked, bool HitCeiling);

/// <summary>The place where a ray hit a level, and the surface's normal there.</summary>
public readonly record struct RayHit(float Distance, Vector3 Point, Vector3 Normal);

/// <summary>
/// The static collision geometry of a world. It never changes, so all rooms can share one. Loading is slow, so load it
/// before the server starts. A file that cannot be loaded throws an <see cref="InvalidDataException"/> with the cause.
/// </summary>
public sealed unsafe class Level
{
    private Level(NativeLevel* created)
    {
        Handle = new(created, &Native.rc_level_free);
        using var level = Handle.Borrow();
        Vector3 min, max;
        Native.rc_level_bounds(level.Pointer, &min, &max);
        Bounds = (min, max);
    }

    /// <summary>The corners of the level's bounding box.</summary>
    public (Vector3 Min, Vector3 Max) Bounds { get; }

    internal NativeHandle<NativeLevel> Handle { get; }

    /// <summary>Loads an OBJ, glTF or GLB file.</summary>
    public static Level Load(string path)
    {
        using var utf8 = new Utf8(path);
        return new Level(Native.rc_level_load(utf8));
    }

    /// <summary>Reads the contents of an OBJ, glTF or GLB file.</summary>
    public static Level FromBytes(ReadOnlySpan<byte> file)
    {
        fixed (byte* start = file)
        {
            return new Level(Native.rc_level_from_bytes(new Bytes(start, file.Length)));
        }
    }

    /// <summary>Builds a level from axis-aligned boxes, and from triangles that each have three indices into the vertices.</summary>
    public static Level Build(
        IEnumerable<(Vector3 Min, Vector3 Max)> boxes, ReadOnlySpan<Vector3> vertices = default, ReadOnlySpan<int> triangles = default)
    {
        if (triangles.Length % 3 != 0)
        {
            throw new ArgumentException("Each triangle has three indices.", nameof(triangles));
        }
        Vector3[] corners = [.. boxes.SelectMany(box => new[] { box.Min, box.Max })];
        fixed (void* vertex = vertices, index = triangles, corner = corners)
        {
            return new Level(Native.rc_level_build(
                new Bytes(vertex, MemoryMarshal.AsBytes(vertices).Length),
                new Bytes(index, MemoryMarshal.AsBytes(triangles).Length),
                new Bytes(corner, corners.Length * sizeof(Vector3))));
        }
    }

    /// <summary>Returns the nearest surface along a ray.</summary>
    public RayHit? Raycast(Vector3 origin, Vector3 direction, float maxDistance)
    {
        using var level = Handle.Borrow();
        RayHitInfo hit;
        return Native.rc_level_raycast(level.Pointer, origin, direction, maxDistance, &hit) ? new(hit.distance, hit.point, hit.normal) : null;
    }

    /// <summary>Returns true if no surface lies between two points.</summary>
    public bool LineOfSight(Vector3 from, Vector3 to)
    {
        using var level = Handle.Borrow();
        return Native.rc_level_line_of_sight(level.Pointer, from, to);
    }

    /// <summary>Moves a character's feet by <paramref name="delta"/>, as far as the level allows. It does not apply gravity.</summary>
    public CharacterMove MoveCharacter(Character character, Vector3 position, Vector3 delta)
    {
        CharacterInfo info = character.Info;
        using var level = Handle.Borrow();
        MoveInfo move = Native.rc_level_move(level.Pointer, &info, position, delta);
        return new CharacterMove(move.position, move.is_grounded, move.is_blocked, move.hit_ceiling);
    }
}
